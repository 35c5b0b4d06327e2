/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Picks out the packets that name a site, by one word of their header and one of their payload. */
#pragma once

#include "parse.h"
#include "tables.h"

#define DNS_PORT 53

/* A response to a standard query, with no error and one question. */
#define ANSWER_MASK 0xf80fffff
#define ANSWER_BITS 0x80000001
/* A handshake record of SSL 3 to TLS 1.3, whose first message is of type 1. */
#define HELLO_MASK 0xfffffcc000ff0000ULL
#define HELLO_BITS 0x1603000000010000ULL
#define TLS_RECORD_HEADER 5
/* A long header of type Initial, in QUIC version 1. */
#define INITIAL_MASK 0xf0ffffffff000000ULL
#define INITIAL_BITS 0xc000000001000000ULL

INLINE struct sequel *sequel_at(struct tables *tables, __u64 start)
{
	struct sequels *all = ELEMENT(sequels, 0);

	return all ? &all->awaited[(start ^ start >> 48) % AWAITED_SEQUELS] : NULL;
}

INLINE bool is_answer(__u64 start, __u32 flags_and_questions)
{
	__u64 difference =
		(start >> 48 ^ DNS_PORT) | ((flags_and_questions & ANSWER_MASK) ^ ANSWER_BITS);

	OPAQUE(difference); /* The port alone is common enough to be mispredicted. */
	return !difference;
}

/*
 * What a packet may be, by the first eight bytes of its transport header and of its payload, and by
 * its TCP flags. Each test nearly always fails.
 */
INLINE enum clue_kind guess_clue(struct tables *tables, __u64 start, __u64 payload, __u64 if_tcp,
				 __u64 flags)
{
	const struct sequel *sequel = sequel_at(tables, start);

	if (UNLIKELY((payload & HELLO_MASK) == HELLO_BITS))
		return CLUE_HELLO;
	if (UNLIKELY((flags & if_tcp & (FLAG_SYN | FLAG_ACK)) == FLAG_SYN))
		return CLUE_SYN;
	if (UNLIKELY((payload & INITIAL_MASK) == INITIAL_BITS))
		return CLUE_INITIAL;
	if (UNLIKELY(is_answer(start, payload >> (16 & ~if_tcp)))) /* TCP has a length first. */
		return CLUE_ANSWER;
	return UNLIKELY(sequel && sequel->start == start) ? CLUE_SEQUEL : CLUE_NONE;
}

INLINE enum clue_log log_of(enum clue_kind kind)
{
	if (kind >= CLUE_SYN)
		return LOG_OF_OPENINGS;
	return kind == CLUE_ANSWER ? LOG_OF_ANSWERS : LOG_OF_HELLOS;
}

/* Once a log is full, its kind of packet costs no more than any other until the next sample. */
INLINE bool wants_clue(struct tables *tables, __u32 shard, enum clue_kind kind)
{
	const struct generation *shared;

	if (LIKELY(kind == CLUE_NONE))
		return false;
	shared = ELEMENT(generations, shard % GENERATIONS);
	return shared && shared->clue_bytes[log_of(kind)] < SETTING(clue_bytes);
}

/* Returns how much of a segment belongs to its ClientHello, and awaits the next if that goes on. */
INLINE __u32 follow_hello(struct tables *tables, enum clue_kind kind, __u64 start, __u64 payload,
			  __u32 size)
{
	struct sequel *sequel = sequel_at(tables, start);
	__u64 missing = MIN_OF(TLS_RECORD_HEADER + (payload >> 24 & 0xffff), HELLO_BYTES);

	if (sequel && kind == CLUE_SEQUEL) {
		missing = sequel->missing;
		sequel->start = 0;
	}
	start = (start & ~0xffffffffULL) | (__u32)(start + size);
	sequel = sequel_at(tables, start);
	if (sequel && size < missing)
		*sequel = (struct sequel){start, missing - size};
	return MIN_OF(size, missing);
}

INLINE struct clue *reserve_clue(struct tables *tables, __u32 shard, enum clue_kind kind,
				 __u32 size)
{
	struct generation *shared = ELEMENT(generations, shard % GENERATIONS);
	__u8 *log = clue_log_at(tables, shard % GENERATIONS, log_of(kind));
	struct clue *clue;
	__u64 place;

	if (!shared || !log)
		return NULL;
	place = __sync_fetch_and_add(&shared->clue_bytes[log_of(kind)], clue_size(size));
	OPAQUE(place);
	if (place >= SETTING(clue_bytes))
		return NULL;
	clue = (struct clue *)(log + place);
	clue->answers = shared->clue_bytes[LOG_OF_ANSWERS];
	clue->size = size;
	clue->kind = kind;
	return clue;
}

/*
 * Logs the packet if it is a clue, of whose payload `available` bytes can be had. The caller copies
 * clue->size of them behind it, since only it knows where they are.
 */
INLINE struct clue *begin_clue(struct tables *tables, __u32 shard, const struct view *view,
			       const struct packet *packet, __u32 available)
{
	__u32 size = MIN_OF(packet->end - packet->offset, available);
	bool is_tcp = packet->transport == TRANSPORT_TCP;
	const __u8 *header, *first;
	enum clue_kind kind;
	struct clue *clue;
	__u64 payload;

	if (packet->kind != PACKET_IP || !packet->has_ports || packet->offset > packet->end ||
	    !(is_tcp || packet->transport == TRANSPORT_UDP))
		return NULL;
	header = bytes_at(view, packet->header, 8);
	first = size >= 8 ? bytes_at(view, packet->offset, 8) : NULL;
	if (!header)
		return NULL;
	payload = first ? load_be64(first) : 0;
	kind = guess_clue(tables, load_be64(header), payload, -(__u64)is_tcp, packet->tcp_flags);
	if (!wants_clue(tables, shard, kind) || (kind == CLUE_SEQUEL && !size) ||
	    (kind != CLUE_ANSWER && is_tcp == (kind == CLUE_INITIAL)))
		return NULL;

	if (log_of(kind) != LOG_OF_HELLOS)
		size = kind == CLUE_ANSWER ? MIN_OF(size, ANSWER_BYTES) : 0;
	else
		size = follow_hello(tables, kind, load_be64(header), payload, size);
	clue = reserve_clue(tables, shard, kind, size);
	if (clue)
		clue->key = packet->key;
	return clue;
}
