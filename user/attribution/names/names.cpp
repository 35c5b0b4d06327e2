#include "user/attribution/names/names.hpp"

#include <functional>

#include "bpf/flow_role.h"
#include "user/attribution/names/cursor.hpp"
#include "user/attribution/names/dns.hpp"

namespace weir::attribution {
namespace {

using analysis::ConversationId;
using analysis::HostKey;

class ClueReader {
public:
    explicit ClueReader(Clues clues) : clues_(std::move(clues)) {}

    /// Calls `visit(header, payload)` for each of the next clues that begin before `place`.
    void read_up_to(std::size_t place, const auto& visit) {
        while (at_ < std::min(place, clues_.end)) {
            clue header{};
            std::memcpy(&header, &clues_.bytes[at_], sizeof header);
            visit(header, std::span(clues_.bytes).subspan(at_ + sizeof header, header.size));
            at_ += clue_size(header.size);
        }
    }

private:
    Clues clues_;
    std::size_t at_ = 0;
};

/// The side of the conversation that the flow goes to.
unsigned far_side(ConversationId id) {
    return id.side ^ 1U;
}

/// Many sites share a web server's address, so a DNS answer about it may be for another connection.
bool is_web(const flow_key& key) {
    const std::uint16_t service = std::min(key.sport, key.dport);
    return service == 80 || service == 443;
}

/// Reads the answer in a clue, and adds its addresses to `referrals`.
std::optional<Answer> answer_in(const clue& header, std::span<const std::uint8_t> payload,
                                std::vector<Referral>& referrals) {
    if (header.kind != CLUE_ANSWER)
        return std::nullopt;
    Cursor cursor{payload};
    std::optional<Answer> answer =
        read_answer(header.key.proto == PROTO_TCP ? cursor.vector(2).rest : payload);
    if (answer)
        for (const Address& address : answer->addresses)
            referrals.push_back({Flow{header.key}.destination(), address});
    return answer;
}

} // namespace

void learn_only_referrals(Sample& sample) {
    ClueReader(std::exchange(sample.clues[LOG_OF_ANSWERS], {}))
        .read_up_to(SIZE_MAX, [&](const clue& header, auto payload) {
            answer_in(header, payload, sample.referrals);
        });
}

void Names::learn(Sample& sample) {
    const auto set_time = [&](auto&... memories) { (memories.set_time(sample.steady_end()), ...); };
    set_time(conversations_, openings_, lookups_, addresses_, visited_, aliases_, hellos_);
    if (std::exchange(is_first_sample_, false))
        for (const Flow& flow : sample.flows)
            if (flow.key.proto == PROTO_TCP && flow.tally.syn == 0) // It is older than weir.
                settle(flow);
    if (sample.clues[LOG_OF_ANSWERS].is_full)
        sample.warnings.emplace_back(
            "there were too many DNS answers to read them all, so some names are missing");
    if (sample.clues[LOG_OF_HELLOS].is_full)
        sample.warnings.emplace_back(
            "there were too many TLS handshakes to read them all, so some names are missing");

    ClueReader answers(std::exchange(sample.clues[LOG_OF_ANSWERS], {}));
    const auto learn_answers_up_to = [&](std::size_t place) {
        answers.read_up_to(place, [&](const clue& header, auto payload) {
            if (std::optional<Answer> answer = answer_in(header, payload, sample.referrals))
                learn_answer(header.key, std::move(*answer));
        });
    };
    ClueReader(std::exchange(sample.clues[LOG_OF_OPENINGS], {}))
        .read_up_to(SIZE_MAX, [&](const clue& header, auto /*payload*/) {
            learn_answers_up_to(header.answers);
            learn_opening(header);
        });
    learn_answers_up_to(SIZE_MAX);
    ClueReader(std::exchange(sample.clues[LOG_OF_HELLOS], {}))
        .read_up_to(SIZE_MAX, std::bind_front(&Names::learn_hello, this));
}

void Names::learn_answer(const flow_key& key, Answer answer) {
    has_names_ = true;
    const HostKey client = HostKey::of(key.family, key.dst);
    const Name* asked = aliases_.find({client, answer.type, answer.question});
    const Name name =
        asked != nullptr ? *asked : std::make_shared<const std::string>(std::move(answer.question));
    if (!answer.alias.empty())
        aliases_.set({client, answer.type, answer.alias}, name);
    for (const Address& address : answer.addresses) {
        if (address == Address{address.version}) // A blocked site.
            continue;
        lookups_.set({client, HostKey::of(address)}, name);
        addresses_.set(HostKey::of(address), name);
    }
}

void Names::learn_opening(const clue& header) {
    const flow_key& key = header.key;
    if (empty())
        return;
    // A server's first packet of QUIC is an Initial too, and goes to a client.
    Name name = looked_up(key, header.kind == CLUE_SYN || key.dport < key.sport);
    if (!name && header.kind != CLUE_SYN)
        return;
    if (name && is_web(key))
        visited_.set(HostKey::of(key.family, key.dst), true);
    const ConversationId id = ConversationId::of(key);
    if (conversations_.find(id.hash) != nullptr) // An earlier one had the same ports.
        conversations_.set(id.hash, {});
    if (name || openings_.find(id.hash) != nullptr)
        openings_.set(id.hash, {std::move(name), far_side(id)});
}

void Names::learn_hello(const clue& header, std::span<const std::uint8_t> payload) {
    const flow_key& key = header.key;
    std::string name = header.kind == CLUE_HELLO ? read_server_name(payload) : "";
    if (name.empty())
        name = name_after_reassembly(header, payload);
    if (name.empty())
        return;
    has_names_ = true;
    const ConversationId id = ConversationId::of(key);
    conversations_.set(id.hash,
                       {std::make_shared<const std::string>(std::move(name)), far_side(id)});
    if (hellos_.find(key) != nullptr)
        hellos_.set(key, nullptr);
}

std::string Names::name_after_reassembly(const clue& header,
                                         std::span<const std::uint8_t> payload) {
    const auto* known = hellos_.find(header.key);
    std::shared_ptr<StreamStart> stream = known != nullptr ? *known : nullptr;
    // A sequel without a stream belongs to a ClientHello whose name has been read.
    if (header.kind == CLUE_NONE || (!stream && header.kind == CLUE_SEQUEL))
        return "";
    if (!stream)
        stream = hellos_.set(header.key, std::make_shared<StreamStart>());
    if (header.kind == CLUE_HELLO)
        stream->begin_at(header.sequence);
    const std::size_t before = stream->bytes().size();
    stream->add(header.sequence, payload);
    return stream->bytes().size() > before ? read_server_name(stream->bytes()) : "";
}

Names::Name Names::looked_up(const flow_key& key, bool by_anyone) {
    const HostKey server = HostKey::of(key.family, key.dst);
    const Name* latest = addresses_.find(server);
    if (latest == nullptr)
        return nullptr;
    const Name* own = lookups_.find({HostKey::of(key.family, key.src), server});
    if (own != nullptr)
        return *own;
    return by_anyone ? *latest : nullptr;
}

// A client may ask through a resolver, or from another address, so anyone's answer names a server.
// It does not name a client, or all that a named host fetched would go under that host's own name.
Names::Naming Names::naming_by_dns(const Flow& flow, ConversationId id) {
    const flow_key& key = flow.key;
    // Only a handshake makes the role certain enough to rule an end out.
    const EndRole role = key.proto == PROTO_TCP ? flow.role() : EndRole::unknown;
    const bool from_client = role == EndRole::client, from_server = role == EndRole::server;
    const bool has_ports = flow_has_ports(&key);
    if (!from_server)
        if (Name name = looked_up(key, from_client || !has_ports || key.dport <= key.sport))
            return {std::move(name), far_side(id)};
    if (from_client)
        return {};
    return {looked_up(reversed(key), from_server || !has_ports || key.sport <= key.dport),
            static_cast<unsigned>(id.side)};
}

// If weir saw a connection open after the answer, the answer was for that one. A connection whose
// opening it did not see is then older. QUIC can change its ports midway, so this holds only for
// TCP.
bool Names::is_older_than_answer(const Flow& flow, bool site_is_source) {
    const flow_key& key = flow.key;
    return key.proto == PROTO_TCP && flow.tally.syn == 0 && is_web(key) &&
           visited_.find(HostKey::of(key.family, site_is_source ? key.src : key.dst)) != nullptr;
}

void Names::prefetch(const Flow& flow) const {
    conversations_.prefetch(ConversationId::of(flow.key).hash);
}

void Names::attribute(const Flow& flow, Attribution& found, analysis::SiteTable& sites) {
    const ConversationId id = ConversationId::of(flow.key);
    const Naming* known = conversations_.find(id.hash);
    if (known != nullptr && known->is_settled)
        return;
    Naming learnt;
    if (known == nullptr || !known->name) {
        const Naming* opening = openings_.find(id.hash);
        if (opening != nullptr && opening->name)
            learnt = *opening;
        else if (const Naming guess = naming_by_dns(flow, id);
                 guess.name && !is_older_than_answer(flow, guess.side == id.side))
            learnt = guess;
        else
            return;
        if (flow.tally.packets >= HEAVY_PACKETS)
            conversations_.set(id.hash, learnt);
        known = &learnt;
    }
    found.site[known->side == id.side ? 0 : 1] = sites.place(*known->name) + 1;
}

void Names::settle(const Flow& flow) {
    constexpr std::uint64_t least_packets = 32;
    if (flow.tally.packets < least_packets || !is_web(flow.key))
        return;
    const ConversationId id = ConversationId::of(flow.key);
    const Naming* known = conversations_.find(id.hash);
    if (known == nullptr || !known->name)
        conversations_.set(id.hash, {.is_settled = true});
}

void Names::settle(const Sample& sample) {
    for (const Flow& flow : sample.flows)
        settle(flow);
}

} // namespace weir::attribution
