/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The *trace* is a log of the times and headers of the packets of some conversations. User space
 * works out delays, loss and failures from it.
 *
 * A keyed hash chooses the conversations, and gives the same answer for both directions on any CPU.
 * At first it chooses all. When a host or the whole link has spent its budget for a class of
 * packets, its mask grows, and fewer are chosen. User space shrinks the masks between samples.
 *
 * Under a SYN flood hardly any of the target's handshakes are traced, but its streams still are,
 * since forged SYNs never become streams. So each handshake packet that is left out leaves a stamp,
 * by which user space finds the times of the few that turn out to be real.
 */
#pragma once

#include "clock.h"
#include "parse.h"

/* A spent budget lets an eighth as much through again for each bit that its mask gains. */
#define STEPS_IN_BUDGET 8

/* TCP and UDP are mixed at random, so this has no branch between the two. */
INLINE enum trace_class trace_class_of(const struct packet *packet)
{
	__u64 is_tcp = packet->tcp_flags / FLAG_PRESENT & 1;
	__u64 is_dns =
		is_zero((__u64)(packet->key.sport ^ DNS_PORT) * (packet->key.dport ^ DNS_PORT) |
			(packet->transport ^ TRANSPORT_UDP));

	return (enum trace_class)(((TRACE_OTHER - is_dns) & (is_tcp - 1)) |
				  (is_zero(packet->tcp_flags & (FLAG_SYN | FLAG_RST)) & is_tcp));
}

INLINE __u64 traced_host_hash(struct tables *tables, const __be32 *address, bool ipv6)
{
	__u64 hash = address[0] * SETTING(seed[0]);

	if (ipv6)
		hash += address[1] * SETTING(seed[1]) + address[2] * SETTING(seed[2]) +
			address[3] * SETTING(seed[3]);
	return hash;
}

/* A DNS query and its answer are chosen by their id too, since one socket may send them all. */
INLINE struct trace_id trace_id_of(struct tables *tables, const struct flow_key *key, bool ipv6,
				   __u32 dns_id)
{
	__u64 from = traced_host_hash(tables, key->src, ipv6);
	__u64 to = traced_host_hash(tables, key->dst, ipv6);
	__u64 sum =
		from + to + (key->sport + key->dport + ((__u64)dns_id << 17)) * SETTING(seed[4]);

	return (struct trace_id){
		(__u32)((sum ^ sum >> 32) * SETTING(seed[5]) >> 32),
		{(__u16)(from >> (64 - HOST_BITS)), (__u16)(to >> (64 - HOST_BITS))}};
}

INLINE void stamp_handshake(struct tables *tables, struct shard *counts, __u64 tag)
{
	struct stamp_writer *writer = &counts->stamps;
	__u32 number = writer->written++;
	__u64 time = dense_time(tables, &writer->clock, number);
	struct stamp_chunk *chunk;

	if (UNLIKELY(number % CHUNK_STAMPS == 0))
		writer->chunk = __sync_fetch_and_add(&CONTROL.stamp_chunks, 1);
	chunk = ELEMENT(stamps, writer->chunk % (STAMP_CHUNK_UNITS * SETTING(trace_unit)));
	if (chunk)
		chunk->stamps[number % CHUNK_STAMPS] =
			tag | (time >> STAMP_TIME_SHIFT & STAMP_TIME_MASK);
}

/*
 * Whether the packet is to be traced. If not, it may leave a stamp. `sequence` is the second word
 * of its transport header.
 */
INLINE bool choose_for_trace(struct tables *tables, struct shard *counts, __u32 shard,
			     const struct trace_id *id, enum trace_class kind, __u32 flags,
			     __u32 sequence)
{
	const struct trace_state *trace = ELEMENT(traces, shard % GENERATIONS);
	__u32 unit = SETTING(trace_unit);

	if (!trace)
		return false;
	if (!(id->hash & trace_mask(trace->masks, id, kind)))
		return has_quota(trace, unit, id->hash, kind) && trace->records < LOG_UNITS * unit;
	if (!(id->hash & trace_mask(trace->masks, id, TRACE_STREAM)) && flags & FLAG_SYN)
		stamp_handshake(tables, counts, stamp_tag(id->hash, sequence + 1));
	return false;
}

/* As choose_for_trace(), for a packet that the fast path has parsed. */
INLINE bool wants_trace(struct tables *tables, struct shard *counts, __u32 shard,
			const struct packet *packet, const __u8 *header, bool ipv6)
{
	enum trace_class kind = trace_class_of(packet);
	struct trace_id id =
		trace_id_of(tables, &packet->key, ipv6,
			    load_be16(header + UDP_HEADER) & -is_zero(kind ^ TRACE_DNS));

	return choose_for_trace(tables, counts, shard, &id, kind, packet->tcp_flags,
				load_be32(header + 4));
}

/* Charges a bucket for one record, and returns whether it was still within its budget. */
INLINE bool spend(struct trace_state *trace, __u64 bucket, __u64 kind, __u32 budget)
{
	__u32 spent = __sync_fetch_and_add(&trace->spent[bucket][kind], 1) + 1;
	__u16 *mask = &trace->masks[bucket].of[kind];

	if (spent >= budget && spent % (budget / STEPS_IN_BUDGET) == 0)
		*mask = (*mask | trace->masks[WHOLE_LINK].of[kind]) << 1 | 1;
	MERGE_PATHS();
	return spent <= budget;
}

