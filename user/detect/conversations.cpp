#include "user/detect/conversations.hpp"

#include "user/detect/vectors.hpp"

namespace weir::detect {
namespace {

/// What a flow proves by itself: a SYN or a ping opens a conversation, and their answers accept
/// one.
EndRole proven_role(const Flow& flow) {
    const flow_tally& tally = flow.tally;
    if (flow.key.proto == PROTO_TCP)
        return tally.syn > tally.synack ? EndRole::client
               : tally.synack > 0       ? EndRole::server
                                        : EndRole::unknown;
    const icmp_message message = flow_message(&flow.key);
    return message == MESSAGE_PING   ? EndRole::client
           : message == MESSAGE_PONG ? EndRole::server
                                     : EndRole::unknown;
}

/// UDP has no handshake, so the end that speaks first is taken for the client. But weir may have
/// missed the question, so that does not hold for a flow whose source port looks like a server's.
bool may_be_question(const flow_key& key) {
    const bool from_service = key.sport < FIRST_CLIENT_PORT || is_amplifier(key.sport) ||
                              is_well_known(key.sport) || looks_like_reply(key);
    return key.sport == key.dport || (key.proto == PROTO_UDP && !from_service);
}

class PairedSource final : public RelayedSource {
public:
    PairedSource(std::unique_ptr<Source> source, std::shared_ptr<Conversations> conversations)
        : RelayedSource(std::move(source)), conversations_(std::move(conversations)) {}

private:
    void amend(Sample& sample, const Wait& /*wait*/) override { conversations_->pair(sample); }

