// Weighs the conversations in which a service takes part.
#include <cmath>

#include "user/model/ports.hpp"
#include "user/model/trace.hpp"
#include "user/services/past/past.hpp"

namespace weir::services {
namespace {

/// A trait marks a flood if it usually has at most this share of the service's packets.
constexpr double rare_share = 0.25;
/// A request or an idle connection costs a server as much as several packets do, so it takes that
/// many times fewer of them to make a flood.
constexpr double packets_per_request = 5, packets_per_idle_connection = 10;
/// Idle connections pile up, so a server is overrun by fewer of them than of requests.
constexpr double idle_factor = 2;
/// A flood needs this many conversations. Fewer may be a tunnel or a database's clients.
constexpr double least_conversations = 50;
/// A forged handshake has two packets, so with this factor half of the handshakes must be forged.
constexpr double packets_per_forgery = 4;
/// Attackers use even STUN, whose answers are only half as long again as its questions.
constexpr double least_amplification = 1.4;
/// A reflector answers each question once, give or take this share. A download through a tunnel has
/// only half as many packets going the other way.
constexpr double unpaired_share = 0.2;
/// On a busy link one sampled flow stands for hundreds. So this many requests or answers must have
/// been seen, or one of them could pass for a flood. Triage keeps all flows of a server once it is
/// crowded.
constexpr std::uint64_t least_seen = 20;
/// A surge counts as a crowd once its requests reach this share of the smallest flood.
constexpr double crowded_share = 0.1;

/// Whether the end that seems to be a UDP service spoke first in most of its traced conversations.
/// If so, it is a client with a fixed port, and what it gets are answers.
bool asks_first(const Trace& trace, const Service& end) {
    analysis::Map<std::uint32_t, bool> seen; // By the conversation's hash.
    std::int64_t lead = 0;
    for (const TracedPacket& packet : trace.packets) {
        const bool is_sent = Service::of(reversed(packet.key)) == end;
        if ((is_sent || Service::of(packet.key) == end) &&
            !std::exchange(seen.entry(packet.id.hash).second, true))
            lead += is_sent ? 1 : -1;
    }
    return lead > 0;
}

} // namespace

void Past::read_observations() {
    traced_ = {};
    for (const Observation& seen : present_->observations) {
        if (seen.is_forged) {
            traced_.entry({seen.service()}).second.forged +=
                std::max(seen.weight, seen.stream_weight);
        } else if (seen.key.proto == PROTO_UDP && seen.server_spoke) {
            // SERVFAIL does not count, since real clients get that too when a resolver is cut off.
            Traced& traced = traced_.entry({seen.service()}).second;
            ++traced.queries;
            traced.unknown_names += seen.failure == "nxdomain" || seen.failure == "refused" ? 1 : 0;
        }
    }
}

/// Nobody needs the same answer a hundred times a second. If a host gets that, and the answer is
/// long or at least longer than its question, the questions were forged.
bool Past::is_reflected(const Group& answers, FlowSpan others) const {
    const WeightedFlow& answer = *answers[0];
    const double packets = packets_of(answers);
    if (packets < crowded_share * flood_ || seen_packets_of(answers) < least_seen ||
        !has_one_size(answers))
        return false;
    if (2 * packets_of(answers, is_amplified) > packets)
        return true;
    double shorter_questions = 0;
    for (const WeightedFlow& flow : others)
        if (flow.key.dport == answer.key.sport && source_of(flow) == destination_of(answer) &&
            static_cast<double>(answer.mean_size()) >=
                least_amplification * static_cast<double>(flow.mean_size()))
            shorter_questions += static_cast<double>(flow.packets());
    return std::abs(shorter_questions - packets) <= unpaired_share * packets;
}

void Past::weigh_answered(std::uint64_t key, const Group& flows) {
    const Service service = Service::of(flows[0]->key);
    const auto* found = traced_.find({service});
    const Traced traced = found != nullptr ? found->second : Traced{};
    // If over half of the traced handshakes are forged, every flow that got no data from the server
    // counts as forged.
    const auto is_unserved = [](const WeightedFlow& flow) { return !flow.was_served; };
    if (traced.forged > 0 && traced.forged * packets_per_forgery > packets_of(flows, is_unserved))
        return set_state(flows, ReplyState::stray, is_unserved);

    const Conduct conduct =
        habits_.conduct_at(key, flows, 2 * traced.unknown_names > traced.queries);
    const Habit& habit = habits_.of(key);
    Traits odd;
    for (std::size_t trait = 0; trait < odd.size(); ++trait)
        odd[trait] = is_flood(static_cast<Trait>(trait), conduct, habit, service);
    for (std::size_t i = 0; i < flows.size(); ++i)
        if (const Traits traits = conduct.traits[i] & odd; traits.any()) {
            flows[i]->reply = ReplyState::stray;
            flows[i]->vector = traits[static_cast<std::size_t>(Trait::idle)] ? Vector::connections
                                                                             : Vector::requests;
        }
    if (conduct.all.requests >=
        std::max(usual_factor * seconds_ * habit.requests.usual(), crowded_share * flood_))
        surges_.crowded.push_back(destination_of(*flows[0]));
    if (is_flooded(flows))
        return;
    if (odd.any())
        surges_.overrun.emplace_back(destination_of(*flows[0]), ReplyState::stray);
    else
        habits_.learn(key, flows, conduct);
}

/// A crowd behaves as the service's clients always have. A flood is a surge that consists mostly of
/// conversations with a trait that is rare among those clients.
bool Past::is_flood(Trait trait, const Conduct& conduct, const Habit& habit,
                    const Service& service) const {
    const Load& load = conduct.by_trait.at(static_cast<std::size_t>(trait));
    const bool is_large =
        trait == Trait::idle
            ? load.conversations * packets_per_idle_connection >= flood_
            : load.packets >= flood_ && load.requests * packets_per_request >= flood_ &&
                  (service.port == DNS_PORT || load.conversations >= least_conversations);
    const Trace* trace = present_->sample.trace.get();
    return is_large && load.seen >= least_seen && habit.is_known(present_->now) &&
           habit.shares.at(static_cast<std::size_t>(trait)) <= rare_share &&
           load.requests >= (trait == Trait::idle ? idle_factor : usual_factor) * seconds_ *
                                habit.requests.usual() &&
           2 * load.requests >= conduct.all.requests &&
           !(service.proto == PROTO_UDP && trace != nullptr && asks_first(*trace, service));
}

} // namespace weir::services
