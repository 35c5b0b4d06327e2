/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A clock that is cheap enough to date every packet of a flood. */
#pragma once

#include "tables.h"

/*
 * Traffic is *dense* while a group of packets comes within DENSE_GROUP_NS. A group has 16 packets,
 * or 128 if that many come within this time. While the traffic stays dense, no time is off by more.
 */
#define DENSE_GROUP_NS 32000ULL
#define SMALL_GROUP 16
#define LARGE_GROUP 128

#ifdef __bpf__
INLINE __u64 exact_time(struct tables *tables)
{
	return FEATURE(replay) ? CONTROL.replay_time : bpf_ktime_get_ns();
}

/*
 * Reading the clock costs more than storing a packet, so in dense traffic a group of packets shares
 * one reading. In case traffic stops, the reading expires with the jiffy, a cheap load. `number`
 * counts the packets that this clock has dated.
 */
INLINE __u64 dense_time(struct tables *tables, struct dense_clock *clock, __u64 number)
{
	__u64 mask = clock->group_mask | (SMALL_GROUP - 1), now, elapsed;
	bool starts_group = !(number & mask);

	if (LIKELY(!starts_group && clock->dense_jiffy == bpf_jiffies64()))
		return clock->time;
	if (FEATURE(replay))
		return CONTROL.replay_time;
	now = bpf_ktime_get_ns();
	clock->time = now;
	if (starts_group) {
		elapsed = now - clock->group_time;
		clock->dense_jiffy = elapsed < DENSE_GROUP_NS ? bpf_jiffies64() : 0;
		clock->group_mask =
			elapsed * LARGE_GROUP < DENSE_GROUP_NS * (mask + 1) ? LARGE_GROUP - 1 : 0;
		clock->group_time = now;
	}
	return now;
}
#else
INLINE __u64 exact_time(struct tables *tables)
{
	return CONTROL.replay_time;
}

INLINE __u64 dense_time(struct tables *tables, struct dense_clock *, __u64)
{
	return CONTROL.replay_time;
}
#endif
