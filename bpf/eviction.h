/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Where a flow goes when it leaves the table. The first of these that will have it:
 *
 *   a flood's record   if it is light, and on a flood's narrow side
 *   host summaries     if it is light, and there is a scattered flood: one with no narrow side
 *   the log            which all CPUs share in chunks, and user space reads with the generation
 *   the overflow map   once the log is full, up to max_flows keys
 *   host summaries
 *
 * So nothing is lost until a census has shown that there are more than max_flows flows.
 */
#pragma once

#include "overflow.h"

/* The table's size in a flood: it fits the cache, yet lets real flows last until they are heavy. */
#define FLOOD_SLOTS 32768
/* The bar of least_for_row() doubles for every max_flows / ROWS_SHARE rows that pass it. */
#define ROWS_SHARE 16
#define MOST_DOUBLINGS 10
/*
 * A generation can inherit the key of a flood that has just ended. So each CPU first logs max_flows
 * / SPARED_SHARE matching flows, and folds only if more of them come.
 */
#define SPARED_SHARE 64
#define MAX_FAILED_SEARCHES 8

/* Moves the flows that no flood has claimed to the front. */
SEPARATE int close_gaps(struct generation *shared)
{
	if (!shared)
		return 0;
	shared->kept = 0;
	for (int flow = 0; flow < CENSUS_SIZE; flow++) {
		const struct slot *slot = &shared->census.flows[flow];

		copy_slot(&shared->census.flows[shared->kept % CENSUS_SIZE], slot, true);
		shared->kept += is_below(FLOW_NONE, slot_family(slot));
		MERGE_PATHS();
	}
	return 0;
}

/*
 * Adds a flow to the census. Only flows with a hash up to census_odds get here, so the census fills
 * a little after max_flows flows. The CPU that fills it searches it while the others go on.
 */
SEPARATE int take_census(struct tables *tables, __u32 shard, const struct slot *packet, __u32 hash)
{
	struct generation *shared = ELEMENT(generations, shard % GENERATIONS);
	__u64 *word, bit = 1ULL << hash % 64;
	__u32 place;

	KEEP_ARGUMENT(tables);
	if (!shared || !packet || shared->failed_searches >= MAX_FAILED_SEARCHES)
		return 0;
	word = &shared->is_counted[hash / 64 % CENSUS_WORDS];
	if (*word & bit || flood_of(&shared->floods, packet, true) < MAX_FLOODS)
		return 0;
	*word |= bit;
	place = __sync_fetch_and_add(&shared->counted, 1);
	if (place >= CENSUS_SIZE)
		return 0;
	copy_slot(&shared->census.flows[place % CENSUS_SIZE], packet, true);
	if (place < CENSUS_SIZE - 1)
		return 0;

	if (find_floods(&shared->census, &shared->floods) < CENSUS_SIZE) {
		close_gaps(shared);
	} else {
		shared->kept = 0;
		shared->scattered = true;
		shared->failed_searches++;
	}
	__atomic_exchange_n(&shared->counted, shared->kept, __ATOMIC_SEQ_CST);
	return 0;
}

/*
 * How many packets a flow on a flood's narrow side needs to keep its row. The number doubles as
 * such `rows` add up, so that a flood with a few packets in each flow cannot fill the log.
 */
INLINE __u64 least_for_row(struct tables *tables, __u32 rows)
{
	__u32 doublings = rows / (SETTING(max_flows) / ROWS_SHARE + 1);

	return HEAVY_PACKETS << MIN_OF(doublings, MOST_DOUBLINGS);
}

/* Shrinks the table, which may have grown large before the flood was found. */
INLINE void begin_folding(struct table_state *state)
{
	state->mask &= FLOOD_SLOTS - 1;
	state->pressure = 0;
}

INLINE bool fold_if_flood(struct tables *tables, __u32 shard, struct generation *shared,
			  struct table_state *state, const struct slot *slot, bool wide)
{
	__u32 number = flood_among(&shared->floods, state->known_floods, slot, wide);
	const struct flood_key *key = &shared->floods.keys[number % MAX_FLOODS];
	struct flood *flood = number < MAX_FLOODS && SETTING(flood_samples)
				      ? flood_at(tables, shard, number)
				      : NULL;

	if (!flood)
		return false;
	if (UNLIKELY(slot_packets(slot) >= HEAVY_PACKETS) &&
	    slot_packets(slot) >= least_for_row(tables, shared->rows_in_floods)) {
		__sync_fetch_and_add(&shared->rows_in_floods, 1);
		return false;
	}
	if (UNLIKELY(!flood->flows)) {
		if (flood->spared++ < SETTING(max_flows) / SPARED_SHARE)
			return false;
		begin_folding(state);
		state->folding = true;
	}
	fold_into_flood(flood, SETTING(flood_samples), SETTING(seed[0]), key, slot, wide);
	return true;
}

INLINE bool fold_if_scattered(struct tables *tables, __u32 shard, const struct generation *shared,
			      struct shard *counts, const struct slot *slot, bool wide)
{
	if (LIKELY(!shared->scattered) || slot_packets(slot) >= HEAVY_PACKETS)
		return false;
	if (UNLIKELY(!counts->has_folded)) {
		if (counts->spared++ < SETTING(max_flows) / SPARED_SHARE)
			return false;
		begin_folding(&counts->tables[wide]);
	}
	overflow_or_fold(tables, shard, slot, false);
	return true;
}

INLINE bool append_to_log(struct tables *tables, __u32 shard, struct generation *shared,
			  struct table_state *state, const struct slot *slot, bool wide)
{
	__u64 per_chunk = CHUNK_SIZE / slot_size(wide), place = state->logged % per_chunk;
	struct chunk *chunk;

	if (UNLIKELY(!place)) {
		__u32 number = shared->chunks; /* A full log then costs no atomic. */

		if (number < SETTING(log_chunks))
			number = __sync_fetch_and_add(&shared->chunks, 1);
		if (number >= SETTING(log_chunks))
			return false;
		state->chunk = shard % GENERATIONS * SETTING(log_chunks) + number;
	}
	chunk = ELEMENT(eviction_log, state->chunk);
	if (!chunk)
		return false;
	copy_slot(slot_at(chunk, place, wide), slot, wide);
	state->logged++;
	return true;
}

INLINE void retire_evicted(struct tables *tables, __u32 shard, struct shard *counts, bool wide)
{
	struct generation *shared = ELEMENT(generations, shard % GENERATIONS);
	struct table_state *state = &counts->tables[wide];

	/*
	 * Without a barrier, this CPU could read a half-written key and fold the wrong flows. A
	 * barrier is costly, so each table takes it only once for each new key.
	 */
	if (shared && UNLIKELY(state->known_floods != shared->floods.count))
		state->known_floods = load_published(&shared->floods.count);
	state->unfolded = 0;
	for (__u32 i = 0; shared && i < BATCH && i < state->evictions; i++) {
		const struct slot *slot = &state->evicted[i];

		if (!fold_if_flood(tables, shard, shared, state, slot, wide) &&
		    !fold_if_scattered(tables, shard, shared, counts, slot, wide)) {
			if (UNLIKELY(!append_to_log(tables, shard, shared, state, slot, wide)))
				overflow_or_fold(tables, shard, slot, true);
			state->unfolded++;
		}
		MERGE_PATHS();
	}
}
