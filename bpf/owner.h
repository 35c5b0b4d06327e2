/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the cgroup programs tell user space about the host's own sockets. */
#pragma once

#include "abi.h"

#define MAX_USES 32768 /* In one sample. */
#define MAX_CGROUPS 4096
#define CGROUP_DEPTH 8

/* A socket, and a flow as that socket would send it. The flow is zero for a read or a close. */
struct use_key {
	struct flow_key flow;
	__u64 cookie;
};

/* How surely an event shows that the current task is the socket's user. */
enum evidence {
	EVIDENCE_NONE, /* The packet was handled in an interrupt, so the task is a bystander. */
	EVIDENCE_HELD, /* The task opened or closed the socket, perhaps for a child. */
	EVIDENCE_USED, /* The task sent or read data. */
};

struct use {
	__u64 inode; /* Of the socket, as /proc shows it; 0 if no process has it open. */
	__u64 cgroup;
	__u64 task; /* Changes with the process and at each exec. */
	__u32 pid;  /* In weir's namespace; 0 outside it. */
	__u32 network_namespace;
	__u64 evidence;
	char name[16];
};

/* The kernel side records names, since a short job's cgroup is gone before user space can look. */
struct cgroup_name {
	__u64 parent;
	char name[120];
};
