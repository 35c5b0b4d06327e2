#pragma once

#include <span>
#include <vector>

#include "user/analysis/flow_store.hpp"

namespace weir::analysis {

/// A flow as one of its two hosts sees it. All three are positions in the HostGraph's tables.
struct Edge {
    std::uint32_t flow;
    std::uint32_t peer;
    std::uint32_t port; ///< The destination port, or no_port.
};

inline constexpr std::uint32_t no_port = UINT32_MAX;

struct HostFlows {
    HostKey key;
    std::span<const Edge> sent, received;
    const host_summary* summary = nullptr; ///< Of the flows that have no rows.
};

/// A store's flows, grouped by host. Figures are worked out for one host at a time, so a million
/// hosts cost a few words each.
class HostGraph {
public:
    explicit HostGraph(const FlowStore& store);

    [[nodiscard]] const FlowStore& store() const { return store_; }
    [[nodiscard]] std::size_t hosts() const { return hosts_.size(); }
    [[nodiscard]] std::size_t ports() const { return ports_.size(); }
    [[nodiscard]] const Flow& flow(const Edge& edge) const { return store_.rows[edge.flow]; }

    [[nodiscard]] HostFlows host(std::size_t position) const {
        const SummaryTable& summaries = store_.summaries;
        return {hosts_[position], sent_.of(position), received_.of(position),
                position < summaries.size() ? &summaries[position] : nullptr};
    }

private:
    struct Link {
        std::uint32_t source, destination, port;
    };

    struct Adjacency {
        std::vector<std::uint32_t> starts;
        std::vector<Edge> edges;

        [[nodiscard]] std::span<const Edge> of(std::size_t host) const {
            return {edges.data() + starts[host], edges.data() + starts[host + 1]};
        }
    };

    std::vector<Link> link_flows();
    [[nodiscard]] Adjacency group(const std::vector<Link>& links, std::uint32_t Link::*by,
                                  std::uint32_t Link::*peer) const;

    const FlowStore& store_;
    HostTable hosts_; ///< Those with summaries come first, in the same order.
    FlatTable<SetTraits<std::uint32_t>> ports_;
    Adjacency sent_, received_;
};

/// A set of positions that is emptied in constant time.
class Distinct {
public:
    explicit Distinct(std::size_t positions) : stamps_(positions) {}

    void clear() { ++round_; }
    [[nodiscard]] bool contains(std::uint32_t position) const {
        return stamps_[position] == round_;
    }

    /// 1 if the position is new, else 0.
    unsigned add(std::uint32_t position) {
        return position != no_port && std::exchange(stamps_[position], round_) != round_ ? 1 : 0;
    }

private:
    std::vector<std::uint32_t> stamps_;
    std::uint32_t round_ = 1;
};

} // namespace weir::analysis
