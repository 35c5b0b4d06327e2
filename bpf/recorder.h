/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Keeps the start of recent packets in a ring that overwrites itself; see struct ring_head. */
#pragma once

#include "parse.h"
#include "tables.h"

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
	for (__u64 offset = 0; offset < limit; offset += 32) {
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

INLINE bool wants_record(struct tables *tables, __u64 marks)
{
	return SETTING(ring_slots) && (SETTING(record_all) || marks);
}

INLINE void record_packet(struct tables *tables, __u32 cpu, const struct view *view, __u64 marks,
			  __u64 time, __u16 link_type)
{
	struct ring_head *head = ELEMENT(ring_heads, cpu);
	struct record *record;
	__u64 number;

	if (!head)
		return;
	number = head->next;
	record = RECORD(cpu * SETTING(ring_slots) + (number & (SETTING(ring_slots) - 1)));
	if (!record)
		return;
	record->time = time;
	record->marks = marks;
	record->length = view->size;
	record->captured = MIN_OF(view->captured, SETTING(snaplen));
	record->link_type = link_type;
	copy_packet((__u8 *)(record + 1), view->data, view->captured, SETTING(snaplen));
	/* An exchange, because BPF has no other way to order the stores above before this one. */
	__atomic_exchange_n(&head->next, number + 1, __ATOMIC_SEQ_CST);
}
