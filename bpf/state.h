/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The layout of the data path's settings and tables, which user space maps and reads directly. */
#pragma once

#include "ring.h"
#include "summary.h"

#define MAX_INTERFACES 16
#define GENERATIONS 2
#define STAGE_SOCKET (STAGE_FIRST_PIECE + MAX_FILTER_PIECES) /* See weir_socket(). */

enum fixed_filter {
	COUNT_PROTOCOLS = 1,
	COUNT_TCP_PORTS = 2,
	COUNT_RANGE = 4,
	COUNT_CAST = 8,
	COUNT_SIZES = 16,
	COUNT_IRC = 32,
};

struct subnet {
	__be32 address[4];
	__be32 mask[4];
	__u32 family;
};

/* Constant once loaded, so that the verifier removes whatever is off. Sizes are powers of two. */
struct settings {
	__u64 seed[6];
	__u32 reach;      /* Bytes to copy from each packet. */
	__u32 deep_reach; /* The same, when headers may be long. */
	__u32 tunnels;
	__u32 interfaces;
	__u32 verdict;
	__u32 replay;   /* Frames come from a file; see struct control. */
	__u32 l3_bytes; /* Flows also count their bytes from the IP header on. */

	__u32 fixed;
	__u32 tcp_ports[2];
	struct subnet range[2];
	__be32 broadcast[2]; /* The first and last address of fixed_cast's network. */

	__u32 buckets4; /* 0 if flows are off. */
	__u32 buckets6;
	__u32 clock_shift;
	__u32 light_budget; /* The size at which the overflow map stops taking light flows, */
	__u32 heavy_budget; /* and any flows. */
	__u32 host_buckets;
	__u32 sightings;

	__u32 ring_slots; /* 0 if the recorder is off. */
	__u32 snaplen;
	__u32 record_all;
};

enum direction {
	DIRECTION_IN = 1,
	DIRECTION_OUT = 2,
};

struct interface_state {
	__u32 ifindex;
	__u16 bare_ip;           /* The device has no link header. */
	__u16 socket_directions; /* A packet socket sees both, and another hook may have one. */
};

/* What user space changes while programs run. */
struct control {
	__u32 generation;
	__u32 replay_captured; /* What a test run cannot say about its frame. */
	__u64 replay_size;
	__u64 replay_time;
	__u32 flood_lasts; /* The last sample had far more flows than can be kept. */
	struct interface_state interfaces[MAX_INTERFACES];
	/* Written by every CPU, so kept apart from the above, which they only read. */
	__u32 overflow_keys[GENERATIONS] __attribute__((aligned(64)));
};

/* The counters of one CPU in one generation. Only that CPU writes them. */
struct shard {
	struct counter fixed[FIXED_COUNTERS];
	__u32 insertions; /* The flow table's clock. */
	__u32 has_folded;
	__u64 malformed;
	struct counter traffic[MAX_INTERFACES][2]; /* In and out. */
	struct counter not_ip;
	__u64 l3_bytes;
	__u64 irc[IRC_COMMANDS];
	struct flow_sketch folded;
} __attribute__((aligned(64)));

INLINE __u32 shard_index(__u32 cpu, __u32 generation)
{
	return cpu * GENERATIONS + generation;
}

/* The front table */

#define WAYS 4

/* Followed by the two addresses: in one word, or in a wide slot in four and then by l3_bytes. */
struct slot {
	__u32 ports;
	__u16 kind; /* Family and protocol; 0 in an empty slot. */
	__u8 seen : 2;
	__u8 stamp : 6; /* The shard's clock at the last packet. */
	__u8 bait;      /* Never read; see prefetch_slot(). */
	__u32 packets;
	__u32 bytes;
	__u16 classes[TCP_CLASS_PLAIN];
};

#define SLOT4_SIZE 32
#define SLOT6_SIZE 64

static_assert(sizeof(struct slot) + 8 == SLOT4_SIZE, "two IPv4 slots make a cache line");

struct bucket4 {
	__u64 words[WAYS * SLOT4_SIZE / 8];
};

struct bucket6 {
	__u64 words[WAYS * SLOT6_SIZE / 8];
};

/* Says which host owns each of WAYS summaries. */
struct host_bucket {
	__u32 tags[WAYS];
	__u32 weights[WAYS]; /* 0 for a free summary. */
};
