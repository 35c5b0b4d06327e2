// The pairing of flows: who the client is, what is one-way, and when it runs at all.
#include <map>
#include <set>

#include "tests/unit/analysis/samples.hpp"
#include "tests/unit/catch.hpp"
#include "user/detect/triage.hpp"

namespace weir::test::pairing {

using analysis::ConversationId;
using detect::View;

constexpr std::uint32_t alice = 0xc6130001, bob = 0xc6120001; // Alice has the higher address.

constexpr flow_tally syn{.packets = 1, .bytes = 60, .syn = 1, .seen = SEEN_SYN};
constexpr flow_tally syn_ack{.packets = 1, .bytes = 60, .syn = 1, .synack = 1, .seen = SEEN_SYNACK};
constexpr flow_tally ack{.packets = 3, .bytes = 900, .seen = SEEN_ACK};
constexpr flow_tally bare_ack{.packets = 1, .bytes = 60, .seen = SEEN_ACK};
constexpr flow_tally last_ack{.packets = 3, .bytes = 900, .fin = 1, .seen = SEEN_ACK};
constexpr flow_tally reset{.packets = 1, .bytes = 60, .rst = 1, .seen = SEEN_RST};
constexpr flow_tally datagram{.packets = 1, .bytes = 200};

struct Step {
    int second;
    std::uint32_t sender;
    flow_tally tally;
};

/// What Alice and Bob send each other.
struct Exchange {
    std::uint8_t proto;
    std::uint16_t alices_port, bobs_port;
    std::vector<Step> steps;

