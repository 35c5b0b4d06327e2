#include "user/services/past/past.hpp"

#include "user/model/ports.hpp"

namespace weir::services {
namespace {

/// Triage judges a new flow one sample late, so it takes a few to see the whole of the traffic.
constexpr std::uint32_t starting_samples = 3;

/// A host has a habit for each vector. The SYN of a real connection belongs with the rest of it.
std::uint64_t host_key(const WeightedFlow& flow) {
    const bool is_opening = flow.vector == Vector::syn && flow.reply == ReplyState::wanted;
    const std::uint64_t vector =
        is_opening ? WeightedFlow{.vector = Vector::ack}.vector_id() : flow.vector_id();
    return analysis::scramble(destination_of(flow).hash() + (vector << 8 | flow.key.proto));
}

std::uint64_t service_key(const WeightedFlow& flow) {
    return host_key(flow) + 1 + flow.key.dport;
}

/// Calls `visit` with each key, and the flows that have it.
void for_each_group(const Group& flows, const auto& key_of, const auto& visit) {
    // The flows of one key form a chain. Each link is a position in `flows`, plus 1.
    analysis::Map<std::uint64_t, std::uint32_t> latest;
    std::vector<std::uint32_t> previous;
    for (const WeightedFlow* flow : flows)
        previous.push_back(std::exchange(latest.entry(key_of(*flow)).second, previous.size() + 1));
    Group group;
    for (const auto& [key, last] : latest.entries()) {
        group.clear();
        for (std::uint32_t next = last; next != 0; next = previous[next - 1])
            group.push_back(flows[next - 1]);
        visit(key, group);
    }
}

/// Long datagrams from a well-known port that is no amplifier are a download, by QUIC or a VPN.
bool may_be_reflected(const WeightedFlow& flow) {
    return flow.vector == Vector::reflection ||
           (flow.vector == Vector::udp && flow.mean_size() < amplified_bytes &&
            is_well_known(flow.key.sport));
}

bool may_be_request(const WeightedFlow& flow) {
    return flow_has_ports(&flow.key) && !looks_like_reply(flow.key) &&
           flow.vector != Vector::syn_ack && flow.vector != Vector::rst;
}

} // namespace

Surges Past::weigh(const Present& present, FlowSample& stray, FlowSample& others) {
    const Config& config = *present.sample.config;
    present_ = &present;
    home_ = home_networks(config, present.sample.local_networks);
    seconds_ = std::max(to_seconds(present.sample.length), 1.0);
    flood_ = seconds_ * static_cast<double>(present.flood_rate);
    watched_ += others.empty() ? 0 : 1;
    habits_.begin_sample(present.now, seconds_, home_);
    read_observations();

    Group unwanted, answers, answered;
    unwanted_ = {};
    for (FlowSample* part : {&stray, &others})
        for (WeightedFlow& flow : *part) {
            if (flow.reply != ReplyState::wanted) {
                unwanted.push_back(&flow);
                unwanted_.at(static_cast<std::size_t>(flow.vector)) +=
                    static_cast<double>(flow.packets());
            } else if (config.trusted.empty() ||
                       !within(config.trusted, source_of(flow).address())) {
                if (may_be_reflected(flow) && !is_local(flow))
                    answers.push_back(&flow);
                if (may_be_request(flow))
                    answered.push_back(&flow);
            }
        }

    // Calls use a new port each time, so traffic that is unusual at its port is also compared with
    // its host's past.
    for (const bool by_port : {true, false}) {
        for_each_group(
            unwanted, by_port ? service_key : host_key,
            [&](std::uint64_t key, const Group& flows) { weigh_unanswered(key, flows, by_port); });
        std::erase_if(unwanted, [](auto* flow) { return flow->reply == ReplyState::wanted; });
    }
    // The victim of a reflection has not sent the questions, and must not be blamed for them.
    for_each_group(answers, host_key, [&](std::uint64_t /*key*/, const Group& flows) {
        if (!is_reflected(flows, others))
            return;
        set_state(flows, ReplyState::stray,
                  [is_flood = packets_of(flows) >= flood_](const auto&) { return is_flood; });
        std::erase_if(answered, [&](auto* flow) {
            return flow->reply == ReplyState::stray ||
                   source_of(*flow) == destination_of(*flows[0]);
        });
    });
    for_each_group(answered, service_key, std::bind_front(&Past::weigh_answered, this));
    std::ranges::sort(surges_.crowded);
    return std::exchange(surges_, {});
}

bool Past::is_starting() const {
    return watched_ <= starting_samples;
}

bool Past::is_flooded(const Group& flows) const {
    return present_->is_target(destination_of(*flows[0]));
}

bool Past::is_local(const WeightedFlow& flow) const {
    return within(home_, source_of(flow).address()) &&
           within(home_, destination_of(flow).address());
}

} // namespace weir::services
