// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The entry points. Whatever the hook, a packet runs through up to three tail-called stages:
 *
 *   weir_xdp, weir_tc_in, ...   parse and count it, and copy its start into this CPU's frame
 *   weir_filters                generated at start-up; count the filter-sets
 *   count_xdp, count_tc, ...    record or count, if that had to wait for the filters
 *
 * While a flood is blocked, the stages of block.h follow these.
 *
 * Only one program type is loaded from each copy of this object.
 */
#include "block.h"
#include "fast_path.h"

#define PACKET_TYPE_OUTGOING 4
#define PACKET_TYPE_LOOPBACK 5

char program_license[] SEC("license") = "Dual MIT/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, STAGE_BLOCK + 1);
	__type(key, __u32);
	__type(value, __u32);
} stages SEC(".maps");

/* An unknown device, such as a member of a watched bond, counts as the first. */
INLINE __u32 find_interface(__u32 ifindex)
{
	for (__u32 interface = 1; interface < FEATURE(interfaces) && interface < MAX_INTERFACES;
	     interface++)
		if (control.interfaces[interface].ifindex == ifindex)
			return interface;
	return 0;
}

INLINE struct frame *begin_frame(const struct arrival *arrival, __u32 ifindex)
{
	struct frame *frame = bpf_map_lookup_elem(&frames, &(__u32){arrival->shard / GENERATIONS});

	if (!frame)
		return NULL;
	frame->marks = 0;
	frame->shard = arrival->shard;
	frame->ifindex = ifindex;
	frame->outbound = arrival->outbound;
	frame->interface = arrival->interface;
	MERGE_PATHS();
	return frame;
}

/* The generation is read once, so that all of a packet's counts fall in one sample. */
INLINE struct arrival arrive(__u32 interface, bool outbound)
{
	return (struct arrival){
		.shard = shard_index(bpf_get_smp_processor_id(), control.generation),
		.interface = interface,
		.outbound = outbound,
	};
}

SEPARATE int irc_command_of(struct frame *frame)
{
	struct view view;

	if (!frame)
		return IRC_COMMANDS;
	view = view_of(frame, frame->packet.size);
	return find_irc_command(&view, &frame->packet);
}

SEPARATE int trace_frame(struct frame *frame)
{
	struct shard *counts = frame ? bpf_map_lookup_elem(&shards, &(__u32){frame->shard}) : NULL;
	struct view view;

	if (!counts)
		return 0;
	view = view_of(frame, frame->packet.size);
	trace_packet(NULL, counts, frame->shard, &view, &frame->packet, frame->weight.packets);
	return 0;
}

INLINE void count_frame(struct frame *frame)
{
	struct shard *counts;
	struct view view;

	MERGE_PATHS();
	if (settings.trace_unit)
		trace_frame(frame);
	counts = bpf_map_lookup_elem(&shards, &(__u32){frame->shard});
	if (!counts)
		return;
	view = view_of(frame, frame->packet.size);
	if (wants_irc(NULL, &view, &frame->packet))
		count_irc(counts, irc_command_of(frame));
	MERGE_PATHS();
	count_packet(NULL, counts, view.data, &frame->packet,
		     &(struct arrival){frame->weight, frame->shard, frame->interface,
				       frame->outbound, frame->length});
}

INLINE void record_frame(struct frame *frame, __u32 cpu, __u64 marks)
{
	struct view view = view_of(frame, frame->packet.size);

	if (wants_record(NULL, marks))
		record_packet(NULL, cpu, &view, marks, LINKTYPE_ETHERNET);
}

/* Logs a clue whatever the selector says. Call it before the IRC search moves packet.offset. */
INLINE void keep_clue(struct frame *frame, void *context, bool is_xdp, __u32 available)
{
	struct view view;
	struct clue *clue;
	__u32 offset;
	__u64 last;

	if (!settings.clue_bytes)
		return;
	MERGE_PATHS();
	view = view_of(frame, frame->packet.size);
	offset = frame->start - HEADROOM + frame->packet.offset;
	clue = offset <= available
		       ? begin_clue(NULL, frame->shard, &view, &frame->packet, available - offset)
		       : NULL;
	if (!clue)
		return;
	MERGE_PATHS();
	last = clue->size - 1ULL;
	OPAQUE(last);
	if (last >= HELLO_BYTES)
		return;
	if (is_xdp ? bpf_xdp_load_bytes(context, offset, clue + 1, last + 1)
		   : bpf_skb_load_bytes(context, offset, clue + 1, last + 1))
		clue->kind = CLUE_NONE;
}

/* A tail call to an empty slot falls through, as when there are no filters or no last stage. */
INLINE int run_stages(void *context)
{
	bpf_tail_call_static(context, &stages, STAGE_FIRST_PIECE);
	bpf_tail_call_static(context, &stages, STAGE_COUNT);
	return settings.verdict;
}

