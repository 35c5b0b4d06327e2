/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The layout of the trace, which the kernel writes and user space reads. trace.h explains it. */
#pragma once

#include "abi.h"

#define ICMP_UNREACHABLE 3
#define ICMPV6_UNREACHABLE 1

INLINE bool is_unreachable(const struct flow_key *key)
{
	return (key->proto == PROTO_ICMP && key->sport == ICMP_UNREACHABLE) ||
	       (key->proto == PROTO_ICMPV6 && key->sport == ICMPV6_UNREACHABLE);
}

/* Each class has a budget of its own, so a flood of one class leaves the others as they were. */
enum trace_class {
	TRACE_HANDSHAKE, /* TCP with SYN or RST. */
	TRACE_STREAM,    /* All other TCP, and ICMP's "destination unreachable". */
	TRACE_DNS,       /* UDP to or from port 53. */
	TRACE_OTHER,
	TRACE_CLASSES,
};

/*
 * Budgets are in packets a sample, as multiples of the setting `trace_unit`. With the usual unit of
 * 1024, about a thousand new connections a second are all traced.
 */
INLINE __u32 class_budget(__u32 unit, enum trace_class kind)
{
	return unit * (kind == TRACE_STREAM      ? 12
		       : kind == TRACE_HANDSHAKE ? 4
		       : kind == TRACE_DNS       ? 2
						 : 1);
}

/* A host takes at most half, so that the target of a flood leaves room for all others. */
INLINE __u32 host_budget(__u32 unit, enum trace_class kind)
{
	return class_budget(unit, kind) / 2;
}

#define BULK_UNITS 12 /* The budget that long transfers share; see has_quota(). */
#define LOG_UNITS 40  /* All budgets together, and room to overrun them while the masks grow. */

/* Few transactions have more packets in a second, so a conversation that does is a transfer. */
#define CONVERSATION_QUOTA 32
#define QUOTA_BITS 14

/* Hosts share these buckets by their hashes. The bucket after the last stands for the whole link.
 */
#define HOST_BITS 9
#define WHOLE_LINK (1 << HOST_BITS)

/* A conversation is traced if its hash has no bit of the mask. So each bit halves the share. */
union trace_masks {
	__u16 of[TRACE_CLASSES];
	__u64 all;
};

/* What the CPUs have logged within one generation. The masks are in struct control. */
struct trace_state {
	__u32 records;
	__u32 bulk; /* The records that went beyond their conversations' quotas. */
	__u32 spent[WHOLE_LINK + 1][TRACE_CLASSES];
	__u16 by_conversation[1 << QUOTA_BITS];
} __attribute__((aligned(64)));

/* All that decides whether a packet is traced. It is the same for both directions. */
struct trace_id {
	__u32 hash;
	__u16 hosts[2];
};

/* What a TCP segment's payload begins with. The payload itself is not kept. */
enum content {
	CONTENT_OTHER,
	CONTENT_UNKNOWN,   /* The capture ends before it. */
	CONTENT_HTTP,      /* A request of HTTP/1. */
	CONTENT_TLS_HELLO, /* A ClientHello or a ServerHello. */
	CONTENT_SSH,       /* The line with which each end of SSH states its version. */
	CONTENT_REPLY_530, /* FTP refuses a password with this code, and SMTP with the next. */
	CONTENT_REPLY_535,
	CONTENT_LOGIN_ACCEPTED, /* By FTP or SMTP. */
	/* These are TLS's own numbers for its other records. */
	CONTENT_TLS_CIPHER_CHANGE = 20,
	CONTENT_TLS_ALERT = 21,
	CONTENT_TLS_HANDSHAKE = 22,
	CONTENT_TLS_DATA = 23,
};

#define TRACED_IP_BYTES 12
#define TRACED_BYTES 108 /* Enough for a DNS question with a name of 86 characters. */

struct trace_record {
	struct flow_key key;
	__u64 time; /* As in struct record. */
	struct trace_id id;
	__u32 payload;  /* The bytes on the wire after the header of TCP or UDP. */
	__u16 packets;  /* More than 1 for a GSO packet. */
	__u16 tls_size; /* That of the TLS record with which the payload begins, header and all. */
	__u8 kind;      /* enum trace_class */
	__u8 content;   /* enum content */
	__u8 size;      /* How much of `transport` is filled. A later fragment has nothing there. */

	/* These say where the headers lie, which a flood's filter must know. */
	__u8 ip_words;   /* The length of the IP header with its extensions, in units of 4 bytes. */
	__u8 link_bytes; /* What lies between the Ethernet header and IP. */
	__u8 tag_bytes;  /* How much of that is tags. */
	__u16 link_type; /* The EtherType after the MAC addresses, if link_bytes is not 0. */

	/* The IP header up to its addresses. For IPv6, four bytes from after the addresses follow.
	 */
	__u8 ip[TRACED_IP_BYTES];
	/*
	 * The transport header with its options. For DNS the message's header follows, and if names
	 * are on, a query's question. An ICMP error has the headers that it quotes.
	 */
	__u8 transport[TRACED_BYTES];
};

static_assert(sizeof(struct trace_record) == 192, "a record should fill three cache lines");

/*
 * A *stamp* is all that is kept of a SYN or SYN+ACK that is not traced. Its high bits are a hash of
 * the conversation and the sequence number, and its low bits are the time in units of 1024 ns,
 * which wraps after 17 s. Stamps lie in one ring of chunks, and each CPU fills a chunk at a time.
 */
#define STAMP_TIME_MASK 0xffffffULL
#define STAMP_TIME_SHIFT 10
#define CHUNK_STAMPS 512
#define STAMP_CHUNK_UNITS                                                                          \
	4 /* Two million stamps: a second of a million SYNs, and their answers.                    \
	   */

struct stamp_chunk {
	__u64 stamps[CHUNK_STAMPS];
};

/* `next` is the sequence number after that of the SYN or SYN+ACK. */
INLINE __u64 stamp_tag(__u32 hash, __u32 next)
{
	return ((__u64)hash << 32) + ((__u64)next << 24);
}

INLINE __u16 class_mask(__u64 all, __u32 kind)
{
	return all >> 16 * (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? kind : TRACE_OTHER - kind);
}

/* A conversation must pass the masks of both its hosts and of the link. */
INLINE __u64 joint_masks(const union trace_masks *masks, const struct trace_id *id)
{
	return masks[id->hosts[0] % WHOLE_LINK].all | masks[id->hosts[1] % WHOLE_LINK].all |
	       masks[WHOLE_LINK].all;
}

INLINE __u32 quota_place(__u32 hash)
{
	return hash >> (32 - QUOTA_BITS);
}

/*
 * Whether a conversation may log another packet in this sample. Beyond its own quota, a stream may
 * go on while it has logged fewer packets than remain in the bulk budget. So a lone transfer stops
 * at half of that budget, and each of N transfers at 1/(N+1) of it.
 */
INLINE bool has_quota(const struct trace_state *trace, __u32 unit, __u32 hash,
		      enum trace_class kind)
{
	__u64 logged = trace->by_conversation[quota_place(hash)];
	/* This has a bit for each class that has quota, so that mixed classes cost no branch. */
	__u64 classes = 1 << TRACE_HANDSHAKE | 1 << TRACE_DNS |
			-is_below(logged, CONVERSATION_QUOTA) |
			is_below(logged + trace->bulk, BULK_UNITS * unit) << TRACE_STREAM;

	return classes >> kind & 1;
}
