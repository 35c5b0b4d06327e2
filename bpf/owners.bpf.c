// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Cgroup programs that note, for each sample, which process uses which flow. The process that made
 * a socket says little, since sockets are inherited, accepted and passed on. So a socket belongs to
 * whoever is in a system call on it when it sends. They let every packet pass.
 */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel_types.h"
#include "owner.h"
#include "parse.h"

#define PASS 1
#define LOOPBACK_IFINDEX 1
#define TYPE_STREAM 1
#define TYPE_DATAGRAM 2
#define TASK_IS_KTHREAD 0x00200000
#define PID_DEPTH 4

char program_license[] SEC("license") = "Dual MIT/GPL";

const volatile __u32 own_pid_namespace;
const volatile bool watches_loopback;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_USES);
	__type(key, struct use_key);
	__type(value, struct use);
} uses SEC(".maps"), receptions SEC(".maps"); /* Two maps, since outsiders can fill the second. */

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_CGROUPS);
	__type(key, __u64);
	__type(value, struct cgroup_name);
} cgroup_names SEC(".maps");

/* The verifier forbids arithmetic on a socket pointer, but not on a copy read as plain data. */
INLINE struct sock *kernel_socket(const struct bpf_sock *socket)
{
	struct sock *copy = NULL;

	bpf_probe_read_kernel(&copy, sizeof(void *), &socket);
	return copy;
}

INLINE __u64 task_id(void)
{
	const struct task_struct *task = bpf_get_current_task_btf();

	return (__u64)task->tgid << 32 | (__u32)task->self_exec_id;
}

