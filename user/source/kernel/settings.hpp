// From a configuration to what the data path is built from.
#pragma once

#include <cstdint>
#include <string>

#include "bpf/state.h"
#include "filters/rules.hpp"
#include "user/model/config.hpp"

namespace weir::source {

/// A virtual machine may have room for hundreds of CPUs that it never gets. Each of the possible
/// ones has counters, so that totals and rules are exact whatever is added; only those that are
/// present have the large tables.
struct Cpus {
    std::uint32_t possible = 1;
    std::uint32_t present = 1; ///< One more than the highest number.

    bool operator==(const Cpus&) const = default;
};

/// Throws SystemError.
Cpus this_machines_cpus();

filters::Rules rules_of(const Config& config);

/// Tables as large as the configuration asks for, or as `kernel_memory` allows on `cpus`.
/// `filter_reach` and `counter_slots` are the classifier's. The seed is a fixed one.
settings settings_for(const Config& config, Cpus cpus, std::uint32_t filter_reach,
                      std::size_t counter_slots);

/// The sizes of the recorder and the flow tables, for the log.
struct Sizes {
    std::string text;    ///< Empty if there are no such tables.
    bool is_cut = false; ///< Some are smaller than was asked for, to fit `kernel_memory`.
};
Sizes describe_sizes(const settings& chosen, const Config& config, Cpus cpus);

/// Room for max_flows keys, and for those that the CPUs may add at the same moment.
std::uint32_t overflow_capacity(const settings& chosen, std::uint32_t cpus);

/// The most that the kernel spends on both overflow maps. Only one holds many entries at a time,
/// since it is emptied while the next generation is still filling its log.
std::uint64_t overflow_bytes(const settings& chosen, std::uint32_t cpus);

} // namespace weir::source
