// What can be wrong with the packets that weir is given, and the tunnels that they may come in.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "bpf/abi.h"
#include "user/common/time.hpp"

namespace weir {

enum class Fault : std::uint8_t { undecoded, tunnelled, truncated, doubled, one_way, silent };

inline constexpr std::array fault_names = std::to_array<std::string_view>(
    {"undecoded", "tunnelled", "truncated", "doubled", "one-way", "silent"});

struct FeedFault {
    Fault kind{};
    std::string text; ///< The fault and its cure. It stays the same while the fault lasts.

    // Viewers do not get these.
    Time since, until;     ///< When it began, and when it was last seen.
    std::string interface; ///< The one that is silent.

    [[nodiscard]] std::string_view name() const {
        return fault_names.at(static_cast<std::size_t>(kind));
    }
};

struct TunnelKind {
    std::string_view name; ///< As `decap` takes it.
    tunnel bit;
    bool has_port = false;
};

inline constexpr std::array tunnel_kinds = std::to_array<TunnelKind>({
    {"vxlan", TUNNEL_VXLAN, true},
    {"geneve", TUNNEL_GENEVE, true},
    {"gre", TUNNEL_GRE},
    {"erspan", TUNNEL_ERSPAN},
    {"tzsp", TUNNEL_TZSP, true},
    {"gtp", TUNNEL_GTP, true},
    {"ipip", TUNNEL_IPIP},
});

} // namespace weir
