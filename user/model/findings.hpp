// What detect::Detector concludes from one sample. Findings add up, as samples do.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "user/common/counter.hpp"
#include "user/common/time.hpp"
#include "user/model/flood.hpp"
#include "user/model/process.hpp"

namespace weir {

/// The kinds of packet that a flood can be made of.
enum class Vector : std::uint8_t {
    syn,
    syn_ack,
    ack,
    rst,
    stealth,
    udp,
    reflection,
    icmp,
    fragments,
    other_ip,
};

/// How much a flow says against itself, from nothing to most.
enum class ReplyState : std::uint8_t {
    wanted,
    doubtful,   ///< Its answer would be out of sight, or none is owed.
    unanswered, ///< But so are honest streams.
    stray,      ///< Nobody asked for it, or its sender never went on to talk.
};

/// What came of a flow, if it is of the sort that scanners send.
enum class Probe : std::uint8_t { none, ignored, refused };

/// The packets of one vector in a flow. In a sample of flows it stands for `weight` like it.
struct WeightedFlow {
    flow_key key{};
    Counter own{};
    std::uint32_t weight = 1;
    Vector vector = Vector::other_ip;
    ReplyState reply = ReplyState::wanted;
    Probe probe = Probe::none;
    std::uint8_t closes : 1 = 0; ///< 1 if the flow has a FIN or a reset.
    std::uint8_t age : 7 = 0;    ///< How many seconds before the latest sample it was counted.

    void grow_older(std::uint32_t seconds) { age = std::min(age + seconds, 127U); }

    [[nodiscard]] std::uint64_t packets() const { return own.packets * weight; }
    [[nodiscard]] std::uint64_t bytes() const { return own.bytes * weight; }
    [[nodiscard]] Counter traffic() const { return {packets(), bytes()}; }
    [[nodiscard]] std::uint64_t mean_size() const { return own.bytes / own.packets; }
    /// The vector, with the service's port if it is a reflection.
    [[nodiscard]] std::uint32_t vector_id() const {
        return static_cast<std::uint32_t>(vector) << 16 |
               (vector == Vector::reflection ? key.sport : 0);
    }
};

using FlowSample = std::vector<WeightedFlow>;
using FlowSpan = std::span<const WeightedFlow>;

/// Distinct addresses: an exact number while they are few. See analysis/findings.hpp.
struct AddressSet {
    std::vector<std::uint64_t> hashes; ///< Sorted. Only some of them, unless `whole`.
    bool whole = true;
    PeerSketch sketch{};
};

/// A service that a host was seen to use, described by the packets that the host gets for it.
struct ServiceUse {
    /// The key of the latest flow to the host. For ICMP, the service is the message type. For later
    /// fragments and for protocols without ports, it is the protocol.
    flow_key key{};
    std::uint16_t shortest = 0, longest = 0; ///< The lengths of its IP packets.
    Vector vector = Vector::udp;             ///< Never Vector::reflection, which counts as UDP.
    bool is_client = false;                  ///< If so, the service's port is the source port.

    [[nodiscard]] std::uint16_t port() const { return is_client ? key.sport : key.dport; }
    /// Equal for two uses of one service, whatever the hosts.
    [[nodiscard]] std::uint64_t service() const {
        return std::uint64_t{port()} << 24 | key.proto << 16 | static_cast<unsigned>(vector) << 8 |
               (is_client ? 1 : 0);
    }
    void add(const ServiceUse& later) {
        key = later.key;
        shortest = std::min(shortest, later.shortest);
        longest = std::max(longest, later.longest);
    }
};

struct Attack {
    Network target;
    std::map<std::uint32_t, Counter> vectors; ///< By WeightedFlow::vector_id().
    AddressSet sources;
    bool exact = true; ///< Whether `vectors` were counted, and not scaled up from a sample.
    FlowSample flows;  ///< A sample of the flood,
    FlowSample others; ///< and one of all else that went to the target, before it too.
    /// What the target uses, however rarely. A sample such as `others` would miss the rare ones.
    std::vector<ServiceUse> services;

    // Only incidents use these, so they are not added up.
    std::vector<Counter> by_age; ///< Its traffic by WeightedFlow::age.
    /// Traffic of the same shape that is not counted yet, since an answer to it may still come.
    Counter unjudged{};

    /// The traffic of all its vectors together.
    [[nodiscard]] Counter traffic() const {
        Counter sum{};
        for (const auto& [id, part] : vectors)
            sum += part;
        return sum;
    }
};

/// A host, and how many of its ports a scanner has tried.
struct ScannedHost {
    Address host;
    std::uint64_t ports = 0;
};

/// A verdict on a scanner or a guesser, by all that is remembered of it.
struct Offence {
    Network sender;
    std::string kind;
    std::uint64_t count = 0;
    std::string evidence;
    std::vector<std::string> protocols;
    std::vector<std::uint16_t> ports;
    std::vector<std::string> targets;

    // Only incidents use these, so viewers do not get them.
    std::uint64_t attempts = 0; ///< Those that are remembered,
    Duration span{};            ///< and how long ago they began.
    Counter fresh{};            ///< The traffic of those in this sample.

    Process process; ///< That made the attempts, if it is on this host.
    /// Only for incidents. It has no ports if the scan's figures are estimates.
    ScannedHost most_scanned;
};

struct Findings {
    std::vector<Attack> attacks;
    std::vector<Offence> offences;
    /// Whether flows went unjudged, since only host summaries had room for them.
    bool partial = false;

    // Only triggers use these, so viewers do not get them.
    std::vector<Offence> bursts;       ///< Scans by detect::limits_of_triggers().
    std::vector<Network> under_attack; ///< The targets, and what may prove to be one in a second.
};

} // namespace weir
