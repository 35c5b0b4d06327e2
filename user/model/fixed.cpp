#include "user/model/fixed.hpp"

#include <fmt/format.h>

namespace weir {
namespace {

std::string net_expression(const Network& network) {
    return network.address.is_v6()
               ? "net " + network.text()
               : fmt::format("net {} mask {}", network.address.text(), network.mask.text());
}

} // namespace

SetSample FixedSet::counts_in(const Sample& sample) const {
    const auto* own = sample.fixed.data() + first;
    SetSample counts{{own, own + lines.size()}, sample.totals.all};
    for (const Counter& line : counts.lines)
        counts.other = counts.other - line;
    return counts;
}

std::vector<FixedSet> fixed_sets(const FixedFilters& fixed) {
    std::vector<FixedSet> sets;
    const auto add = [&](const char* name, fixed_counter first, std::vector<FilterLine> lines,
                         Unit unit = Unit::bytes) {
        sets.push_back({{.name = name, .unit = unit, .lines = std::move(lines)}, first});
    };
    if (fixed.protocols)
        add("ipproto", FIXED_TCP, {{"tcp", "tcp"}, {"udp", "udp"}, {"icmp", "icmp or icmp6"}});
    if (fixed.tcp_ports) {
        const auto [first, second] = *fixed.tcp_ports;
        add("tcp3", FIXED_PORT_FIRST,
            {{std::to_string(first), fmt::format("tcp port {}", first)},
             {std::to_string(second), fmt::format("tcp port {} and not port {}", second, first)}});
    }
    if (const auto& range = fixed.range)
        add("iprange1", FIXED_RANGE,
            {{range->first_label + "-" + range->second_label,
              fmt::format("(ip or ip6) and ((src {0} and dst {1}) or (src {1} and dst {0}))",
                          net_expression(range->first), net_expression(range->second))}});
    if (fixed.cast)
        add("cast", FIXED_MULTICAST,
            {{"mcast", "ether multicast and not ether broadcast"},
             {"ucast", "not ether multicast"},
             {"bcast", "ether broadcast"}});
    if (fixed.sizes)
        add("size", FIXED_TINY,
            {{"tiny", "len <= 100"},
             {"small", "len > 100 and len <= 500"},
             {"med", "len > 500 and len <= 1000"},
             {"big", "len > 1000"}},
            Unit::packets);
    return sets;
}

} // namespace weir
