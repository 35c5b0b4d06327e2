#include "user/services/past/habits.hpp"

#include <cmath>

namespace weir::services {
namespace {

using analysis::HostKey;

/// Seconds. The usual amount follows the time of day, and the peak outlasts a weekend.
constexpr double usual_memory = 600, peak_memory = 7 * 86400;
/// One second adds at most twice the usual amount to the mean. A mean of zero could then never
/// grow, so a second may always add this much, which is a tenth of the smallest flood.
constexpr double harmless_amount = 100;
/// Seconds. A longer pause is a closing time or a fault, and says nothing about the usual amount.
constexpr std::uint32_t longest_pause = 60;

/// A service's first seconds are taken as usual, and their senders as its clients. After them, and
/// after this many samples with traffic, it has a past by which it can be judged.
constexpr std::uint32_t first_seconds = 30, least_lessons = 10;
/// Seconds. A later sender stays a stranger for this long, so that bots cannot pass for clients by
/// starting slowly.
constexpr std::uint32_t probation = 600;
/// A sample teaches nothing about the clients if it has more than twice the usual requests and this
/// many besides, since it may be the start of a flood.
constexpr double chance_requests = 10;

/// A browser opens up to six connections to a server at once. With this many in a second, a sender
/// is no browser. weir must have seen three of its requests, since one sampled flow may stand for
/// many senders.
constexpr double greedy_requests = 10;
constexpr std::uint32_t least_greedy_seen = 3;
/// A TCP flow with this many packets, whose frames have a mean size in this range, makes a request
/// with each. Smaller frames only acknowledge a download, and larger ones are an upload.
constexpr std::uint64_t pipelined_packets = 20, least_request = 100, longest_request = 1000;

bool is_dns(const WeightedFlow& flow) {
    return flow.key.proto == PROTO_UDP && flow.key.dport == DNS_PORT;
}

bool is_pipelined(const WeightedFlow& flow) {
    return flow.key.proto == PROTO_TCP && flow.own.packets >= pipelined_packets &&
           flow.mean_size() >= least_request && flow.mean_size() < longest_request;
}

Load load_of(const WeightedFlow& flow) {
    // A connection's SYN is a flow of its own, and the connection must not count twice.
    const double conversations = flow.vector != Vector::syn ? flow.weight : 0;
    const auto packets = static_cast<double>(flow.packets());
    const double requests = is_dns(flow) || is_pipelined(flow) ? packets : conversations;
    return {packets, conversations, requests, static_cast<std::uint64_t>(requests) / flow.weight};
}

void operator+=(Load& sum, const Load& more) {
    sum = {sum.packets + more.packets, sum.conversations + more.conversations,
           sum.requests + more.requests, sum.seen + more.seen};
}

} // namespace

void Level::assume(double amount, std::uint32_t now) {
    usual_ = peak_ = static_cast<float>(amount);
    latest_ = now;
}

void Level::follow(double amount, std::uint32_t now) {
    const std::uint32_t gap = std::min(now - std::exchange(latest_, now), longest_pause);
    const double counted = std::min(amount, std::max(2.0 * usual_, harmless_amount));
    usual_ =
        static_cast<float>(usual_ + (counted - usual_ * static_cast<double>(gap)) / usual_memory);
    peak_ = std::max(usual_, static_cast<float>(peak_ * (1 - gap / peak_memory)));
}

bool Habit::is_known(std::uint32_t now) const {
    return lessons >= least_lessons && now - since >= first_seconds;
}

void Habits::begin_sample(std::uint32_t now, double seconds, const std::vector<Network>& home) {
    now_ = now;
    seconds_ = seconds;
    home_ = &home;
    habits_.set_time(Time(std::chrono::seconds(now)));
    clients_.set_time(Time(std::chrono::seconds(now)));
}

/// Hosts at home are never strangers to each other. So a load test with real requests is no flood.
bool Habits::is_stranger(std::uint64_t service, const WeightedFlow& flow) {
    const std::uint32_t* known_from = clients_.find(service + 3 * source_of(flow).hash());
    return (known_from == nullptr || *known_from > now_) &&
           !(within(*home_, source_of(flow).address()) &&
             within(*home_, destination_of(flow).address()));
}

Conduct Habits::conduct_at(std::uint64_t service, const Group& flows, bool names_fail) {
    struct Sender {
        double requests = 0, unserved = 0;
        std::uint64_t seen = 0;
    };
    const auto is_asking = [](const WeightedFlow& flow) {
        const bool is_one_question = flow.is_new && flow.own.packets <= 2;
        return flow.key.proto == PROTO_UDP ? is_one_question || is_dns(flow)
                                           : flow.is_new || is_pipelined(flow);
    };
    const auto is_unserved = [](const WeightedFlow& flow) {
        return flow.key.proto == PROTO_TCP && !flow.was_served &&
               flow.mean_size() < longest_request;
    };
    analysis::Map<HostKey, Sender> senders;
    for (const WeightedFlow* flow : flows) {
        Sender& sender = senders.entry(source_of(*flow)).second;
        const Load load = load_of(*flow);
        sender.requests += is_asking(*flow) ? load.requests : 0;
        sender.unserved += is_unserved(*flow) ? load.conversations : 0;
        sender.seen += load.seen;
    }

    Conduct conduct;
    const bool has_clients = of(service).lessons > 0 && now_ - of(service).since >= first_seconds;
    for (const WeightedFlow* flow : flows) {
        const Sender& sender = senders.entry(source_of(*flow)).second;
        const auto is_many = [&](double amount) {
            return sender.seen >= least_greedy_seen && amount >= greedy_requests * seconds_;
        };
        const bool is_udp = flow->key.proto == PROTO_UDP;
        // A short request may not show in a flow's size, but then its answer does.
        const bool is_silent = !is_udp && flow->is_new && !flow->has_spoken && !flow->was_served;
        const bool is_greedy = is_asking(*flow) && is_many(sender.requests);
        const bool hoards = is_unserved(*flow) && is_many(sender.unserved);
        const bool is_strange =
            (is_dns(*flow) || is_greedy || hoards) && has_clients && is_stranger(service, *flow);
        const auto traits_if = [&](bool is_new_sender) { // In the order of enum Trait.
            return std::array{is_udp && is_asking(*flow), is_dns(*flow) && is_strange,
                              is_dns(*flow) && names_fail, is_greedy && is_new_sender,
                              is_silent || (hoards && is_new_sender)};
        };
        const std::array has = traits_if(is_strange), would_have = traits_if(true);
        const Load load = load_of(*flow);
        Traits& traits = conduct.traits.emplace_back();
        conduct.all += load;
        for (std::size_t trait = 0; trait < trait_count; ++trait) {
            traits[trait] = has.at(trait);
            conduct.by_trait.at(trait) += has.at(trait) ? load : Load{};
            conduct.alike.at(trait) += would_have.at(trait) ? load.packets : 0;
        }
    }
    return conduct;
}

void Habits::learn(std::uint64_t service, const Group& flows, const Conduct& conduct) {
    Habit& habit = of(service);
    habit.since = habit.lessons == 0 ? now_ : habit.since;
    const std::uint32_t age = now_ - habit.since;
    const bool is_young = age < first_seconds;
    const bool is_ordinary =
        conduct.all.requests <= (2 * habit.requests.usual() + chance_requests) * seconds_;
    for (const auto& [level, amount] : {std::pair(&habit.packets, conduct.all.packets),
                                        {&habit.requests, conduct.all.requests}}) {
        if (is_young) // This keeps the mean of all seconds so far.
            level->assume(
                (level->usual() * (level->latest() - habit.since + 1) + amount) / (age + 1), now_);
        else
            level->follow(amount, now_);
    }
    if (!is_young && !is_ordinary)
        return;

    const double weight = 1 / std::min<double>(++habit.lessons, usual_memory);
    for (std::size_t trait = 0; trait < trait_count; ++trait) {
        const double share = conduct.alike[trait] / conduct.all.packets;
        habit.shares[trait] += static_cast<float>(weight * (share - habit.shares[trait]));
    }
    for (const WeightedFlow* flow : flows) {
        std::uint32_t& known_from = clients_.entry(service + 3 * source_of(*flow).hash());
        known_from = known_from != 0 ? known_from : now_ + (is_young ? 0 : probation);
    }
}

} // namespace weir::services
