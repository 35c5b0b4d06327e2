/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What lets one source compile as C for BPF and as C++ for the host. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#define INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#ifdef __bpf__
#define UNROLL _Pragma("unroll")
/* Keeps clang from dropping or reshaping a bound that only the verifier needs. */
#define OPAQUE(variable) asm volatile("" : "+r"(variable))
#define static_assert _Static_assert
#else
#define UNROLL
#define OPAQUE(variable) (void)(variable)
#endif
