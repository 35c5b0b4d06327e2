#include "user/attribution/names/names.hpp"

#include <functional>

#include "bpf/flow_role.h"
#include "user/attribution/names/cursor.hpp"
#include "user/attribution/names/dns.hpp"
#include "user/attribution/names/tls.hpp"

namespace weir::attribution {
namespace {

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

/// Of a flow and its reply, the one under which their conversation is remembered.
bool is_canonical(const flow_key& key) {
    return key.sport != key.dport ? key.sport > key.dport
                                  : std::memcmp(key.src, key.dst, sizeof key.src) <= 0;
}

flow_key canonical(const flow_key& key) {
    return is_canonical(key) ? key : reversed(key);
}

/// A web server's address stands for many sites.
bool is_web(const flow_key& key) {
    const std::uint16_t service = std::min(key.sport, key.dport);
    return service == 80 || service == 443;
}

} // namespace

Names::Naming Names::Naming::turned_for(const flow_key& flow) const {
    return {name, at_source == is_canonical(flow)};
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
        answers.read_up_to(place, [this](const clue& header, auto payload) {
            if (header.kind == CLUE_ANSWER)
                learn_answer(header.key, payload);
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

void Names::learn_answer(const flow_key& key, std::span<const std::uint8_t> message) {
    Cursor cursor{message};
    std::optional<Answer> answer =
        read_answer(key.proto == PROTO_TCP ? cursor.vector(2).rest : message);
    if (!answer)
        return;
    has_names_ = true;
    const HostKey client = HostKey::of(key.family, key.dst);
    const Name* asked = aliases_.find({client, answer->type, answer->question});
    const Name name = asked != nullptr
                          ? *asked
                          : std::make_shared<const std::string>(std::move(answer->question));
    if (!answer->alias.empty())
        aliases_.set({client, answer->type, answer->alias}, name);
    for (const Address& address : answer->addresses) {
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
    const flow_key conversation = canonical(key);
    if (conversations_.find(conversation) != nullptr) // An earlier one had the same ports.
        conversations_.set(conversation, {});
    if (name || openings_.find(conversation) != nullptr)
        openings_.set(conversation, Naming{std::move(name)}.turned_for(key));
}

void Names::learn_hello(const clue& header, std::span<const std::uint8_t> payload) {
    const flow_key& key = header.key;
    std::string name = header.kind == CLUE_HELLO ? read_server_name(payload) : "";
    if (name.empty())
        name = name_after_reassembly(header, payload);
    if (name.empty())
        return;
    has_names_ = true;
    conversations_.set(
        canonical(key),
        Naming{std::make_shared<const std::string>(std::move(name))}.turned_for(key));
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

// A client may ask through a resolver, or from another address, so any answer names a server. A
// client gets no name from that, or all that a named host fetched would go under its own name.
Names::Naming Names::naming_by_dns(const Flow& flow) {
    const flow_key& key = flow.key;
    const bool opens = flow.tally.syn > flow.tally.synack, accepts = flow.tally.synack > 0;
    const bool has_ports = flow_has_ports(&key);
    if (!accepts)
        if (Name name = looked_up(key, opens || !has_ports || key.dport <= key.sport))
            return {std::move(name)};
    if (opens)
        return {};
    return {looked_up(reversed(key), accepts || !has_ports || key.sport <= key.dport), true};
}

// If the answer was for a connection that was seen to open, one that was not is older than it. QUIC
// can change its ports in mid-conversation, so this holds only for TCP.
bool Names::is_older_than_answer(const Flow& flow, const Naming& naming) {
    const flow_key& key = flow.key;
    return key.proto == PROTO_TCP && flow.tally.syn == 0 && is_web(key) &&
           visited_.find(HostKey::of(key.family, naming.at_source ? key.src : key.dst)) != nullptr;
}

void Names::prefetch(const Flow& flow) const {
    conversations_.prefetch(canonical(flow.key));
}

void Names::attribute(const Flow& flow, Attribution& found, analysis::SiteTable& sites) {
    const flow_key conversation = canonical(flow.key);
    const Naming* known = conversations_.find(conversation);
    if (known != nullptr && known->is_settled)
        return;
    Naming learnt;
    if (known == nullptr || !known->name) {
        const Naming* opening = openings_.find(conversation);
        if (opening != nullptr && opening->name)
            learnt = *opening;
        else if (const Naming guess = naming_by_dns(flow);
                 guess.name && !is_older_than_answer(flow, guess))
            learnt = guess.turned_for(flow.key);
        else
            return;
        if (flow.tally.packets >= HEAVY_PACKETS)
            conversations_.set(conversation, learnt);
        known = &learnt;
    }
    found.site[known->at_source == is_canonical(flow.key) ? 0 : 1] = sites.place(*known->name) + 1;
}

void Names::settle(const Flow& flow) {
    constexpr std::uint64_t least_packets = 32;
    if (flow.tally.packets < least_packets || !is_web(flow.key))
        return;
    const Naming* known = conversations_.find(canonical(flow.key));
    if (known == nullptr || !known->name)
        conversations_.set(canonical(flow.key), {.is_settled = true});
}

void Names::settle(const Sample& sample) {
    for (const Flow& flow : sample.flows)
        settle(flow);
}

} // namespace weir::attribution
