// How attempts and queries turn out, and which of them get a row.
#include "tests/unit/services/scripts.hpp"

namespace weir::scenes {
namespace {

struct Opening {
    std::uint64_t refused, unanswered;
    Packets (*play)(const Packet& first);
    std::optional<double> rtt; ///< In milliseconds.
};

Packet later(Packet packet, double delay, std::uint32_t timestamp = 0) {
    packet.time += delay;
    packet.timestamp = timestamp;
    return packet;
}

Packets accepting(const Packet& attempt, double delay, std::uint32_t echo = 0) {
    Packet answer = reply_to(attempt, syn | ack, delay);
    answer.timestamp = answer.echo = echo;
    return {answer, reply_to(answer, ack)};
}

/// Ten seconds of calls to another service, which show that the feed has both directions.
void add_background(Office& office) {
    const Host server = office.stranger();
    for (int second = 0; second < 10; ++second)
        office.connection(second, office.host(), {server, 443});
}

Packets one_way(const Office& office, bool inbound) {
    Packets kept = office.packets;
    std::erase_if(kept, [&](const Packet& packet) { return office.is_inbound(packet) != inbound; });
    return kept;
}

} // namespace

TEST_CASE("an attempt counts once, with its outcome") {
    using P = const Packet&;
    // clang-format off
    const Cases<Opening> cases{
        {"accepted", {0, 0, [](P first) { return Packets{first} + accepting(first, 0.05); }, 50}},
        {"reset", {1, 0, [](P first) { return Packets{first, reply_to(first, rst | ack)}; }}},
        {"reset three times", {1, 0, [](P first) {
            Packets all;
            for (const Packet& each : {first, later(first, 0.5), later(first, 1)})
                all += Packets{each, reply_to(each, rst | ack)};
            return all; }}},
        {"port unreachable", {1, 0, [](P first) { return Packets{first, bounce(first)}; }}},
        {"ignored", {0, 1, [](P first) { return Packets{first}; }}},
        {"ignored four times", {0, 1, [](P first) { return Packets{first, later(first, 1), later(first, 3), later(first, 7)}; }}},
        {"the retry is accepted", {0, 0, [](P first) { return Packets{first, later(first, 1)} + accepting(first, 1.05); }}},
        {"the echo names the retry", {0, 0, [](P first) { return Packets{later(first, 0, 5), later(first, 1, 6)} + accepting(first, 1.05, 6); }, 50}},
        {"the echo names the first", {0, 0, [](P first) { return Packets{later(first, 0, 5), later(first, 1, 6)} + accepting(first, 1.2, 5); }, 1200}},
    };
    // clang-format on
    for_each_case(cases, [](Office& office, const Opening& expected) {
        add_background(office);
        for (const Version version : {v4, v6}) {
            const Host server = office.stranger(version);
            const Packet first = office.open(office.host(version), {server, 443}).up(0.9, syn);
            const Quality quality =
                quality_at(replay(office.packets + expected.play(first)).report(), server);
            CHECK(std::tuple(quality.connections, quality.refused, quality.unanswered) ==
                  std::tuple(1, expected.refused, expected.unanswered));
            CHECK(quality.server_rtt.median() == about(expected.rtt.value_or(0), 0.03));
        }
    });
}

TEST_CASE("attempts from one port count one by one") {
    Office office = office_for();
    add_background(office);
    const End client{office.host(), 5000}, server{office.stranger(), 443};
    for (int second = 0; second < 5; ++second)
        office.packets += tcp(second, client, server, syn);
    CHECK(quality_at(replay(office.packets).report(), server.host).unanswered == 5);
}

TEST_CASE("a feed with one direction shows no trouble") {
    Office office = office_for();
    const Host resolver = office.stranger(), desk = office.host();
    office.work(10);
    for (const double time : office.random.moments(20, 10)) {
        const Packet query = question(office, time, desk, resolver);
        office.packets += Packets{query, answer_to(query, 0.01)};
    }
    for (const bool inbound : {true, false}) {
        const Report report = replay(one_way(office, inbound)).report();
        const auto& [tcp, dns] = report.quality.value();
        CHECK(tcp.connections > 20);
        CHECK(tcp.unanswered + tcp.retransmitted + dns.unanswered == 0);
        CHECK(tcp.server_rtt.count + tcp.client_rtt.count + tcp.response.count == 0);
    }
}

TEST_CASE("queries, and the names that fail") {
    Office office = office_for();
    const Host resolver = office.stranger(), desk = office.host();
    add_background(office);
    for (const auto& [name, rcode] : {std::pair("good", 0),
                                      {"good", 0},
                                      {"Typo", 3},
                                      {"typo", 3},
                                      {"broken", 2},
                                      {"forbidden", 5}}) {
        const Packet query = question(office, office.random.uniform(), desk, resolver, name);
        office.packets += Packets{query, later(query, 1e-5), answer_to(query, 0.03, rcode)};
    }
    const Packet lost = question(office, 0.5, desk, resolver, "lost");
    office.packets += Packets{lost, later(lost, 5)};

    const Report report = replay(office.packets, "names").report();
    const Quality quality = quality_at(report, resolver);
    CHECK(std::tuple(quality.connections, quality.nxdomain, quality.refused, quality.unanswered) ==
          std::tuple(7, 2, 2, 1));
    CHECK(quality.response.median() == about(30, 0.03));
    Texts failed;
    for (const Row& row : report.rows("failed_names"))
        failed.insert(row.text("name") + " " + row.text("cause") + " " +
                      std::to_string(row.count("count")));
    CHECK(failed == Texts{"typo.example nxdomain 2", "broken.example servfail 1",
                          "forbidden.example refused 1", "lost.example unanswered 1"});
}

TEST_CASE("ports that only a scanner or a flood tried get no row") {
    using Stage = Packets (*)(Office&, Host);
    static const auto flooding = [](Office& office, Host target, const Vector& vector) {
        Flood flood{Network::of(address_of(target))};
        flood.add(office, vector, {.start = 1, .seconds = 3, .rate = 3000});
        return flood.packets + flood.answers;
    };
    // clang-format off
    const Cases<Stage> cases{
        {"a port scan", [](Office& o, Host at) { return scan(refused_syn, port_scan(o.stranger(), at, 1000), 1, 2); }},
        {"a port scan from home", [](Office& o, Host at) { return scan(dropped_syn, port_scan(o.host(), at, 1000), 1, 2); }},
        {"a slow sweep", [](Office& o, Host at) { return scan(refused_syn, sweep(o.stranger(), hosts_from(at, 3), 23), 1, 5); }},
        {"a flood that is ignored", [](Office& o, Host at) { return flooding(o, at, syns); }},
        {"a flood that is answered", [](Office& o, Host at) { return flooding(o, at, answered_syns); }},
        {"a flood that is refused", [](Office& o, Host at) { return flooding(o, at, segments("syn", {.flags = {syn}, .answer = rst | ack})); }},
        {"a flood of ACKs", [](Office& o, Host at) { return flooding(o, at, acks); }},
    };
    // clang-format on
    for_each_case(cases, [](Office& office, Stage stage) {
        add_background(office);
        office.packets += stage(office, office.host());
        CHECK(only_quality(office.packets).connections == 10);
    });
}

TEST_CASE("a flood leaves the delays of real clients as they are") {
    Office office = office_for();
    const Host target = office.host(), other = office.host();
    for (const double time : office.random.moments(100, 3)) {
        office.connection(time, office.stranger(), {target, 443});
        office.connection(time, office.stranger(), {other, 443});
    }
    Flood flood{Network::of(address_of(target))};
    flood.add(office, segments("syn", {.flags = {syn}, .ports = {443}, .answer = syn | ack}),
              {.start = 1, .seconds = 2, .rate = 50'000});
    const Report calm = replay(office.packets).report();
    const Report flooded = replay(office.packets + flood.packets + flood.answers).report();
    for (const Host server : {target, other}) {
        const Quality real = quality_at(flooded, server), truth = quality_at(calm, server);
        CHECK(real.connections == about(double(truth.connections), 0.1));
        CHECK(real.server_rtt.median() == about(truth.server_rtt.median(), 0.1));
        CHECK(real.client_rtt.median() == about(truth.client_rtt.median(), 0.1));
        CHECK(troubles_of(real).empty());
    }
}

TEST_CASE("the sample of a busy link gives its medians and its counts") {
    Office office = office_for();
    Random& random = office.random;
    const End server{office.host(), 443};
    const std::vector<double> times = random.moments(100'000, 1.5, 0.2);
    for (double time : times) {
        Connection tcp = office.open(office.stranger(), server);
        office.packets += tcp.up(time, syn);
        office.packets += tcp.down(time += 0.001, syn | ack);
        office.packets += tcp.up(time += 0.03 * random.log_normal(0.7), ack, 200);
        office.packets += tcp.down(time + 0.001 + 0.05 * random.log_normal(0.7), ack, 900);
    }
    const Quality quality = only_quality(office.packets);
    CHECK(quality.sampled() < 0.05);
    CHECK(quality.connections == about(double(times.size()), 0.1));
    CHECK(quality.client_rtt.median() == about(30, 0.1));
    CHECK(quality.response.median() == about(50, 0.1));
    CHECK(quality.unanswered + quality.retransmitted == 0);
}

} // namespace weir::scenes
