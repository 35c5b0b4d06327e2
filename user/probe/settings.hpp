// From a configuration to what the data path is built from.
#pragma once

#include <cstdint>

#include "bpf/state.h"
#include "filters/rules.hpp"
#include "user/config/config.hpp"

namespace weir {

filters::Rules rules_of(const Config& config);

/// Tables as large as the configuration asks for, or as `kernel_memory` allows on `cpus` CPUs.
/// `filter_reach` and `counter_slots` are the classifier's. The seed is a fixed one.
settings settings_for(const Config& config, std::uint32_t cpus, std::uint32_t filter_reach,
                      std::size_t counter_slots);

/// Room for the whole budget, and for the free entries that each CPU holds back.
std::uint32_t overflow_capacity(const settings& chosen, std::uint32_t cpus);

/// What the kernel spends on both overflow maps.
std::uint64_t overflow_bytes(const settings& chosen, std::uint32_t cpus);

} // namespace weir
