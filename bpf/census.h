/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Finds the narrow sides of floods (see flood.h) in a census, which is a uniform flow sample. The
 * kernel does this when a sample has too many flows, and user space does it when a window has.
 *
 * The search picks a flow, makes a trial key from a prefix of its source or destination, and counts
 * the flows of the census that match. If enough do, the key becomes a flood's key.
 */
#pragma once

#include "flood.h"
#include "ordering.h"

#define CENSUS_SIZE 256
#define LEAST_FLOOD (CENSUS_SIZE / 8)        /* The fewest flows of the census that make a flood. */
#define TOLERABLE_REST (CENSUS_SIZE * 3 / 8) /* The search ends when only this many are left. */
#define TRIED_FLOWS 20                       /* In each of the three rounds of find_floods(). */

struct census {
	/* Wide slots. Those of a known flood are emptied. */
	struct slot flows[CENSUS_SIZE];
	struct flood_key trial;
};

INLINE __be32 prefix_word(__u32 prefix, int word)
{
	__u32 before = 32 * word, bits = prefix > before ? MIN_OF(prefix - before, 32) : 0;
	__u32 mask = (__u32)(0xffffffff00000000ULL >> bits);

	return load_be32((const __u8 *)&mask);
}

/* Makes the trial key from a prefix of one flow's source or destination. */
SEPARATE int propose(struct census *census, __u32 flow, __u32 from_network, __u32 prefix)
{
	const struct slot *slot;
	struct flood_key *key;

	if (!census)
		return 0;
	slot = &census->flows[flow % CENSUS_SIZE];
	key = &census->trial;
	key->id = slot->id & ID_PROTOCOL;
	key->id_mask = ID_PROTOCOL | (ID_SEEN & ~slot->id);
	key->from_network = from_network;
	key->prefix = prefix;
	UNROLL
	for (int word = 0; word < 4; word++) {
		key->mask[word] = (__u64)prefix_word(prefix, word) << (32 * (~from_network & 1));
		key->addresses[word] = slot->addresses[word] & key->mask[word];
		MERGE_PATHS();
	}
	return 0;
}

/* Counts the flows that match the trial key. If `claim` is 1, it also empties them. */
SEPARATE int count_trial(struct census *census, __u64 claim)
{
	__u64 count = 0;

	if (!census)
		return 0;
	for (int flow = 0; flow < CENSUS_SIZE; flow++) {
		__u64 matches = is_zero(distance_from(&census->trial, &census->flows[flow], true));

		census->flows[flow].id &= (matches & claim) - 1;
		count += matches;
	}
	return (int)count;
}

INLINE __u32 try_prefix(struct census *census, __u32 flow, __u32 from_network, __u32 prefix)
{
	propose(census, flow, from_network, prefix);
	return count_trial(census, 0);
}

/* Bisects for the longest prefix that matches LEAST_FLOOD flows. `prefix` is known to match. */
SEPARATE int longest_prefix(struct census *census, __u32 flow, __u32 from_network, __u32 prefix,
			    __u32 longest)
{
	UNROLL
	for (__u32 step = 64; step > 0; step /= 2) {
		__u32 count =
			try_prefix(census, flow, from_network, MIN_OF(prefix + step, longest));

		prefix += step * is_below(LEAST_FLOOD - 1, count);
	}
	return (int)MIN_OF(prefix, longest);
}

/* Makes the trial key the smallest network that holds the flow's flood. Returns its count, or 0. */
SEPARATE int find_network(struct census *census, __u32 flow, __u32 from_network, __u32 longest)
{
	__u32 shortest = longest == 32 ? 16 : 32, prefix, count;

	if (try_prefix(census, flow, from_network, shortest) < LEAST_FLOOD)
		return 0;
	prefix = longest_prefix(census, flow, from_network, shortest, longest);
	count = try_prefix(census, flow, from_network, prefix);
	/*
	 * If the flow's half of this network is nearly empty, the flood is in the other half, and
	 * the flow is only its neighbour.
	 */
	if (prefix < longest && 4 * try_prefix(census, flow, from_network, prefix + 1) < count)
		return 0;
	for (int step = 0; step < 6 && prefix > shortest; step++) {
		__u32 wider = try_prefix(census, flow, from_network, prefix - 1);

		/*
		 * Widen the network by a bit if that adds over a quarter more flows. A single host
		 * needs over half more, so that a busy neighbour does not turn it into a network.
		 */
		if (4 * wider <= (prefix == longest ? 6 : 5) * count)
			break;
		count = wider;
		prefix--;
	}
	return (int)try_prefix(census, flow, from_network, prefix);
}

/* If the flow is part of a flood of `least` flows or more, adds its key and returns its count. */
SEPARATE int claim_flood(struct census *census, struct flood_keys *floods, __u32 flow, __u32 least)
{
	__u32 family, longest, sent, sent_prefix, count;
	__u64 number;

	if (!census || !floods)
		return 0;
	family = slot_family(&census->flows[flow % CENSUS_SIZE]);
	if (family != FLOW_IPV4 && family != FLOW_IPV6)
		return 0;
	longest = family == FLOW_IPV6 ? 128 : 32;
	sent = find_network(census, flow, true, longest);
	sent_prefix = census->trial.prefix;
	count = find_network(census, flow, false, longest);
	/* Choose the side that matches clearly more flows, or else the longer prefix. */
	if (4 * sent > 5 * count || (5 * sent >= 4 * count && sent_prefix > census->trial.prefix))
		count = sent ? try_prefix(census, flow, true, sent_prefix) : 0;

	number = floods->count;
	if (count < least || number >= MAX_FLOODS)
		return 0;
	floods->keys[number] = census->trial;
	publish(&floods->count, number + 1); /* Other CPUs may use the key from here on. */
	return count_trial(census, 1);
}

/* Adds keys until few flows are left or the rest have no narrow side. Returns how many are left. */
SEPARATE int find_floods(struct census *census, struct flood_keys *floods)
{
	__u32 left = CENSUS_SIZE;

	/*
	 * Three rounds look for floods of a half, a quarter and an eighth of the census. Large ones
	 * go first, so that the search can end before it mistakes a busy server for a flood.
	 */
	for (__u32 tried = 0; tried < 3 * TRIED_FLOWS && left > TOLERABLE_REST; tried++)
		left -= claim_flood(census, floods, tried * 37,
				    4 * LEAST_FLOOD >> tried / TRIED_FLOWS);
	return (int)left;
}
