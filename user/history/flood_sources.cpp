#include "user/history/flood_sources.hpp"

#include "user/detect/kinds.hpp"

namespace weir::history {
namespace {

using analysis::HostKey;

/// The detector may be off, or a period may end before its verdict. So a host that gets this many
/// flows counts as a target too. Ten periods with fewer cannot fill the 5000 rows of `hosts`.
constexpr std::uint32_t crowd = 500;

} // namespace

FloodSources::FloodSources(const analysis::Window& window, const Report& report) {
    std::vector<Network> targets = report.exact_except;
    for (const Row& suspect : report.rows("suspects"))
        if (const AlarmKind* kind = detect::kind_named(suspect.text("kind"));
            kind != nullptr && kind->is_volumetric)
            targets.push_back(suspect.suspect());
    analysis::Map<HostKey, std::uint32_t> flows_to;
    bool has_crowd = false;
    for (const Flow& flow : window.flows())
        has_crowd |= ++flows_to.entry(HostKey::destination(flow)).second >= crowd;
    if (targets.empty() && !has_crowd)
        return;

    const auto is_target = [&](const HostKey& host) {
        return flows_to.entry(host).second >= crowd || within(targets, host.address());
    };
    for (const Flow& flow : window.flows()) {
        const HostKey from = HostKey::source(flow), to = HostKey::destination(flow);
        const flow_tally& sent = flow.tally;
        const bool connects = sent.syn > 0 && sent.packets > sent.syn + sent.rst;
        const bool from_target = is_target(from), to_target = is_target(to);
        is_bystander_.entry(from).second |= from_target || !to_target || connects;
        is_bystander_.entry(to).second |= to_target || !from_target;
    }
}

bool FloodSources::contains(const Address& host) const {
    const auto* known = is_bystander_.find(HostKey::of(host));
    return known != nullptr && !known->second;
}

bool FloodSources::are_in(const Row& row) const {
    return is_bystander_.size() > 0 &&
           std::ranges::any_of(row.hosts(), [&](const Address& host) { return contains(host); });
}

} // namespace weir::history
