// What is kept of the flows that were folded under one of the keys of bpf/flood.h.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "bpf/flood.h"
#include "user/common/counter.hpp"
#include "user/model/flow.hpp"

namespace weir {

using PeerSketch = std::array<std::uint8_t, 1 << PEER_SKETCH_BITS>;

struct SampledFlow {
    Flow flow;
    std::uint64_t priority = 0; ///< Merging two flow samples keeps the flows with the highest.
};

struct Flood {
    flood_key key{};
    /// The narrow side, summarised as if it were one host. The packets and bytes are exact, and the
    /// rest is estimated from the sketches and the flow sample.
    host_summary summary{};
    std::vector<SampledFlow> sample; ///< At most FLOOD_SAMPLES flows, chosen uniformly.
    PeerSketch peers{};              ///< The hosts of the wide side.
    std::uint64_t l3_bytes = 0;      ///< From the IP header on. Only IPFIX uses it.

    /// What its flows share: the family, the protocol and the narrow side. The rest is zero.
    [[nodiscard]] flow_key shared_key() const;
    [[nodiscard]] Address address() const;
    [[nodiscard]] Network network() const { return Network::with_prefix(address(), key.prefix); }
    [[nodiscard]] bool is_of_one_host() const { return key.prefix == 8 * address().size(); }
    [[nodiscard]] Counter traffic() const {
        return summary.sent.traffic + summary.received.traffic;
    }
    /// Whether a light flow with that key, and for TCP that kind of packet, is folded here.
    [[nodiscard]] bool holds(const flow_key& flow, flow_seen seen) const;
};

/// Packs a light flow as the data path would. Returns nothing for a heavy one.
std::optional<slot> light_slot(const Flow& flow);

/// A `struct flood` in user space, where those of several CPUs are added up.
class FloodRecord {
public:
    FloodRecord(const flood_key& key, std::uint32_t samples, std::uint64_t seed)
        : key_(key), samples_(samples), seed_(seed) {}

    void add(const slot& flow, bool wide) {
        fold_into_flood(sum_.get(), samples_, seed_, &key_, &flow, wide);
    }
    /// `more` must have been made with the same size of flow sample and the same seed.
    void add(const flood& more);

    [[nodiscard]] bool empty() const { return sum_->flows == 0; }
    [[nodiscard]] Flood finish() const;
    /// Estimated summaries of the hosts, on either side, with many flows in the flow sample.
    [[nodiscard]] std::vector<host_summary> busy_hosts(const Flood& finished) const;
    void add_flows_to(flow_sketch& sketch) const;

private:
    flood_key key_;
    std::uint32_t samples_;
    std::uint64_t seed_;
    std::unique_ptr<flood> sum_ = std::make_unique<flood>();
};

} // namespace weir
