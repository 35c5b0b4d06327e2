/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The layout of the recorder's rings, which the kernel writes and user space follows. */
#pragma once

#include "portable.h"

/*
 * Each CPU has a ring of equal slots, each a struct record followed by packet bytes. Record number
 * N lies in slot N % slots. The writer fills slot `next`, then adds 1 to `next`; so a copy of
 * record N is whole if N < next before copying and next < N + slots afterwards.
 */
struct ring_head {
	__u64 next;
	__u64 padding[7];
};

struct record {
	__u64 time; /* Nanoseconds: CLOCK_MONOTONIC when live, else the packet's own Unix time. */
	__u64 marks;
	__u32 length;
	__u16 captured;
	__u16 link_type; /* LINKTYPE_; Ethernet unless read from a file. */
};

INLINE __u32 record_size(__u32 snaplen)
{
	return sizeof(struct record) + ((snaplen + 31) & ~31U);
}
