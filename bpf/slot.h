/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A flow and its counts, packed into words. A packet waiting in the queue, an entry of the flow
 * table and an entry of the log all have this form, so adding one to another takes two additions.
 *
 * A *narrow* slot is only the first half of the struct, and holds IPv4 or ARP. A *wide* one has
 * room for IPv6 and for l3_bytes. `wide` is a constant at every call, so it costs no branch.
 */
#pragma once

#include "abi.h"

struct slot {
	__u64 id;           /* sport:16 dport:16 family:8 proto:8 seen:8 stamp:8; 0 if empty. */
	__u64 traffic;      /* packets:32 bytes:32 */
	__u64 classes;      /* rst:16 fin:16 synack:16 syn:16 */
	__u64 addresses[4]; /* Word N of the destination, then word N of the source. */
	__u64 l3_bytes;
};

#define ID_STAMP 0xffULL
#define ID_SEEN 0xff00ULL
#define ID_PROTOCOL 0xffff0000ULL /* The protocol and the family. */
#define ID_FLOW_SHIFT 16          /* Leaves what is part of the flow's key. */

#define ONE_SYN 1ULL
#define ONE_SYNACK (1ULL << 16)
#define ONE_FIN (1ULL << 32)
#define ONE_RST (1ULL << 48)

/* A flow with this many packets is *heavy*. One with fewer is *light*, and may be folded. */
#define HEAVY_PACKETS 3

INLINE __u64 slot_size(bool wide)
{
	return wide ? sizeof(struct slot) : sizeof(struct slot) / 2;
}

INLINE int address_words(bool wide)
{
	return wide ? 4 : 1;
}

INLINE struct slot *slot_at(void *slots, __u64 index, bool wide)
{
	return (struct slot *)((__u8 *)slots + index * slot_size(wide));
}

INLINE __u8 slot_family(const struct slot *slot)
{
	return slot->id >> 24;
}

INLINE __u64 slot_packets(const struct slot *slot)
{
	return slot->traffic >> 32;
}

INLINE __u64 address_pair(const __be32 *source, const __be32 *destination, int word)
{
	return (__u64)destination[word] << 32 | source[word];
}

INLINE __u64 id_of(const struct flow_key *key)
{
	return (__u64)((__u32)key->sport << 16 | key->dport) << 32 | (__u64)key->family << 24 |
	       (__u64)key->proto << 16;
}

INLINE void pack_addresses(struct slot *slot, const struct flow_key *key, bool wide)
{
	UNROLL
	for (int word = 0; word < address_words(wide); word++)
		slot->addresses[word] = address_pair(key->src, key->dst, word);
}

INLINE void unpack_slot(const struct slot *slot, bool wide, struct flow_key *key,
			struct flow_tally *tally)
{
	__builtin_memset(key, 0, sizeof(*key));
	UNROLL
	for (int word = 0; word < address_words(wide); word++) {
		key->src[word] = (__u32)slot->addresses[word];
		key->dst[word] = slot->addresses[word] >> 32;
	}
	key->sport = slot->id >> 48;
	key->dport = slot->id >> 32;
	key->family = slot_family(slot);
	key->proto = slot->id >> 16;

	tally->packets = slot_packets(slot);
	tally->bytes = (__u32)slot->traffic;
	tally->synack = (__u16)(slot->classes / ONE_SYNACK);
	tally->syn = (__u16)slot->classes + tally->synack;
	tally->fin = (__u16)(slot->classes / ONE_FIN);
	tally->rst = slot->classes / ONE_RST;
	tally->seen = (slot->id & ID_SEEN) >> 8;
	tally->l3_bytes = wide ? slot->l3_bytes : 0;
}

INLINE void copy_slot(struct slot *to, const struct slot *from, bool wide)
{
	UNROLL
	for (__u64 word = 0; word < slot_size(wide) / 8; word++)
		((__u64 *)to)[word] = ((const __u64 *)from)[word];
}

INLINE bool same_flow(const struct slot *one, const struct slot *other, bool wide)
{
	__u64 difference = (one->id ^ other->id) >> ID_FLOW_SHIFT;

	UNROLL
	for (int word = 0; word < address_words(wide); word++)
		difference |= one->addresses[word] ^ other->addresses[word];
	OPAQUE(difference); /* Or clang makes a branch of each word. */
	return !difference;
}

/* Adds the counts. Returns false, and adds nothing, if a field could overflow into the next. */
INLINE bool add_counts(struct slot *sum, const struct slot *more, bool wide)
{
	__u64 traffic = sum->traffic, classes = sum->classes;

	if (UNLIKELY((traffic | more->traffic) & 0x8000000080000000ULL ||
		     classes & 0x8000800080008000ULL))
		return false;
	sum->traffic = traffic + more->traffic;
	sum->classes = classes + more->classes;
	if (wide)
		sum->l3_bytes += more->l3_bytes;
	return true;
}
