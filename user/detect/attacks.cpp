#include "user/detect/attacks.hpp"

#include "user/detect/kinds.hpp"

namespace weir::detect {
namespace {

/// An attempt waits for its answer, and then for one more sample.
constexpr Duration network_memory = 2 * services::answer_timeout;

bool has_host(const std::map<Network, Time>& networks, const Address& host) {
    return std::ranges::any_of(networks,
                               [&](const auto& each) { return each.first.contains(host); });
}

} // namespace

void RecentAttacks::add(const Sample& sample, std::span<const Target> targets) {
    const Time now = sample.steady_end();
    scanners_.set_time(now);
    for (auto* networks : {&scanning_, &flooded_})
        std::erase_if(*networks,
                      [&](const auto& each) { return now - each.second > network_memory; });
    for (const Finding& finding : sample.findings.all) {
        if (finding.kind->family != address_scan.family)
            continue;
        if (finding.network.is_host())
            scanners_.set(HostKey::of(finding.network.address), true);
        else
            scanning_[finding.network] = now;
    }
    for (const Target& target : targets)
        flooded_[target.prefix.network()] = now;
}

bool RecentAttacks::explain(const services::Observation& seen) {
    return scanners_.find(HostKey::of(seen.client())) != nullptr ||
           has_host(scanning_, seen.client()) || has_host(flooded_, seen.service().server);
}

} // namespace weir::detect
