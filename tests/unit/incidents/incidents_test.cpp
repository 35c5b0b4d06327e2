// When an incident begins and ends, and what it adds up to. A dense second's volume is an estimate.
#include "tests/tools/scenes/oracles.hpp"
#include "tests/unit/incidents/traffic.hpp"

namespace weir::scenes {
namespace {

using Span = std::vector<double>;

/// It has no end while the incident is open.
Span span_of(const Row& incident) {
    Span span;
    for (const char* key : {"start", "end"})
        if (const Moment& time = incident.get<Moment>(key))
            span.push_back(second_of(*time));
    return span;
}

TEST_CASE("a pause does not split an incident but a minute does") {
    const Packets packets = stream(0, 200, 2) + flood({25, 3}) + flood({45, 2}) + flood({120, 2});
    const Replay replay(packets, at_home);
    const Report report = replay.report();
    REQUIRE(report.rows("incidents").size() == 2);
    const Row &first = report.rows("incidents")[0], &second = report.rows("incidents")[1];
    CHECK(span_of(first) == Span{25, 47});
    CHECK(span_of(second) == Span{120, 122});
    CHECK(first.count("id") == 1);
    CHECK(second.count("id") == 2);

    CHECK(first.text("kind") == "flood-target");
    CHECK(first.suspect().short_text() == "192.0.2.10");
    CHECK(first.count("packets") == about(5 * 6000, 0.001));
    CHECK(first.count("bytes") == about(5 * 6000 * 482, 0.001));
    CHECK(first.get<Peak>("peak").pps == about(6000, 0.001));
    CHECK(first.get<Peak>("peak").bps == about(6000 * 482 * 8, 0.001));
    CHECK(vectors_of(first) == Texts{"ntp-reflection"});
    CHECK(matching(packets, pcap_filter_of(first)).size() == 7 * 6000);

    const Events events = of_kinds(replay.events(), {"suspect", "cleared"});
    REQUIRE(kinds_of(events) == Kinds{"suspect", "cleared", "suspect", "cleared"});
    found_in(events[0].text, "incident 1, flood at 192.0.2.10: ntp-reflection");

    Kinds periods;
    for (const Report& period : replay.reports(30)) {
        std::string& states = periods.emplace_back();
        for (const Row& row : period.rows("incidents"))
            states +=
                std::to_string(row.count("id")) + (row.get<Moment>("end") ? " over" : " open");
    }
    CHECK(periods == Kinds{"1 open", "1 open", "1 over", "", "2 open", "2 over", ""});
}

TEST_CASE("the incident of a host that guesses at two servers agrees with its suspect") {
    struct Burst {
        int server, connections;
        double start;
    };
    const Cases<std::vector<Burst>> cases{
        {"at once, and more at the first", {{1, 600, 0}, {2, 200, 100}}},
        {"at once, and more at the second", {{1, 200, 100}, {2, 600, 0}}},
        {"the larger and then the smaller", {{1, 600, 0}, {2, 200, 150}}}};
    for_each_case(cases, [](Office& office, const std::vector<Burst>& bursts) {
        const Host guesser = office.stranger(), servers = office.host();
        for (const auto& [server, connections, start] : bursts)
            for (int number = 0; number < connections; ++number)
                office.connection(start + number / 4.0, guesser, {servers + server, 22},
                                  {.rounds = 5});
        const Report report = Replay(office.packets).report();
        REQUIRE(report.rows("suspects").size() == 1);
        REQUIRE(report.rows("incidents").size() == 1);
        const Row &suspect = report.rows("suspects")[0], &incident = report.rows("incidents")[0];
        // A few connections draw the port of a recent one, and count as the same conversation.
        CHECK(suspect.count("count") == about(600, 0.02));
        CHECK(incident.count("count") == suspect.count("count"));
        CHECK(incident.text("evidence") == suspect.text("evidence"));
    });
}

// Its random ports include those of collectors, such as VXLAN's, which owe no answer.
TEST_CASE("a flood that resumes does not take its first wave for honest traffic") {
    Office office = office_for();
    Flood waves{Network::parse("198.19.255.5").value()};
    waves.add(office, reflection("ntp"), {0, 12, 25'000, 2000});
    waves.add(office, reflection("ntp"), {16.95, 1, 25'000, 2000});

    Texts filters;
    std::vector<std::uint64_t> packets;
    for (const Report& second : Replay(waves.packets).reports(1))
        for (const Row& suspect : second.rows("suspects")) {
            filters.insert(pcap_filter_of(suspect));
            packets.push_back(suspect.count("packets"));
        }
    REQUIRE(filters == Texts{"dst host 198.19.255.5 and udp src port 123"});
    CHECK(packets.at(packets.size() - 2) == 1250);
    CHECK(packets.back() == 23750);
}

TEST_CASE("the first word of a flood has its true rate") {
    const double start = GENERATE(10.0, 10.3, 10.62, 10.9);
    const Replay replay(stream(0, 20, 2) + flood({start, 4, 3000}), at_home);
    const Events events = of_kinds(replay.events(), {"suspect", "changed"});
    REQUIRE(kinds_of(events) == Kinds{"suspect"});
    CHECK(std::stod(found_in(events[0].text, "([\\d.]+) kpps")) == about(3, 0.02));
    CHECK(second_of(events[0].time) < start + 3);
}

constexpr int memcached = 11211, ssdp = 1900, cldap = 389;

TEST_CASE("a change is told once and fires again") {
    struct Change {
        Reflection first, second;
        std::string words;
    };
    const Cases<Change> cases{
        {"second wave", {{0, 1}, {25, 2, 6000, memcached}, "has gained memcached-reflection"}},
        {"weak vector in a long flood",
         {{0, 30}, {25, 5, 1000, memcached}, "has gained memcached-reflection"}},
        {"wider",
         {{0, 3},
          {.start = 25, .seconds = 3, .rate = 12000, .target = "192.0.2.0", .hosts = 256},
          "flood at 192.0.2.0/24, has spread from 192.0.2.10"}},
        {"tenfold", {{0, 3, 2000}, {25.4, 2, 20000}, "has grown 10-fold"}},
    };
    for_each_case(cases, [](Office&, const Change& row) {
        const Packets floods = flood(row.first) + flood(row.second), honest = stream(0, 70, 2);
        const Replay replay(floods + honest, at_home + R"(trigger "t" "floods > 0" capture=no)");
        const Events events =
            of_kinds(replay.events(), {"suspect", "changed", "trigger", "cleared"});
        REQUIRE(kinds_of(events) == Kinds{"suspect", "trigger", "changed", "trigger", "cleared"});
        CHECK_THAT(events[2].text, ContainsSubstring(row.words));
        CHECK(second_of(events[2].time) <= 27);

        const std::string filter = pcap_filter_of(only_row(replay.report(), "incidents"));
        CHECK(matching(floods, filter).size() == floods.size());
        CHECK(matching(honest, filter).size() == 0);
    });
}

TEST_CASE("changes in quick succession are told together") {
    Packets packets = stream(0, 60, 2);
    for (double start = 0; const int port : {123, memcached, ssdp, cldap}) {
        packets += flood({.start = start, .seconds = 2, .port = port});
        start += 4;
    }
    const Events changes = of_kinds(Replay(packets, at_home).events(), {"changed"});
    REQUIRE(changes.size() == 2);
    found_in(changes[1].text, "has gained (ssdp|cldap)-reflection, (ssdp|cldap)-reflection:");
    CHECK(to_seconds(changes[1].time - changes[0].time) == 10);
}

TEST_CASE("a slight vector that has faded by the time of the next change is not told") {
    const Packets packets =
        flood({0, 20}) + flood({4, 16, 3000, memcached}) + flood({7, 1, 2000, ssdp});
    const Events changes = of_kinds(Replay(packets, at_home).events(), {"changed"});
    REQUIRE(changes.size() == 1);
    found_in(changes[0].text, "has gained memcached-reflection:");
}

TEST_CASE("a flood that only swells and ebbs has not changed") {
    const Packets packets = stream(0, 50, 2) + flood({0, 2, 2000}) + flood({2, 2, 12000}) +
                            flood({4, 2, 2000}) + flood({6, 2, 12000});
    const Events events = Replay(packets, at_home).events();
    CHECK(kinds_of(of_kinds(events, {"suspect", "changed"})) == Kinds{"suspect"});
}

} // namespace
} // namespace weir::scenes
