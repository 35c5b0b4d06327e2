/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The layout of the recorder's rings, which the kernel writes and user space follows. */
#pragma once

#include "portable.h"

/*
 * Each CPU has a ring of equal slots, each a struct record followed by packet bytes, and numbers
 * its records from 0. The ring is cut into blocks. The writer fills one block at a time, and then
 * reuses the oldest that is not held.
 *
 * The writer changes a block's `end` before it reuses the slots, and adds 1 to `next` after it
 * fills one. So a copy of record N is whole if N < next beforehand, and `end` stays the same.
 */
#define RING_BLOCKS 32

/*
 * A record's `marks` have a bit for each capture filter that matched. Records are also counted by
 * their first four marks, so that a capture can tell how many of its packets were overwritten.
 */
#define COUNTED_MARKS 4
#define MARK_CLASSES (1 << COUNTED_MARKS)

struct ring_block {
	__u64 end;                  /* The number after its last record; 0 if it has none. */
	__u64 marked[MARK_CLASSES]; /* ring_head.marked as it was when this block was begun. */
};

/* The state of dense_time(). */
struct dense_clock {
	__u64 time; /* The last reading. */
	__u64 group_time, group_mask;
	__u64 dense_jiffy;
};

struct ring_head {
	__u64 next;
	__u32 block;      /* The block that is being filled. */
	__u32 first_slot; /* The index of that block's first slot, among the slots of all CPUs. */
	struct dense_clock clock;
	__u64 marked[MARK_CLASSES]; /* Records so far, by their counted marks; 0 is left out. */

	/*
	 * When the rate jumps, the writer holds the blocks with the records from `held_from` up to
	 * `held_to`. User space copies them, and gives them back by setting `taken` to `held_to`.
	 */
	__u64 held_from;
	__u64 held_to;
	__u64 taken;
	__u64 lead_up; /* Set by user space: nanoseconds to hold before a jump. 0 holds nothing. */

	__u64 opened[RING_BLOCKS]; /* When the latest blocks were begun, in the order of filling. */
	struct ring_block blocks[RING_BLOCKS];
} __attribute__((aligned(64)));

struct record {
	__u64 time; /* Nanoseconds: CLOCK_MONOTONIC when live, else the packet's own Unix time. */
	__u64 marks;
	__u32 length;
	__u16 captured;
	__u16 link_type; /* LINKTYPE_; Ethernet unless read from a file. */
};

/* Packets are copied in pieces of 32 bytes. */
INLINE __u32 record_room(__u32 snaplen)
{
	return (snaplen + 31) & ~31U;
}

INLINE __u32 record_size(__u32 snaplen)
{
	return sizeof(struct record) + record_room(snaplen);
}

/* A ring of fewer than RING_BLOCKS slots has a block for each. */
INLINE __u32 block_slots(__u32 ring_slots)
{
	return (ring_slots - 1) / RING_BLOCKS + 1;
}
