/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What lets one source compile as C for BPF and as C++ for user space. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#define INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#ifdef __bpf__
/*
 * A global function is verified once, not once for each path that leads to it. In return it must
 * return a scalar and test its pointers for NULL.
 */
#define SEPARATE __attribute__((noinline))
/* The verifier checks even an unused argument, for which clang would let callers pass junk. */
#define KEEP_ARGUMENT(name) asm volatile("" ::"r"(name))
/* Linux 6.1 refuses a loop that clang lays out to fall through into its own head. */
#define UNROLL _Pragma("unroll")
/* Keeps clang from dropping or reshaping a bound that only the verifier needs. */
#define OPAQUE(variable) asm volatile("" : "+r"(variable))
/*
 * Forces values out to map memory, which the verifier does not track. Paths that differ only in
 * such values then merge, instead of multiplying.
 */
#define MERGE_PATHS() asm volatile("" ::: "memory")
/* Makes clang load a value that nothing uses, and do so now. */
#define KEEP_LOAD(variable) asm volatile("" ::"r"(variable) : "memory")
#define FETCH_AND_ADD(place, amount) __sync_fetch_and_add(place, amount)
#define static_assert _Static_assert
#else
#define SEPARATE static inline
#define KEEP_ARGUMENT(name) (void)(name)
#define UNROLL
#define OPAQUE(variable) (void)(variable)
#define MERGE_PATHS() (void)0
#define KEEP_LOAD(variable) asm volatile("" ::"r"(variable))
/* In user space, only one thread works on a set of tables. */
#define FETCH_AND_ADD(place, amount) ((*(place) += (amount)) - (amount))
#endif

#define MIN_OF(a, b) ((a) < (b) ? (a) : (b))

/*
 * Comparisons that give 0 or 1 with no branch. BPF has no conditional move, and a branch that
 * depends on the packet is mispredicted at the price of some fifty instructions.
 */
INLINE __u64 sign_of(__u64 value)
{
	OPAQUE(value);
	value >>= 63;
	OPAQUE(value);
	return value;
}

/* For values below 2^63. */
INLINE __u64 is_below(__u64 left, __u64 right)
{
	return sign_of(left - right);
}

INLINE __u64 is_zero(__u64 value)
{
	return sign_of(~value & (value - 1));
}

/*
 * Packet fields lie at any alignment. BPF allows that, but clang would turn a memcpy into one load
 * for each byte; user space is the other way round.
 */
#ifdef __bpf__
#define LOAD_UNALIGNED(variable, source) ((variable) = *(const typeof(variable) *)(source))
#define STORE_UNALIGNED(target, variable) (*(typeof(variable) *)(target) = (variable))
#else
#define STORE_UNALIGNED(target, variable) __builtin_memcpy(target, &(variable), sizeof(variable))
#define LOAD_UNALIGNED(variable, source) __builtin_memcpy(&(variable), source, sizeof(variable))
#endif

#define BE32(value) (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? __builtin_bswap32(value) : (value))
/* Four letters, as load_be32() reads them. */
#define WORD(a, b, c, d) ((__u32)(a) << 24 | (b) << 16 | (c) << 8 | (d))

INLINE __be32 load_raw32(const __u8 *source)
{
	__be32 value;

	LOAD_UNALIGNED(value, source);
	return value;
}

INLINE __u16 load_be16(const __u8 *source)
{
	__u16 value;

	LOAD_UNALIGNED(value, source);
	return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? __builtin_bswap16(value) : value;
}

INLINE __u32 load_be32(const __u8 *source)
{
	return BE32(load_raw32(source));
}

INLINE void store_raw32(__u8 *target, __be32 value)
{
	STORE_UNALIGNED(target, value);
}
