#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "tests/tools/packet.hpp"

namespace weir::traffic {

/// Gives its packets in time order, then nothing.
using Stream = std::function<std::optional<Packet>()>;

struct StreamDefaults {
    std::uint64_t seed = 1;
    Duration duration = std::chrono::seconds(10);
    bool anywhere = false; ///< Random addresses may leave the owned range.
};

/// From "KIND" or "KIND:KEY=VALUE,...". Throws UsageError.
Stream parse_stream(std::string_view text, const StreamDefaults& defaults);

/// Two-way conversations between 198.18.0.0/16 and 198.19.0.0/16, `load` times the usual number.
/// With `incidents`, each minute has a port scan from its 4th second and a spike from its 12th.
Stream office_stream(std::uint64_t seed, Duration duration, double load, bool incidents);

/// SplitMix64's finaliser.
constexpr std::uint64_t scrambled(std::uint64_t value) {
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

} // namespace weir::traffic
