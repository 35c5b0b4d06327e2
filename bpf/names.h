/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Picks out the packets that name a site, by the start of their header and of their payload. */
#pragma once

#include "parse.h"
#include "tables.h"

#define DNS_PORT 53
#define TLS_RECORD_HEADER 5
#define TLS_CLIENT_HELLO 1
/* How many bytes of the transport header, and of the payload, tell a clue. */
#define TELLING_BYTES 8

/* A handshake record of SSL 3 to TLS 1.3, by its first word. */
INLINE bool is_hello(__be32 word, const __u8 *payload)
{
	return UNLIKELY((word & BE32(0xfffffcc0)) == BE32(0x16030000)) &&
	       payload[TLS_RECORD_HEADER] == TLS_CLIENT_HELLO;
}

/* A long header of type Initial, in QUIC version 1. */
INLINE bool is_initial(__be32 word, const __u8 *payload)
{
	return UNLIKELY((word & BE32(0xf0ffffff)) == BE32(0xc0000000)) && payload[4] == 1;
}

/* A response to a standard query, with no error and one question. */
INLINE bool is_answer(const __u8 *message)
{
	return (load_raw32(message + 2) & BE32(0xf80fffff)) == BE32(0x80000001);
}

INLINE __u32 segment_tag(const __u8 *header, __be32 sequence)
{
	return load_raw32(header) ^ sequence;
}

INLINE struct sequel *sequel_at(struct tables *tables, __u32 tag)
{
	return &CONTROL.sequels[(tag * 0x9e3779b1 >> 24) % AWAITED_SEQUELS];
}

/*
 * Each test nearly always fails on its first word. No load is wider than four bytes, which would
 * stall on a header just written field by field. Without a payload, `if_payload` is 0.
 */
INLINE enum clue_kind guess_clue(struct tables *tables, const __u8 *header, const __u8 *payload,
				 __u32 if_payload, __u32 if_tcp, __u32 flags)
{
	__u32 tag = segment_tag(header, load_raw32(header + 4));
	__be32 word = load_raw32(payload) & if_payload;

	if (is_hello(word, payload))
		return CLUE_HELLO;
	if (UNLIKELY((flags & if_tcp & (FLAG_SYN | FLAG_ACK)) == FLAG_SYN))
		return CLUE_SYN;
	if (is_initial(word, payload))
		return CLUE_INITIAL;
	if (UNLIKELY(load_be16(header) == DNS_PORT) && if_payload &&
	    (if_tcp ? is_answer(payload + 2) : is_answer(payload))) /* TCP has a length first. */
		return CLUE_ANSWER;
	return UNLIKELY(sequel_at(tables, tag)->tag == tag) ? CLUE_SEQUEL : CLUE_NONE;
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
INLINE __u32 follow_hello(struct tables *tables, enum clue_kind kind, const __u8 *header,
			  const __u8 *payload, __u32 size)
{
	__u32 missing = MIN_OF(TLS_RECORD_HEADER + load_be16(payload + 3), HELLO_BYTES);
	__u32 next = segment_tag(header, BE32(load_be32(header + 4) + size));

	if (kind == CLUE_SEQUEL) {
		struct sequel *sequel =
			sequel_at(tables, segment_tag(header, load_raw32(header + 4)));

		missing = sequel->missing;
		*sequel = (struct sequel){};
	}
	if (size < missing)
		*sequel_at(tables, next) = (struct sequel){next, missing - size};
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
	const __u8 *header, *payload, *first;
	enum clue_kind kind;
	struct clue *clue;

	if (packet->kind != PACKET_IP || !packet->has_ports || packet->offset > packet->end ||
	    !(is_tcp || packet->transport == TRANSPORT_UDP))
		return NULL;
	header = bytes_at(view, packet->header, TELLING_BYTES);
	payload = size >= TELLING_BYTES ? bytes_at(view, packet->offset, TELLING_BYTES) : NULL;
	if (!header)
		return NULL;
	first = payload ? payload : header;
	kind = guess_clue(tables, header, first, payload ? ~0U : 0, -is_tcp, packet->tcp_flags);
	if (!wants_clue(tables, shard, kind) || (kind == CLUE_SEQUEL && !size) ||
	    (kind != CLUE_ANSWER && is_tcp == (kind == CLUE_INITIAL)))
		return NULL;

	if (log_of(kind) != LOG_OF_HELLOS)
		size = kind == CLUE_ANSWER ? MIN_OF(size, ANSWER_BYTES) : 0;
	else
		size = follow_hello(tables, kind, header, first, size);
	clue = reserve_clue(tables, shard, kind, size);
	if (clue)
		clue->key = packet->key;
	return clue;
}