    /// Pairs a sample for each second that has steps, and returns the last. Each of the `copies`
    /// of the exchange has a port of its own at Alice.
    Sample play(detect::Conversations& conversations, const ConfigPtr& config = config_with_lists(),
                int copies = 1) const {
        std::map<int, Sample> samples;
        for (const auto& [second, sender, tally] : steps) {
            Sample& sample = samples.try_emplace(second, sample_at(config, second)).first->second;
            for (int copy = 0; copy < copies; ++copy) {
                const End a{alice, static_cast<std::uint16_t>(alices_port + copy)};
                const End b{bob, bobs_port};
                add_flow(sample, proto, sender == alice ? a : b, sender == alice ? b : a, tally);
            }
        }
        for (auto& [second, sample] : samples)
            conversations.pair(sample);
        return samples.rbegin()->second;
    }
};

Address client_in(const analysis::Window& window) {
    const Report report = lists::report_of(window);
    const auto& rows = report.list("conversations")->rows;
    REQUIRE(rows.size() == 1);
    return rows.front().get<Endpoint>("client cport").address;
}

TEST_CASE("a window that holds only a conversation's last second knows its client") {
    struct Case {
        const char* name;
        std::uint32_t client;
        Exchange exchange;
    };
    // clang-format off
    const Case each = GENERATE(values<Case>({
        {"a SYN to a higher port", alice,
         {PROTO_TCP, 2000, 50000, {{0, alice, syn}, {0, bob, syn_ack}, {90, alice, ack}, {90, bob, ack}}}},
        {"only the SYN+ACK was seen", alice,
         {PROTO_TCP, 2000, 50000, {{0, bob, syn_ack}, {5, bob, ack}}}},
        {"traffic keeps the memory alive", alice,
         {PROTO_TCP, 2000, 50000, {{0, alice, syn}, {100, bob, ack}, {200, bob, ack}, {300, bob, ack}}}},
        {"after a long pause the ports decide", bob,
         {PROTO_TCP, 2000, 50000, {{0, alice, syn}, {121, alice, ack}, {121, bob, ack}}}},
        {"the same ports are used the other way round", bob,
         {PROTO_TCP, 50000, 2000, {{0, alice, syn}, {9, bob, syn}, {10, alice, ack}, {10, bob, ack}}}},
        {"to speak first in the middle of TCP proves nothing", bob,
         {PROTO_TCP, 40000, 50000, {{0, alice, ack}, {1, alice, ack}, {1, bob, ack}}}},
        {"UDP between high ports, not answered", alice,
         {PROTO_UDP, 40000, 50000, {{0, alice, datagram}}}},
        {"UDP between high ports, answered later", alice,
         {PROTO_UDP, 40000, 50000, {{0, alice, datagram}, {1, bob, datagram}, {9, bob, datagram}}}},
        {"UDP between equal ports", alice,
         {PROTO_UDP, 123, 123, {{0, alice, datagram}, {1, alice, datagram}, {1, bob, datagram}}}},
        {"the order within a second says nothing", bob,
         {PROTO_UDP, 40000, 50000, {{0, alice, datagram}, {0, bob, datagram}, {1, alice, datagram}, {1, bob, datagram}}}},
        {"an answer whose question was missed", alice,
         {PROTO_UDP, 40000, 8801, {{0, bob, datagram}, {1, alice, datagram}, {1, bob, datagram}}}},
        {"a reflector is a server", alice,
         {PROTO_UDP, 20000, 11211, {{0, bob, datagram}, {1, bob, datagram}}}},
    }));
    // clang-format on
    CAPTURE(each.name);
    detect::Conversations conversations;
    analysis::Window window;
    window.add(each.exchange.play(conversations));
    CHECK(client_in(window) == address_of(each.client));
}

TEST_CASE("a sum of samples keeps the client that one of them knew") {
    detect::Conversations conversations;
    analysis::Window window;
    for (const Step& step : {Step{0, bob, ack}, Step{1, alice, syn}, Step{500, alice, ack}})
        window.add(Exchange{PROTO_TCP, 2000, 50000, {step}}.play(conversations));
    CHECK(client_in(window) == address_of(alice));
}

View view_between(detect::Conversations& conversations, std::uint32_t from, std::uint32_t to) {
    Sample sample = sample_at(config_with_lists(), 0);
    add_flow(sample, PROTO_UDP, {from, 40000}, {to, 9}, datagram);
    return conversations.view_of(sample.flows.at(0).key);
}

TEST_CASE("a connection is one-way while an end acknowledges what the feed lacks") {
    struct Case {
        const char* name;
        bool is_one_way;
        View view; ///< Of a feed that has ten such connections.
        std::vector<Step> steps;
    };
    // clang-format off
    const Case each = GENERATE(values<Case>({
        {"whole", false, View::both_ways, {{0, alice, syn}, {0, bob, syn_ack}, {0, alice, ack}}},
        {"across two seconds", false, View::both_ways, {{0, alice, syn}, {0, bob, syn_ack}, {1, alice, ack}}},
        {"the client alone", true, View::one_way, {{0, alice, syn}, {0, alice, ack}}},
        {"a SYN and an ACK, as a forger sends", true, View::unknown, {{0, alice, syn}, {0, alice, bare_ack}}},
        {"the server alone", true, View::one_way, {{0, bob, syn_ack}, {1, bob, last_ack}}},
        {"a SYN that nobody answers", false, View::unknown, {{0, alice, syn}, {1, alice, syn}}},
        {"ACKs that may be a flood", true, View::unknown, {{0, alice, ack}, {1, alice, ack}}},
        {"ACKs that are refused", false, View::unknown, {{0, alice, ack}, {0, bob, reset}}},
        {"a direction is lost", true, View::both_ways, {{0, alice, ack}, {0, bob, ack}, {1, alice, ack}, {2, alice, ack}}},
        {"a direction comes back", false, View::one_way, {{0, alice, syn}, {0, alice, ack}, {5, alice, ack}, {5, bob, ack}}},
    }));
    // clang-format on
    CAPTURE(each.name);
    detect::Conversations conversations;
    Exchange{PROTO_TCP, 40000, 443, each.steps}.play(conversations, config_with_lists(), 10);
    CHECK(conversations.find(conversations.ids().back())->is_one_way() == each.is_one_way);
    CHECK(view_between(conversations, alice, bob) == each.view);
}

TEST_CASE("one-way connections change the view for their sender alone") {
    constexpr std::uint32_t carol = 77;
    detect::Conversations conversations;
    Exchange{PROTO_TCP, 40000, 443, {{0, alice, ack}, {0, bob, ack}}}.play(conversations,
                                                                           config_with_lists(), 10);
    Exchange{PROTO_TCP, 50000, 443, {{1, alice, syn}, {1, alice, ack}}}.play(
        conversations, config_with_lists(), 1000);
    CHECK(view_between(conversations, alice, bob) == View::one_way);
    CHECK(view_between(conversations, carol, bob) == View::both_ways);
}

TEST_CASE("flows are paired only for a configuration that reads the result") {
    const auto [directive, role] =
        GENERATE(table<std::string, EndRole>({{"topn_ip", EndRole::unknown},
                                              {"topn_conversations", EndRole::client},
                                              {"topn_sites", EndRole::client},
                                              {"topn_syn", EndRole::client}}));
    CAPTURE(directive);
    const auto config = std::make_shared<const Config>(Config{.list_rows = {{directive, 20}}});
    detect::Conversations conversations;
    const Flow flow =
        Exchange{PROTO_TCP, 40000, 443, {{0, alice, syn}}}.play(conversations, config).flows[0];
    CHECK(flow.role() == role);
    CHECK(flow.seen() == SEEN_SYN);
    CHECK(conversations.find(ConversationId::of(flow.key)).has_value() ==
          (role != EndRole::unknown));
}

TEST_CASE("only a flow and its reply share an id") {
    // IPv6 hosts that differ in one group of their address, at ports that differ in the same bits.
    std::set<std::uint64_t> hashes;
    for (std::uint32_t subnet = 0; subnet < 32; ++subnet)
        for (std::uint16_t port = 40000; port < 40032; ++port) {
            const flow_key key{{1, subnet, 0, 1}, {2, 0, 0, 1}, port, 443, PROTO_TCP, FLOW_IPV6};
            const ConversationId id = ConversationId::of(key),
                                 back = ConversationId::of(reversed(key));
            REQUIRE((id.hash == back.hash && id.side != back.side));
            hashes.insert(std::uint64_t{id.hash});
        }
    CHECK(hashes.size() == 32 * 32);
}

TEST_CASE("triage does what the example at the head of triage.hpp says") {
    const auto ports_of = [](const FlowSample& flows, ReplyState reply, Probe probe) {
        std::set<int> ports;
        for (const WeightedFlow& flow : flows)
            if (flow.key.dst[0] == htonl(bob) && flow.reply == reply && flow.probe == probe)
                ports.insert(flow.key.sport);
        return ports;
    };
    using Ports = std::set<int>;
    detect::Conversations conversations;
    Exchange{PROTO_TCP, 50000, 80, {{0, alice, ack}, {0, bob, ack}}}.play(conversations,
                                                                          config_with_lists(), 3);
    Sample first = sample_at(config_with_lists(), 1), second = sample_at(first.config, 2);
    add_flow(first, PROTO_TCP, {1, 40000}, {bob, 443},
             {.packets = 2, .bytes = 120, .syn = 1, .seen = SEEN_SYN | SEEN_ACK});
    add_flow(first, PROTO_TCP, {bob, 443}, {1, 40000}, syn_ack);
    add_flow(first, PROTO_TCP, {3, 40001}, {bob, 23}, syn);
    add_flow(first, PROTO_TCP, {bob, 23}, {3, 40001}, reset);
    add_flow(first, PROTO_TCP, {3, 40002}, {bob, 25}, syn);
    add_flow(first, PROTO_TCP, {4, 40003}, {bob, 443}, syn);
    add_flow(first, PROTO_TCP, {bob, 443}, {4, 40003}, syn_ack);
    add_flow(first, PROTO_UDP, {5, 123}, {bob, 9000}, datagram);
    add_flow(first, PROTO_UDP, {6, 5004}, {bob, 6000}, {.packets = 50, .bytes = 10'000});

    detect::Triage triage;
    const detect::Targets targets;
    conversations.pair(first);
    const detect::Triaged& now = triage.classify(first, conversations, targets, false);
    CHECK(now.successes.size() == 1);
    CHECK(ports_of(now.others, ReplyState::wanted, Probe::none) == Ports{40000});
    CHECK(ports_of(now.stray, ReplyState::stray, Probe::refused) == Ports{40001});
    CHECK(ports_of(now.waiting, ReplyState::stray, Probe::ignored) == Ports{40002});
    CHECK(ports_of(now.waiting, ReplyState::stray, Probe::none) == Ports{40003, 123});
    CHECK(ports_of(now.waiting, ReplyState::unanswered, Probe::none) == Ports{5004});

    conversations.pair(second);
    const detect::Triaged& next = triage.classify(second, conversations, targets, false);
    CHECK(ports_of(next.stray, ReplyState::stray, Probe::ignored) == Ports{40002});
    CHECK(ports_of(next.stray, ReplyState::stray, Probe::none) == Ports{40003, 123});
    CHECK(ports_of(next.others, ReplyState::unanswered, Probe::none) == Ports{5004});
}

} // namespace weir::test::pairing
