/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The flow table: four-way, least recently used, one for each shard. It takes no lock, no atomic
 * and no helper call.
 *
 * Packets wait in a queue, so that the cache misses of a whole batch overlap. A flow may be in a
 * sample more than once, so the table can change its size at any moment with nothing moved: it
 * stays as small as the traffic allows, and with that in the CPU's caches and TLB.
 */
#pragma once

#include "eviction.h"

/* A flow that was seen again counts as this many ticks younger, so a flood displaces only itself.
 */
#define PROTECTION 32
/* The clock ticks 4 times for each eviction that a bucket can expect. */
#define TICKS_PER_TURN 4
/* The table grows while more than one packet in 8 batches, and in 8 folded flows, is logged. */
#define LOG_PRESSURE 8

INLINE bool needs_wide_slot(struct tables *tables, __u8 family)
{
	return family == FLOW_IPV6 || SETTING(l3_bytes);
}

/* Without the seed, nobody can aim flows at one bucket. */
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
INLINE void fetch_buckets(struct table_state *state, void *slots, __u64 mask, bool wide)
{
	__u64 bait = 0;

	UNROLL
	for (int i = 0; i < BATCH; i++)
		bait += slot_at(slots, state->hashes[i] & mask, wide)->id;
	if (state->inserted) { /* A new flow reads all of its bucket. */
		UNROLL
		for (int i = 0; i < BATCH; i++) {
			UNROLL
			for (__u64 way = wide ? 1 : 2; way < WAYS; way += wide ? 1 : 2)
				bait += slot_at(slots, (state->hashes[i] ^ way) & mask, wide)->id;
		}
	}
	state->bait = bait;
}

INLINE __u64 least_recently_used(void *slots, __u64 home, __u64 now, bool wide)
{
	__u64 worst = 0;

	UNROLL
	for (__u64 way = 0; way < WAYS; way++) {
		__u64 age = (now + PROTECTION - slot_at(slots, home ^ way, wide)->id) & ID_STAMP;
		__u64 excess = age * WAYS + way - worst;

		OPAQUE(excess);
		worst += excess & ~(__u64)((__s64)excess >> 63);
	}
	return home ^ worst % WAYS;
}

/* The flow's slot, or else a free one, or else the one to evict. The second try shares a line. */
INLINE struct slot *find_slot(void *slots, __u64 home, const struct slot *packet, __u64 now,
			      bool wide, bool *found)
{
	UNROLL
	for (__u64 way = 0; way < WAYS; way++) {
		struct slot *slot = slot_at(slots, home ^ way, wide);

		*found = same_flow(slot, packet, wide);
		if (LIKELY(*found) || !slot->id)
			return slot;
	}
	return slot_at(slots, least_recently_used(slots, home, now, wide), wide);
}

/* Leaves in the packet's place the flow that it evicted, or an empty slot. */
INLINE void insert(struct slot *slot, struct slot *packet, __u64 now, bool wide)
{
	packet->id |= now & ID_STAMP;
	UNROLL
	for (__u64 word = 0; word < slot_size(wide) / 8; word++) {
		__u64 evicted = ((__u64 *)slot)[word];

		((__u64 *)slot)[word] = ((__u64 *)packet)[word];
		((__u64 *)packet)[word] = evicted;
	}
}

INLINE void update_slots(struct table_state *state, void *slots, __u64 mask, bool wide)
{
	__u64 now = state->clock;

	state->inserted = 0;
	for (__u64 i = 0; i < BATCH; i++) {
		struct slot *packet = &state->queue[i], *slot;
		bool found;

		slot = find_slot(slots, state->hashes[i] & mask, packet, now, wide, &found);
		if (LIKELY(found && add_counts(slot, packet, wide))) {
			slot->id =
				packet->id | (slot->id & ID_SEEN) | ((now + PROTECTION) & ID_STAMP);
		} else {
			insert(slot, packet, now, wide);
			state->inserted |= 1U << i;
		}
		MERGE_PATHS();
	}
}

INLINE void advance_clock(struct table_state *state, __u32 evictions, __u64 mask)
{
	state->clock_fraction += evictions * WAYS * TICKS_PER_TURN;
	if (state->clock_fraction > mask) {
		state->clock_fraction = 0;
		state->clock++;
	}
}

/* More room would not save a flood's flows, so only a small table grows for them. */
INLINE void adjust_size(struct table_state *state, __u64 mask, __u32 logged, __u32 folded)
{
	__s64 pressure = state->pressure - 1;

	if (mask < FLOOD_SLOTS - 1)
		pressure += (__s64)(logged + folded) * LOG_PRESSURE;
	else
		pressure += (__s64)logged * LOG_PRESSURE - folded;
	if (pressure > (__s64)mask / 4) {
		state->mask = mask * (mask * 2 + 1 == FLOOD_SLOTS - 1 ? 2 : 4) | (LEAST_SLOTS - 1);
		pressure = 0;
	}
	state->pressure = pressure < 0 ? 0 : (__s32)pressure;
}

INLINE int flush_queue(struct tables *tables, __u32 shard, bool wide)
{
	struct shard *counts = ELEMENT(shards, shard);
	void *slots = slots_of(tables, shard, wide);
	struct table_state *state;
	__u64 mask;

	if (!counts)
		return 0;
	state = &counts->tables[wide];
	state->queued = 0;
	if (!slots) /* On a CPU that was added. */
		return 0;
	mask = (state->mask | (LEAST_SLOTS - 1)) & (SETTING(slots[wide]) - 1);
	state->touched |= mask;
	fetch_buckets(state, slots, mask, wide);
	state->logged_now = 0;
	state->folded_now = 0;
	update_slots(state, slots, mask, wide);
	if (state->inserted)
		wide ? retire_wide(tables, shard) : retire_narrow(tables, shard);
	advance_clock(state, state->logged_now + state->folded_now, mask);
	adjust_size(state, mask, state->logged_now, state->folded_now);
	return 0;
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
	if (UNLIKELY(place == BATCH - 1))
		wide ? flush_wide(tables, shard) : flush_narrow(tables, shard);
}
