// Picks the hosts that get a page, and their rows, out of the sums of each day.
#pragma once

#include "user/history/reader.hpp"
#include "user/web/pages/links.hpp"

namespace weir::web {

/// What a host sent and received.
struct Exchange {
    Counter sent{}, received{};

    [[nodiscard]] std::uint64_t bytes() const { return sent.bytes + received.bytes; }
    void operator+=(const Exchange& more) {
        sent += more.sent;
        received += more.received;
    }
};

/// One day of a host or a network.
struct HostDay {
    Exchange traffic;
    std::uint64_t error = 0;                         ///< As in Row.
    std::array<std::uint64_t, 24> hours{};           ///< Its bytes in each.
    std::vector<std::pair<Address, Exchange>> peers; ///< The busiest. Of a network: its own hosts.
    std::uint64_t peer_count = 0;
    std::map<std::string, Exchange> services; ///< Such as "uses 443/tcp https".
};

/// A week of scans or spoofed addresses would fill the disk, so a day has only so many hosts.
inline constexpr std::size_t most_home_hosts = 10'000, most_other_hosts = 1000;

/// That day of the home hosts and their subnets, of the suspects, of the busiest other hosts, and
/// of each host or network in `named`.
std::map<Network, HostDay> hosts_of_day(const history::Reader& history, Interval day,
                                        const std::vector<Network>& home, std::set<Network> named);

} // namespace weir::web
