// In a second with very many flows, judging each would cost too much, and a uniform flow sample
// would lose a quiet scan. So only the large groups of similar flows are thinned.
#pragma once

#include <bit>

#include "user/detect/prefix.hpp"
#include "user/detect/vectors.hpp"

namespace weir::detect {

/// Very many similar flows from several sources, to one host or to one port of a region.
struct Cluster {
    WeightedFlow example;
    PeerSketch sources{}; ///< Of the flows that were left out.
};

class Clusters {
public:
    /// Whether to keep the flow. The larger its cluster grows, the fewer light flows are kept, and
    /// the more weight each of those gets.
    bool keeps(WeightedFlow& flow) {
        if (flow.own.packets >= tuning::unthinned_packets || flow.weight > 1)
            return true;
        const auto words = std::bit_cast<std::array<std::uint64_t, 5>>(flow.key);
        const std::uint64_t kind = flow.vector_id() << 2 | static_cast<unsigned>(flow.reply);
        const auto source = static_cast<std::uint32_t>(mix64(words[0] + words[1]));
        Tally* tally =
            &count(blend(words[2] ^ hash_seeds[0], words[3] ^ hash_seeds[1]) + kind, source);
        // Once a host has many flows they stop counting for its region. Otherwise a flood at that
        // host would have its neighbours' traffic thinned too.
        if (tally->flows < tuning::host_cluster_flows) {
            const std::uint64_t region =
                be32toh(flow.key.dst[0]) >> (flow.key.family == FLOW_IPV6 ? 0 : 16);
            const bool is_reply = flow.vector == Vector::reflection || looks_like_reply(flow.key);
            const std::uint64_t port = is_reply ? 1U << 16 | flow.key.sport : flow.key.dport;
            tally =
                &count(blend((region << 32 | kind) ^ hash_seeds[2], port ^ hash_seeds[1]), source);
        }
        if (tally->flows < tuning::unthinned_flows)
            return true;

        const std::uint32_t one_in = 2 * std::bit_floor(tally->flows / tuning::unthinned_flows);
        if ((tally->flows & (one_in - 1)) == 0) {
            flow.weight = one_in;
            return true;
        }
        if (tally->cluster == 0) {
            clusters_.push_back({flow});
            tally->cluster = clusters_.size();
        }
        sketch_add(clusters_[tally->cluster - 1].sources.data(), PEER_SKETCH_BITS,
                   address_hash(flow.key.src));
        return false;
    }

    /// Those that were thinned since the last call.
    std::vector<Cluster> take() {
        tallies_.fill({});
        return std::exchange(clusters_, {});
    }

private:
    struct Tally {
        std::uint32_t key = 0, flows = 0;
        /// Of the latest flow. Repeats do not count, so a scanner is not thinned.
        std::uint32_t source = 0;
        std::uint32_t cluster = 0; ///< A position, plus 1.
    };

    /// Keys that hash to one place compete for it: each flow of another key lowers the holder's
    /// count, until that is large. A flow that is not counted gets an empty tally.
    Tally& count(std::uint64_t key, std::uint32_t source) {
        const std::uint64_t hash = mix64(key);
        Tally& tally = tallies_[hash % tallies_.size()];
        if (tally.flows == 0)
            tally = {static_cast<std::uint32_t>(hash >> 32)};
        if (tally.key != hash >> 32) {
            tally.flows -= tally.flows < tuning::unthinned_flows ? 1 : 0;
            return nobody_;
        }
        if (std::exchange(tally.source, source) == source)
            return nobody_;
        ++tally.flows;
        return tally;
    }

    std::array<Tally, 1024> tallies_{};
    Tally nobody_;
    std::vector<Cluster> clusters_;
};

} // namespace weir::detect
