/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Hands data from one CPU to another. x86 keeps loads in order and stores in order, but arm64 does
 * not, so a reader there could see a new count before the data that it counts.
 *
 * BPF has no barrier instruction. Its only barriers are the atomic operations that return a value.
 * An atomic add whose result is unused orders nothing.
 */
#pragma once

#include "portable.h"

/* Stores a word after all the stores before it, and before those that follow. */
INLINE void publish(__u64 *word, __u64 value)
{
#if !defined(__bpf__)
	__atomic_store_n(word, value, __ATOMIC_RELEASE);
	__atomic_signal_fence(__ATOMIC_SEQ_CST); /* One thread both writes and reads it. */
#elif defined(__TARGET_ARCH_x86)
	asm volatile("" ::: "memory");
	*(volatile __u64 *)word = value;
	asm volatile("" ::: "memory");
#else
	__atomic_exchange_n(word, value, __ATOMIC_SEQ_CST);
#endif
}

/* Loads a word that was published. Later loads see all that was stored before it. */
INLINE __u64 load_published(__u64 *word)
{
#ifdef __bpf__
	return __sync_fetch_and_add(word, 0);
#else
	return __atomic_load_n(word, __ATOMIC_ACQUIRE);
#endif
}
