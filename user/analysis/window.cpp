#include "user/analysis/window.hpp"

#include <algorithm>

#include "user/analysis/findings.hpp"

namespace weir::analysis {

namespace {

/// Once a window has lost flows outside any flood, more rows would mostly hold more of the flood.
/// It then keeps one in this many of report_flows, and folds again when it has twice that.
constexpr std::size_t kept_share = 16;

/// Packed flows are unpacked in parts of this many, which stay in the CPU's last cache.
constexpr std::size_t unpacked_at_once = 65'536;

void add_flows(FlowStore& store, std::span<const Flow> flows, std::size_t limit) {
    const std::size_t kept = std::max<std::size_t>(limit / kept_share, 1);
    if (store.lost_others) {
        if (store.rows.size() + flows.size() > 2 * kept)
            store.fold(flows, kept);
        else
            store.add_rows(flows, SIZE_MAX);
        return;
    }
    // A flood that has filled the rows once would do so again, so its flows are folded at once.
    std::vector<Flow> others;
    std::span<const Flow> left = flows;
    if (store.isolated.count > 0)
        left = others = store.fold_isolated(left);
    left = store.add_rows(left, limit);
    if (left.empty())
        return;
    if (store.isolate(left))
        left = {};
    if (!left.empty() || store.rows.size() > limit)
        store.fold(left, kept);
}

void add_flows(FlowStore& store, const Sample& sample, std::size_t limit) {
    store.add_folded(sample);
    add_flows(store, sample.flows, limit);
    std::vector<Flow> part;
    for (std::size_t first = 0; first < sample.packed.size(); first += part.size()) {
        part.clear();
        // Each round of folding goes through all rows, so a window that folds takes all at once.
        sample.packed.unpack(part, first, store.folded ? SIZE_MAX : unpacked_at_once);
        add_flows(store, part, limit);
    }
}

} // namespace

void Window::add(const Sample& sample, std::size_t most_rows) {
    const std::size_t limit = std::min<std::size_t>(sample.config->report_flows, most_rows);
    devices_.add(sample.devices, store_.rows, attributions_);
    attributions_.add(sample.attributions, store_.rows, limit);
    counters.add(sample);
    services_.add(sample.services);
    add_findings(findings_, sample.findings);
    for (const IncidentPtr& incident : sample.incidents)
        incidents_[incident->id] = incident;
    if (sample.config->needs_flows() || sample.rows() > 0)
        add_flows(store_, sample, limit);
    else
        before_lists_ += sample.totals.ip;
}

} // namespace weir::analysis
