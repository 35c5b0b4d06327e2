// Adding up findings in bounded memory.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "bpf/sketch.h"
#include "user/model/findings.hpp"

namespace weir::analysis {

template <typename T>
void sort_unique(std::vector<T>& items) {
    std::ranges::sort(items);
    items.erase(std::unique(items.begin(), items.end()), items.end());
}

/// Keeps about `budget` of some flows, and weights them so that sums stay unbiased. Half the room
/// is shared out by bytes, so a large flow is always kept.
class Thinning {
public:
    Thinning(std::size_t budget, std::uint64_t flows, std::uint64_t bytes, std::uint64_t salt);

    /// Raises the weight of a flow that it keeps.
    bool keeps(WeightedFlow& flow) const {
        const double chance =
            per_flow_ * flow.weight + per_byte_ * static_cast<double>(flow.bytes());
        if (chance > 0.5)
            return true;
        // Cheaper than flow_hash(), and unkeyed so that a file always gives the same sample.
        const auto words = std::bit_cast<std::array<std::uint64_t, 5>>(flow.key);
        std::uint64_t draw = salt_ + flow.weight;
        for (std::size_t i = 0; i < words.size(); ++i)
            draw += std::rotl(words[i], 7 * static_cast<int>(i)) * (0x9e3779b97f4a7c15 + 2 * i);
        draw = mix64(draw) >> 32;
        if (static_cast<double>(draw) > chance * 0x1p33) // Most are out, with no division.
            return false;
        const auto one_in = static_cast<std::uint32_t>(1 / chance);
        if (draw * one_in >> 32 != 0)
            return false;
        flow.weight = std::min<std::uint64_t>(std::uint64_t{flow.weight} * one_in, UINT32_MAX);
        return true;
    }

private:
    double per_flow_, per_byte_;
    std::uint64_t salt_;
};

/// All of them, if they fit the budget.
FlowSample thinned(FlowSpan flows, std::size_t budget);
PacketSample thinned(PacketSpan packets, std::size_t budget);
/// Keeps about `budget` packets, in equal numbers for each vector. It takes them at even steps from
/// a list that is sorted by their headers, so each kind of packet keeps almost exactly its share.
PacketSample thinned_evenly(PacketSample packets, std::size_t budget);

Counter traffic_of(FlowSpan flows);
Counter traffic_of(PacketSpan packets);

void add_sources(AddressSet& set, FlowSpan flows);
void add_sketch(AddressSet& set, const PeerSketch& sketch);
std::uint64_t size_of(const AddressSet& set);

/// Keeps one entry for each service, in the order of their ports.
void add_services(std::vector<ServiceUse>& sum, std::span<const ServiceUse> more);

void merge_attack(Attack& sum, const Attack& more);
/// Makes one finding of two that have the same subject, as their kind says.
void join(Finding& later, const Finding& earlier);
/// Keeps `sum` as Findings::all is kept: one finding for each subject, in order.
void add_finding(std::vector<Finding>& sum, Finding finding);
void add_findings(std::vector<Finding>& sum, std::vector<Finding> more);
void add_networks(std::vector<Network>& sum, const std::vector<Network>& more);
void add_findings(Findings& sum, const Findings& more);

std::size_t memory_of(const Findings& findings);

} // namespace weir::analysis
