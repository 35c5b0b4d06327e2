// Weighs the traffic that a service has not answered.
#include "user/model/ports.hpp"
#include "user/services/past/past.hpp"

namespace weir::services {
namespace {

using namespace std::chrono_literals;

/// A sample with fewer packets for a service is not compared with the past. They are far from a
/// flood, unless they are a part of one that is spread over many ports or hosts.
constexpr std::uint64_t least_packets = 8;
/// Some services are idle at night and start all at once. So traffic is usual too while it is not
/// much above the peak of the last few days.
constexpr double peak_factor = 1.5;
/// A service answers its clients if it has done so in a few samples, and within this many seconds.
constexpr std::uint32_t least_answered_samples = 3, answers_lifetime = 30;
/// Traffic is slow if the whole feed has less of its vector than this share of the least flood.
constexpr double slow_share = 0.5;

/// A stream between two of our own hosts is more likely a camera or a noisy log, so it takes this
/// many times the packets to be a flood.
constexpr double local_stream_factor = 5;

/// While a service is down, each attempt is repeated by TCP and again by the program. So its usual
/// rate grows by about this factor, and one client makes about this many attempts a second.
constexpr double retry_factor = 10;
/// Right after a success only TCP has had time to retry, so the factor is smaller.
constexpr double onset_factor = 4;
/// Failed flows are judged a sample late, so a success counts as recent for this long.
constexpr Duration onset_time = 2s;

bool holds_for_most(const Group& flows, const auto& test) {
    return 2 * packets_of(flows, test) > packets_of(flows);
}

bool is_small(const WeightedFlow& flow) {
    return flow.mean_size() < amplified_bytes;
}

/// A media stream can go to any port, except for a low one that no known service has.
bool may_be_media(const WeightedFlow& flow) {
    return flow.reply == ReplyState::unanswered &&
           (flow.vector != Vector::udp || flow.key.dport >= FIRST_CLIENT_PORT ||
            is_well_known(flow.key.dport));
}

/// Whether datagrams are empty, or are all alike and go to a low port. QUIC's port is left out,
/// since the packets of an upload are all alike too.
bool is_junk(const Group& flows) {
    const std::uint16_t port = flows[0]->key.dport;
    return flows[0]->vector == Vector::udp &&
           (holds_for_most(flows, [](const auto& flow) { return !flow.has_spoken; }) ||
            (port < FIRST_CLIENT_PORT && port != https_port && has_one_size(flows)));
}

/// Any host may get the answers of QUIC and DNS from many servers at once.
bool may_be_everyday_answer(const WeightedFlow& flow) {
    return flow.key.sport == https_port || (flow.key.sport == DNS_PORT && !is_amplified(flow));
}

} // namespace

void Past::weigh_unanswered(std::uint64_t key, const Group& flows, bool is_one_port) {
    if (seen_packets_of(flows) < least_packets)
        return;
    const std::uint32_t now = present_->now;
    Habit& habit = habits_.of(key);
    Level& level = habit.unanswered;
    const double rate = packets_of(flows) / seconds_;
    const double allowed =
        is_starting() ? 0 : std::max(usual_factor * level.usual(), peak_factor * level.peak());
    const bool answers_clients = habit.lessons >= least_answered_samples &&
                                 habit.packets.latest() + answers_lifetime > now &&
                                 allowed < habit.packets.usual();
    const bool is_presumed = rate > allowed && !answers_clients && !is_flooded(flows) &&
                             looks_honest(flows, is_one_port);
    if (is_starting()) // Later, a flood that grows slowly could raise the level by looking honest.
        level.assume(is_presumed ? rate : 0, now);
    else if (!is_flooded(flows))
        level.follow(rate, now);

    // Each state is weighed by itself, so that one busy stream does not condemn all other senders.
    for (const ReplyState state : {ReplyState::stray, ReplyState::unanswered}) {
        const auto has_state = [&](const WeightedFlow& flow) { return flow.reply == state; };
        if (is_presumed || packets_of(flows, has_state) <= allowed * seconds_)
            set_state(flows, ReplyState::wanted, has_state);
    }
    if (!is_one_port || is_flooded(flows))
        return;
    // A stream is a flood, even from one sender, if it lasts and does not belong there.
    double streamed = 0;
    for (const WeightedFlow* flow : flows)
        streamed +=
            flow->reply == ReplyState::unanswered ? static_cast<double>(flow->own.packets) : 0;
    if (streamed >= flood_ * (is_local(*flows[0]) ? local_stream_factor : 1) &&
        (answers_clients ? streamed >= seconds_ * habit.packets.usual() : is_junk(flows)) &&
        std::exchange(habit.odd_stream_at, now) + 1 == now)
        surges_.overrun.emplace_back(destination_of(*flows[0]), ReplyState::unanswered);
    if (flows[0]->reply == ReplyState::wanted && flows[0]->key.proto == PROTO_UDP)
        surges_.unanswered_uses.push_back(*flows[0]);
    excuse_retries(flows);
}

/// Says whether traffic is to be taken as usual, although it has no past. When weir has just
/// started, that holds for all but the plain floods. Later it holds only for what is too slow to do
/// harm, and for what our own hosts send to a collector or a recorder.
bool Past::looks_honest(const Group& flows, bool is_one_port) const {
    const WeightedFlow& first = *flows[0];
    if (first.vector == Vector::syn || first.vector == Vector::stealth ||
        holds_for_most(flows, [](const auto& flow) { return flow.probe == Probe::refused; }))
        return false;

    const bool is_slow = unwanted_.at(static_cast<std::size_t>(first.vector)) < slow_share * flood_;
    if (first.vector == Vector::icmp && is_slow && holds_for_most(flows, is_small))
        return true;
    if (is_one_port && first.key.proto == PROTO_UDP &&
        (first.vector == Vector::udp || first.key.sport == first.key.dport) &&
        looks_like_service(flows, is_slow))
        return true;
    if (!is_starting()) // Our own cameras may all start at once.
        return packets_of(flows) < local_stream_factor * flood_ && !is_junk(flows) &&
               holds_for_most(
                   flows, [&](const auto& flow) { return may_be_media(flow) && is_local(flow); });

    // TCP without a handshake may belong to connections that are older than weir.
    const bool is_varied = !has_one_size(flows);
    const KnownService* known =
        is_one_port ? present_->memory.find(Service::of(first.key)) : nullptr;
    if (first.key.proto == PROTO_TCP && (is_varied || known != nullptr))
        return is_varied || !known->is_in_view;
    return holds_for_most(flows, may_be_media) ||
           (is_varied && holds_for_most(flows, may_be_everyday_answer));
}

/// Whether unanswered datagrams to one port look like those of a real service. A flood may have any
/// one of the signs, so it takes several, and more if the traffic is fast or has only just begun.
bool Past::looks_like_service(const Group& flows, bool is_slow) const {
    const std::uint16_t port = flows[0]->key.dport;
    const bool is_known = is_well_known(port);
    if (!is_starting() && !is_slow && !is_known)
        return false;
    const bool is_varied = port == ntp_port || !has_one_size(flows); // NTP has only one size.
    const bool is_short = holds_for_most(flows, is_small);
    if (is_slow)
        return int{is_known} + int{is_varied} + int{is_short} >= (is_starting() ? 1 : 2);
    const auto has_sent_before = [](const WeightedFlow& flow) { return !flow.is_new; };
    return is_varied && (holds_for_most(flows, std::bind_front(&Past::is_local, this)) ||
                         (is_starting() && ((is_known && (is_short || port == https_port)) ||
                                            holds_for_most(flows, has_sent_before))));
}

/// When a server dies, its clients' attempts fail just as a flood's do. They are excused as long as
/// they are no more than those clients would make.
void Past::excuse_retries(const Group& flows) const {
    const Service service = Service::of(flows[0]->key);
    ServiceMemory& memory = present_->memory;
    const KnownService* known = memory.find(service);
    const auto has_failed = [](const WeightedFlow& flow) {
        return flow.probe != Probe::none &&
               (flow.vector == Vector::syn || flow.key.proto == PROTO_UDP);
    };
    if (known != nullptr && known->is_in_view) {
        const bool is_down = present_->sample.steady_start() - known->last_success > onset_time;
        if (packets_of(flows, has_failed) <=
            seconds_ * known->usual_rate() * (is_down ? retry_factor : onset_factor))
            return set_state(flows, ReplyState::wanted, has_failed);
    }

    // If weir never saw the service answer, its clients show themselves by repeating their SYNs.
    const auto is_retried = [](const WeightedFlow& flow) { return flow.probe == Probe::retried; };
    if (known == nullptr && !holds_for_most(flows, is_retried))
        return;
    const auto is_clients = [&](const WeightedFlow& flow) {
        return has_failed(flow) &&
               (known == nullptr || memory.has_client(service, source_of(flow).address()));
    };
    analysis::HostTable clients;
    double sent = 0;
    for (const WeightedFlow* flow : flows)
        if (is_clients(*flow)) {
            clients.place(source_of(*flow));
            sent += static_cast<double>(flow->own.packets);
        }
    if (sent <= seconds_ * retry_factor * static_cast<double>(clients.size()) &&
        (known != nullptr || packets_of(flows) <= retry_factor * flood_))
        set_state(flows, ReplyState::wanted, is_clients);
}

} // namespace weir::services
