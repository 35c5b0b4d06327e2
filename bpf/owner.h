/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the cgroup programs tell user space about the host's own sockets. */
#pragma once

#include "abi.h"

#define MAX_USES 32768 /* In one sample. */
#define MAX_CGROUPS 4096
#define CGROUP_DEPTH 8

/* A socket, and a flow as it would send it. With no flow, it only names the socket's user. */
struct use_key {
	struct flow_key flow;
	__u64 cookie;
};

/* How well a packet shows whose its socket is. */
enum evidence {
	EVIDENCE_NONE, /* It came or went in an interrupt. */
	EVIDENCE_HELD, /* Whoever opens or closes a connection may do so for a child. */
	EVIDENCE_USED,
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

/* Kept by the cgroup's id, since that of a short job is gone before user space could look. */
struct cgroup_name {
	__u64 parent;
	char name[120];
};
