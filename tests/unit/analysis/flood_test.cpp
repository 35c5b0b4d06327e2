// Floods among the kinds of traffic that most resemble them.
#include <algorithm>
#include <map>
#include <random>

#include "tests/unit/analysis/samples.hpp"
#include "tests/unit/catch.hpp"
#include "user/analysis/estimate.hpp"
#include "user/detect/pipeline.hpp"

using namespace weir;
using namespace weir::analysis;
using namespace weir::test;

namespace {

enum Actor : std::uint32_t {
    victim = 1,
    worm,
    scanner,
    udp_scanner,
    scanned,
    web_server,
    proxy,
    resolver,
    game_server,
    downloader,
};

constexpr flow_tally lone_syn{.packets = 1, .bytes = 60, .syn = 1, .seen = SEEN_SYN};
constexpr flow_tally lone_synack{
    .packets = 1, .bytes = 60, .syn = 1, .synack = 1, .seen = SEEN_SYNACK};
constexpr flow_tally lone_reset{.packets = 1, .bytes = 60, .rst = 1, .seen = SEEN_RST};
constexpr int duration = 10;

class Mix {
public:
    explicit Mix(unsigned seed) : random_(seed) {}

    Sample second(int number) {
        sample_ = sample_at(config_, number);
        attack();
        serve();
        std::ranges::shuffle(sample_.flows, random_);
        return sample_;
    }

    [[nodiscard]] std::uint64_t worm_rate() const { return worm_rate_; }

private:
    unsigned between(unsigned least, unsigned most) { return least + random_() % (most - least); }
    End stranger() { return client(between(1 << 24, 200U << 24)); }
    End client(std::uint32_t host) {
        return {host, static_cast<std::uint16_t>(between(1024, 65536))};
    }

    void attack() {
        for (unsigned i = 0; i < flood_rate_; ++i) {
            const End spoofed = stranger();
            add_flow(sample_, PROTO_TCP, spoofed, {victim, 80}, lone_syn);
            add_flow(sample_, PROTO_TCP, {victim, 80}, spoofed, lone_synack);
        }
        for (unsigned i = 0; i < worm_rate_; ++i)
            add_flow(sample_, PROTO_TCP, client(worm), {stranger().host, 445}, lone_syn);
        for (int i = 0; i < 20; ++i, ++next_port_) {
            add_flow(sample_, PROTO_TCP, {scanner, 40000}, {scanned, next_port_}, lone_syn);
            add_flow(sample_, PROTO_TCP, {scanned, next_port_}, {scanner, 40000}, lone_reset);
            add_flow(sample_, PROTO_UDP, {udp_scanner, 40000}, {scanned, next_port_});
            // Scanners may have honest work too.
            ask(client(udp_scanner), {resolver, 53});
            ask(stranger(), {udp_scanner, 123});
            connect(stranger(), {scanner, 443});
        }
    }

    void serve() {
        for (unsigned i = 0; i < service_rate_; ++i) {
            connect(stranger(), {web_server, 443});
            connect(client(proxy), {stranger().host, 443});
            ask(client(resolver), {stranger().host, 53});
            ask(stranger(), {game_server, 27015});
        }
        for (std::uint16_t i = 0; i < 20; ++i) // A heavy flow may have a light row as well.
            for (const std::uint64_t packets : {99, 1})
                add_flow(sample_, PROTO_TCP, {web_server, 443}, {downloader, i},
                         {.packets = packets, .bytes = 60 * packets, .seen = SEEN_ACK});
    }

    /// The SYN was evicted before the rest came. One in twenty gets no further.
    void connect(End from, End to) {
        add_flow(sample_, PROTO_TCP, from, to, lone_syn);
        if (between(0, 20) == 0)
            return;
        add_flow(sample_, PROTO_TCP, from, to, {.packets = 3, .bytes = 200, .seen = SEEN_ACK});
        add_flow(sample_, PROTO_TCP, to, from, {4, 900, 1, 1, 1, 0, SEEN_SYNACK | SEEN_ACK});
    }

    /// Answers are the heavier, and so the likelier to keep a row.
    void ask(End from, End to) {
        add_flow(sample_, PROTO_UDP, from, to);
        if (between(0, 20) != 0)
            add_flow(sample_, PROTO_UDP, to, from, {.packets = 1, .bytes = between(100, 1400)});
    }

