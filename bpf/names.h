/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Picks out *clues*: the packets from which user space learns names. Sites are named by DNS
 * answers, ClientHellos, HTTP requests and the first packets of connections. Devices are named by
 * DHCP, mDNS and neighbour discovery. This file only recognises them by a few bytes and copies them
 * to a log. User space does the parsing.
 */
#pragma once

#include "flow_role.h"
#include "parse.h"
#include "tables.h"

#define TLS_RECORD_HEADER 5
#define TLS_HANDSHAKE_HEADER 4
#define TLS_HANDSHAKE 0x16
#define TLS_CLIENT_HELLO 1
/* How many bytes of the transport header, and of the payload, are read to recognise a clue. */
#define CLUE_PEEK 8
/* A client must pad each datagram with an Initial to this size (RFC 9000, section 14.1). */
#define LEAST_INITIAL 1200

/* A handshake record of SSL 3 to TLS 1.3, by its first word. */
INLINE bool is_hello(__be32 word, const __u8 *payload)
{
	return UNLIKELY((word & BE32(0xfffffcc0)) == BE32(0x16030000)) &&
	       payload[TLS_RECORD_HEADER] == TLS_CLIENT_HELLO;
}

/* The start of an HTTP method. The first test passes only three capitals, or the like. */
INLINE bool is_request(__be32 word)
{
	__u32 text = BE32(word);

	return UNLIKELY((word & BE32(0xe0e0e000)) == BE32(0x40404000)) &&
	       (text == WORD('G', 'E', 'T', ' ') || text == WORD('P', 'O', 'S', 'T') ||
		text == WORD('H', 'E', 'A', 'D') || text == WORD('P', 'U', 'T', ' ') ||
		text == WORD('C', 'O', 'N', 'N') || text == WORD('O', 'P', 'T', 'I') ||
		text == WORD('D', 'E', 'L', 'E') || text == WORD('P', 'A', 'T', 'C') ||
		text == WORD('P', 'R', 'O', 'P'));
}

/* A long header of type Initial, in QUIC version 1, version 2 or draft 29. */
INLINE bool is_initial(__be32 word, const __u8 *payload)
{
	word &= BE32(0xf0ffffff);
	return (UNLIKELY(word == BE32(0xc0000000)) && payload[4] == 0x01) ||
	       (UNLIKELY(word == BE32(0xd06b3343)) && payload[4] == 0xcf) ||
	       (UNLIKELY(word == BE32(0xc0ff0000)) && payload[4] == 0x1d);
}

/* DHCP, whose two ports are each 67 or 68, or an answer of mDNS. */
INLINE bool is_about_device(const __u8 *header, __be32 word)
{
	__u32 ports = load_be32(header);

	return UNLIKELY(!((ports - (DHCP_SERVER_PORT << 16 | DHCP_SERVER_PORT)) & ~0x00010001U)) ||
	       (UNLIKELY(ports >> 16 == MDNS_PORT) && word & BE32(0x8000));
}

/* A response to a standard query, with no error and one question. */
INLINE bool is_answer(const __u8 *message)
{
	return (load_raw32(message + 2) & BE32(0xf80fffff)) == BE32(0x80000001);
}

/* A hash of one direction of a connection. `source` is the last word of the sender's address. */
INLINE __u32 stream_tag(const __u8 *header, __be32 source)
{
	return load_raw32(header) ^ source;
}

INLINE __u64 place_of_stream(__u32 tag)
{
	return tag * 0x9e3779b1 >> (32 - FOLLOWED_BITS);
}

INLINE bool is_awaited(struct tables *tables, __u32 tag, const __u8 *header)
{
	__u64 place = place_of_stream(tag);
	const struct awaited *awaited = &CONTROL.streams.awaited[place];

	return UNLIKELY(CONTROL.streams.tags[place] == tag) &&
	       load_be32(header + 4) - awaited->sequence < awaited->size;
}

