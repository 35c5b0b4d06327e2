/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The flow table: four-way, least recently used, one for each shard. It takes no lock, no atomic
 * and no helper call. Packets wait in a queue, so that the cache misses of a whole batch overlap.
 *
 * User space adds up the entries that have the same key. So the table can change its size at any
 * moment without moving anything: a flow that is no longer found simply gets a second entry. The
 * table stays as small as the traffic allows, which keeps it in the CPU's caches and TLB.
 */
#pragma once

#include "eviction.h"

/*
 * A flow that gets a second packet is stamped this many ticks younger than a new one. So the
 * one-packet flows of a flood evict each other, and not the real flows.
 */
#define PROTECTION 32
/* Evictions drive the LRU clock. It ticks this often while the average bucket has one. */
#define TICKS_PER_TURN 4
/*
 * The table grows under *pressure*. Each evicted flow that has to be logged adds this much, and
 * each batch takes 1 off. A folded flow takes 1 off too, once the table has FLOOD_SLOTS.
 */
#define LOG_PRESSURE 8

INLINE bool needs_wide_slot(struct tables *tables, __u8 family)
{
	return family == FLOW_IPV6 || FEATURE(l3_bytes);
}

INLINE __u64 mask_of(struct tables *tables, const struct table_state *state, bool wide)
{
	return (state->mask | (LEAST_SLOTS - 1)) & (SETTING(slots[wide]) - 1);
}

/* The seed is secret, so that an attacker cannot aim flows at one bucket. */
INLINE __u32 slot_hash(struct tables *tables, const struct slot *slot, bool wide)
{
	__u64 hash = SETTING(seed[5]);

	UNROLL
	for (int word = 0; word < address_words(wide); word++) {
		hash = (hash + slot->addresses[word]) * SETTING(seed[word]);
		hash ^= hash >> 32;
	}
	hash = (hash + (slot->id >> ID_FLOW_SHIFT)) * SETTING(seed[4]);
	return hash ^ hash >> 32;
}

/* BPF has no prefetch, but loads that do not depend on each other are served side by side. */
INLINE void fetch_ways(struct table_state *state, void *slots, __u64 mask, __u64 way, bool wide)
{
	UNROLL
	for (int i = 0; i < BATCH; i++) {
		__u64 id = slot_at(slots, (state->hashes[i] ^ way) & mask, wide)->id;

		KEEP_LOAD(id);
	}
}

/* `fresh` is the stamp that a flow gets when it is seen again. */
INLINE __u64 age_of(const struct slot *slot, __u64 fresh)
{
	return (fresh - slot->id) & ID_STAMP;
}

/* Which of the bucket's ways holds the oldest flow. It finds the maximum without a branch. */
INLINE __u64 least_recent_way(void *slots, __u64 home, __u64 fresh, __u64 ways, bool wide)
{
	__u64 worst = age_of(slot_at(slots, home, wide), fresh) * WAYS;

	if (ways == 2)
		return is_below(age_of(slot_at(slots, home, wide), fresh),
				age_of(slot_at(slots, home ^ 1, wide), fresh));
	UNROLL
	for (__u64 way = 1; way < WAYS; way++) {
		__u64 excess = age_of(slot_at(slots, home ^ way, wide), fresh) * WAYS + way - worst;

		worst += excess & (sign_of(excess) - 1);
	}
	return worst % WAYS;
}

/* Puts a new flow into the slot. The flow that was there, if any, goes to state->evicted. */
INLINE void replace(struct table_state *state, struct slot *slot, const struct slot *packet,
		    __u64 fresh, bool wide)
{
	__u64 count = state->evictions;

	copy_slot(&state->evicted[count % BATCH], slot, wide);
	state->evictions = count + is_below(0, slot->id >> 1);
	copy_slot(slot, packet, wide);
	slot->id = packet->id | ((fresh - PROTECTION) & ID_STAMP);
}

/* Tries the flow's own slot, then the one that shares its cache line, and so on. */
INLINE void update_slot(struct table_state *state, void *slots, __u64 mask, __u64 home,
			const struct slot *packet, __u64 fresh, __u64 ways, bool wide)
{
	struct slot *slot;

	UNROLL
	for (__u64 way = 0; way < ways; way++) {
		slot = slot_at(slots, home ^ way, wide);
		if (same_flow(slot, packet, wide)) {
			if (UNLIKELY(!add_counts(slot, packet, wide)))
				goto replace;
			slot->id = packet->id | (slot->id & ID_SEEN) | fresh;
			return;
		}
		if (!slot->id)
			goto replace;
	}
	home ^= least_recent_way(slots, home, fresh, ways, wide);
	OPAQUE(home); /* Linux 6.1 knows no bounds for the XOR of two variables. */
	slot = slot_at(slots, home & mask, wide);
replace:
	replace(state, slot, packet, fresh, wide);
}

