#include "user/detect/triage.hpp"

#include "user/detect/vectors.hpp"

namespace weir::detect {
namespace {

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

Sorted& Triage::sort(const Sample& sample, Conversations& conversations, const Targets& targets,
                     bool settle) {
    conversations_ = &conversations;
    begin(sample, conversations.now(), targets, settle);
    std::vector<std::vector<Flow>> folded;
    note_signs(sample.flows);
    for (const Flood& flood : sample.floods) {
        std::ranges::transform(flood.sample, std::back_inserter(folded.emplace_back()),
                               &SampledFlow::flow);
        note_signs(folded.back());
    }
    view_ = sample.lost_others ? View::one_way : conversations_->view();

    // A sample that was cut short gives an answer too little time.
    const bool early = sample.steady_end() - waiting_since_ < tuning::least_wait;
    if (!early || waited_.empty())
        waiting_since_ = sample.steady_end();
    for (std::size_t i = 0; i < waited_.size(); ++i) {
        if (i + prefetch_distance < waited_.size())
            conversations_->prefetch(ConversationId::of(waited_[i + prefetch_distance].key));
        const auto talk = conversations_->find(ConversationId::of(waited_[i].key));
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
    for (WeightedFlow& flow : sorted_.waiting)
        flow.grow_older(now - now_);
    now_ = now;
    settle_ = settle;
    dense_ = sample.flows.size() > tuning::dense_flows;
    in_folded_ = false;
    signs_.set_time(now);
    signs_.reserve(sample.flows.size() / tuning::hints_one_in);
    // A flood that is not yet known must not thin out its target's honest flows.
    const Load before = std::exchange(honest_, Load{}).value_or(Load{UINT32_MAX, UINT64_MAX / 2});
    thinning_ = {tuning::flow_sample_size,
                 std::min<std::uint64_t>(sample.flows.size(), before.flows),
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
    for (FlowSample* flows : {&sorted_.stray, &sorted_.others, &sorted_.waiting, &sorted_.lookups})
        flows->clear();
    sorted_.crowds = waiting_crowds_.take();
    sorted_.successes.clear();
    sorted_.visits.clear();
    fragments_.clear();
    for (const WeightedFlow& flow : waited_)
        if (flow.vector == Vector::fragments)
            fragmented_.place(pair_of(flow.key));
}

void Triage::note_signs(std::span<const Flow> flows) {
    for (const Flow& flow : flows)
        if (!flow_has_ports(&flow.key) || is_to_group(flow.key))
            note_signs(flow);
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
        sign_expiry_[static_cast<std::size_t>(sign)] = now_ + tuning::hint_lifetime;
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
             (message == MESSAGE_PING &&
              flow.tally.bytes >= flow.tally.packets * tuning::first_fragment_bytes))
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
    const auto ids = conversations_->ids().subspan(first);
    for (std::size_t i = 0; i < flows.size(); ++i) {
        if (i + prefetch_distance < flows.size())
            conversations_->prefetch(ids[i + prefetch_distance]);
        std::optional<Conversation> talk = conversations_->find(ids[i]);
        // A lone SYN speaks for itself, even if it has had to make room already.
        if (!talk && flows[i].key.proto == PROTO_TCP && flows[i].seen() == SEEN_SYN)
            talk = conversations_->add(ids[i], flows[i]);
        const std::uint64_t weight = (i + 1) * weight_in_256ths / 256 - i * weight_in_256ths / 256;
        // A flood's next sample is of other flows, so waiting would show nothing.
        const bool may_wait = weight_in_256ths == 256 && talk && talk->is_new();
        for_each_vector(flows[i], std::clamp<std::uint64_t>(weight, 1, UINT32_MAX),
                        [&](const WeightedFlow& flow) { judge(flow, talk, may_wait); });
    }
}

void Triage::judge(WeightedFlow flow, std::optional<Conversation> talk, bool may_wait) {
    may_wait &= !settle_;
    const flow_key& key = flow.key;
    flow.probe = Probe::none;
    if (!flow_has_ports(&key)) {
        if (is_lookup(key))
            return judge_lookup(flow, may_wait);
        if (key.family == FLOW_ARP)
            return;
    }
    if (is_to_group(key))
        return;
    // A later fragment of ICMP has no type, and is filed under type 0.
    if (flow.vector == Vector::icmp && key.sport == 0 && fragmented_.find(pair_of(key)) != nullptr)
        flow.vector = Vector::fragments;
    if (flow.vector == Vector::fragments) {
        flow.reply = may_wait ? ReplyState::doubtful : ReplyState::stray;
        return fragments_.push_back(flow);
    }

    const bool established = talk && talk->is_established();
    if (established)
        count_success(flow, *talk);
    // Hosts answer pings whether they want them or not.
    if ((established && flow_message(&key) != MESSAGE_PING) ||
        (!sample_->config->trusted.empty() &&
         within(sample_->config->trusted, source_of(flow).address()))) {
        flow.reply = ReplyState::wanted;
        return file(flow, false);
    }

    if (established) // It is a ping that got an answer.
        note_service(flow, false);
    else if (key.proto == PROTO_UDP && is_amplifier(key.dport))
        note_request(flow);

    Conversation::State nothing_known{};
    const bool blind = !talk || may_have_lost_answer(flow);
    const Conversation known = talk.value_or(Conversation(nothing_known, 0));
    const View view = blind ? View::one_way : view_;
    if (key.proto == PROTO_TCP)
        judge_tcp(flow, known, view);
    else if (key.proto == PROTO_UDP)
        judge_udp(flow, known, view);
    else
        judge_portless(flow, known, view);
    if (flow.probe == Probe::ignored && (blind || sample_->lost_others))
        flow.probe = Probe::none;

    const Target* target = targets_->find(destination_of(flow));
    const bool is_like_flood =
        target != nullptr && target->vectors[static_cast<std::size_t>(flow.vector)];
    // A light flow that was forgotten at once is no honest traffic for a filter to spare.
    if (!talk && flow.own.packets < tuning::stream_packets && flow.reply != ReplyState::stray) {
        if (!is_like_flood)
            return;
        flow.reply = ReplyState::stray;
    } else if (talk && is_like_flood) {
        may_wait = false;
        // A flood's flows do not turn into streams by lasting.
        if (flow.reply == ReplyState::stray)
            talk->set(Conversation::in_flood);
        else if (talk->has(Conversation::in_flood))
            flow.reply = ReplyState::stray;
    }
    file(flow, may_wait && !established && flow.reply > ReplyState::doubtful &&
                   flow.probe != Probe::refused);
}

bool Triage::may_have_lost_answer(const WeightedFlow& flow) const {
    // The samples of two floods hold the same conversations.
    return !in_folded_ && std::ranges::any_of(sample_->floods, [&](const Flood& flood) {
        if (flow.vector == Vector::syn)
            return flood.holds(flow.key, SEEN_ACK) || flood.holds(reversed(flow.key), SEEN_SYNACK);
        return flood.holds(reversed(flow.key), SEEN_ACK);
    });
}

void Triage::count_success(const WeightedFlow& flow, Conversation& talk) {
    const flow_key& key = flow.key;
    const bool called = (talk.sent() & SEEN_SYN) != 0;
    if ((called || flow_message(&key) == MESSAGE_PING ||
         (key.proto == PROTO_UDP && !service_to_client(key.sport, key.dport))) &&
        talk.set_counted())
        sorted_.successes.push_back(key);
    if (flow.closes != 0 && (called || (talk.received() & SEEN_SYN) != 0) &&
        talk.packets() < tuning::session_packets && talk.set(Conversation::closed))
        sorted_.visits.push_back(called ? key : reversed(key));
}

void Triage::judge_tcp(WeightedFlow& flow, const Conversation& talk, View view) {
    const bool refused = (talk.received() & SEEN_RST) != 0 || has(Sign::refusal, flow.key);
    const Probe failure = refused ? Probe::refused : Probe::ignored;
    flow.reply = ReplyState::stray;
    if (flow.vector == Vector::stealth && (talk.sent() & SEEN_ACK) != 0)
        flow.vector = Vector::ack; // As it would be had the flow come in one piece.
    switch (flow.vector) {
    case Vector::syn:
        flow.probe = (talk.received() & SEEN_SYNACK) != 0 ? Probe::none : failure;
        break;
    case Vector::stealth:
        flow.probe = failure;
        break;
    case Vector::syn_ack:
        if ((talk.received() & SEEN_SYN) != 0)
            flow.reply = ReplyState::wanted;
        break;
    case Vector::rst:
        if (((talk.received() | talk.sent()) & ~unsigned{SEEN_RST}) != 0)
            flow.reply = ReplyState::wanted;
        break;
    default: // It may belong to a connection that is older than this memory.
        if (!refused && view == View::one_way)
            flow.reply = ReplyState::doubtful;
        else if (!refused && talk.packets() >= tuning::stream_packets)
            flow.reply = view == View::both_ways ? ReplyState::unanswered : ReplyState::doubtful;
        else if (talk.is_bare() && !looks_like_reply(flow.key))
            flow.probe = failure;
    }
}

void Triage::judge_udp(WeightedFlow& flow, const Conversation& talk, View view) {
    const flow_key& key = flow.key;
    const bool refused = has(Sign::refusal, key);
    const bool lasts = talk.packets() >= tuning::stream_packets;
    const bool from_service = flow.vector == Vector::reflection || is_popular(key.sport);
    if (has(Sign::open_call, key)) { // It answers a search by multicast.
        flow.reply = ReplyState::wanted;
    } else if (refused) {
        flow.reply = ReplyState::stray;
    } else if (flow.vector == Vector::reflection && !is_collector(key.dport)) {
        const bool is_usual = view == View::one_way || (view == View::unknown && key.sport == 53);
        flow.reply = is_usual && flow.mean_size() < tuning::amplified_bytes ? ReplyState::doubtful
                                                                            : ReplyState::stray;
    } else if (is_collector(key.dport) ||
               (view != View::both_ways && (lasts || from_service || is_popular(key.dport)))) {
        flow.reply = ReplyState::doubtful;
    } else {
        flow.reply = lasts || view == View::one_way ? ReplyState::unanswered : ReplyState::stray;
    }

    // Scanners borrow a service's port to pass firewalls, but have nothing to say from it.
    const bool is_reply = from_service || looks_like_reply(key);
    const bool gave_up = refused ? talk.packets() <= tuning::most_udp_tries : !lasts;
    if (flow.reply == ReplyState::stray && gave_up && (!is_reply || (refused && talk.is_bare())))
        flow.probe = refused ? Probe::refused : Probe::ignored;
}

void Triage::judge_portless(WeightedFlow& flow, const Conversation& talk, View view) {
    const flow_key& key = flow.key;
    const bool is_ping = flow_message(&key) == MESSAGE_PING;
    const bool refused = has(Sign::refusal, key);
    if (is_ping || (refused && flow.vector == Vector::other_ip))
        flow.reply = ReplyState::stray;
    else if (view == View::one_way)
        flow.reply = ReplyState::doubtful;
    else if (talk.packets() >= tuning::stream_packets ||
             (flow.vector == Vector::icmp && is_icmp_error(key)))
        flow.reply = ReplyState::unanswered;
    else
        flow.reply = ReplyState::stray;

    if (flow.reply == ReplyState::stray && (is_ping || flow.vector == Vector::other_ip) &&
        !talk.is_established() && (refused || view != View::one_way))
        flow.probe = refused ? Probe::refused : Probe::ignored;
}

void Triage::judge_lookup(WeightedFlow flow, bool may_wait) {
    // A host that has no address yet asks whether one is free.
    if (has(Sign::life, flow.key) || (source_of(flow).high | source_of(flow).low) == 0 ||
        within(sample_->config->trusted, source_of(flow).address()) || sample_->lost_others)
        return;
    flow.reply = ReplyState::wanted;
    flow.probe = Probe::ignored;
    (may_wait ? sorted_.waiting : sorted_.lookups).push_back(flow);
}

/// Later fragments have no ports, so they fare as the best flow between the same hosts does.
void Triage::judge_fragments() {
    auto firsts = std::exchange(fragmented_, {});
    for (WeightedFlow& flow : fragments_) {
        const Fragmented first = firsts.entry(pair_of(flow.key)).second;
        const bool may_wait = flow.reply == ReplyState::doubtful;
        const bool trusted = within(sample_->config->trusted, source_of(flow).address());
        flow.reply = trusted ? ReplyState::wanted : first.reply;
        file(flow, may_wait && first.waits);
    }
}

/// An uncertain flow is not noted if it goes to a flood's target, since it is then too likely to be
/// a part of the flood.
void Triage::note_service(const WeightedFlow& flow, bool is_certain) {
    if (is_certain)
        services_.add(flow);
    else if (targets_->find(destination_of(flow)) == nullptr)
        services_.add_tentative(flow);
}

/// Notes that a flood's target uses a service, from the target's own request. The answer cannot be
/// relied on for that, since it may be dropped in the flood or counted as a part of it.
void Triage::note_request(const WeightedFlow& flow) {
    // A packet from a server's port may be the target's reply to a reflected packet, and not a
    // request. NTP and the like use one port at both ends, so equal ports still count.
    if (flow.key.sport < FIRST_CLIENT_PORT && flow.key.sport != flow.key.dport)
        return;
    if (targets_->find(source_of(flow)) != nullptr)
        services_.add({.key = reversed(flow.key), .own = flow.own, .vector = Vector::reflection});
}

void Triage::file(WeightedFlow& flow, bool waits) {
    if (fragmented_.size() > 0)
        if (auto* pair = fragmented_.find(pair_of(flow.key))) {
            pair->second.reply = std::min(pair->second.reply, flow.reply);
            pair->second.waits |= waits;
        }
    const auto add = [&](FlowSample& flows, Crowds& crowds) {
        if (!dense_ || crowds.keeps(flow))
            flows.push_back(flow);
    };
    if (waits)
        return add(sorted_.waiting, waiting_crowds_);
    if (flow.reply == ReplyState::stray)
        return add(sorted_.stray, judged_crowds_);
    if (flow.key.proto != PROTO_TCP || flow.vector == Vector::fragments)
        note_service(flow, flow.reply == ReplyState::wanted);
    honest_->flows += flow.weight;
    honest_->bytes += flow.bytes();
    if (targets_->find(destination_of(flow)) != nullptr)
        add(sorted_.others, judged_crowds_);
    else if (thinning_.keeps(flow))
        sorted_.others.push_back(flow);
}

} // namespace weir::detect
