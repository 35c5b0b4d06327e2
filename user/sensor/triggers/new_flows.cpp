#include "user/sensor/triggers/new_flows.hpp"

#include <algorithm>

#include <netinet/in.h>

#include "user/analysis/estimate.hpp"
#include "user/common/services.hpp"

namespace weir::sensor {

void NewFlows::add(const Sample& sample, NewFlowCounts& counts) {
    constexpr std::size_t lookahead = 8; // Nearly every look-up is a cache miss.
    seen_.set_time(static_cast<detect::Second>(unix_seconds(sample.steady_start())));
    seen_.reserve(sample.flows.size() * remembered_seconds);
    NewFlowCounts rows;
    std::vector<std::uint64_t> hashes(sample.flows.size() + lookahead);
    std::ranges::transform(sample.flows, hashes.begin(),
                           [](const Flow& flow) { return flow_hash(&flow.key); });
    for (std::size_t i = 0; i < sample.flows.size(); ++i) {
        seen_.prefetch(hashes[i + lookahead]);
        const Flow& flow = sample.flows[i];
        if (!flow.is_ip() || seen_.touch(hashes[i]).idle <= remembered_seconds)
            continue;
        const int proto = flow.key.proto;
        rows.all += 1;
        rows.tcp += proto == IPPROTO_TCP ? 1 : 0;
        rows.udp += proto == IPPROTO_UDP ? 1 : 0;
        rows.icmp += is_icmp(proto) ? 1 : 0;
    }

    // Flows that lost their rows are taken to be new, and of the same mix as the others.
    const double all =
        rows.all +
        (sample.folded ? static_cast<double>(analysis::estimate(sample.folded->registers)) : 0);
    const double scale = all / std::max(rows.all, 1.0);
    counts.all += all;
    counts.tcp += rows.tcp * scale;
    counts.udp += rows.udp * scale;
    counts.icmp += rows.icmp * scale;
}

} // namespace weir::sensor
