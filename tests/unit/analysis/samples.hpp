// Samples made by hand.
#pragma once

#include <netinet/in.h>

#include "user/analysis/recent.hpp"
#include "user/analysis/window.hpp"
#include "user/lists/catalogue.hpp"

namespace weir::test {

using std::chrono::seconds;

inline constexpr Time origin{seconds(1'800'000'000)};

inline ConfigPtr config_with_lists(std::uint32_t max_flows = 65536) {
    Config config{.max_flows = max_flows, .report_flows = 16 * max_flows};
    for (const List* list : lists::catalogue())
        config.list_rows.emplace(list->directive, 20);
    return std::make_shared<const Config>(config);
}

inline Sample sample_at(const ConfigPtr& config, int second) {
    return {.config = config, .start = origin + seconds(second), .length = seconds(1)};
}

struct End {
    std::uint32_t host;
    std::uint16_t port;
};

inline Address address_of(std::uint32_t host) {
    const std::uint32_t bytes = htonl(host);
    return Address::from_bytes(4, &bytes);
}

inline void add_flow(Sample& sample, std::uint8_t proto, End from, End to,
                     const flow_tally& tally = {.packets = 1, .bytes = 60}) {
    const flow_key key{{htonl(from.host)}, {htonl(to.host)}, from.port, to.port, proto, FLOW_IPV4};
    sample.flows.push_back({key, tally});
    sample.totals.ip += sample.flows.back().traffic();
    sample.totals.all += sample.flows.back().traffic();
}

inline Report report_of(const analysis::RecentSamples& recent) {
    analysis::Window window;
    for (const SamplePtr& sample : recent.samples())
        window.add(*sample);
    return lists::report_of(window);
}

} // namespace weir::test
