/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* HyperLogLog registers. Their hash has no seed, so that any two sketches of one size merge. */
#pragma once

#include "slot.h"

#define FLOW_SKETCH_BITS 10

struct flow_sketch {
	__u8 registers[1 << FLOW_SKETCH_BITS];
};

INLINE __u64 mix64(__u64 value)
{
	value = (value ^ value >> 32) * 0x9e3779b97f4a7c15ULL;
	value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9ULL;
	return value ^ value >> 32;
}

INLINE __u64 address_hash(const __be32 *address)
{
	__u64 high = (__u64)address[0] << 32 | address[1];
	__u64 low = (__u64)address[2] << 32 | address[3];

	return mix64(high + mix64(low + 1));
}

INLINE __u64 slot_flow_hash(const struct slot *slot, bool wide)
{
	__u64 sum = slot->addresses[0] + (slot->id >> ID_FLOW_SHIFT) * 0xd6e8feb86659fd93ULL;

	if (wide)
		sum += mix64(slot->addresses[1] +
			     mix64(slot->addresses[2] + mix64(slot->addresses[3])));
	return mix64(sum);
}

INLINE __u64 flow_hash(const struct flow_key *key)
{
	struct slot slot;

	slot.id = id_of(key);
	pack_addresses(&slot, key, true);
	return slot_flow_hash(&slot, true);
}

INLINE __u64 port_hash(__u8 proto, __u16 port)
{
	return mix64((__u32)proto << 16 | port);
}

/* Notes `hash` in 1 << bits registers. A rank is 1 + the trailing zeros of the low 32 bits. */
INLINE void sketch_add(__u8 *registers, int bits, __u64 hash)
{
	/* BPF cannot count zeros, and a loop would multiply the verifier's paths. */
	__u64 run = (hash ^ (hash - 1)) & 0xffffffff;
	__u64 index = hash >> (64 - bits);
	__u8 rank;

	run -= run >> 1 & 0x55555555;
	run = (run & 0x33333333) + (run >> 2 & 0x33333333);
	rank = (((run + (run >> 4)) & 0x0f0f0f0f) * 0x01010101) >> 24;
	if (registers[index] < rank)
		registers[index] = rank;
}

/* As sketch_add(), but four times as fast and as large: a register has one bit for each rank. */
INLINE void bit_sketch_add(__u32 *registers, int bits, __u64 hash)
{
	registers[hash >> (64 - bits)] |= hash & -hash;
}
