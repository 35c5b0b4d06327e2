#pragma once

#include <bitset>
#include <vector>

#include "user/detect/prefix.hpp"

namespace weir::detect {

struct Target {
    Prefix prefix;
    ReplyState least = ReplyState::stray; ///< The flood's flows are at least this unwanted.
    Second since = 0;                     ///< When the flood may have begun.
    Second strong_at = 0;                 ///< When the flood was last strong; see tuning.hpp.
    std::uint64_t peak = 0;               ///< In packets a second.
    std::bitset<16> vectors;              ///< Those of the latest sample, by enum Vector.
};

/// The hosts and networks that are being flooded. None is within another.
class Targets {
public:
    [[nodiscard]] const Target* find(const HostKey& host) const {
        if (all_.empty())
            return nullptr;
        const auto after = std::ranges::upper_bound(
            all_, host, {}, [](const Target& target) { return target.prefix.first; });
        return after != all_.begin() && after[-1].prefix.contains(host) ? &after[-1] : nullptr;
    }

    /// Joins it with those that it overlaps, and with its neighbours if together they fill a
    /// network.
    void add(Target target);

    /// In the order of their addresses.
    [[nodiscard]] std::vector<Target>& all() { return all_; }

    /// Servers with far more requests than usual. They may be targets, so their flows are not
    /// thinned.
    std::vector<HostKey> crowded;

private:
    [[nodiscard]] std::optional<Prefix> filled_around(const Prefix& part) const;

    std::vector<Target> all_;
};

} // namespace weir::detect
