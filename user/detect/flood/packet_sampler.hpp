// Gives a flood's finding the packets from which its filter is worked out. It keeps recent traced
// packets, sorts those of a target into the flood's and the honest ones, and remembers who the
// target's peers are.
#pragma once

#include <deque>
#include <functional>

#include "user/detect/detector.hpp"
#include "user/detect/flood/traced.hpp"

namespace weir::detect {

class PacketSampler {
public:
    using FlowTest = std::function<bool(const WeightedFlow&)>;

    /// Call it for each sample, before the functions below.
    void add(const Input& input);

    /// The recent packets to each of the input's targets, in the order of the targets.
    [[nodiscard]] std::vector<TracedPackets> traced_at_targets(const Input& input) const;

    /// Fills in the attack's `packets`, `honest` and `peers`. Its `flows` are a sample of
    /// `flood_flows`, and `others` are all other flows to the target. `has_shape` says whether a
    /// packet has one of the flood's vectors and ports. Each side gets about `budget` packets.
    void describe(Attack& attack, FlowSpan flood_flows, FlowSpan others, const FlowTest& has_shape,
                  const TracedPackets& traced, std::size_t budget);

    /// In a flow's key, a later fragment looks like a packet with both ports 0, or like an echo
    /// reply. This gives such flows the vector that their packets show.
    static void correct_vectors(FlowSample& flows, const TracedPackets& traced);

private:
    struct Syn {
        std::uint32_t conversation = 0;
        Time time;
    };

    void remember_packets(const Input& input);
    void remember_peers(const Input& input);
    void find_retries(const Input& input);

    Second now_ = 0;
    /// A few packets of each recent second, since a host is known to be a target only afterwards.
    std::deque<TracedPackets> recent_;
    /// Pairs of a sender and a region (a /16, or a /32 in IPv6) in which some host has wanted that
    /// sender's traffic.
    HashCache<> peers_{tuning::peer_lifetime,
                       sized_for_machine(tuning::peer_lines, tuning::least_lasting_lines)};

    /// The SYNs to targets, by their sequence numbers: the latest, and those before.
    std::array<Map<std::uint32_t, Syn>, 2> syns_;
    TracedPackets retries_; ///< Those of this sample that are taken for clients' SYNs.
    bool had_few_retries_ = false;
};

} // namespace weir::detect