INLINE void update_slots(struct table_state *state, void *slots, __u64 mask, __u64 ways, bool wide)
{
	__u64 fresh = (state->clock + PROTECTION) & ID_STAMP;

	fetch_ways(state, slots, mask, 0, wide);
	/* Buckets are full, so all their cache lines are needed. */
	if (state->evictions) {
		UNROLL
		for (__u64 way = wide ? 1 : 2; way < ways; way += wide ? 1 : 2)
			fetch_ways(state, slots, mask, way, wide);
	}
	state->evictions = 0;
	for (__u64 i = 0; i < BATCH; i++) {
		update_slot(state, slots, mask, state->hashes[i] & mask, &state->queue[i], fresh,
			    ways, wide);
		MERGE_PATHS();
	}
}

/* Moves the queue into the table. Returns how many flows that evicted. */
INLINE int flush_queue(struct tables *tables, __u32 shard, bool wide)
{
	struct shard *counts = ELEMENT(shards, shard);
	void *slots = slots_of(tables, shard, wide);
	struct table_state *state;
	__u64 mask;

	if (!counts || !SETTING(slots[0])) /* Linux 6.1 verifies even what nothing calls. */
		return 0;
	state = &counts->tables[wide];
	state->queued = 0;
	if (!slots) /* A CPU that was hot-plugged after loading has no table. */
		return 0;
	mask = mask_of(tables, state, wide);
	state->touched |= mask;
	/* In a flood nearly every packet is a new flow, so searching all four ways is wasted. */
	if (state->folding)
		update_slots(state, slots, mask, 2, wide);
	else
		update_slots(state, slots, mask, WAYS, wide);
	state->pressure -= state->pressure > 0;
	return (int)state->evictions;
}

INLINE void advance_clock(struct table_state *state, __u64 mask)
{
	state->clock_fraction += state->evictions * WAYS * TICKS_PER_TURN;
	if (state->clock_fraction > mask) {
		state->clock_fraction = 0;
		state->clock++;
	}
}

/* Grows the table if its pressure is high. A flood alone grows it only to FLOOD_SLOTS. */
INLINE void adjust_size(struct table_state *state, __u64 mask)
{
	__s64 logged = state->unfolded, folded = state->evictions - logged;
	__s64 pressure = state->pressure + logged * LOG_PRESSURE;

	pressure += mask < FLOOD_SLOTS - 1 ? folded * LOG_PRESSURE : -folded;
	if (pressure > (__s64)(mask / 4)) {
		state->mask = mask * (mask == FLOOD_SLOTS / 2 - 1 ? 2 : 4) | (LEAST_SLOTS - 1);
		pressure = 0;
	}
	state->pressure = pressure < 0 ? 0 : (__s32)pressure;
}

INLINE int finish_batch(struct tables *tables, __u32 shard, bool wide)
{
	struct shard *counts = ELEMENT(shards, shard);
	struct table_state *state;

	if (!counts)
		return 0;
	state = &counts->tables[wide];
	retire_evicted(tables, shard, counts, wide);
	advance_clock(state, mask_of(tables, state, wide));
	adjust_size(state, mask_of(tables, state, wide));
	return 0;
}

/* These are called one after the other. Nested, they would exceed BPF's 512 bytes of stack. */

SEPARATE int finish_narrow(struct tables *tables, __u32 shard)
{
	KEEP_ARGUMENT(tables);
	return finish_batch(tables, shard, false);
}

SEPARATE int finish_wide(struct tables *tables, __u32 shard)
{
	KEEP_ARGUMENT(tables);
	return finish_batch(tables, shard, true);
}

SEPARATE int flush_narrow(struct tables *tables, __u32 shard)
{
	KEEP_ARGUMENT(tables);
	return flush_queue(tables, shard, false);
}

SEPARATE int flush_wide(struct tables *tables, __u32 shard)
{
	KEEP_ARGUMENT(tables);
	return flush_queue(tables, shard, true);
}

/* Queues a packet. The packet that fills the queue pays for moving the batch into the table. */
INLINE void count_flow(struct tables *tables, __u32 shard, struct shard *counts,
		       const struct packet *packet, const struct counter *weight, __u64 l3_bytes,
		       bool wide)
{
	struct table_state *state = &counts->tables[wide];
	__u64 place = state->queued % BATCH, flags = packet->tcp_flags & ALL_FLAGS;
	struct slot *entry = &state->queue[place];
	__u32 hash;

	entry->id = id_of(&packet->key) | SETTING(by_flags[flags].id);
	entry->traffic = weight->packets << 32 | (__u32)weight->bytes;
	entry->classes = SETTING(by_flags[flags].classes);
	pack_addresses(entry, &packet->key, wide);
	if (wide)
		entry->l3_bytes = l3_bytes;
	hash = slot_hash(tables, entry, wide);
	state->hashes[place] = hash;
	state->queued = place + 1;

	if (UNLIKELY(hash <= SETTING(census_odds)))
		take_census(tables, shard, entry, hash);
	if (UNLIKELY(place == BATCH - 1) && (wide ? flush_wide : flush_narrow)(tables, shard))
		(wide ? finish_wide : finish_narrow)(tables, shard);
}
