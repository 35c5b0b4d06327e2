/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The layout of clues: the few packets that user space reads to learn the names of sites. */
#pragma once

#include "abi.h"

enum clue_kind {
	CLUE_NONE,
	CLUE_ANSWER, /* A DNS answer. */
	CLUE_HELLO,  /* The start of a TLS ClientHello, */
	CLUE_SEQUEL, /* and a later segment of it. */
	CLUE_SYN, /* Of this and QUIC's first packet, only the place among the answers is kept: */
	CLUE_INITIAL, /* the latest answer before it is the one that it follows. */
};

/* Each generation has these, so that a flood of one kind leaves the others alone. */
enum clue_log {
	LOG_OF_ANSWERS,
	LOG_OF_HELLOS,
	LOG_OF_OPENINGS,
	CLUE_LOGS,
};

#define ANSWER_BYTES 1024 /* The most that is kept of one answer, */
#define HELLO_BYTES 4096  /* and of a ClientHello. */

/* Followed by `size` bytes of payload. */
struct clue {
	struct flow_key key;
	__u32 answers; /* How full the log of answers was. */
	__u16 size;
	__u16 kind;
};

INLINE __u32 clue_size(__u32 payload)
{
	return sizeof(struct clue) + ((payload + 7) & ~7U);
}

/* A clue that begins within the limit is kept whole. */
INLINE __u32 clue_log_size(__u32 limit)
{
	return limit + clue_size(HELLO_BYTES);
}

#define AWAITED_SEQUELS 256

/* The segment that a ClientHello goes on in. It comes at once, so a small table is enough. */
struct sequel {
	__u32 tag; /* Made of its ports and its sequence number. */
	__u32 missing;
};
