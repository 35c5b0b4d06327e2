/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A frame's bytes, and reads from them that the verifier can follow. */
#pragma once

#include <linux/if_ether.h>

#include "abi.h"

#define PARSE_DEPTH 8192 /* Headers lie within this many bytes. A power of two. */

struct view {
	__u8 *data;
	__u32 captured;
	__u32 size;         /* The whole frame, captured or not. */
	bool trusts_length; /* Believe the IP length, since a mirror may have cut the frame. */
};

INLINE __u8 *bytes_at(const struct view *view, __u64 offset, __u32 size)
{
	if (UNLIKELY(offset + size > view->captured))
		return NULL;
	if (!__builtin_constant_p(offset))
		OPAQUE(offset);
	return LIKELY(offset < PARSE_DEPTH) ? view->data + offset : NULL;
}

/* The next `size` bytes, or NULL. */
INLINE const __u8 *next_header(const struct view *view, struct packet *packet, __u32 size)
{
	const __u8 *header = bytes_at(view, packet->offset, size);

	if (UNLIKELY(!header))
		packet->cut_short = view->captured < view->size;
	return header;
}
