#include "user/analysis/attribution_store.hpp"

namespace weir::analysis {
namespace {

using Ends = std::array<std::uint32_t, 2>;

/// Gives the entries of one table their numbers in another, each when it is first needed.
template <typename Table>
class Renumbering {
public:
    Renumbering(std::span<const typename Table::Key> from, Table& to)
        : from_(from), to_(to), numbers_(from.size() + 1) {}

    void operator()(Ends& ends) {
        for (std::uint32_t& number : ends) {
            if (number != 0 && numbers_[number] == 0)
                numbers_[number] = to_.place(from_[number - 1]) + 1;
            number = numbers_[number];
        }
    }

private:
    std::span<const typename Table::Key> from_;
    Table& to_;
    std::vector<std::uint32_t> numbers_;
};

/// Returns those that it removed.
std::vector<Attribution> keep_heaviest(std::vector<Attribution>& all, std::size_t keep) {
    const auto cut = all.begin() + static_cast<std::ptrdiff_t>(std::min(keep, all.size()));
    std::ranges::nth_element(all, cut, std::greater{},
                             [](const Attribution& each) { return each.traffic.bytes; });
    std::vector<Attribution> others(cut, all.end());
    all.erase(cut, all.end());
    return others;
}

std::vector<Attribution> summed(std::span<const Attribution> flows) {
    struct Parties {
        Ends site, process;

        [[nodiscard]] std::uint64_t hash() const {
            return scramble(scramble(std::bit_cast<std::uint64_t>(site)) +
                            std::bit_cast<std::uint64_t>(process));
        }
        bool operator==(const Parties&) const = default;
    };
    Map<Parties, Counter> sums;
    for (const Attribution& flow : flows)
        sums.entry({flow.site, flow.process}).second += flow.traffic;
    std::vector<Attribution> all;
    for (const auto& [parties, traffic] : sums.entries())
        all.push_back({{}, traffic, parties.site, parties.process});
    return all;
}

bool disagree(const Ends& one, const Ends& other) {
    return (one[0] != 0 && other[0] != 0 && one[0] != other[0]) ||
           (one[1] != 0 && other[1] != 0 && one[1] != other[1]);
}

} // namespace

Attributions thinned(const Attributions& all, std::size_t keep) {
    std::vector<Attribution> kept = all.flows;
    std::vector<Attribution> sums = summed(keep_heaviest(kept, keep));
    keep_heaviest(sums, keep);
    kept.insert(kept.end(), sums.begin(), sums.end());
    kept.shrink_to_fit();

    SiteTable sites;
    ProcessTable processes;
    Renumbering site(all.sites, sites);
    Renumbering process(all.processes, processes);
    for (Attribution& each : kept) {
        site(each.site);
        process(each.process);
    }
    return {sites.release(), processes.release(), std::move(kept)};
}

void AttributionStore::add(const Attributions& more, const FlowTable& rows, std::size_t limit) {
    Renumbering site(more.sites, sites_);
    Renumbering process(more.processes, processes_);
    is_thinned_ |= std::ranges::any_of(
        more.flows, [](const Attribution& each) { return each.flow.family == FLOW_NONE; });
    for (std::size_t i = 0; i < more.flows.size(); ++i) {
        if (i + prefetch_distance < more.flows.size()) {
            current_.prefetch(more.flows[i + prefetch_distance].flow);
            rows.prefetch(more.flows[i + prefetch_distance].flow);
        }
        Attribution each = more.flows[i];
        site(each.site);
        process(each.process);
        add_flow(each, rows);
    }
    if (std::max({size(), sites_.size(), processes_.size()}) <= limit)
        return;
    Attributions all{sites_.release(), processes_.release(), current_.release()};
    all.flows.insert(all.flows.end(), closed_.begin(), closed_.end());
    closed_ = {};
    is_thinned_ = true;
    add(thinned(all, limit / 8), rows, SIZE_MAX);
}

void AttributionStore::add_flow(const Attribution& more, const FlowTable& rows) {
    if (more.flow.family == FLOW_NONE)
        return closed_.push_back(more);
    Attribution& sum = current_.entry(more.flow);
    // Once thinned, a flow's earlier traffic may be in a sum already.
    if (const Flow* row = sum.traffic.packets == 0 && !is_thinned_ ? rows.find(more.flow) : nullptr)
        sum.traffic = row->traffic();
    // A handshake has only a guessed name until its ClientHello comes, so a later name replaces it.
    const bool is_handshake = more.flow.proto == PROTO_TCP && sum.traffic.packets < HEAVY_PACKETS;
    if (!is_handshake && (disagree(sum.site, more.site) || disagree(sum.process, more.process)))
        closed_.push_back(std::exchange(sum, {more.flow}));
    sum.traffic += more.traffic;
    if (more.site != Ends{})
        sum.site = more.site;
    for (const std::size_t end : {0, 1})
        sum.process[end] = more.process[end] != 0 ? more.process[end] : sum.process[end];
}

} // namespace weir::analysis
