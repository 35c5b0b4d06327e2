#include "user/detect/flood/matcher.hpp"

#include <cmath>

namespace weir::detect {
namespace {

constexpr double ethernet_header = 14, full_frame = 1514;

std::uint32_t headers_of(const WeightedFlow& flow) {
    return flow.key.family == FLOW_IPV6 ? 74 : 54;
}

} // namespace

/// Many flows hold only ACKs without data. So the commonest small mean size that is a whole number
/// tells how long the target's TCP options are.
Matcher::Matcher(FlowSpan honest) {
    constexpr std::uint64_t most_options = 24;
    Map<std::uint32_t> flows;
    for (const WeightedFlow& flow : honest)
        if (const std::uint64_t options = flow.mean_size() - headers_of(flow);
            flow.vector == Vector::ack && flow.reply == ReplyState::wanted &&
            options <= most_options && flow.own.bytes % flow.own.packets == 0)
            ++flows.entry(options).second;
    for (const auto& [options, count] : ranked(flows, 1))
        tcp_options_ = options;
}

/// A TCP flow is taken to carry its data in as few segments as it could, beside bare ones.
double Matcher::share_within(Lengths lengths, const WeightedFlow& flow) const {
    const auto fits = [&](double frame) {
        return frame - ethernet_header >= static_cast<double>(lengths.least) &&
               frame - ethernet_header <= static_cast<double>(lengths.most);
    };
    const auto packets = static_cast<double>(flow.own.packets),
               bytes = static_cast<double>(flow.own.bytes);
    const double bare = headers_of(flow) + tcp_options_;
    const double with_data = std::ceil((bytes - packets * bare) / (full_frame - bare));
    if (flow.vector != Vector::ack || with_data <= 0 || with_data >= packets)
        return fits(bytes / packets) ? 1 : 0;
    const double in_bare = (packets - with_data) * bare;
    return ((fits(bare) ? in_bare : 0) +
            (fits((bytes - in_bare) / with_data) ? bytes - in_bare : 0)) /
           bytes;
}

double Matcher::share(const Rule& rule, const WeightedFlow& flow) const {
    const bool is_udp = rule.vector == Vector::udp || rule.vector == Vector::reflection;
    if ((is_udp ? flow.vector == Vector::fragments : flow.vector != rule.vector) ||
        !rule.protocol.allows(flow.key.proto) || !rule.source_port.allows(flow.key.sport) ||
        !rule.destination_port.allows(flow.key.dport) ||
        (!rule.sources.empty() && !within(rule.sources, source_of(flow).address())))
        return 0;
    return rule.lengths ? share_within(*rule.lengths, flow) : 1;
}

double Matcher::share(std::span<const Rule> rules, FlowSpan flows) const {
    double matched = 0;
    for (const WeightedFlow& flow : flows) {
        double most = 0;
        for (const Rule& rule : rules)
            most = std::max(most, share(rule, flow));
        matched += most * static_cast<double>(flow.bytes());
    }
    return flows.empty() ? 0 : matched / static_cast<double>(traffic_of(flows).bytes);
}

} // namespace weir::detect
