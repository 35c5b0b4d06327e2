// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The entry points. Whatever the hook, a packet runs through three tail-called stages:
 *
 *   weir_xdp, weir_tc_in, ...   copy the headers into this CPU's frame, and parse them
 *   weir_filters                generated at start-up; count the filter-sets
 *   count_xdp, count_tc, ...    count totals and flows, and record
 *
 * Only one program type is loaded from each copy of this object.
 */
#include "count.h"
#include "frame.h"

#define PACKET_TYPE_OUTGOING 4
#define PACKET_TYPE_LOOPBACK 5
#define LINKTYPE_ETHERNET 1

char program_license[] SEC("license") = "Dual MIT/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, STAGE_SOCKET + 1);
	__type(key, __u32);
	__type(value, __u32);
} stages SEC(".maps");

INLINE struct control *shared_control(void)
{
	return bpf_map_lookup_elem(&control, &(__u32){0});
}

/* An unknown device, such as a member of a watched bond, counts as the first. */
INLINE __u32 find_interface(const struct control *shared, __u32 ifindex)
{
	for (__u32 interface = 1; interface < settings.interfaces && interface < MAX_INTERFACES;
	     interface++)
		if (shared->interfaces[interface].ifindex == ifindex)
			return interface;
	return 0;
}

/* The generation is read once, so that all of a packet's counts fall in one sample. */
INLINE struct frame *begin_frame(const struct control *shared, __u32 ifindex, bool outbound)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct frame *frame = bpf_map_lookup_elem(&frames, &(__u32){cpu});

	if (!frame)
		return NULL;
	frame->marks = 0;
	frame->shard = shard_index(cpu, shared->generation);
	frame->ifindex = ifindex;
	frame->outbound = outbound;
	frame->interface = find_interface(shared, ifindex);
	MERGE_PATHS();
	return frame;
}

INLINE const struct interface_state *interface_of(const struct control *shared,
						  const struct frame *frame)
{
	return &shared->interfaces[settings.interfaces > 1 ? frame->interface % MAX_INTERFACES : 0];
}

INLINE int run_stages(void *context)
{
	bpf_tail_call_static(context, &stages, STAGE_FIRST_PIECE);
	bpf_tail_call_static(context, &stages, STAGE_COUNT); /* There are no filters. */
	return settings.verdict;
}

SEC("xdp.frags")
int weir_xdp(struct xdp_md *xdp)
{
	const struct control *shared = shared_control();
	struct frame *frame = shared ? begin_frame(shared, xdp->ingress_ifindex, false) : NULL;
	__u32 available, size, copied;
	struct view view;
	bool bare_ip;

	if (!frame)
		return settings.verdict;
	available = settings.replay ? shared->replay_captured : xdp_length(xdp);
	size = settings.replay ? shared->replay_size : available;
	bare_ip = interface_of(shared, frame)->bare_ip;

	copied = MIN_OF(available, settings.reach);
	if (UNLIKELY(!copy_linear(frame->bytes + HEADROOM, xdp, copied)))
		copied = copy_by_helper(frame, xdp, true, copied);
	view = normalise(frame, NULL, bare_ip, copied, size);
	parse_ethernet(&view, &frame->packet, !bare_ip);
	if (UNLIKELY(frame->packet.cut_short)) {
		copied = copy_by_helper(frame, xdp, true, MIN_OF(available, settings.deep_reach));
		parse_frame(frame, normalise(frame, NULL, bare_ip, copied, size).size, !bare_ip);
	}
	if (settings.tunnels)
		decapsulate(frame, settings.tunnels);
	prepare_to_count(NULL, shared, frame);
	weigh_packet(frame);
	return run_stages(xdp);
}

INLINE int enter_skb(struct __sk_buff *skb, bool outbound, bool is_socket)
{
	const struct control *shared = shared_control();
	struct frame *frame = shared ? begin_frame(shared, skb->ifindex, outbound) : NULL;
	__u32 size = skb->len, segment_size = skb->gso_size, copied;
	const struct interface_state *interface;
	struct view view;
	bool bare_ip;

	if (!frame)
		return settings.verdict;
	interface = interface_of(shared, frame);
	if (is_socket &&
	    !(interface->socket_directions & (outbound ? DIRECTION_OUT : DIRECTION_IN)))
		return settings.verdict;
	bare_ip = interface->bare_ip;

	/* A super-packet may be a tunnel's, whose inner headers are needed to weigh it. */
	copied = copy_by_helper(frame, skb, false,
				MIN_OF(size, settings.reach + (segment_size ? 256 : 0)));
	view = normalise(frame, skb, bare_ip, copied, size);
	parse_ethernet(&view, &frame->packet, !bare_ip);
	if (UNLIKELY(frame->packet.cut_short)) {
		copied = copy_by_helper(frame, skb, false, MIN_OF(size, settings.deep_reach));
		parse_frame(frame, normalise(frame, skb, bare_ip, copied, size).size, !bare_ip);
	}
	if (settings.tunnels)
		decapsulate(frame, settings.tunnels);
	prepare_to_count(NULL, shared, frame);
	weigh_packet(frame);
	if (segment_size)
		weigh_segments(frame, skb->gso_segs, segment_size);
	return run_stages(skb);
}

SEC("tc")
int weir_tc_in(struct __sk_buff *skb)
{
	/* The host's own copy of a broadcast or multicast that it sent. No socket sees these. */
	if (skb->pkt_type == PACKET_TYPE_LOOPBACK)
		return settings.verdict;
	return enter_skb(skb, false, false);
}

SEC("tc")
int weir_tc_out(struct __sk_buff *skb)
{
	return enter_skb(skb, true, false);
}

SEC("socket")
int enter_socket(struct __sk_buff *skb)
{
	return enter_skb(skb, skb->pkt_type == PACKET_TYPE_OUTGOING, true);
}

/* A socket's own filter must fit in net.core.optmem_max, which is 20 KiB on Linux 6.1. */
SEC("socket")
int weir_socket(struct __sk_buff *skb)
{
	bpf_tail_call_static(skb, &stages, STAGE_SOCKET);
	return settings.verdict;
}

SEPARATE int irc_command_of(struct frame *frame)
{
	struct view view;

	if (!frame)
		return IRC_COMMANDS;
	view = view_of(frame, frame->packet.size);
	return find_irc_command(&view, &frame->packet);
}

INLINE __u64 arrival_time(void)
{
	const struct control *shared = settings.replay ? shared_control() : NULL;

	return shared ? shared->replay_time : 0;
}

INLINE int count_frame(void)
{
	struct frame *frame = this_frame();
	struct shard *counts = frame ? bpf_map_lookup_elem(&shards, &(__u32){frame->shard}) : NULL;
	struct view view;

	if (!counts)
		return settings.verdict;
	view = view_of(frame, frame->packet.size);
	if (wants_record(NULL, frame->marks))
		record_packet(NULL, frame->shard / GENERATIONS, &view, frame->marks, arrival_time(),
			      LINKTYPE_ETHERNET);
	if (wants_irc(NULL, &view, &frame->packet))
		count_irc(counts, irc_command_of(frame));
	count_packet(NULL, counts, &view, frame);
	return settings.verdict;
}

SEC("xdp.frags")
int count_xdp(struct xdp_md *xdp)
{
	return count_frame();
}

SEC("tc")
int count_tc(struct __sk_buff *skb)
{
	return count_frame();
}

SEC("socket")
int count_socket(struct __sk_buff *skb)
{
	return count_frame();
}
