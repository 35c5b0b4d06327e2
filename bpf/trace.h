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
 * since forged SYNs never become streams. So a SYN or SYN+ACK that is left out leaves a stamp if
 * its stream would be traced. From the stamps, user space learns the times of the real handshakes.
 */
#pragma once

#include "clock.h"
#include "parse.h"

/*
 * Once a budget is spent, its mask gains one bit for each further eighth of the budget that is
 * logged.
 */
#define STEPS_IN_BUDGET 8

/*
 * The class of a packet that is not DNS. `flags` are as in struct packet. TCP and UDP are mixed at
 * random, so this looks the class up in a constant, where a branch would be mispredicted.
 */
INLINE __u32 class_by_flags(__u32 flags)
{
	const __u32 classes = TRACE_OTHER | TRACE_STREAM << FLAG_PRESENT;

	static_assert(TRACE_HANDSHAKE == 0, "all other flags must give this class");
	return classes >> (flags & (FLAG_PRESENT | FLAG_SYN | FLAG_RST)) & 3;
}

INLINE __u64 host_word(struct tables *tables, const __u8 *address, bool ipv6)
{
	__u64 word = load_raw32(address);

	if (ipv6)
		word += load_raw32(address + 4) * SETTING(seed[1]) +
			load_raw32(address + 8) * SETTING(seed[2]) +
			load_raw32(address + 12) * SETTING(seed[3]);
	return word;
}

INLINE __u16 host_bucket_of(struct tables *tables, __u64 word)
{
	return word * SETTING(seed[0]) >> (64 - HOST_BITS);
}

/* Both arguments are sums over the two ends, and so are the same in each direction. */
INLINE __u32 conversation_hash(struct tables *tables, __u64 hosts, __u64 ports)
{
	__u64 hash = (hosts + (ports << 33)) * SETTING(seed[4]);

	return (hash ^ hash >> 32) * SETTING(seed[5]) >> 32;
}

INLINE void stamp_handshake(struct tables *tables, struct shard *counts, __u64 tag)
{
	struct stamp_writer *writer = &counts->stamps;
	__u32 number = writer->written++;
	__u64 stamp = tag | (dense_time(tables, &writer->clock, number) >> STAMP_TIME_SHIFT &
			     STAMP_TIME_MASK);
	struct stamp_chunk *chunk;

	if (UNLIKELY(number % CHUNK_STAMPS == 0))
		writer->chunk = FETCH_AND_ADD(&CONTROL.stamp_chunks, 1) &
				(STAMP_CHUNK_UNITS * SETTING(trace_unit) - 1);
	chunk = ELEMENT(stamps, writer->chunk);
	if (chunk)
		chunk->stamps[number % CHUNK_STAMPS] = stamp;
}

/* What decides whether a packet is traced. */
struct candidate {
	const __u8 *source, *destination;
	bool ipv6;
	__u32 hash, kind, flags;
};

/*
 * `ports` has the source port in its high half, and `flags` are as in struct packet. `datagram` is
 * the payload if the packet may be UDP, and otherwise NULL.
 */
INLINE struct candidate candidate_of(struct tables *tables, const __u8 *source,
				     const __u8 *destination, bool ipv6, __u32 ports, __u32 flags,
				     const __u8 *datagram)
{
	__u32 sport = ports >> 16, dport = ports & 0xffff, sum = sport + dport;
	__u32 kind = class_by_flags(flags);
	/* This is zero only for a packet that is not TCP and has DNS's port at either end.
	 */
	__u32 other = (sport ^ DNS_PORT) * (dport ^ DNS_PORT) | flags;
	__u64 hosts = (__u64)load_raw32(source) + load_raw32(destination);

	OPAQUE(other);
	/* A query and its answer are chosen by their id too, since one socket may send them all. */
	if (UNLIKELY(!other) && datagram) {
		sum += load_be16(datagram) << 15;
		kind = TRACE_DNS;
	}
	/* This is the sum of host_word() for both ends, with half of the multiplications. */
	UNROLL
	for (size_t word = 1; ipv6 && word < 4; word++)
		hosts += ((__u64)load_raw32(source + 4 * word) +
			  load_raw32(destination + 4 * word)) *
			 SETTING(seed[word]);
	return (struct candidate){source, destination, ipv6, conversation_hash(tables, hosts, sum),
				  kind,   flags};
}

