// Names the hosts that try passwords: they connect, say little, and connect again.
#pragma once

#include <map>
#include <span>

#include "user/detect/prefix.hpp"
#include "user/model/config.hpp"

namespace weir::detect {

class Guessing {
public:
    /// `visits` are short TCP connections, each from its client.
    void judge(const Config& config, Second now, std::span<const flow_key> visits,
               Findings& findings);

private:
    /// A leaky bucket.
    struct Burst {
        Second first = 0, latest = 0;
        std::uint64_t visits = 0;
        double level = 0;

        [[nodiscard]] double level_at(Second now) const;
    };

    std::map<std::tuple<HostKey, HostKey, std::uint16_t>, Burst> bursts_; ///< Client, server, port.
};

} // namespace weir::detect
