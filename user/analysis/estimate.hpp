// Reading the sketches of bpf/sketch.h.
#pragma once

#include <cstdint>
#include <span>

namespace weir::analysis {

using Registers = std::span<const std::uint8_t>;

/// How many distinct things were added. The standard error is 1.04 / sqrt(registers).
std::uint64_t estimate(Registers registers);

/// As estimate(), for a sketch of `known` distinct things and at most `unknown` more.
std::uint64_t estimate_above(std::uint64_t known, std::uint64_t unknown, Registers registers);

/// As estimate(part), for a subset of what a larger sketch holds. It compares the two at the
/// smaller size, where their errors mostly cancel, and scales the larger sketch's estimate by that.
std::uint64_t estimate_subset(Registers part, Registers whole);

void merge_registers(std::span<std::uint8_t> sum, Registers more);

} // namespace weir::analysis