    std::mt19937 random_;
    ConfigPtr config_ = config_with_lists(between(200, 1000));
    unsigned flood_rate_ = between(500, 3000);
    unsigned worm_rate_ = between(50, 2000);
    unsigned service_rate_ = between(10, 300);
    std::uint16_t next_port_ = 1;
    Sample sample_;
};

void check_flood_report(const Report& report, const Mix& mix) {
    REQUIRE_FALSE(report.exact);
    std::map<std::string, std::string> verdicts;
    std::string evidence;
    for (const Row& suspect : report.rows("suspects")) {
        verdicts[suspect.host().text()] = suspect.text("kind");
        evidence += suspect.host().text() + ": " + suspect.text("evidence") + "\n";
    }
    CAPTURE(evidence);
    CHECK(verdicts == decltype(verdicts){{address_of(victim).text(), "flood-target"},
                                         {address_of(worm).text(), "address-scan"},
                                         {address_of(scanner).text(), "port-scan"},
                                         {address_of(udp_scanner).text(), "port-scan"}});

    for (const Row& row : report.rows("flows.top"))
        CHECK(row.traffic().packets == 100 * duration);
    CHECK(report.in_flows + report.unattributed == report.totals.ip);

    const std::span<const Row> scans = report.rows("scans.addresses");
    const auto row = std::ranges::find(scans, address_of(worm), &Row::host);
    REQUIRE(row != scans.end());
    CHECK(row->count("count") == Approx(mix.worm_rate() * duration).epsilon(0.2));
}

} // namespace

TEST_CASE("in a flood the guilty are named and the busy are not") {
    const unsigned seed = GENERATE(range(0, 20));
    CAPTURE(seed);
    Mix mix(seed);
    Window window;
    RecentSamples recent;
    detect::Conversations conversations;
    detect::Pipeline detector;
    for (int second = 0; second < duration; ++second) {
        const auto sample = std::make_shared<Sample>(mix.second(second));
        conversations.pair(*sample);
        detector.judge(*sample, conversations, second + 1 == duration);
        window.add(*sample);
        recent.add(sample);
    }
    check_flood_report(lists::report_of(window), mix);
    check_flood_report(report_of(recent), mix);
}

TEST_CASE("a flood's sample shows its ports and sizes, and what was asked for") {
    const auto key = [](bool from_network) {
        const std::uint64_t mask = from_network ? UINT32_MAX : std::uint64_t{UINT32_MAX} << 32;
        const std::uint64_t address = htonl(victim);
        return flood_key{.id = FLOW_IPV4 << 24 | PROTO_UDP << 16,
                         .id_mask = ID_PROTOCOL,
                         .addresses = {(address << 32 | address) & mask},
                         .mask = {mask},
                         .from_network = from_network ? 1U : 0U,
                         .prefix = 32};
    };
    const std::uint64_t seed = mix64(GENERATE(1, 2, 3)) | 1;
    FloodRecord incoming(key(false), FLOOD_SAMPLES, seed);
    FloodRecord outgoing(key(true), FLOOD_SAMPLES, seed);
    std::mt19937 random(seed);
    for (int i = 0; i < 400'000; ++i) { // A quarter are answers to DNS questions.
        const End own{victim, static_cast<std::uint16_t>(1024 + random() % 60000)};
        const End peer{static_cast<std::uint32_t>(random() >> 1),
                       std::uint16_t(i % 4 == 0 ? 53 : 123)};
        Sample both;
        add_flow(both, PROTO_UDP, peer, own, {.packets = 1, .bytes = i % 4 == 0 ? 100U : 482U});
        add_flow(both, PROTO_UDP, own, peer);
        incoming.add(light_slot(both.flows[0]).value_or(slot{}), false);
        if (peer.port == 53)
            outgoing.add(light_slot(both.flows[1]).value_or(slot{}), false);
    }

    const Flood flood = incoming.finish();
    const std::vector<SampledFlow> questions = outgoing.finish().sample;
    double reflected = 0;
    for (const auto& [flow, priority] : flood.sample) {
        const bool asked =
            std::ranges::count(questions, reversed(flow.key),
                               [](const SampledFlow& each) { return each.flow.key; }) > 0;
        CHECK(asked == (flow.key.sport == 53));
        CHECK(flow.tally.bytes == (asked ? 100U : 482U));
        reflected += asked ? 0 : 1;
    }
    CHECK(reflected / FLOOD_SAMPLES == Approx(0.75).margin(0.05));
    CHECK(flood.traffic() == Counter{400'000, 100'000 * 100 + 300'000 * 482});
    CHECK(estimate(flood.summary.answered_peers) == Approx(400'000).epsilon(0.6));
}
