/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Drops the packets of floods, after they have been counted. BPF only.
 *
 * While a flood is blocked, user space compiles the floods' filters into a program, and puts it
 * into the slot that a packet tries last: STAGE_BLOCK if the data path has a last stage, and
 * otherwise that stage's own slot. At all other times the slot is empty, so `block` costs only the
 * copy of the first BLOCK_REACH bytes, which a sensor makes for its recorder anyway.
 *
 *   counting -> the compiled rules -> block_xdp or block_tc
 *
 * The compiled rules only set a bit in frame.marks for each flood that matches. The decision to
 * drop is made here, so no rule can outlive its deadline. Each set of rules has a program array of
 * its own for the rest of its chain, and so one update of the slot replaces all rules at once.
 */
#pragma once

#include "frame.h"

INLINE int judge_marked_frame(void)
{
	struct frame *frame = bpf_map_lookup_elem(&frames, &(__u32){bpf_get_smp_processor_id()});
	struct shard *counts;

	if (!frame || !frame->marks || frame->outbound || bpf_jiffies64() > control.block_deadline)
		return settings.verdict;
	counts = bpf_map_lookup_elem(&shards, &(__u32){frame->shard});
	if (!counts)
		return settings.verdict;
	counts->blocked[blocked_index(frame->marks)] += frame->weight.packets;
	return settings.block_verdict;
}

SEC("xdp.frags")
int block_xdp(struct xdp_md *xdp)
{
	return judge_marked_frame();
}

SEC("tc")
int block_tc(struct __sk_buff *skb)
{
	return judge_marked_frame();
}

/*
 * The sensor test-runs this once a second. The deadline is in jiffies, the cheapest clock to read,
 * which user space cannot see.
 */
SEC("socket")
int renew_blocks(struct __sk_buff *skb)
{
	control.block_deadline = bpf_jiffies64() + settings.block_lease;
	return 0;
}