INLINE struct trace_id trace_id_of(struct tables *tables, const struct candidate *packet)
{
	return (struct trace_id){
		packet->hash,
		{host_bucket_of(tables, host_word(tables, packet->source, packet->ipv6)),
		 host_bucket_of(tables, host_word(tables, packet->destination, packet->ipv6))}};
}

/* Whether the packet is to be traced. If not, it may leave a stamp. `header` is TCP's, if any. */
INLINE bool choose_for_trace(struct tables *tables, struct shard *counts, __u32 shard,
			     const struct candidate *packet, const __u8 *header)
{
	const union trace_masks *masks = CONTROL.trace_masks[shard % GENERATIONS];
	const struct trace_state *trace;
	__u32 hash = packet->hash;
	struct trace_id id;
	__u64 joint;

	if (!(packet->flags & FLAG_SYN)) {
		/* On a link with many conversations nearly every packet leaves here. */
		if (hash & masks[WHOLE_LINK].of[packet->kind % TRACE_CLASSES])
			return false;
		/* On a link with a few busy ones, it leaves here. */
		trace = ELEMENT(traces, shard % GENERATIONS);
		if (!trace ||
		    !has_quota(trace, SETTING(trace_unit), hash, (enum trace_class)packet->kind))
			return false;
	}
	id = trace_id_of(tables, packet);
	joint = joint_masks(masks, &id);
	if (hash & class_mask(joint, packet->kind)) {
		if (packet->flags & FLAG_SYN && !(hash & class_mask(joint, TRACE_STREAM)))
			stamp_handshake(tables, counts, stamp_tag(hash, load_be32(header + 4) + 1));
		return false;
	}
	trace = ELEMENT(traces, shard % GENERATIONS);
	return trace && trace->records < LOG_UNITS * SETTING(trace_unit);
}

/* Charges a bucket for one record, and returns whether it was still within its budget. */
INLINE bool spend(struct trace_state *trace, union trace_masks *masks, __u64 bucket, __u64 kind,
		  __u32 budget)
{
	__u32 spent = FETCH_AND_ADD(&trace->spent[bucket][kind], 1) + 1;
	__u16 *mask = &masks[bucket].of[kind];

	if (spent >= budget && spent % (budget / STEPS_IN_BUDGET) == 0)
		*mask = (*mask | masks[WHOLE_LINK].of[kind]) << 1 | 1;
	MERGE_PATHS();
	return spent <= budget;
}

/* Charges the budgets for a record that has been logged. */
SEPARATE int charge_trace(struct tables *tables, __u32 generation, const struct trace_id *id,
			  __u64 kind)
{
	struct trace_state *trace = ELEMENT(traces, generation);
	union trace_masks *masks = CONTROL.trace_masks[generation % GENERATIONS];
	__u32 unit = SETTING(trace_unit), budget;
	bool within;

	KEEP_ARGUMENT(tables);
	if (!trace || !id || kind >= TRACE_CLASSES)
		return 0;
	if ((kind == TRACE_STREAM || kind == TRACE_OTHER) &&
	    trace->by_conversation[quota_place(id->hash)]++ >= CONVERSATION_QUOTA) {
		(void)FETCH_AND_ADD(&trace->bulk, 1);
		return 0;
	}
	budget = host_budget(unit, (enum trace_class)kind);
	within = spend(trace, masks, id->hosts[0] % WHOLE_LINK, kind, budget);
	if (id->hosts[0] != id->hosts[1])
		within &= spend(trace, masks, id->hosts[1] % WHOLE_LINK, kind, budget);
	/* What a host overruns while its own mask grows must not cost the other hosts anything. */
	if (within)
		spend(trace, masks, WHOLE_LINK, kind, class_budget(unit, (enum trace_class)kind));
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
		record->content = CONTENT_SSH;               /* "SSH-" */
	} else if (payload[3] == ' ' || payload[3] == '-') { /* A reply's code has three digits. */
		if (word >> 8 == 0x353330)
			record->content = CONTENT_REPLY_530;
		else if (word >> 8 == 0x353335)
			record->content = CONTENT_REPLY_535;
		else if (word >> 8 == 0x323330 || word >> 8 == 0x323335) /* "230" or "235" */
			record->content = CONTENT_LOGIN_ACCEPTED;
	}
}

