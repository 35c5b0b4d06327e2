#pragma once

#include <algorithm>

#include "bpf/abi.h"
#include "user/model/delays.hpp"

namespace weir {

/// How well one service, or all of them, did over some time. On a busy link the counts are
/// estimates, since each traced conversation also stands for those that were not traced.
struct Quality {
    /// Attempts to connect, or DNS queries. An attempt counts once, when its outcome is known.
    std::uint64_t connections = 0;
    std::uint64_t refused = 0; ///< By a reset or an ICMP error. For DNS: SERVFAIL and REFUSED.
    std::uint64_t unanswered = 0;
    std::uint64_t nxdomain = 0;

    Delays server_rtt; ///< From the SYN to the SYN+ACK.
    Delays client_rtt; ///< From the SYN+ACK to the client's ACK.
    /// What the server takes over a connection's first request, without the network's share. For
    /// DNS it is the whole time from the query to the answer.
    Delays response;

    std::uint64_t segments = 0; ///< Those with data, in both directions.
    std::uint64_t retransmitted = 0;
    std::uint64_t spurious = 0;     ///< Retransmissions of data that the receiver already had.
    std::uint64_t zero_windows = 0; ///< Segments that offer no room for more data.
    std::uint64_t stalls = 0;       ///< The times that a window stayed shut for half a second.

    /// How many of `connections` and `segments` together weir saw, and did not only estimate.
    std::uint64_t traced = 0;

    /// The retransmissions that were needed. A retransmission proves spurious only a round trip
    /// later, so in a short span `spurious` can exceed `retransmitted`.
    [[nodiscard]] std::uint64_t lost() const {
        return retransmitted - std::min(spurious, retransmitted);
    }

    /// The share from 0 to 1 that the figures rest on.
    [[nodiscard]] double sampled() const {
        const std::uint64_t all = connections + segments;
        return traced < all ? static_cast<double>(traced) / static_cast<double>(all) : 1;
    }

    /// The median time of a handshake's two halves together, in milliseconds, or 0 if it is
    /// unknown.
    [[nodiscard]] double round_trip() const { return server_rtt.median() + client_rtt.median(); }

    Quality& operator+=(const Quality& more) {
        connections += more.connections;
        refused += more.refused;
        unanswered += more.unanswered;
        nxdomain += more.nxdomain;
        server_rtt += more.server_rtt;
        client_rtt += more.client_rtt;
        response += more.response;
        segments += more.segments;
        retransmitted += more.retransmitted;
        spurious += more.spurious;
        zero_windows += more.zero_windows;
        stalls += more.stalls;
        traced += more.traced;
        return *this;
    }

    bool operator==(const Quality&) const = default;
};

/// The sums of TCP's services and of DNS servers. They are kept apart, since a resolver's many
/// quick answers would hide slow servers, and its failures are no failed connections.
struct Qualities {
    Quality tcp, dns;

    Quality& of(std::uint8_t proto) { return proto == PROTO_TCP ? tcp : dns; }
    [[nodiscard]] double sampled() const { return (Quality(tcp) += dns).sampled(); }

    Qualities& operator+=(const Qualities& more) {
        tcp += more.tcp;
        dns += more.dns;
        return *this;
    }
};

} // namespace weir