/* Does what need not wait for the filters, for a frame that the slow path has parsed. */
INLINE void take_frame(struct frame *frame, void *context, bool is_xdp, __u32 available)
{
	keep_clue(frame, context, is_xdp, available);
	if (!FEATURE(selects))
		count_frame(frame);
	MERGE_PATHS();
	if (records_at_entry())
		record_frame(frame, frame->shard / GENERATIONS, 0);
}

SEC("xdp.frags")
int weir_xdp(struct xdp_md *xdp)
{
	struct arrival arrival =
		arrive(FEATURE(interfaces) > 1 ? find_interface(xdp->ingress_ifindex) : 0,
		       FEATURE(replay) && control.replay_outbound);
	struct shard *counts = bpf_map_lookup_elem(&shards, &(__u32){arrival.shard});
	struct frame *frame = begin_frame(&arrival, xdp->ingress_ifindex);
	struct plain plain = plain_of_xdp(xdp);

	if (!frame || !counts)
		return settings.verdict;
	if ((FEATURE(replay) && control.replay_size != plain.size) ||
	    UNLIKELY(interface_of(arrival.interface)->bare_ip ||
		     !try_fast_path(plain, &arrival, frame, counts, false)))
		take_frame(frame, xdp, true, parse_xdp(xdp, frame));
	return run_stages(xdp);
}

/* A forwarded packet keeps the index of the device that it came in by, or of one above that. */
INLINE bool was_counted_coming_in(const struct __sk_buff *skb)
{
	__u32 ingress = skb->ingress_ifindex;

	for (int i = 0; ingress && i < MAX_INGRESS_DEVICES && control.ingress_devices[i]; i++)
		if (control.ingress_devices[i] == ingress)
			return true;
	return false;
}

/* A socket filter cannot read a packet in place, so only tc has the fast path. */
INLINE int enter_skb(struct __sk_buff *skb, bool outbound, bool is_socket)
{
	struct arrival arrival =
		arrive(FEATURE(interfaces) > 1 ? find_interface(skb->ifindex) : 0, outbound);
	struct shard *counts = bpf_map_lookup_elem(&shards, &(__u32){arrival.shard});
	struct frame *frame = begin_frame(&arrival, skb->ifindex);
	const struct interface_state *interface = interface_of(arrival.interface);

	if (!frame || !counts || (outbound && FEATURE(forwards) && was_counted_coming_in(skb)))
		return settings.verdict;
	if (is_socket &&
	    !(interface->socket_directions & (outbound ? DIRECTION_OUT : DIRECTION_IN)))
		return settings.verdict;
	if (is_socket || UNLIKELY(interface->bare_ip | skb->gso_size | skb->vlan_present) ||
	    UNLIKELY(!try_fast_path(plain_of_skb(skb), &arrival, frame, counts, false))) {
		parse_skb(skb, frame);
		take_frame(frame, skb, false, skb->len);
	}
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

/* A socket's filter must fit in net.core.optmem_max, 20 KiB on Linux 6.1, so it only tail-calls. */
SEC("socket")
int weir_socket(struct __sk_buff *skb)
{
	bpf_tail_call_static(skb, &stages, STAGE_SOCKET);
	return settings.verdict;
}

/* Counts a frame that the selector has let through. */
INLINE void count_selected(void *context, enum bpf_prog_type type, struct frame *frame)
{
	struct arrival arrival = {
		.shard = frame->shard, .interface = frame->interface, .outbound = frame->outbound};
	struct shard *counts = bpf_map_lookup_elem(&shards, &(__u32){arrival.shard});
	bool is_xdp = type == BPF_PROG_TYPE_XDP;

	if (type != BPF_PROG_TYPE_SOCKET_FILTER && frame->packet.kind == NOT_PARSED) {
		if (!counts || try_fast_path(is_xdp ? plain_of_xdp(context) : plain_of_skb(context),
					     &arrival, frame, counts, true))
			return;
		if (is_xdp)
			parse_xdp(context, frame);
		else
			parse_skb(context, frame);
	}
	count_frame(frame);
}

INLINE int finish_frame(void *context, enum bpf_prog_type type)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct frame *frame = bpf_map_lookup_elem(&frames, &(__u32){cpu});

	if (!frame)
		return settings.verdict;
	record_frame(frame, cpu, frame->marks);
	MERGE_PATHS();
	if (FEATURE(selects))
		count_selected(context, type, frame);
	if (settings.blocking) {
		frame->marks = 0;
		bpf_tail_call_static(context, &stages, STAGE_BLOCK);
	}
	return settings.verdict;
}

SEC("xdp.frags")
int count_xdp(struct xdp_md *xdp)
{
	return finish_frame(xdp, BPF_PROG_TYPE_XDP);
}

SEC("tc")
int count_tc(struct __sk_buff *skb)
{
	return finish_frame(skb, BPF_PROG_TYPE_SCHED_CLS);
}

SEC("socket")
int count_socket(struct __sk_buff *skb)
{
	return finish_frame(skb, BPF_PROG_TYPE_SOCKET_FILTER);
}