/* Charges the budgets for a record that has been logged. */
SEPARATE int charge_trace(struct tables *tables, __u32 generation, const struct trace_id *id,
			  __u64 kind)
{
	struct trace_state *trace = ELEMENT(traces, generation);
	__u32 unit = SETTING(trace_unit), budget;
	bool within;

	KEEP_ARGUMENT(tables);
	if (!trace || !id || kind >= TRACE_CLASSES)
		return 0;
	if ((kind == TRACE_STREAM || kind == TRACE_OTHER) &&
	    trace->by_conversation[quota_place(id->hash)]++ >= CONVERSATION_QUOTA) {
		__sync_fetch_and_add(&trace->bulk, 1);
		return 0;
	}
	budget = host_budget(unit, (enum trace_class)kind);
	within = spend(trace, id->hosts[0] % WHOLE_LINK, kind, budget);
	if (id->hosts[0] != id->hosts[1])
		within &= spend(trace, id->hosts[1] % WHOLE_LINK, kind, budget);
	/* What a host overruns while its own mask grows must not cost the other hosts anything. */
	if (within)
		spend(trace, WHOLE_LINK, kind, class_budget(unit, (enum trace_class)kind));
	return 0;
}

INLINE void note_content(struct trace_record *record, const __u8 *payload)
{
	__u32 word = load_be32(payload);

	if ((word & 0xfcfffc00) == (CONTENT_TLS_CIPHER_CHANGE << 24 | 0x030000)) {
		/* The handshake messages 1 and 2 are the hellos. */
		record->content = payload[0] == CONTENT_TLS_HANDSHAKE && payload[5] - 1U < 2
					  ? (__u8)CONTENT_TLS_HELLO
					  : payload[0];
		record->tls_size = 5 + load_be16(payload + 3);
	} else if (word == 0x47455420 || word == 0x504f5354 || word == 0x48454144) {
		record->content = CONTENT_HTTP; /* "GET ", "POST" or "HEAD" */
	} else if (word == 0x5353482d) {
		record->content = CONTENT_SSH; /* "SSH-" */
	}
}

/* How many bytes are kept from the transport header on. Only DNS gives up any of its payload. */
INLINE __u32 traced_size(struct tables *tables, const struct packet *packet, enum trace_class kind)
{
	if (kind == TRACE_DNS)
		return SETTING(clue_bytes) && packet->key.dport == DNS_PORT
			       ? TRACED_BYTES
			       : UDP_HEADER + DNS_HEADER;
	if (is_unreachable(&packet->key)) /* The quoted IP header, and 8 bytes after it. */
		return ICMP_HEADER + (packet->key.family == FLOW_IPV6 ? 40 : 20) + 8;
	return packet->transport == TRANSPORT_ICMP ? ICMP_HEADER : packet->offset - packet->header;
}

INLINE void fill_trace_record(struct tables *tables, struct trace_record *record,
			      const struct view *view, const struct packet *packet)
{
	const __u8 *ip = bytes_at(view, packet->end - packet->ip_length, TRACED_IP_BYTES);
	const __u8 *header = bytes_at(view, packet->header, 0);
	const __u8 *payload;
	__u32 size;

	record->key = packet->key;
	record->time = exact_time(tables);
	record->payload = packet->end - packet->offset;
	record->content = CONTENT_OTHER;
	record->tls_size = 0;
	record->size = 0;
	if (!ip || !header)
		return;
	UNROLL
	for (size_t offset = 0; offset < TRACED_IP_BYTES; offset += 4)
		store_raw32(record->ip + offset, load_raw32(ip + offset));
	size = traced_size(tables, packet, (enum trace_class)record->kind);
	record->size = MIN_OF(size, MIN_OF(view->captured, packet->end) - packet->header) & ~3U;
	MERGE_PATHS();
	size = record->size;
	for (size_t offset = 0; offset < TRACED_BYTES; offset += 4) {
		if (offset >= size)
			break;
		store_raw32(record->transport + offset, load_raw32(header + offset));
		OPAQUE(size);
	}
	MERGE_PATHS();
	payload = bytes_at(view, packet->offset, 6);
	if (payload && packet->transport == TRANSPORT_TCP && record->payload >= 6)
		note_content(record, payload);
}

/* Logs the packet if it is chosen. A GSO frame is several `packets`. */
INLINE void trace_packet(struct tables *tables, struct shard *counts, __u32 shard,
			 const struct view *view, const struct packet *packet, __u32 packets)
{
	const __u8 *header = bytes_at(view, packet->header, 8);
	const __u8 *dns = bytes_at(view, packet->offset, 2);
	enum trace_class kind = trace_class_of(packet);
	__u32 capacity = LOG_UNITS * SETTING(trace_unit), place;
	struct trace_record *record;
	struct trace_state *trace;
	struct trace_id id;

	if (packet->kind != PACKET_IP || !packet->has_ports || packet->offset > packet->end ||
	    !header)
		return;
	id = trace_id_of(tables, &packet->key, true, kind == TRACE_DNS && dns ? load_be16(dns) : 0);
	/*
	 * An ICMP error may refuse any traced attempt, so all of them count as one stream, with a
	 * hash that passes every mask. That stream's quota bounds them.
	 */
	if (is_unreachable(&packet->key)) {
		id.hash = 0;
		kind = TRACE_STREAM;
	}
	trace = ELEMENT(traces, shard % GENERATIONS);
	if (!trace || !choose_for_trace(tables, counts, shard, &id, kind, packet->tcp_flags,
					load_be32(header + 4)))
		return;
	place = __sync_fetch_and_add(&trace->records, 1);
	record = place < capacity ? ELEMENT(trace_log, shard % GENERATIONS * capacity + place)
				  : NULL;
	if (!record)
		return;
	record->id = id;
	record->kind = kind;
	record->packets = packets;
	MERGE_PATHS();
	charge_trace(tables, shard % GENERATIONS, &record->id, record->kind);
	fill_trace_record(tables, record, view, packet);
}
