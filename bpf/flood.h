/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Nearly every flood has a narrow side: a victim, a victim's network, or a worm's source. The light
 * flows on that side are folded into one record that stays in the CPU's cache, and so leave the
 * flow table and the log to everyone else.
 */
#pragma once

#include "summary.h"

#define MAX_FLOODS 8
#define FLOOD_SAMPLES 1024

/* After this many flows, only the highest 1 in 32 can still win a sample or show a new port. */
#define SKIP_AFTER (1 << 17)
#define SKIPPED_BITS 5

/* The flows to or from one network, of one protocol and with only certain kinds of TCP packet. */
struct flood_key {
	__u64 id, id_mask;
	__u64 addresses[4], mask[4];
	__u32 from_network; /* The network is the flows' source. */
	__u32 prefix;
};

struct flood_keys {
	__u64 count;
	struct flood_key keys[MAX_FLOODS];
};

/*
 * Exact totals, sketches of the wide side, and a uniform sample of the flows, from which user space
 * learns the rest: ports, TCP flags, fragments, sizes and busy hosts. All zero is an empty one.
 */
struct flood {
	struct counter traffic;
	__u64 l3_bytes;
	__u64 flows;  /* Folded in; one may come more than once. */
	__u64 spared; /* See fold_if_flood(). */
	__u32 flow_sketch[1 << FLOW_SKETCH_BITS];
	__u32 peers[1 << PEER_SKETCH_BITS];
	__u32 peer_ports[1 << PORT_SKETCH_BITS];
	__u32 priorities[FLOOD_SAMPLES];
	struct slot samples[FLOOD_SAMPLES] __attribute__((aligned(64)));
};

/* A flood with fewer samples ends early. */
INLINE __u32 flood_size(__u32 samples)
{
	return offsetof(struct flood, samples) + samples * sizeof(struct slot);
}

/* 0 if the flow is the key's. */
INLINE __u64 distance_from(const struct flood_key *key, const struct slot *slot, bool wide)
{
	__u64 difference = (slot->id ^ key->id) & key->id_mask;

	UNROLL
	for (int word = 0; word < address_words(wide); word++)
		difference |= (slot->addresses[word] ^ key->addresses[word]) & key->mask[word];
	OPAQUE(difference);
	return difference;
}

/* The number of the flow's key, or MAX_FLOODS. */
INLINE __u32 flood_of(const struct flood_keys *floods, const struct slot *slot, bool wide)
{
	UNROLL
	for (__u32 number = 0; number < MAX_FLOODS; number++) {
		if (number >= floods->count)
			break;
		if (!distance_from(&floods->keys[number], slot, wide))
			return number;
	}
	return MAX_FLOODS;
}

/* Each place keeps the flow with the highest priority. */
INLINE void keep_sample(struct flood *flood, __u64 place, __u32 priority, const struct slot *slot,
			bool wide)
{
	if (LIKELY(priority < flood->priorities[place]))
		return;
	if (priority == flood->priorities[place]) {
		add_counts(&flood->samples[place], slot, wide);
		return;
	}
	flood->priorities[place] = priority;
	__builtin_memset(&flood->samples[place], 0, sizeof(struct slot));
	copy_slot(&flood->samples[place], slot, wide);
}

/* The same for a flow and its reply, so the samples of two floods show what was asked for. */
INLINE __u64 sample_hash(__u64 seed, const struct slot *slot, bool wide)
{
	__u64 sum = (slot->id >> 48) + (__u16)(slot->id >> 32);

	UNROLL
	for (int word = 0; word < address_words(wide); word++)
		sum += ((slot->addresses[word] >> 32) + (__u32)slot->addresses[word])
		       << (17 + 5 * word);
	return sum * seed;
}

INLINE void fold_into_flood(struct flood *flood, __u32 samples, __u64 seed,
			    const struct flood_key *key, const struct slot *slot, bool wide)
{
	__u32 from_network = key->from_network & 1;
	__be32 peer[4] = {0};
	__u64 flow, hash;

	UNROLL
	for (int word = 0; word < address_words(wide); word++)
		peer[word] = slot->addresses[word] >> (32 * from_network);
	/* All hashes come before any store that they place; see count_packet(). */
	flow = slot_flow_hash(slot, wide);
	hash = sample_hash(seed, slot, wide);
	flood->traffic.packets += slot_packets(slot);
	flood->traffic.bytes += (__u32)slot->traffic;
	if (wide)
		flood->l3_bytes += slot->l3_bytes;
	flood->flows++;
	bit_sketch_add(flood->peers, PEER_SKETCH_BITS, address_hash(peer));
	bit_sketch_add(flood->flow_sketch, FLOW_SKETCH_BITS, flow);
	if (LIKELY(hash >> (64 - SKIPPED_BITS) != (1 << SKIPPED_BITS) - 1 &&
		   flood->flows > SKIP_AFTER))
		return;
	bit_sketch_add(flood->peer_ports, PORT_SKETCH_BITS,
		       port_hash(slot->id >> 16, slot->id >> (48 - 16 * from_network)));
	keep_sample(flood, mix64(hash) & (samples - 1), (__u32)(hash >> 32) | 1, slot, wide);
}
