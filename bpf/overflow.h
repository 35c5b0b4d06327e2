/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The overflow map takes up to max_flows flows that a full log has no room for. It is seldom
 * needed, so the kernel allocates each entry only when it is added. If it cannot, the flow is
 * folded.
 */
#pragma once

#include "fold.h"

#ifdef __bpf__

struct overflow_map {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct flow_key));
	__uint(value_size, sizeof(struct flow_tally));
} overflow0 SEC(".maps"), overflow1 SEC(".maps");

INLINE void add_atomically(struct flow_tally *sum, const struct flow_tally *more)
{
	__sync_fetch_and_add(&sum->packets, more->packets);
	__sync_fetch_and_add(&sum->bytes, more->bytes);
	if (more->syn | more->fin | more->rst) {
		__sync_fetch_and_add(&sum->syn, more->syn);
		__sync_fetch_and_add(&sum->synack, more->synack);
		__sync_fetch_and_add(&sum->fin, more->fin);
		__sync_fetch_and_add(&sum->rst, more->rst);
	}
	if (more->l3_bytes)
		__sync_fetch_and_add(&sum->l3_bytes, more->l3_bytes);
	if (more->seen & ~sum->seen)
		__sync_fetch_and_or(&sum->seen, more->seen);
}

INLINE bool overflow_add(struct tables *tables, __u32 generation, const struct flow_key *key,
			 const struct flow_tally *tally, __u32 *keys, bool may_insert)
{
	void *map = generation ? &overflow1 : &overflow0;
	struct flow_tally *sum = bpf_map_lookup_elem(map, key);

	(void)tables;
	if (!sum && may_insert) {
		if (bpf_map_update_elem(map, key, tally, BPF_NOEXIST) == 0) {
			__sync_fetch_and_add(keys, 1);
			return true;
		}
		sum = bpf_map_lookup_elem(map, key); /* Another CPU was first. */
	}
	if (sum)
		add_atomically(sum, tally);
	return sum;
}

#else

bool overflow_add(struct tables *tables, __u32 generation, const struct flow_key *key,
		  const struct flow_tally *tally, __u32 *keys, bool may_insert);

#endif

/*
 * Adds a flow to the overflow map if it `wants_row` and there is room, or else folds it into the
 * host summaries. The slot is read as a wide one; a narrow one in `evicted` is padded with zeros.
 */
SEPARATE int overflow_or_fold(struct tables *tables, __u32 shard, const struct slot *slot,
			      bool wants_row)
{
	struct generation *shared = ELEMENT(generations, shard % GENERATIONS);
	struct shard *counts = ELEMENT(shards, shard);

	if (!shared || !counts || !slot)
		return 0;
	unpack_slot(slot, true, &counts->key, &counts->tally);
	if (!wants_row ||
	    !overflow_add(tables, shard % GENERATIONS, &counts->key, &counts->tally,
			  &shared->overflow_keys, shared->overflow_keys <= SETTING(max_flows)))
		fold_flow(tables, shard, &counts->key, &counts->tally);
	return 0;
}
