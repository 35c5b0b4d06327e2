/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The layout of the data path's settings and tables, which user space maps and reads directly.
 *
 * Every counter and table exists twice, in two *generations*. The programs write one of them, while
 * user space reads and clears the other. A *shard* is one CPU's part of one generation.
 */
#pragma once

#include <linux/if_ether.h>

#include "census.h"
#include "clue.h"
#include "ring.h"
#include "trace_log.h"

#define MAX_INTERFACES 16
#define MAX_INGRESS_DEVICES 64
#define GENERATIONS 2
#define STAGE_SOCKET (STAGE_FIRST_PIECE + MAX_FILTER_PIECES) /* See weir_socket(). */
#define STAGE_BLOCK (STAGE_SOCKET + 1)                       /* See block.h. */

#define MAX_BLOCKS 64 /* The floods that are blocked at once. Each has a bit in frame.marks. */
/* How long the rules hold without renewal. A flood can starve the sensor for some seconds. */
#define BLOCK_LEASE_SECONDS 20
/* A rule reads up to TCP's first option. On the fast path, that is after one tag and IPv6. */
#define BLOCK_REACH (ETH_HLEN + 4 + 40 + TCP_HEADER + 4)

enum blocking {
	BLOCKING_OFF,
	BLOCKING_DRY_RUN,
	BLOCKING_ON,
};

enum fixed_filter {
	COUNT_CLASSES = 1, /* Any of the fixed filters is on. */
	COUNT_TCP_PORTS = 2,
	COUNT_IRC = 4,
};

/* From one network to another, in the form of a slot's addresses. */
struct route {
	__u64 addresses[4], mask[4];
};

/* What a packet with certain TCP flags adds to its slot. */
struct flag_effect {
	__u64 id, classes;
};

/* The settings that decide which work a packet needs at all. */
struct features {
	__u32 replay;         /* Frames come from a file; see struct control. */
	__u32 selects;        /* The filters have a selector, so counting waits for them. */
	__u32 has_last_stage; /* A selector or a trigger's filter decides what is recorded. */
	__u32 decapsulates;
	__u32 forwards; /* A packet may pass two of the interfaces, and is to count once. */
	__u32 interfaces;
	__u32 l3_bytes;     /* Flows also count their bytes from the IP header on. */
	__u32 fixed;        /* enum fixed_filter */
	__u32 range_family; /* FLOW_NONE without fixed_iprange1. */
	__u32 clue_logs;    /* All of them if names are on. Otherwise only that of DNS answers. */
	__u32 record_all;   /* Some trigger wants every packet. */
	__u32 snaplen;
};

/*
 * The features of a sensor with the built-in configuration. The verifier removes the code of a
 * feature that is off, but not the loads that test for it, nor the spills that it caused. That
 * costs a tenth of a packet's time. So the programs are also compiled with these as constants, and
 * user space loads that build whenever it fits.
 */
#define USUAL_FEATURES                                                                             \
	{                                                                                          \
		.interfaces = 1, .fixed = COUNT_CLASSES, .clue_logs = 1, .record_all = 1,          \
		.snaplen = 128                                                                     \
	}

/* Constant once loaded, so that the verifier removes whatever is off. Sizes are powers of two. */
struct settings {
	struct features features;
	__u64 seed[6];     /* Odd multipliers for the hashes. */
	__u64 clue_bytes;  /* The size of each log of clues; 0 if there is none. */
	__u64 trace_unit;  /* Scales the trace's budgets; 0 if there is no trace. */
	__u64 block_lease; /* BLOCK_LEASE_SECONDS in jiffies. */
	__u32 fast_reach;  /* Bytes that the fast path copies, for the filters and the recorder. */
	__u32 reach;       /* Bytes that are copied of any other frame. */
	__u32 deep_reach;  /* Bytes that are copied if its headers turn out to be long. */
	struct tunnels tunnels;
	__u32 truncated; /* See trusts_length in struct view. */
	__u32 verdict;
	__u32 blocking;      /* enum blocking */
	__u32 block_verdict; /* For a packet that a flood's rule matches. */

	__u32 tcp_ports[2];
	__be32 broadcast[2]; /* The first and last address of fixed_cast's network. */

	__u32 slots[2];   /* The most that a narrow and a wide table grow to; 0 if flows are off. */
	__u32 log_chunks; /* The log's size in each generation; need not be a power of two. */
	__u32 max_flows;  /* The overflow map's budget; need not be a power of two. */
	__u32 census_odds; /* A flow with a hash up to this is in the census. */
	__u32 flood_samples;
	__u32 host_buckets;
	__u32 sightings;

	__u32 ring_slots; /* 0 if the recorder is off. */
	__u32 block_mask; /* One less than the slots of a block. */
	__u32 unused;     /* The struct is compared as bytes, so it has no hidden padding. */

	struct route range[2]; /* One for each direction. */
	struct flag_effect by_flags[ALL_FLAGS + 1];
};

enum direction {
	DIRECTION_IN = 1,
	DIRECTION_OUT = 2,
};

struct interface_state {
	__u32 ifindex;
	__u16 bare_ip;           /* The device has no link header. */
	__u16 socket_directions; /* Which to count, since another hook may count the other. */
};