/* How many bytes are kept from the transport header on. Only DNS gives up any of its payload. */
INLINE __u32 traced_size(struct tables *tables, const struct packet *packet, enum trace_class kind)
{
	if (!packet->has_ports)
		return 0;
	if (kind == TRACE_DNS)
		return FEATURE(clue_logs) == CLUE_LOGS && packet->key.dport == DNS_PORT
			       ? TRACED_BYTES
			       : UDP_HEADER + DNS_HEADER;
	if (is_unreachable(&packet->key)) /* The quoted IP header, and 8 bytes after it. */
		return ICMP_HEADER + (packet->key.family == FLOW_IPV6 ? 40 : 20) + 8;
	return packet->transport == TRANSPORT_ICMP ? ICMP_HEADER : packet->offset - packet->header;
}

INLINE void note_framing(struct trace_record *record, const struct view *view,
			 const struct packet *packet)
{
	__u32 ip_offset = packet->end - packet->ip_length;
	const __u8 *extension = bytes_at(view, ip_offset + 40, 4);

	record->ip_words = MIN_OF((packet->header - ip_offset) / 4, 255);
	record->link_bytes = packet->has_mac ? ip_offset - ETH_HLEN : 0;
	record->tag_bytes = packet->tag_bytes;
	record->link_type = ethernet_type(view);
	if (extension && packet->key.family == FLOW_IPV6)
		store_raw32(record->ip + 8, load_raw32(extension));
	MERGE_PATHS();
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
	note_framing(record, view, packet);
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
	if (packet->transport != TRANSPORT_TCP || record->payload < 6)
		return;
	if (payload)
		note_content(record, payload);
	else
		record->content = CONTENT_UNKNOWN;
}

/* Logs the packet if it is chosen. A GSO frame is several `packets`. */
INLINE void trace_packet(struct tables *tables, struct shard *counts, __u32 shard,
			 const struct view *view, const struct packet *packet, __u32 packets)
{
	const __u8 *header = bytes_at(view, packet->header, 8);
	const struct flow_key *key = &packet->key;
	__u32 capacity = LOG_UNITS * SETTING(trace_unit), place;
	struct trace_record *record;
	struct trace_state *trace;
	struct candidate chosen;

	if (packet->kind != PACKET_IP || packet->offset > packet->end || !header)
		return;
	chosen = candidate_of(tables, (const __u8 *)key->src, (const __u8 *)key->dst, true,
			      (__u32)key->sport << 16 | key->dport, packet->tcp_flags,
			      key->proto == PROTO_UDP ? bytes_at(view, packet->offset, 2) : NULL);
	/*
	 * An ICMP error may refuse any traced attempt, so all of them count as one stream, with a
	 * hash that passes every mask. Like any one transfer, they get at most half of the bulk
	 * budget.
	 */
	if (is_unreachable(key)) {
		chosen.hash = 0;
		chosen.kind = TRACE_STREAM;
	}
	trace = ELEMENT(traces, shard % GENERATIONS);
	if (!trace || !choose_for_trace(tables, counts, shard, &chosen, header))
		return;
	place = FETCH_AND_ADD(&trace->records, 1);
	record = place < capacity ? ELEMENT(trace_log, shard % GENERATIONS * capacity + place)
				  : NULL;
	if (!record)
		return;
	record->id = trace_id_of(tables, &chosen);
	record->kind = chosen.kind;
	record->packets = packets;
	MERGE_PATHS();
	charge_trace(tables, shard % GENERATIONS, &record->id, record->kind);
	fill_trace_record(tables, record, view, packet);
}