/*
 * Every packet runs this, so each test rejects on its first word. Loads are of four bytes at most,
 * since wider ones stall on a header that was just written field by field. `if_payload` is all ones
 * if there are CLUE_PEEK bytes of payload, else 0. Any awaited segment gives CLUE_SEQUEL.
 */
INLINE enum clue_kind guess_clue(struct tables *tables, __u32 tag, const __u8 *header,
				 const __u8 *payload, __u32 if_payload, __u32 if_tcp, __u32 flags)
{
	__be32 word = load_raw32(payload) & if_payload;
	bool has_names = FEATURE(clue_logs) == CLUE_LOGS;

	if (has_names && is_hello(word, payload))
		return CLUE_HELLO;
	if (has_names && is_request(word))
		return CLUE_REQUEST;
	if (has_names && UNLIKELY((flags & if_tcp & (FLAG_SYN | FLAG_ACK)) == FLAG_SYN))
		return CLUE_OPENING;
	if (has_names && is_initial(word, payload))
		return CLUE_INITIAL;
	if (has_names && is_about_device(header, word) && !if_tcp)
		return CLUE_DEVICE;
	if (UNLIKELY(load_be16(header) == DNS_PORT) && if_payload &&
	    (if_tcp ? is_answer(payload + 2) : is_answer(payload))) /* TCP has a length first. */
		return CLUE_ANSWER;
	return has_names && is_awaited(tables, tag, header) ? CLUE_SEQUEL : CLUE_NONE;
}

INLINE enum clue_log log_of(enum clue_kind kind)
{
	if (kind == CLUE_OPENING)
		return LOG_OF_OPENINGS;
	return kind <= CLUE_DEVICE ? LOG_OF_ANSWERS : LOG_OF_HELLOS;
}

/* The hash is keyed, so that nobody can choose a destination that shares with a certain site. */
INLINE __u32 share_of(struct tables *tables, const __u8 *destination, bool ipv6)
{
	__u64 sum = load_raw32(destination) * SETTING(seed[0]);

	if (ipv6)
		sum += load_raw32(destination + 4) * SETTING(seed[1]) +
		       load_raw32(destination + 8) * SETTING(seed[2]) +
		       load_raw32(destination + 12) * SETTING(seed[3]);
	return sum >> (64 - SHARE_BITS);
}

/*
 * A log is divided as a switch divides its buffer, by a dynamic threshold: each destination may
 * hold twice the room that is still free. So a flood at one server stops at two thirds of the log,
 * and leaves the rest to the others. Most HTTP requests only repeat their connection's name, so
 * they leave the last quarter of the log to ClientHellos.
 *
 * We check for room before copying anything, so a refused clue costs no more than any packet.
 */
INLINE bool wants_clue(struct tables *tables, __u32 shard, enum clue_kind kind,
		       const __u8 *destination, bool ipv6)
{
	const struct generation *shared;
	__s64 room = SETTING(clue_bytes);

	if (LIKELY(kind == CLUE_NONE))
		return false;
	shared = ELEMENT(generations, shard % GENERATIONS);
	if (!shared)
		return false;
	if (kind == CLUE_REQUEST)
		room -= SETTING(clue_bytes) / 4;
	room -= shared->clue_bytes[log_of(kind)];
	return shared->clue_shares[log_of(kind)][share_of(tables, destination, ipv6)] < 2 * room;
}

/* A packet's payload, as far as it was captured. Only TCP has a tag and a sequence number. */
struct segment {
	__u32 tag, sequence, size;
};

/* With a `size` of 0, the stream is no longer followed. */
INLINE void await_bytes(struct tables *tables, struct generation *shared, __u32 tag, __u32 sequence,
			__u32 size, bool has_begun)
{
	__u64 place = place_of_stream(tag);

	if (!size && CONTROL.streams.tags[place] != tag)
		return;
	CONTROL.streams.tags[place] = size ? tag : 0;
	CONTROL.streams.awaited[place] = (struct awaited){sequence, (__u16)size, has_begun};
	shared->amid_hello[place] = size && has_begun;
}

