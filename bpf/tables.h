/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * How shared code reaches its state: SETTING(name), FEATURE(name) and ELEMENT(table, index),
 * wherever a `struct tables *tables` is in scope. In the kernel these are constants and array maps,
 * whose look-ups the verifier turns into arithmetic; in user space, plain memory.
 */
#pragma once

#include "state.h"

#ifdef __bpf__

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

const volatile struct settings settings = {};

/* A global needs no map look-up. User space backs this section with a map that it shares. */
struct control control SEC(".data.control");

/* User space makes the maps, in the sizes that the settings call for. */
#define ARRAY_MAP(name, element)                                                                   \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY);                                                  \
		__uint(max_entries, 1);                                                            \
		__type(key, __u32);                                                                \
		__uint(value_size, sizeof(element));                                               \
	} name SEC(".maps")

ARRAY_MAP(frames, struct frame);
ARRAY_MAP(shards, struct shard);
ARRAY_MAP(generations, struct generation);
ARRAY_MAP(narrow_slots, __u64);
ARRAY_MAP(wide_slots, __u64);
ARRAY_MAP(eviction_log, struct chunk);
ARRAY_MAP(floods, __u64);
ARRAY_MAP(sightings, __u64);
ARRAY_MAP(host_buckets, struct host_bucket);
ARRAY_MAP(summaries, struct host_summary);
ARRAY_MAP(clues, __u64);
ARRAY_MAP(traces, struct trace_state);
ARRAY_MAP(trace_log, struct trace_record);
ARRAY_MAP(stamps, struct stamp_chunk);
ARRAY_MAP(ring_heads, struct ring_head);
ARRAY_MAP(records, struct record);

/* Always NULL here. The verifier wants a size for whatever a global function points to. */
struct tables {
	int unused;
};

#define SETTING(name) ((void)tables, settings.name)
#ifdef HAS_USUAL_FEATURES
#define FEATURE(name) (((const struct features)USUAL_FEATURES).name)
#else
#define FEATURE(name) (settings.features.name)
#endif
#define CONTROL (*((void)tables, &control))
#define ELEMENT(table, index) ((void)tables, bpf_map_lookup_elem(&(table), &(__u32){index}))
#define SIZED_ELEMENT(table, index, size) ELEMENT(table, index)

#else

struct tables {
	struct settings settings;
	struct control *control;
	struct shard *shards;
	struct generation *generations;
	__u8 *narrow_slots;
	__u8 *wide_slots;
	struct chunk *eviction_log;
	__u8 *floods;
	__u64 *sightings;
	struct host_bucket *host_buckets;
	struct host_summary *summaries;
	__u8 *clues;
	struct trace_state *traces;
	struct trace_record *trace_log;
	struct stamp_chunk *stamps;
	struct ring_head *ring_heads;
	__u8 *records;
	void *overflow; /* What stands in for the overflow map. */
};

#define SETTING(name) (tables->settings.name)
#define FEATURE(name) (tables->settings.features.name)
#define CONTROL (*tables->control)
#define ELEMENT(table, index) (&tables->table[index])
#define SIZED_ELEMENT(table, index, size) ((void *)(tables->table + (size_t)(index) * (size)))

#endif

/* Elements whose size is a setting. */

#define RECORD(index)                                                                              \
	((struct record *)SIZED_ELEMENT(records, index, record_size(FEATURE(snaplen))))

INLINE void *slots_of(struct tables *tables, __u32 shard, bool wide)
{
	if (wide)
		return SIZED_ELEMENT(wide_slots, shard, SETTING(slots[1]) * slot_size(true));
	return SIZED_ELEMENT(narrow_slots, shard, SETTING(slots[0]) * slot_size(false));
}

INLINE struct flood *flood_at(struct tables *tables, __u32 shard, __u32 number)
{
	return (struct flood *)SIZED_ELEMENT(floods, shard * MAX_FLOODS + number,
					     flood_size(SETTING(flood_samples)));
}

INLINE __u8 *clue_log_at(struct tables *tables, __u32 generation, __u32 log)
{
	return (__u8 *)SIZED_ELEMENT(clues, generation * FEATURE(clue_logs) + log,
				     clue_log_size(SETTING(clue_bytes)));
}