INLINE __u32 pid_of(const struct task_struct *leader)
{
	const struct pid *pid = BPF_CORE_READ(leader, thread_pid);
	__u32 deepest = BPF_CORE_READ(pid, level);

	UNROLL
	for (__u32 level = 0; level < PID_DEPTH; level++) {
		const struct upid *number = &pid->numbers[0] + level;

		if (level <= deepest && BPF_CORE_READ(number, ns, ns.inum) == own_pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

/* Returns the id of the task's cgroup, and keeps its path the first time. */
INLINE __u64 note_cgroup(const struct task_struct *task)
{
	const struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
	const __u64 own = BPF_CORE_READ(cgroup, kn, id);
	struct cgroup_name entry = {};
	__u64 id = own;

	if (bpf_map_lookup_elem(&cgroup_names, &id))
		return own;
	UNROLL
	for (int level = 0; level < CGROUP_DEPTH; level++) {
		bpf_probe_read_kernel_str(entry.name, sizeof(entry.name),
					  BPF_CORE_READ(cgroup, kn, name));
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
		entry.parent = BPF_CORE_READ(cgroup, kn, id);
		bpf_map_update_elem(&cgroup_names, &id, &entry, BPF_ANY);
		if (!cgroup)
			break;
		id = entry.parent;
	}
	return own;
}

/* The entry is replaced whole, since user space may delete it at any moment. */
static __noinline void note_use(void *map, const struct use_key *key, const struct sock *sk,
				enum evidence evidence)
{
	const struct task_struct *leader = bpf_get_current_task_btf()->group_leader;
	struct use use = {
		.inode = BPF_CORE_READ(sk, sk_socket, file, f_inode, i_ino),
		.network_namespace = BPF_CORE_READ(sk, __sk_common.skc_net.net, ns.inum),
	};

	/* Skip the kernel's own sockets, except MPTCP's subflows, which have a process's file. */
	if (!use.inode && BPF_CORE_READ_BITFIELD_PROBED(sk, sk_kern_sock))
		return;
	if (evidence != EVIDENCE_NONE && !(BPF_CORE_READ(leader, flags) & TASK_IS_KTHREAD)) {
		use.evidence = evidence;
		use.task = task_id();
		use.pid = pid_of(leader);
		use.cgroup = note_cgroup(leader);
		BPF_CORE_READ_INTO(&use.name, leader, comm); /* Threads often rename themselves. */
	}
	bpf_map_update_elem(map, key, &use, BPF_ANY);
}

/* Whether the current task sends this packet, and is not merely interrupted by its sending. */
INLINE bool is_in_system_call(const struct sock *sk, __u32 type)
{
	/*
	 * If a task owns the socket's lock, softirqs do not send on it, so the sender is that task.
	 */
	if (type == TYPE_STREAM)
		return BPF_CORE_READ(sk, sk_lock.owned);
	/* A UDP tunnel's socket sends other tasks' packets, so the current task is no guide. */
	return type != TYPE_DATAGRAM || !BPF_CORE_READ((const struct udp_sock *)sk, encap_type);
}

/* Returns the transport header, if that is TCP's or UDP's. */
INLINE const __u8 *read_flow(const struct __sk_buff *skb, struct flow_key *flow)
{
	const __u8 *ip = (void *)(long)skb->data, *end = (void *)(long)skb->data_end, *header;

	if (ip + 20 > end || (skb->ifindex == LOOPBACK_IFINDEX && !watches_loopback))
		return NULL;
	if (ip[0] >> 4 == 4) {
		read_ipv4_key(ip, flow);
		header = ip + (ip[0] & 15) * 4ULL;
	} else {
		header = ip + 40;
		if (header > end)
			return NULL;
		read_ipv6_key(ip, flow);
	}
	if (header + 4 > end || (flow->proto != PROTO_TCP && flow->proto != PROTO_UDP))
		return NULL;
	flow->sport = load_be16(header);
	flow->dport = load_be16(header + 2);
	return header;
}

INLINE struct bpf_sock *full_socket(const struct __sk_buff *skb)
{
	struct bpf_sock *socket = skb->sk;

	return socket ? bpf_sk_fullsock(socket) : NULL;
}

SEC("cgroup_skb/egress")
int weir_sent(struct __sk_buff *skb)
{
	const struct bpf_sock *socket = full_socket(skb);
	enum evidence evidence = EVIDENCE_USED;
	struct use_key key = {};
	const struct use *known;
	const __u8 *header;
	struct sock *sk;

	/* A listener's SYN+ACK says nothing of which process will accept the connection. */
	if (!socket || (socket->type == TYPE_STREAM && socket->state == BPF_TCP_LISTEN))
		return PASS;
	header = read_flow(skb, &key.flow);
	if (!header)
		return PASS;
	key.cookie = bpf_get_socket_cookie(skb);
	known = bpf_map_lookup_elem(&uses, &key);
	if (LIKELY(known && known->evidence == EVIDENCE_USED && known->task == task_id()))
		return PASS;

	sk = kernel_socket(socket);
	if (!is_in_system_call(sk, socket->type))
		evidence = EVIDENCE_NONE;
	else if (socket->type == TYPE_STREAM && header + 14 <= (__u8 *)(long)skb->data_end &&
		 header[13] & (FLAG_SYN | FLAG_FIN | FLAG_RST))
		evidence = EVIDENCE_HELD;
	if (!known || (evidence != EVIDENCE_NONE && evidence >= known->evidence))
		note_use(&uses, &key, sk, evidence);
	return PASS;
}

/* A TCP socket that receives also sends ACKs, which weir_sent() sees. So only UDP needs this. */
SEC("cgroup_skb/ingress")
int weir_received(struct __sk_buff *skb)
{
	const struct bpf_sock *socket = full_socket(skb);
	struct flow_key flow = {};
	struct use_key key = {};

	if (!socket || socket->type != TYPE_DATAGRAM || !read_flow(skb, &flow))
		return PASS;
	__builtin_memcpy(key.flow.src, flow.dst, sizeof(flow.dst));
	__builtin_memcpy(key.flow.dst, flow.src, sizeof(flow.src));
	key.flow.sport = flow.dport;
	key.flow.dport = flow.sport;
	key.flow.proto = flow.proto;
	key.flow.family = flow.family;
	key.cookie = bpf_get_socket_cookie(skb);
	if (!bpf_map_lookup_elem(&receptions, &key))
		note_use(&receptions, &key, kernel_socket(socket), EVIDENCE_NONE);
	return PASS;
}

INLINE int note_reader(struct bpf_sock_addr *call)
{
	struct use_key key = {.cookie = bpf_get_socket_cookie(call)};
	const struct use *known = bpf_map_lookup_elem(&uses, &key);

	if (!known || known->task != task_id())
		note_use(&uses, &key, kernel_socket(call->sk), EVIDENCE_USED);
	return PASS;
}

SEC("cgroup/recvmsg4")
int weir_read4(struct bpf_sock_addr *call)
{
	return note_reader(call);
}

SEC("cgroup/recvmsg6")
int weir_read6(struct bpf_sock_addr *call)
{
	return note_reader(call);
}

/* The recvmsg hooks run only if the caller wants the sender's address. This catches the others. */
SEC("cgroup/sock_release")
int weir_closed(struct bpf_sock *socket)
{
	struct use_key key = {};
	struct sock *sk;

	if (socket->type != TYPE_DATAGRAM)
		return PASS;
	sk = kernel_socket(socket);
	key.cookie = BPF_CORE_READ(sk, __sk_common.skc_cookie.counter); /* 0 if it had no packet. */
	if (key.cookie && !bpf_map_lookup_elem(&uses, &key))
		note_use(&uses, &key, sk, EVIDENCE_HELD);
	return PASS;
}