/*
 * Notes where the client's data will begin. If a ClientHello's first segment is very short, or a
 * later one overtakes it, only the sequence number can identify them. A SYN does not take the slot
 * of a ClientHello that is half read, or a flood of SYNs would push those out.
 */
INLINE void follow_syn(struct tables *tables, struct generation *shared,
		       const struct segment *segment)
{
	if (!shared->amid_hello[place_of_stream(segment->tag)])
		await_bytes(tables, shared, segment->tag, segment->sequence, HELLO_BYTES, false);
}

/*
 * How many bytes of the stream to read. The end of the ClientHello is known only if one TLS record
 * holds all of it.
 */
INLINE __u32 hello_extent(const struct view *view, const struct packet *packet)
{
	const __u8 *start =
		bytes_at(view, packet->offset, TLS_RECORD_HEADER + TLS_HANDSHAKE_HEADER);
	__u32 record, hello;

	if (!start || packet->offset + TLS_RECORD_HEADER + TLS_HANDSHAKE_HEADER > packet->end)
		return HELLO_BYTES;
	record = load_be16(start + 3);
	hello = TLS_HANDSHAKE_HEADER + (load_be32(start + TLS_RECORD_HEADER) & 0xffffff);
	return record < hello ? HELLO_BYTES : MIN_OF(TLS_RECORD_HEADER + hello, HELLO_BYTES);
}

/*
 * `extent` bytes are wanted from the segment's start on. This cuts a longer segment to that size,
 * and after a shorter one awaits the rest.
 */
INLINE void take_in_order(struct tables *tables, struct generation *shared, struct segment *segment,
			  __u32 extent)
{
	segment->size = MIN_OF(segment->size, extent);
	await_bytes(tables, shared, segment->tag, segment->sequence + segment->size,
		    extent - segment->size, true);
}

/* Decides what an awaited segment is, and cuts it to the bytes that are awaited. */
INLINE enum clue_kind follow_stream(struct tables *tables, struct generation *shared,
				    struct segment *segment, const __u8 *first_byte)
{
	struct awaited awaited = CONTROL.streams.awaited[place_of_stream(segment->tag)];
	__u32 gap = segment->sequence - awaited.sequence;

	if (!first_byte || !segment->size || gap >= awaited.size)
		return CLUE_NONE;
	if (gap) {
		segment->size = MIN_OF(segment->size, awaited.size - gap);
		return awaited.has_begun ? CLUE_SEQUEL : CLUE_EARLY;
	}
	/* A first segment that is long enough for is_hello() has already failed that test. */
	if (!awaited.has_begun && (segment->size >= CLUE_PEEK || *first_byte != TLS_HANDSHAKE)) {
		await_bytes(tables, shared, segment->tag, 0, 0, false);
		return CLUE_NONE;
	}
	take_in_order(tables, shared, segment, awaited.size);
	return awaited.has_begun ? CLUE_SEQUEL : CLUE_HELLO;
}

/* Returns the clue's place in its log, with all but the payload filled in. */
INLINE struct clue *reserve_clue(struct tables *tables, __u32 shard, struct generation *shared,
				 const struct flow_key *key, enum clue_kind kind,
				 const struct segment *segment)
{
	__u32 share = share_of(tables, (const __u8 *)key->dst, key->family == FLOW_IPV6);
	__u32 size = kind == CLUE_OPENING ? 0 : segment->size;
	__u8 *log = clue_log_at(tables, shard % GENERATIONS, log_of(kind));
	struct clue *clue;
	__u64 place;

	if (!log)
		return NULL;
	/* This is not atomic, since a share need not be exact. */
	shared->clue_shares[log_of(kind)][share] += clue_size(size);
	place = FETCH_AND_ADD(&shared->clue_bytes[log_of(kind)], clue_size(size));
	OPAQUE(place);
	if (place >= SETTING(clue_bytes))
		return NULL;
	clue = (struct clue *)(log + place);
	clue->key = *key;
	clue->size = size;
	clue->kind = kind;
	if (kind == CLUE_OPENING)
		clue->answers = shared->clue_bytes[LOG_OF_ANSWERS];
	else
		clue->sequence = segment->sequence;
	return clue;
}

