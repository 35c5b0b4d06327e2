/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A flood with random addresses or ports makes a new flow of nearly every packet, and no table can
 * hold them all. But it nearly always has a *narrow side*, which all its flows share: a victim, a
 * victim's network, or a worm's source. The light flows on that side are *folded*: added to one
 * record that stays in the CPU's cache, instead of each keeping a row of its own.
 *
 * For example, max_flows is 300,000, and 192.0.2.10 gets 2 million spoofed SYNs a second.
 *
 * 1. At first every flow that leaves the table goes to the log (eviction.h). One new flow in 1600,
 *    chosen by its hash, also enters the census.
 * 2. After 0.2 s and 405,000 flows the census has 256 flows, nearly all the flood's. The search
 *    (census.h) makes the key "TCP to 192.0.2.10/32, with no packets but SYNs".
 * 3. From then on, an evicted flow that matches the key and has one or two packets is folded. When
 *    the second ends, user space folds the SYNs that were logged in step 1 as well.
 * 4. The sample then has one record in place of 2 million rows. It holds the flood's exact packets
 *    and bytes, an estimate of the number of sources, and 1024 of the flows.
 * 5. The next second inherits the key, and so folds without waiting for a census.
 *
 * A bystander's DNS query to another host does not match the key, so it keeps its exact row. So
 * does a real client of the victim, whose flow has ACKs in it. At worst that client loses its SYN
 * to the flood's record, if the SYN is evicted before the ACK arrives.
 */
#pragma once

#include "summary.h"

#define MAX_FLOODS 8
#define FLOOD_SAMPLES 1024

/*
 * Once a record has this many flows, only those in the top 1/32 by hash can still win a place in
 * the flow sample or are likely to show a new port. So the others skip that work.
 */
#define SKIP_AFTER (1 << 17)
#define SKIPPED_BITS 5

/* Matches the flows of one protocol, with certain kinds of TCP packet, to or from one network. */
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
 * A flood's record: exact totals, sketches of the wide side, and a uniform flow sample, from which
 * user space learns the ports, TCP flags, fragments, sizes and busy hosts. All zero is empty.
 */
struct flood {
	struct counter traffic;
	__u64 l3_bytes;
	__u64 flows;  /* A flow that is evicted twice counts twice. */
	__u64 spared; /* The flows that were logged before folding began; see SPARED_SHARE. */
	__u32 flow_sketch[1 << FLOW_SKETCH_BITS];
	__u32 peers[1 << PEER_SKETCH_BITS];
	__u32 peer_ports[1 << PORT_SKETCH_BITS];
	__u32 priorities[FLOOD_SAMPLES];
	struct slot samples[FLOOD_SAMPLES] __attribute__((aligned(64)));
};

/* When memory is short the flow sample is smaller, and the end of the struct is not allocated. */
INLINE __u32 flood_size(__u32 samples)
{
	return offsetof(struct flood, samples) + samples * sizeof(struct slot);
}

/* 0 if the flow matches the key. */
INLINE __u64 distance_from(const struct flood_key *key, const struct slot *slot, bool wide)
{
	__u64 difference = (slot->id ^ key->id) & key->id_mask;

	UNROLL
	for (int word = 0; word < address_words(wide); word++)
		difference |= (slot->addresses[word] ^ key->addresses[word]) & key->mask[word];
	OPAQUE(difference);
	return difference;
}

/* The index of the first of `count` keys that the flow matches, or MAX_FLOODS if there is none. */
INLINE __u32 flood_among(const struct flood_keys *floods, __u64 count, const struct slot *slot,
			 bool wide)
{
	UNROLL
	for (__u32 number = 0; number < MAX_FLOODS; number++) {
		if (number >= count)
			break;
		if (!distance_from(&floods->keys[number], slot, wide))
			return number;
	}
	return MAX_FLOODS;
}

/* As flood_among(), with all the keys. A key that another CPU is adding may seem to match. */
INLINE __u32 flood_of(const struct flood_keys *floods, const struct slot *slot, bool wide)
{
	return flood_among(floods, floods->count, slot, wide);
}

/* Each place in the flow sample keeps the flow with the highest priority. */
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

/* A flow and its reply hash alike, so the flow samples of two opposite floods can be paired. */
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
	/* The hashes come first, since some CPUs delay loads until a store's address is known. */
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
