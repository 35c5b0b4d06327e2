/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Folds a flow that gets no row into the summaries of its two hosts.
 *
 * Most hosts in a flood are made up and never seen again, so a host must be sighted a few times
 * before it may claim a summary. Until then it costs one store.
 */
#pragma once

#include "tables.h"

#define SIGHTINGS_TO_ADMIT 3
#define NEWCOMER_WEIGHT 4

/*
 * A cell holds a host's hash, with its sightings in the two low bits. A collision starts it anew.
 */
INLINE bool sighted_often(struct tables *tables, __u32 shard, __u64 hash)
{
	__u32 cells = SETTING(sightings);
	__u64 *cell = ELEMENT(sightings, shard * cells + (hash >> 40 & (cells - 1)));
	__u64 count;

	if (!cell)
		return false;
	count = (*cell ^ hash) >> 2 ? 1 : MIN_OF((*cell & 3) + 1, SIGHTINGS_TO_ADMIT);
	*cell = (hash & ~3ULL) | count;
	return count == SIGHTINGS_TO_ADMIT;
}

/*
 * Every folded flow adds 1 to its host's weight. A host without a summary takes 1 off the lowest
 * weight in its bucket, and gets that way when nothing is left. So busy hosts keep theirs.
 */
INLINE int claim_way(struct host_bucket *bucket, __u32 tag)
{
	__u64 lightest = 0;

	for (__u64 way = 1; way < WAYS; way++)
		if (bucket->weights[way] < bucket->weights[lightest])
			lightest = way;
	if (bucket->weights[lightest] > 1) {
		bucket->weights[lightest]--;
		return -1;
	}
	bucket->tags[lightest] = tag;
	bucket->weights[lightest] = NEWCOMER_WEIGHT;
	return (int)lightest;
}

INLINE void reset_summary(struct host_summary *summary, const __be32 *address, __u8 family)
{
	/* Volatile, or clang calls memset, which BPF lacks. */
	volatile __u64 *words = (volatile __u64 *)summary;

	UNROLL
	for (size_t word = 0; word < sizeof(*summary) / 8; word++)
		words[word] = 0;
	__builtin_memcpy(summary->address, address, sizeof(summary->address));
	summary->family = family == FLOW_IPV6 ? FLOW_IPV6 : FLOW_IPV4;
}

/*
 * Finds or admits a host's summary. Sightings as a source and as a destination (`role`) are counted
 * apart, or a spoofed packet and its reply would be two sightings of one made-up host.
 */
INLINE struct host_summary *summary_of(struct tables *tables, __u32 shard, const __be32 *address,
				       __u8 family, __u64 role)
{
	__u64 hash = mix64(address_hash(address) + SETTING(seed[0]));
	__u32 index = shard * SETTING(host_buckets) + (hash >> 32 & (SETTING(host_buckets) - 1));
	struct host_bucket *bucket = ELEMENT(host_buckets, index);
	struct host_summary *summary;
	__u32 tag = (__u32)hash | 1;
	int way;

	if (!bucket)
		return NULL;
	for (way = 0; way < WAYS; way++) {
		if (bucket->tags[way] == tag) {
			bucket->weights[way]++;
			return ELEMENT(summaries, index * WAYS + way);
		}
	}
	if (!sighted_often(tables, shard, hash ^ role << 40))
		return NULL;
	way = claim_way(bucket, tag);
	summary = way < 0 ? NULL : ELEMENT(summaries, index * WAYS + way);
	if (summary)
		reset_summary(summary, address, family);
	return summary;
}

SEPARATE int fold_source(struct tables *tables, __u32 shard, const struct flow_key *key,
			 const struct flow_tally *tally)
{
	struct host_summary *summary;

	KEEP_ARGUMENT(tables);
	if (!key || !tally)
		return 0;
	summary = summary_of(tables, shard, key->src, key->family, 0);
	if (summary)
		summary_add_sent(summary, key, tally);
	return 0;
}

SEPARATE int fold_destination(struct tables *tables, __u32 shard, const struct flow_key *key,
			      const struct flow_tally *tally)
{
	struct host_summary *summary;

	KEEP_ARGUMENT(tables);
	if (!key || !tally)
		return 0;
	summary = summary_of(tables, shard, key->dst, key->family, 1);
	if (summary)
		summary_add_received(summary, key, tally);
	return 0;
}

INLINE void fold_flow(struct tables *tables, __u32 shard, const struct flow_key *key,
		      const struct flow_tally *tally)
{
	struct shard *counts = ELEMENT(shards, shard);

	if (!counts)
		return;
	counts->has_folded = true;
	if (key->family != FLOW_ARP)
		sketch_add(counts->folded.registers, FLOW_SKETCH_BITS, flow_hash(key));
	fold_source(tables, shard, key, tally);
	fold_destination(tables, shard, key, tally);
}