/* As guess_clue(), for a packet of any protocol. It also checks that the protocol fits the kind. */
INLINE enum clue_kind kind_of_clue(struct tables *tables, const struct view *view,
				   const struct packet *packet, struct segment *segment)
{
	bool is_tcp = packet->transport == TRANSPORT_TCP;
	const __u8 *header, *payload;
	enum clue_kind kind;

	if (!is_tcp && packet->transport != TRANSPORT_UDP) {
		bool is_discovery = flow_message(&packet->key) >= MESSAGE_SOLICITATION;

		return is_discovery && FEATURE(clue_logs) == CLUE_LOGS ? CLUE_DEVICE : CLUE_NONE;
	}
	header = bytes_at(view, packet->header, CLUE_PEEK);
	payload = segment->size >= CLUE_PEEK ? bytes_at(view, packet->offset, CLUE_PEEK) : NULL;
	if (!header)
		return CLUE_NONE;
	segment->tag = stream_tag(header, packet->key.family == FLOW_IPV6 ? packet->key.src[3]
									  : packet->key.src[0]);
	/*
	 * A SYN takes up one sequence number. That matters with Fast Open too, where the
	 * ClientHello is in the SYN's own packet.
	 */
	segment->sequence = load_be32(header + 4) + !!(packet->tcp_flags & FLAG_SYN);
	kind = guess_clue(tables, segment->tag, header, payload ? payload : header,
			  payload ? ~0U : 0, -is_tcp, packet->tcp_flags);
	return kind <= CLUE_DEVICE || is_tcp != (kind == CLUE_INITIAL) ? kind : CLUE_NONE;
}

/*
 * Logs the packet if it is a clue. `available` bytes of its payload can be read. The caller must
 * copy clue->size of them to just after the clue, since only it knows where they are.
 */
INLINE struct clue *begin_clue(struct tables *tables, __u32 shard, const struct view *view,
			       const struct packet *packet, __u32 available)
{
	struct segment segment = {.size = MIN_OF(packet->end - packet->offset, available)};
	const struct flow_key *key = &packet->key;
	struct generation *shared;
	enum clue_kind kind;

	if (packet->kind != PACKET_IP || !packet->has_ports || packet->offset > packet->end)
		return NULL;
	kind = kind_of_clue(tables, view, packet, &segment);
	if (!wants_clue(tables, shard, kind, (const __u8 *)key->dst, key->family == FLOW_IPV6))
		return NULL;
	shared = ELEMENT(generations, shard % GENERATIONS);
	if (!shared)
		return NULL;

	if (kind == CLUE_OPENING) {
		follow_syn(tables, shared, &segment);
	} else if (kind == CLUE_HELLO) {
		take_in_order(tables, shared, &segment, hello_extent(view, packet));
	} else if (kind == CLUE_REQUEST) {
		/* Only user space finds a request's end, so a SYN may take its slot at any time. */
		take_in_order(tables, shared, &segment, HELLO_BYTES);
		shared->amid_hello[place_of_stream(segment.tag)] = false;
	} else if (kind == CLUE_SEQUEL) {
		kind = follow_stream(tables, shared, &segment, bytes_at(view, packet->offset, 1));
	} else if (kind == CLUE_INITIAL) {
		reserve_clue(tables, shard, shared, key, CLUE_OPENING, &segment);
		if (segment.size < LEAST_INITIAL || service_to_client(key->sport, key->dport))
			return NULL;
	}
	segment.size = MIN_OF(segment.size, kind == CLUE_ANSWER ? ANSWER_BYTES : HELLO_BYTES);
	return kind == CLUE_NONE ? NULL : reserve_clue(tables, shard, shared, key, kind, &segment);
}