    std::shared_ptr<Conversations> conversations_;
};

} // namespace

void Conversation::add(const Flow& flow, Second idle) {
    const flow_tally& tally = flow.tally;
    const bool is_tcp = flow.key.proto == PROTO_TCP;
    learn_client(flow, idle > 0 && is_new());
    if (idle > 0) {
        state_->is_new = packets() == 0;
        state_->heard = idle == 1 ? state_->heard << 2 & 0b1100 : 0;
    }
    state_->heard |= 1U << side_;
    state_->packets = std::min<std::uint64_t>(packets() + tally.packets, 127);
    own().seen |= is_tcp ? flow.seen() : unsigned{SEEN_ACK};

    const std::uint64_t headers = flow.key.family == FLOW_IPV6 ? 62 : 42;
    const std::uint64_t rest = is_tcp ? tuning::bare_tcp_bytes : tuning::bare_other_bytes;
    if (tally.bytes > tally.packets * (headers + rest) + tally.syn * tuning::syn_bytes)
        own().has_data = 1;
    if (tally.fin > 0)
        set(closed);
}

void Conversation::learn_client(const Flow& flow, bool ends_first_second) {
    // The latest proof wins, since a new connection may use the same ports the other way round.
    if (const EndRole proven = proven_role(flow); proven != EndRole::unknown) {
        own().is_client = proven == EndRole::client;
        peer().is_client = proven == EndRole::server;
    } else if (ends_first_second && flow.key.proto == PROTO_UDP) {
        // A sample's flows are in no order, so an end is known to have spoken first only if it was
        // alone for the whole of the first second.
        own().is_client = received() == 0 && may_be_question(flow.key);
        peer().is_client = sent() == 0 && may_be_question(reversed(flow.key));
    }
}

void Conversations::set_time(const Sample& sample) {
    using namespace std::chrono_literals;
    const Time middle = align_down(sample.steady_start() + sample.length / 2, 1s);
    // Counting from an hour earlier lets the detectors subtract from any second without wrapping.
    origin_ = origin_.value_or(middle - 1h);
    now_ = std::clamp<std::int64_t>((middle - *origin_) / 1s, now_, INT32_MAX);
    cache_.set_time(now_);
}

void Conversations::pair(Sample& sample) {
    set_time(sample);
    one_way_.set_time(now_);
    ids_.clear();
    if (!sample.config->needs_conversations())
        return;

    std::vector<Flow>& flows = sample.flows;
    cache_.reserve(flows.size() + FLOOD_SAMPLES * sample.floods.size());
    ids_.resize(flows.size());
    std::vector<std::size_t> alone;
    for (std::size_t ahead = 0; ahead < flows.size() + prefetch_distance; ++ahead) {
        if (ahead < flows.size())
            prefetch(ids_[ahead] = ConversationId::of(flows[ahead].key));
        if (const std::size_t i = ahead - prefetch_distance; ahead >= prefetch_distance) {
            const Conversation conversation = add(ids_[i], flows[i]);
            flows[i].add_role(conversation.role());
            if (conversation.is_alone() && !conversation.has(Conversation::seen_one_way))
                alone.push_back(i);
        }
    }
    for (const std::size_t i : alone) // By now most of them have their replies.
        if (auto each = find(ids_[i]);
            each && each->goes_on_alone(has_both_ways()) && each->set(Conversation::seen_one_way))
            note_one_way(flows[i].key);
    for (const Flood& flood : sample.floods)
        for (const SampledFlow& each : flood.sample)
            add(ids_.emplace_back(ConversationId::of(each.flow.key)), each.flow);
}

Conversation Conversations::add(ConversationId id, const Flow& flow) {
    const auto [state, idle] = cache_.touch(id.hash);
    Conversation conversation(state, id.side);
    conversation.add(flow, idle);
    if (flow.is_ip() && conversation.is_two_way() &&
        conversation.set(Conversation::seen_both_ways)) {
        ++both_ways_;
        both_ways_at_ = now_;
        for (const HostKey& host : {HostKey::source(flow), HostKey::destination(flow)})
            if (auto* balance = now_ < one_way_until_ ? one_way_.find(host.hash()) : nullptr)
                *balance -= std::min(*balance, 1U);
    }
    return conversation;
}

/// Anybody can forge a one-way connection to a host. So on a two-way feed, it marks only its
/// sender.
void Conversations::note_one_way(const flow_key& key) {
    one_way_until_ = now_ + tuning::conversation_lifetime;
    for (const auto* host : {key.src, key.dst})
        if (host == key.src || !has_both_ways() || now_ > both_ways_at_ + tuning::onset_seconds) {
            std::uint32_t& balance = one_way_.touch(HostKey::of(key.family, host).hash()).word;
            balance = std::min(balance + tuning::one_way_weight, tuning::most_one_way_balance);
        }
}

View Conversations::view_of(const flow_key& key) {
    for (const auto* host : {key.src, key.dst})
        if (const auto* balance = now_ < one_way_until_
                                      ? one_way_.find(HostKey::of(key.family, host).hash())
                                      : nullptr;
            balance != nullptr &&
            *balance >= tuning::least_view_conversations * tuning::one_way_weight)
            return View::one_way;
    return has_both_ways() ? View::both_ways : View::unknown;
}

bool Conversations::is_from_client(const flow_key& key) {
    Flow flow{key};
    const Flow reply{reversed(key)};
    if (const std::optional<Conversation> known = find(ConversationId::of(key)))
        flow.add_role(known->role());
    return detect::is_from_client(flow, &reply);
}

bool is_from_client(const Flow& flow, const Flow* reply) {
    const flow_key& key = flow.key;
    const EndRole ours = flow.role(), theirs = reply != nullptr ? reply->role() : EndRole::unknown;
    if (ours != theirs)
        return ours == EndRole::client || theirs == EndRole::server;
    if (reply == nullptr && (flow_is_to_group(&key) || may_be_question(key)))
        return true;
    if (key.sport != key.dport) // A service usually has the lower port.
        return key.sport > key.dport;
    return HostKey::source(flow) < HostKey::destination(flow);
}

std::unique_ptr<Source> with_conversations(std::unique_ptr<Source> source,
                                           std::shared_ptr<Conversations> conversations) {
    return std::make_unique<PairedSource>(std::move(source), std::move(conversations));
}

} // namespace weir::detect
