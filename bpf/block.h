/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Drops the packets of floods, after they have been counted. BPF only.
 *
 * While a flood is blocked, user space compiles the floods' filters into a program, and puts it
 * into the slot that a packet tries last: STAGE_BLOCK if the data path has a last stage, and
 * otherwise that stage's own slot. At all other times the slot is empty, so `block` costs next to
 * nothing.
 *
 *   counting -> [copy_for_rules] -> the compiled rules -> block_xdp or block_tc
 *
 * The compiled rules only set a bit in frame.marks for each flood that matches. The decision to
 * drop is made here, so no rule can outlive its deadline. Each set of rules has a program array of
 * its own for the rest of its chain, and so one update of the slot replaces all rules at once.
 */
#pragma once

#include "frame.h"

/* The number of the lowest bit that is set, found by counting the bits below it. */
INLINE __u64 lowest_bit(__u64 bits)
{
	__u64 below = (bits & -bits) - 1;

	OPAQUE(below);
	return __builtin_popcountll(below);
}

INLINE int judge_marked_frame(void)
{
	struct frame *frame = bpf_map_lookup_elem(&frames, &(__u32){bpf_get_smp_processor_id()});
	struct shard *counts;

	if (!frame || !frame->marks || frame->outbound ||
	    bpf_ktime_get_coarse_ns() > control.block_deadline)
		return settings.verdict;
	counts = bpf_map_lookup_elem(&shards, &(__u32){frame->shard});
	if (!counts)
		return settings.verdict;
	counts->blocked[lowest_bit(frame->marks) % MAX_BLOCKS] += frame->weight.packets;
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
 * The sensor test-runs this once a second. It does not write the deadline itself, because in a time
 * namespace its clock is not the kernel's.
 */
SEC("socket")
int renew_blocks(struct __sk_buff *skb)
{
	control.block_deadline = bpf_ktime_get_coarse_ns() + BLOCK_LEASE_SECONDS * 1000000000ULL;
	return 0;
}
