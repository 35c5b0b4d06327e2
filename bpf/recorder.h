/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The recorder keeps the start of each recent packet in a ring that overwrites itself; see ring.h.
 *
 * A flood would overwrite its own beginning long before a trigger fires. So when the rate jumps,
 * the writer *holds* the latest blocks, and does not reuse them until user space has copied them.
 */
#pragma once

#include "clock.h"
#include "ordering.h"
#include "parse.h"

/*
 * The rate has jumped if the last JUMP_BLOCKS filled in less than half the time of those before
 * them. That is long enough for the bursts of ordinary traffic to pass unnoticed, and short enough
 * to leave half of the ring for the lead-up.
 */
#define JUMP_BLOCKS 8
#define SHORTEST_LULL_NS 10000000 /* A shorter pause within a flood is no new onset. */
#define HELD_BLOCKS 24            /* At most; the writer goes on in the others. */
#define BLOCKS_BETWEEN_HOLDS 12   /* By then, rate_has_jumped() has stopped seeing the same jump. */

#ifdef __bpf__
INLINE void copy32(void *to, const void *from)
{
	__u64 *words = to;

	UNROLL
	for (int word = 0; word < 4; word++)
		words[word] = ((const __u64 *)from)[word];
}

/* Both buffers have room to round up. The constant `limit` bounds the loop for the verifier. */
INLINE void copy_packet(__u8 *to, const __u8 *from, __u32 size, __u32 limit)
{
	copy32(to, from);
	if (limit > 32)
		copy32(to + 32, from + 32);
	for (__u64 offset = 64; offset < limit; offset += 32) {
		if (offset >= size)
			break;
		copy32(to + offset, from + offset);
		OPAQUE(size);
	}
}
#else
INLINE void copy_packet(__u8 *to, const __u8 *from, __u32 size, __u32 limit)
{
	__builtin_memcpy(to, from, MIN_OF(size, limit));
}
#endif

/* When the writer began its block number `turn`. A turn before the first gives the time 0. */
INLINE __u64 opening_time(const struct ring_head *head, __u64 turn)
{
	return head->opened[turn % RING_BLOCKS];
}

INLINE bool rate_has_jumped(const struct ring_head *head, __u64 turn)
{
	__u64 middle = opening_time(head, turn - JUMP_BLOCKS);
	__u64 recent = opening_time(head, turn) - middle;
	__u64 earlier = middle - opening_time(head, turn - JUMP_BLOCKS - JUMP_BLOCKS);

	return earlier >= SHORTEST_LULL_NS && recent < earlier / 2;
}

/* Only one run of blocks is held at a time, and only if user space has asked for a lead-up. */
INLINE bool may_hold(const struct ring_head *head, __u64 slots)
{
	return head->lead_up && head->taken == head->held_to &&
	       (!head->held_to || head->next - head->held_to >= BLOCKS_BETWEEN_HOLDS * slots);
}

/* Holds the latest blocks for user space, back to `lead_up` before the jump in the rate. */
INLINE void hold_onset(struct ring_head *head, __u64 turn, __u64 slots)
{
	__u64 onset = opening_time(head, turn - JUMP_BLOCKS / 2);
	__u64 count = JUMP_BLOCKS;

	UNROLL
	for (; count < HELD_BLOCKS; count++)
		if (onset - opening_time(head, turn - count) > head->lead_up)
			break;
	head->held_from = head->next - MIN_OF(count, turn) * slots;
	publish(&head->held_to, head->next);
}

/* Chooses the oldest block that is not held as the next one to fill. */
INLINE void choose_block(struct ring_head *head, __u32 blocks)
{
	__u64 held = head->taken == head->held_to ? 0 : head->held_to - head->held_from;
	__u64 oldest = ~0ULL;

	UNROLL
	for (__u32 block = 0; block < RING_BLOCKS; block++) {
		__u64 end = head->blocks[block].end;

		if (block < blocks && end < oldest && end - 1 - head->held_from >= held) {
			oldest = end;
			head->block = block;
		}
		MERGE_PATHS();
	}
}

SEPARATE int open_block(struct tables *tables, __u32 cpu, __u64 now)
{
	struct ring_head *head = ELEMENT(ring_heads, cpu);
	__u32 slots = SETTING(block_mask) + 1;
	struct ring_block *block;
	__u64 turn;

	KEEP_ARGUMENT(tables);
	if (!head)
		return 0;
	turn = head->next / slots;
	head->opened[turn % RING_BLOCKS] = now;
	if (may_hold(head, slots) && rate_has_jumped(head, turn))
		hold_onset(head, turn, slots);
	MERGE_PATHS();

	choose_block(head, SETTING(ring_slots) / slots);
	head->first_slot = cpu * SETTING(ring_slots) + head->block * slots;
	block = &head->blocks[head->block % RING_BLOCKS];
	publish(&block->end, 0);
	__builtin_memcpy(block->marked, head->marked, sizeof(block->marked));
	publish(&block->end, head->next + slots);
	return 0;
}

INLINE bool wants_record(struct tables *tables, __u64 marks)
{
	return SETTING(ring_slots) && (FEATURE(record_all) || marks);
}

/* Returns the next record, with all but the packet's bytes filled in. */
INLINE struct record *begin_record(struct tables *tables, struct ring_head *head, __u32 cpu,
				   const struct view *view, __u64 marks, __u16 link_type)
{
	__u64 time = dense_time(tables, &head->clock, head->next);
	__u32 place = head->next & SETTING(block_mask);
	__u32 snaplen = FEATURE(snaplen);
	struct record *record;

	if (UNLIKELY(place == 0))
		open_block(tables, cpu, time);
	record = RECORD(head->first_slot + place);
	if (!record)
		return NULL;
	record->time = time;
	record->marks = marks;
	record->length = view->size;
	record->captured = MIN_OF(view->captured, snaplen);
	record->link_type = link_type;
	if (marks % MARK_CLASSES)
		head->marked[marks % MARK_CLASSES]++;
	return record;
}

INLINE void end_record(struct ring_head *head)
{
	publish(&head->next, head->next + 1);
}

INLINE void record_packet(struct tables *tables, __u32 cpu, const struct view *view, __u64 marks,
			  __u16 link_type)
{
	struct ring_head *head = ELEMENT(ring_heads, cpu);
	struct record *record =
		head ? begin_record(tables, head, cpu, view, marks, link_type) : NULL;

	if (!record)
		return;
	copy_packet((__u8 *)(record + 1), view->data, view->captured, FEATURE(snaplen));
	end_record(head);
}
