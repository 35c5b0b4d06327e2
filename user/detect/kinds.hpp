#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "user/model/config.hpp"

namespace weir::detect {

struct SuspectKind {
    std::string_view name;
    std::uint64_t SuspectLimits::*limit; ///< On its count; null if there is none to set.
    std::string_view metric;             ///< Whose triggers take these suspects as culprits.
};

inline constexpr SuspectKind address_scan{"address-scan", &SuspectLimits::addresses,
                                          "scan.addresses"};
inline constexpr SuspectKind port_scan{"port-scan", &SuspectLimits::ports, "scan.ports"};
inline constexpr SuspectKind flood_target{"flood-target", &SuspectLimits::flood_sources};
inline constexpr SuspectKind guessing{"guessing", nullptr};

inline constexpr std::array suspect_kinds{address_scan, port_scan, flood_target, guessing};

/// The kind of scan that so many failed addresses and ports make, or null.
inline const SuspectKind* kind_of_scan(std::uint64_t addresses, std::uint64_t ports,
                                       const SuspectLimits& limits) {
    if (ports >= limits.ports && (addresses < limits.addresses || ports > addresses))
        return &port_scan;
    return addresses >= limits.addresses ? &address_scan : nullptr;
}

inline constexpr auto trigger_span = std::chrono::seconds(30);

/// Scan triggers look back only 30 s, and may be set below the limits. Nothing if there are none.
inline std::optional<SuspectLimits> limits_of_triggers(const Config& config) {
    std::optional<SuspectLimits> limits;
    for (const Trigger& trigger : config.triggers) {
        const auto* kind = std::ranges::find(suspect_kinds, trigger.metric, &SuspectKind::metric);
        if (kind == suspect_kinds.end() || trigger.meter != Meter::hosts)
            continue;
        limits = limits.value_or(config.suspects);
        limits->memory = trigger_span;
        std::uint64_t& limit = *limits.*kind->limit;
        limit = static_cast<std::uint64_t>(
            std::min(std::max(trigger.threshold, 2.0), static_cast<double>(limit)));
    }
    return limits;
}

} // namespace weir::detect