/* What user space changes while programs run. */
struct control {
	__u32 generation;
	__u32 replay_captured; /* For BPF_PROG_TEST_RUN: what the file says of the frame. */
	__u32 replay_size;
	__u32 replay_outbound;
	__u64 replay_time;    /* The user engine sets this too. */
	__u64 block_deadline; /* When the floods' rules lapse, in jiffies. */
	struct interface_state interfaces[MAX_INTERFACES];
	__u32 ingress_devices[MAX_INGRESS_DEVICES]; /* Ends at 0; see was_counted_coming_in(). */
	struct followed_streams streams;            /* A global, since every packet looks here. */
	union trace_masks trace_masks[GENERATIONS][WHOLE_LINK + 1]; /* Likewise. */
	__u32 stamp_chunks __attribute__((
		aligned(64))); /* How many chunks of the ring of stamps the CPUs have begun. */
};

/* The flow table */

#define WAYS 4
#define BATCH 16
#define LEAST_SLOTS 256
#define CHUNK_SIZE 4096
#define CENSUS_WORDS 1024

/* A shard has two tables, a narrow and a wide one; their slots are in maps of their own. */
struct table_state {
	struct slot queue[BATCH];
	struct slot evicted[BATCH];
	__u32 hashes[BATCH];
	__u32 queued;
	__u32 mask;     /* Chooses the part of the table that is in use; see mask_of(). */
	__u32 touched;  /* The largest mask so far: user space reads this much of the table. */
	__s32 pressure; /* The table grows when this is high; see adjust_size(). */
	__u32 clock, clock_fraction;
	__u32 evictions;    /* The flows that the last batch evicted. */
	__u32 unfolded;     /* How many of those were not folded as a flood's. */
	__u32 folding;      /* A flood with a narrow side has begun. */
	__u32 chunk;        /* The chunk of the log that this table is filling. */
	__u32 logged;       /* The flows that this table has logged, in all its chunks. */
	__u32 known_floods; /* How many of the generation's flood keys this CPU may read. */
} __attribute__((aligned(64)));

struct chunk {
	__u64 words[CHUNK_SIZE / 8];
};

/* What the CPUs share within one generation. */
struct generation {
	struct flood_keys floods;
	__u32 inherited; /* How many of those were found in earlier samples. */
	__u32 scattered; /* There are too many flows, and they have no narrow side. */

	/* These are written often, so they do not share a cache line with the fields above. */
	__u32 chunks __attribute__((aligned(64)));
	__u32 overflow_keys;
	__u32 rows_in_floods;
	__u32 counted; /* The flows in the census. */
	__u32 kept;    /* How many of them belong to no flood, after a search. */
	__u32 failed_searches;
	__u32 clue_bytes[CLUE_LOGS];
	__u32 clue_shares[CLUE_LOGS][CLUE_SHARES];
	__u8 amid_hello[FOLLOWED_STREAMS]; /* A SYN may not take these places; see follow_syn(). */
	__u64 is_counted[CENSUS_WORDS];    /* So that a flow enters the census only once. */
	struct census census;
} __attribute__((aligned(64)));

/* Counters */

/* A packet's answers to all the fixed filters at once, which choose one counter. */
enum fixed_bits {
	BITS_SIZE_SHIFT = 0,      /* From tiny to big. */
	BITS_CAST_SHIFT = 2,      /* enum cast */
	BITS_TRANSPORT_SHIFT = 4, /* enum transport */
	BIT_FIRST_PORT = 1 << 6,
	BIT_SECOND_PORT = 1 << 7,
	BIT_RANGE = 1 << 8,
	FIXED_CLASSES = 1 << 9,
};

enum cast {
	CAST_UNICAST,
	CAST_MULTICAST,
	CAST_BROADCAST,
	CAST_UNKNOWN,
};

struct stamp_writer {
	struct dense_clock clock;
	__u32 written, chunk;
};

/* What one CPU counts in one generation. Only that CPU writes it. */
struct shard {
	/*
	 * In and out. What comes in on the first interface is left out, to save most packets an
	 * addition. User space finds it from `fixed`, in which every packet counts once.
	 */
	struct counter traffic[MAX_INTERFACES][2];
	struct counter not_ip;
	__u64 malformed;
	__u64 l3_bytes;
	__u64 irc[IRC_COMMANDS];
	__u32 spared; /* As in struct flood, for a scattered flood. */
	__u32 has_folded;
	struct flow_key key; /* Room to unpack a slot, since the BPF stack is too small. */
	struct flow_tally tally;
	struct stamp_writer stamps;
	struct table_state tables[2]; /* By `wide`. */
	struct counter fixed[FIXED_CLASSES];
	struct flow_sketch folded;
	struct unread unread;
	__u64 blocked[MAX_BLOCKS]; /* The packets that each flood's rules have matched. */
};

/*
 * The place in shard.blocked of the first flood that has a bit in `marks`. BPF cannot count
 * trailing zeros, but in this de Bruijn sequence each shift leaves different bits at the top.
 */
INLINE __u32 blocked_index(__u64 marks)
{
	return (marks & -marks) * 0x03f79d71b4cb0a89ULL >> 58;
}

INLINE __u32 shard_index(__u32 cpu, __u32 generation)
{
	return cpu * GENERATIONS + generation;
}

/* Says which host owns each of WAYS summaries. */
struct host_bucket {
	__u32 tags[WAYS];
	__u32 weights[WAYS]; /* 0 for a free summary. */
};
