#include "user/sensor/triggers/busiest_hosts.hpp"

#include <algorithm>

#include "user/detect/prefix.hpp"

namespace weir::sensor {

Measurement busiest_hosts(const Trigger& trigger, std::span<const SamplePtr> samples,
                          double seconds) {
    using analysis::HostKey;
    constexpr std::size_t most_named = 64;
    const bool inward = watches_receivers(trigger);
    detect::Map<HostKey> amounts;
    const auto add = [&](const HostKey& host, const Counter& traffic) {
        amounts.entry(host).second += trigger.in_bits ? 8 * traffic.bytes : traffic.packets;
    };
    for (const SamplePtr& sample : samples) {
        for (const Flow& flow : sample->flows)
            if (flow.is_ip())
                add(inward ? HostKey::destination(flow) : HostKey::source(flow), flow.traffic());
        for (const host_summary& host : sample->summaries)
            add(HostKey::of(host.family, host.address),
                inward ? host.received.traffic : host.sent.traffic);
    }

    const Sample& latest = *samples.back();
    const std::vector<Network> home = home_networks(*latest.config, latest.local_networks);
    // A trusted host may send as much as it likes, and a flood's target only answers the flood.
    const auto is_exempt = [&](const Address& host) {
        return !inward && !trigger.below &&
               (within(latest.config->trusted, host) || within(latest.findings.under_attack, host));
    };
    Measurement busiest{.convicted = true};
    std::vector<std::pair<double, Address>> over;
    for (const auto& [key, amount] : amounts.entries()) {
        const double rate = static_cast<double>(amount) / seconds;
        const bool is_over = !trigger.below && is_met(rate, trigger);
        if ((rate <= busiest.value && !is_over) || !within(home, key.address()) ||
            is_exempt(key.address()))
            continue;
        busiest.value = std::max(busiest.value, rate);
        if (is_over)
            over.emplace_back(rate, key.address());
    }
    std::ranges::sort(over, std::greater{});
    for (const auto& [rate, host] : std::span(over).first(std::min(over.size(), most_named)))
        busiest.hosts.push_back(Network::of(host));
    return busiest;
}

} // namespace weir::sensor
