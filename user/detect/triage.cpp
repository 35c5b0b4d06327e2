#include "user/detect/triage.hpp"

#include "user/detect/vectors.hpp"

namespace weir::detect {
namespace {

constexpr std::size_t sampled_others = 2048, dense_flows = 65'536;
constexpr Second sign_lifetime = 30;
/// More packets than a probe has with its retries, and more than a login has.
constexpr unsigned stream_packets = 5, session_packets = 100;
/// Hosts limit the rate of their refusals, so nmap tries a UDP port up to so many times.
constexpr unsigned most_tries = 11;
/// Links that cut a packet seldom make the first piece smaller.
constexpr std::uint64_t first_fragment = 1200;
/// Larger than nearly all honest answers of an amplifier.
constexpr std::uint64_t amplified_size = 600;

bool is_icmp_error(const flow_key& key) {
    constexpr std::uint16_t first_informational = 128, parameter_problem = 12;
    const icmp_message message = flow_message(&key);
    if (key.proto == PROTO_ICMPV6) // Neighbour discovery gets no more answers than errors do.
        return key.sport < first_informational || message == MESSAGE_OTHER ||
               message > MESSAGE_PONG;
    return message > MESSAGE_PONG || key.sport == parameter_problem;
}

std::uint64_t pair_of(const flow_key& key) {
    return scramble(address_hash(key.src) + key.proto) + address_hash(key.dst);
}

std::optional<__be32> broadcast_of(const Network& network) {
    constexpr std::uint8_t smallest_with_broadcast = 0xfc; // A /30.
    if (network.address.is_v6() || network.mask.bytes[3] > smallest_with_broadcast)
        return std::nullopt;
    using Quads = std::array<__be32, 4>;
    return std::bit_cast<Quads>(network.address.bytes)[0] |
           ~std::bit_cast<Quads>(network.mask.bytes)[0];
}

} // namespace

Sorted& Triage::sort(const Sample& sample, Second now, const Targets& targets, bool settle) {
    begin(sample, now, targets, settle);
    std::vector<std::vector<Flow>> folded;
    note_flows(sample.flows);
    for (const Flood& flood : sample.floods) {
        std::ranges::transform(flood.sample, std::back_inserter(folded.emplace_back()),
                               &SampledFlow::flow);
        note_flows(folded.back());
    }
    view_ = sample.lost_others ? View::one_way : conversations_.view();

    // A sample that was cut short gives an answer too little time.
    const bool early = sample.steady_end() - waiting_since_ < std::chrono::milliseconds(500);
    if (!early || waited_.empty())
        waiting_since_ = sample.steady_end();
    for (std::size_t i = 0; i < waited_.size(); ++i) {
        if (i + prefetch_distance < waited_.size())
            conversations_.prefetch(Conversations::id_of(waited_[i + prefetch_distance].key));
        const auto talk = conversations_.find(Conversations::id_of(waited_[i].key));
        // An answer would have kept it in memory.
        if (!talk && !is_lookup(waited_[i].key) && waited_[i].vector != Vector::fragments)
            file(waited_[i], false);
        else
            judge(waited_[i], talk, early);
    }

    judge_flows(sample.flows, 0, 256);
    for (std::size_t i = 0, first = sample.flows.size(); i < folded.size(); ++i) {
        std::uint64_t sampled = 0;
        for (const Flow& flow : folded[i])
            sampled += flow.tally.packets;
        judge_flows(folded[i], first,
                    256 * sample.floods[i].traffic().packets / std::max<std::uint64_t>(sampled, 1));
        first += folded[i].size();
    }
    judge_fragments();
    std::ranges::copy(judged_crowds_.take(), std::back_inserter(sorted_.crowds));
    return sorted_;
}

void Triage::begin(const Sample& sample, Second now, const Targets& targets, bool settle) {
    sample_ = &sample;
    targets_ = &targets;
    for (Trace& trace : sorted_.waiting)
        trace.grow_older(now - now_);
    now_ = now;
    settle_ = settle;
    dense_ = sample.flows.size() > dense_flows;
    in_folded_ = false;
    conversations_.begin_sample(now, sample.flows.size() + FLOOD_SAMPLES * sample.floods.size());
    signs_.set_time(now);
    signs_.reserve(sample.flows.size() / 4);
    // A flood that is not yet known must not thin out its target's honest flows.
    const Load before = std::exchange(honest_, Load{}).value_or(Load{UINT32_MAX, UINT64_MAX / 2});
    thinning_ = {sampled_others, std::min<std::uint64_t>(sample.flows.size(), before.flows),
                 std::min<std::uint64_t>(sample.totals.ip.bytes, before.bytes), now};

    home_ = home_networks(*sample.config, sample.local_networks);
    services_.begin_sample(now, home_);
    if (sample.config->fixed.cast)
        home_.push_back(*sample.config->fixed.cast);
    broadcasts_.clear();
    for (const Network& network : home_)
        if (const auto broadcast = broadcast_of(network))
            broadcasts_.push_back(*broadcast);

    waited_.swap(sorted_.waiting);
    for (Traces* traces : {&sorted_.stray, &sorted_.others, &sorted_.waiting, &sorted_.lookups})
        traces->clear();
    sorted_.crowds = waiting_crowds_.take();
    sorted_.successes.clear();
    sorted_.visits.clear();
    ids_.clear();
    fragments_.clear();
    for (const Trace& trace : waited_)
        if (trace.vector == Vector::fragments)
            fragmented_.place(pair_of(trace.key));
}

void Triage::note_flows(std::span<const Flow> flows) {
    const std::size_t first = ids_.size();
    ids_.resize(first + flows.size());
    Conversations::Id* ids = ids_.data() + first;
    for (std::size_t ahead = 0; ahead < flows.size() + prefetch_distance; ++ahead) {
        if (ahead < flows.size())
            conversations_.prefetch(ids[ahead] = Conversations::id_of(flows[ahead].key));
        if (ahead < prefetch_distance)
            continue;
        const Flow& flow = flows[ahead - prefetch_distance];
        conversations_.add(ids[ahead - prefetch_distance], flow);
        if (!flow_has_ports(&flow.key) || is_to_group(flow.key))
            note_signs(flow);
    }
}

/// The key is that of a flow which the sign would speak of.
std::uint64_t Triage::hash_of(Sign sign, const flow_key& key) {
    if (sign == Sign::refusal)
        return scramble(scramble(address_hash(key.src)) + address_hash(key.dst));
    if (sign == Sign::open_call)
        return scramble(address_hash(key.dst) + key.dport);
    // A solicited-node group, ff02::1:ffXX:XXXX, tells only 24 bits of the address that is sought.
    return scramble(key.family == FLOW_IPV6 ? be32toh(key.dst[3]) & 0xffffff
                                            : std::uint64_t{key.dst[0]} << 32);
}

bool Triage::has(Sign sign, const flow_key& key) {
    return sign_expiry_[static_cast<std::size_t>(sign)] > now_ &&
           signs_.find(hash_of(sign, key)) != nullptr;
}

void Triage::note_signs(const Flow& flow) {
    const auto note = [&](Sign sign) {
        signs_.touch(hash_of(sign, reversed(flow.key)));
        sign_expiry_[static_cast<std::size_t>(sign)] = now_ + sign_lifetime;
    };
    const icmp_message message = flow_message(&flow.key);
    // A switch shows everyone the ARP requests but not the replies, so any sign of life will do.
    if (!flow.is_ip() || message == MESSAGE_ADVERTISEMENT || is_to_group(flow.key))
        note(Sign::life);
    if (message == MESSAGE_UNREACHABLE)
        note(Sign::refusal);
    else if (flow_has_ports(&flow.key))
        note(Sign::open_call);
    else if (vector_of(flow.key) == Vector::fragments ||
             (message == MESSAGE_PING && flow.tally.bytes >= flow.tally.packets * first_fragment))
        fragmented_.place(pair_of(flow.key));
}

/// From outside, a network's broadcast address is one more target.
bool Triage::is_to_group(const flow_key& key) const {
    return flow_is_to_group(&key) ||
           (key.family == FLOW_IPV4 && std::ranges::count(broadcasts_, key.dst[0]) > 0 &&
            within(home_, Address::from_bytes(4, key.src)));
}

void Triage::judge_flows(std::span<const Flow> flows, std::size_t first,
                         std::uint64_t weight_in_256ths) {
    in_folded_ = weight_in_256ths > 256;
    for (std::size_t i = 0; i < flows.size(); ++i) {
        if (i + prefetch_distance < flows.size())
            conversations_.prefetch(ids_[first + i + prefetch_distance]);
        std::optional<Conversation> talk = conversations_.find(ids_[first + i]);
        // A lone SYN speaks for itself, even if it has had to make room already.
        if (!talk && flows[i].key.proto == PROTO_TCP && flows[i].tally.seen == SEEN_SYN) {
            conversations_.add(ids_[first + i], flows[i]);
            talk = conversations_.find(ids_[first + i]);
        }
        const std::uint64_t weight = (i + 1) * weight_in_256ths / 256 - i * weight_in_256ths / 256;
        // A flood's next sample is of other flows, so waiting would show nothing.
        const bool may_wait = weight_in_256ths == 256 && talk && talk->began_at(now_);
        for_each_trace(flows[i], std::clamp<std::uint64_t>(weight, 1, UINT32_MAX),
                       [&](const Trace& trace) { judge(trace, talk, may_wait); });
    }
}

void Triage::judge(Trace trace, std::optional<Conversation> talk, bool may_wait) {
    may_wait &= !settle_;
    const flow_key& key = trace.key;
    trace.probe = Probe::none;
    if (!flow_has_ports(&key)) {
        if (is_lookup(key))
            return judge_lookup(trace, may_wait);
        if (key.family == FLOW_ARP)
            return;
    }
    if (is_to_group(key))
        return;
    // A later fragment of ICMP has no type, and is filed under type 0.
    if (trace.vector == Vector::icmp && key.sport == 0 && fragmented_.find(pair_of(key)) != nullptr)
        trace.vector = Vector::fragments;
    if (trace.vector == Vector::fragments) {
        trace.standing = may_wait ? Standing::doubtful : Standing::stray;
        return fragments_.push_back(trace);
    }

    const bool established = talk && talk->is_established();
    if (established)
        count_success(trace, *talk);
    // Hosts answer pings whether they want them or not.
    if ((established && flow_message(&key) != MESSAGE_PING) ||
        (!sample_->config->trusted.empty() &&
         within(sample_->config->trusted, source_of(trace).address()))) {
        trace.standing = Standing::wanted;
        return file(trace, false);
    }

    if (established) // It is a ping that got an answer.
        note_service(trace, false);
    else if (key.proto == PROTO_UDP && is_amplifier(key.dport))
        note_request(trace);

    std::uint32_t nothing_known = 0;
    const bool blind = !talk || may_have_lost_answer(trace);
    const Conversation known = talk.value_or(Conversation(nothing_known, 0));
    const View view = blind ? View::one_way : view_;
    if (key.proto == PROTO_TCP)
        judge_tcp(trace, known, view);
    else if (key.proto == PROTO_UDP)
        judge_udp(trace, known, view);
    else
        judge_portless(trace, known, view);
    if (trace.probe == Probe::ignored && (blind || sample_->lost_others))
        trace.probe = Probe::none;

    const Target* target = targets_->find(destination_of(trace));
    const bool is_like_flood =
        target != nullptr && target->vectors[static_cast<std::size_t>(trace.vector)];
    // A light flow that was forgotten at once is no honest traffic for a filter to spare.
    if (!talk && trace.own.packets < stream_packets && trace.standing != Standing::stray) {
        if (!is_like_flood)
            return;
        trace.standing = Standing::stray;
    } else if (talk && is_like_flood) {
        may_wait = false;
        // A flood's flows do not turn into streams by lasting.
        if (trace.standing == Standing::stray)
            talk->set(Conversation::hostile);
        else if (talk->has(Conversation::hostile))
            trace.standing = Standing::stray;
    }
    file(trace, may_wait && !established && trace.standing > Standing::doubtful &&
                    trace.probe != Probe::refused);
}

bool Triage::may_have_lost_answer(const Trace& trace) const {
    // The samples of two floods hold the same conversations.
    return !in_folded_ && std::ranges::any_of(sample_->floods, [&](const Flood& flood) {
        if (trace.vector == Vector::syn)
            return flood.holds(trace.key, SEEN_ACK) ||
                   flood.holds(reversed(trace.key), SEEN_SYNACK);
        return flood.holds(reversed(trace.key), SEEN_ACK);
    });
}

void Triage::count_success(const Trace& trace, Conversation& talk) {
    const flow_key& key = trace.key;
    const bool called = (talk.said() & SEEN_SYN) != 0;
    if ((called || flow_message(&key) == MESSAGE_PING ||
         (key.proto == PROTO_UDP && !service_to_client(key.sport, key.dport))) &&
        talk.set(Conversation::counted))
        sorted_.successes.push_back(key);
    if (trace.closes != 0 && (called || (talk.heard() & SEEN_SYN) != 0) &&
        talk.packets() < session_packets && talk.set(Conversation::closed))
        sorted_.visits.push_back(called ? key : reversed(key));
}

void Triage::judge_tcp(Trace& trace, const Conversation& talk, View view) {
    const bool refused = (talk.heard() & SEEN_RST) != 0 || has(Sign::refusal, trace.key);
    const Probe failure = refused ? Probe::refused : Probe::ignored;
    trace.standing = Standing::stray;
    if (trace.vector == Vector::stealth && (talk.said() & SEEN_ACK) != 0)
        trace.vector = Vector::ack; // As it would be had the flow come in one piece.
    switch (trace.vector) {
    case Vector::syn:
        trace.probe = (talk.heard() & SEEN_SYNACK) != 0 ? Probe::none : failure;
        break;
    case Vector::stealth:
        trace.probe = failure;
        break;
    case Vector::syn_ack:
        if ((talk.heard() & SEEN_SYN) != 0)
            trace.standing = Standing::wanted;
        break;
    case Vector::rst:
        if (((talk.heard() | talk.said()) & ~unsigned{SEEN_RST}) != 0)
            trace.standing = Standing::wanted;
        break;
    default: // It may belong to a connection that is older than this memory.
        if (!refused && view == View::one_way)
            trace.standing = Standing::doubtful;
        else if (!refused && talk.packets() >= stream_packets)
            trace.standing = view == View::both_ways ? Standing::unanswered : Standing::doubtful;
        else if (talk.is_bare() && !looks_like_reply(trace.key))
            trace.probe = failure;
    }
}

void Triage::judge_udp(Trace& trace, const Conversation& talk, View view) {
    const flow_key& key = trace.key;
    const bool refused = has(Sign::refusal, key);
    const bool lasts = talk.packets() >= stream_packets;
    const bool from_service = trace.vector == Vector::reflection || is_popular(key.sport);
    if (has(Sign::open_call, key)) { // It answers a search by multicast.
        trace.standing = Standing::wanted;
    } else if (refused) {
        trace.standing = Standing::stray;
    } else if (trace.vector == Vector::reflection && !is_collector(key.dport)) {
        const bool is_usual = view == View::one_way || (view == View::unknown && key.sport == 53);
        trace.standing =
            is_usual && trace.mean_size() < amplified_size ? Standing::doubtful : Standing::stray;
    } else if (is_collector(key.dport) ||
               (view != View::both_ways && (lasts || from_service || is_popular(key.dport)))) {
        trace.standing = Standing::doubtful;
    } else {
        trace.standing = lasts || view == View::one_way ? Standing::unanswered : Standing::stray;
    }

    // Scanners borrow a service's port to pass firewalls, but have nothing to say from it.
    const bool is_reply = from_service || looks_like_reply(key);
    const bool gave_up = refused ? talk.packets() <= most_tries : !lasts;
    if (trace.standing == Standing::stray && gave_up && (!is_reply || (refused && talk.is_bare())))
        trace.probe = refused ? Probe::refused : Probe::ignored;
}

void Triage::judge_portless(Trace& trace, const Conversation& talk, View view) {
    const flow_key& key = trace.key;
    const bool is_ping = flow_message(&key) == MESSAGE_PING;
    const bool refused = has(Sign::refusal, key);
    if (is_ping || (refused && trace.vector == Vector::other_ip))
        trace.standing = Standing::stray;
    else if (view == View::one_way)
        trace.standing = Standing::doubtful;
    else if (talk.packets() >= stream_packets ||
             (trace.vector == Vector::icmp && is_icmp_error(key)))
        trace.standing = Standing::unanswered;
    else
        trace.standing = Standing::stray;

    if (trace.standing == Standing::stray && (is_ping || trace.vector == Vector::other_ip) &&
        !talk.is_established() && (refused || view != View::one_way))
        trace.probe = refused ? Probe::refused : Probe::ignored;
}

void Triage::judge_lookup(Trace trace, bool may_wait) {
    // A host that has no address yet asks whether one is free.
    if (has(Sign::life, trace.key) || (source_of(trace).high | source_of(trace).low) == 0 ||
        within(sample_->config->trusted, source_of(trace).address()) || sample_->lost_others)
        return;
    trace.standing = Standing::wanted;
    trace.probe = Probe::ignored;
    (may_wait ? sorted_.waiting : sorted_.lookups).push_back(trace);
}

/// Later fragments have no ports, so they fare as the best flow between the same hosts does.
void Triage::judge_fragments() {
    auto firsts = std::exchange(fragmented_, {});
    for (Trace& trace : fragments_) {
        const Fragmented first = firsts.entry(pair_of(trace.key)).second;
        const bool may_wait = trace.standing == Standing::doubtful;
        const bool trusted = within(sample_->config->trusted, source_of(trace).address());
        trace.standing = trusted ? Standing::wanted : first.standing;
        file(trace, may_wait && first.waits);
    }
}

/// An uncertain flow is not noted if it goes to a flood's target, since it is then too likely to be
/// a part of the flood.
void Triage::note_service(const Trace& trace, bool is_certain) {
    if (is_certain)
        services_.add(trace);
    else if (targets_->find(destination_of(trace)) == nullptr)
        services_.add_tentative(trace);
}

/// Notes that a flood's target uses a service, from the target's own request. The answer cannot be
/// relied on for that, since it may be dropped in the flood or counted as a part of it.
void Triage::note_request(const Trace& trace) {
    // A packet from a server's port may be the target's reply to a reflected packet, and not a
    // request. NTP and the like use one port at both ends, so equal ports still count.
    if (trace.key.sport < FIRST_CLIENT_PORT && trace.key.sport != trace.key.dport)
        return;
    if (targets_->find(source_of(trace)) != nullptr)
        services_.add({.key = reversed(trace.key), .own = trace.own, .vector = Vector::reflection});
}

void Triage::file(Trace& trace, bool waits) {
    if (fragmented_.size() > 0)
        if (auto* pair = fragmented_.find(pair_of(trace.key))) {
            pair->second.standing = std::min(pair->second.standing, trace.standing);
            pair->second.waits |= waits;
        }
    const auto add = [&](Traces& traces, Crowds& crowds) {
        if (!dense_ || crowds.keeps(trace))
            traces.push_back(trace);
    };
    if (waits)
        return add(sorted_.waiting, waiting_crowds_);
    if (trace.standing == Standing::stray)
        return add(sorted_.stray, judged_crowds_);
    if (trace.key.proto != PROTO_TCP || trace.vector == Vector::fragments)
        note_service(trace, trace.standing == Standing::wanted);
    honest_->flows += trace.weight;
    honest_->bytes += trace.bytes();
    if (targets_->find(destination_of(trace)) != nullptr)
        add(sorted_.others, judged_crowds_);
    else if (thinning_.keeps(trace))
        sorted_.others.push_back(trace);
}

} // namespace weir::detect
