// Flows as the detectors see them, and what a detector keeps to describe and filter a flood.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "user/common/address.hpp"
#include "user/common/counter.hpp"
#include "user/model/flood.hpp"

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
    // These two are made of whole conversations, which the target answers.
    requests,
    connections,
};

inline constexpr Vector last_vector = Vector::connections;

/// What the reply to a flow, or the lack of one, says about it. The later values are more suspect.
enum class ReplyState : std::uint8_t {
    wanted, ///< Its receiver asked for it, answered it, or usually gets such traffic.
    /// No reply was seen, but that alone proves nothing. A media stream gets none, and on some
    /// feeds the replies are out of view.
    unanswered,
    stray, ///< Nobody asked for it, or its sender never went on to talk.
};

/// What came of a flow, if it is of the sort that scanners send.
enum class Probe : std::uint8_t {
    none,
    ignored,
    retried, ///< It was ignored, and then sent again at the pace of an operating system.
    refused,
};

/// The packets of one vector in a flow. In a flow sample, it stands for `weight` similar flows.
struct WeightedFlow {
    flow_key key{};
    Counter own{};
    std::uint32_t weight = 1;
    Vector vector = Vector::other_ip;
    ReplyState reply = ReplyState::wanted;
    Probe probe = Probe::none;
    std::uint8_t age : 5 = 0; ///< How many seconds before the latest sample it was counted.
    // These say whether its conversation has just begun, whether its sender has sent any payload in
    // that conversation, and whether it has received any.
    std::uint8_t is_new : 1 = 0, has_spoken : 1 = 0, was_served : 1 = 0;

    void grow_older(std::uint32_t seconds) { age = std::min(age + seconds, 31U); }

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

/// Where the headers of a packet lie. tcpdump's own words find them only in a plain frame.
struct Framing {
    std::uint16_t link_type =
        0; ///< The EtherType after the MAC addresses; 0 if IP follows at once.
    std::uint8_t link_bytes = 0; ///< The size of the tags and labels before IP.
    std::uint8_t vlans = 0; ///< How many VLAN tags there are, if there is nothing else before IP.
    std::uint8_t ip_words = 0; ///< The size of the IP header with its extensions, in 4-byte words.
    /// These are set if the IP header names an extension header and not the transport protocol.
    /// They are that header's type, and its first two bytes: the next type, and its own length.
    std::uint8_t has_extension = 0, extension = 0, next_header = 0, extension_length = 0;
    std::uint8_t unused = 0; ///< It is sent as bytes, so it has no hidden padding.

    auto operator<=>(const Framing&) const = default;
};

/// The header fields of a packet that are not in its flow's key.
struct Headers {
    Framing framing;
    std::uint16_t length = 0;   ///< Of the IP packet.
    std::uint16_t fragment = 0; ///< The offset of a later fragment, in units of 8 bytes.
    std::uint16_t window = 0;
    std::uint32_t sequence = 0;
    std::uint32_t first_option = 0; ///< The first four bytes of TCP's options.
    std::uint8_t ttl = 0, tcp_flags = 0;
    std::uint8_t tcp_header = 0; ///< Its size in bytes.
    std::uint8_t has_mss : 4 = 0;
    /// If this is 0, the fields above are no evidence: they are typical values, or a second copy of
    /// a traced packet's.
    std::uint8_t is_traced : 4 = 0;
};

/// A packet that stands for `weight` times the traffic in `own`, which is all or a part of its
/// flow.
struct SampledPacket : WeightedFlow {
    Headers headers;
};

using PacketSample = std::vector<SampledPacket>;
using PacketSpan = std::span<const SampledPacket>;

/// Counts distinct addresses: exactly while they are few, then by sketch. See
/// analysis/findings.hpp.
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

    /// The first few hosts at the other end, and how many flows have come from those.
    std::vector<Address> peers;
    std::uint32_t flows = 1;
    bool has_more_peers = false;

    /// Debian's NTP client asks about as many servers, and a resolv.conf names at most three.
    static constexpr std::size_t most_peers = 8;

    /// Whether the host keeps to a few peers, so that a rule can spare the service by their
    /// addresses. The peers of a server can be anyone. More than two peers must have come back
    /// several times, or they are only the first of many.
    [[nodiscard]] bool has_steady_peers() const {
        return is_client && !has_more_peers && !peers.empty() &&
               (peers.size() <= 2 || flows >= 2 * peers.size());
    }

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
        flows = std::max(flows, later.flows);
        has_more_peers |= later.has_more_peers;
        for (const Address& peer : later.peers)
            add_peer(peer);
    }
    void add_peer(const Address& peer) {
        if (has_more_peers || std::ranges::count(peers, peer) > 0)
            return;
        has_more_peers = peers.size() == most_peers;
        if (!has_more_peers)
            peers.push_back(peer);
    }
};

/// The traffic of a flood, and the honest traffic that a filter against it must spare.
struct Attack {
    Network target;
    std::map<std::uint32_t, Counter> vectors; ///< By WeightedFlow::vector_id().
    AddressSet sources;
    bool exact = true;    ///< False if `vectors` were scaled up from a flow sample.
    FlowSample flows;     ///< Of the flood.
    PacketSample packets; ///< Of the flood.
    PacketSample honest;  ///< Of the target's honest traffic, during the flood and before it.
    /// What the target uses, however rarely. A sample such as `honest` misses the rare ones.
    std::vector<ServiceUse> services;
    /// The flood's sources with which the target has really talked, sorted. Their addresses are
    /// probably forged, to have them locked out.
    std::vector<Address> peers;
    /// With this many, later ones are not added, and so any source may be a peer.
    static constexpr std::size_t most_peers = 4096;

    /// The traffic of all its vectors together.
    [[nodiscard]] Counter traffic() const {
        Counter sum{};
        for (const auto& [id, part] : vectors)
            sum += part;
        return sum;
    }
};

} // namespace weir
