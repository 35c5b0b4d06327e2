// What samples and reports both say about how they were counted.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "user/common/counter.hpp"
#include "user/model/event.hpp"

namespace weir {

/// One interface or capture file.
struct SourceCounts {
    std::string name;
    std::string hook; ///< "xdp", "xdp-generic", "tc", "socket", "file", or "" while it is gone.
    std::uint64_t packets = 0;
    std::uint64_t dropped = 0;
    bool drops_unknown = false; ///< The driver does not count all losses, so there may be more.
    std::uint32_t ifindex = 1;  ///< Only for the export.
    bool is_up = true;          ///< Only for the feed's health.
};

inline void add_source(std::vector<SourceCounts>& sum, const SourceCounts& source) {
    const auto known = std::ranges::find(sum, source.name, &SourceCounts::name);
    if (known == sum.end())
        return sum.push_back(source);
    known->hook = source.hook;
    known->ifindex = source.ifindex;
    known->packets += source.packets;
    known->dropped += source.dropped;
    known->drops_unknown |= source.drops_unknown;
}

/// The names of the sources that may have lost packets without saying so.
inline std::vector<std::string> with_unknown_drops(const std::vector<SourceCounts>& sources) {
    std::vector<std::string> names;
    for (const SourceCounts& source : sources)
        if (source.drops_unknown)
            names.push_back(source.name);
    return names;
}

struct Totals {
    Counter all{};
    Counter outbound{}; ///< The part of `all` that is known to have been sent by this host.
    Counter ip{};
    std::uint64_t dropped = 0;
    std::uint64_t malformed = 0;
    std::uint64_t blocked = 0;  ///< The packets of `all` that a flood's rule has dropped.
    std::uint64_t l3_bytes = 0; ///< From the IP header on. Only IPFIX uses it.

    Totals& operator+=(const Totals& more) {
        all += more.all;
        outbound += more.outbound;
        ip += more.ip;
        dropped += more.dropped;
        malformed += more.malformed;
        blocked += more.blocked;
        l3_bytes += more.l3_bytes;
        return *this;
    }
};

} // namespace weir
