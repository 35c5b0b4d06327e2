// A flood's filter does no harm, the other vectors get advice, and the evidence is plain.
#include "tests/tools/scenes/oracles.hpp"
#include "tests/unit/verdicts/judge.hpp"

namespace weir::scenes {
namespace {

const Host victim = host("192.0.2.10"), outsider = host("198.51.100.7");
const Vector short_ntp = reflection("ntp", Range{48, 48});
const Packet time_answer = udp(0, {outsider, 123}, {victim, 50000}, 48);
const Vector https_syns = segments("syn", {{syn}, {443}});
/// Long after weir's sample of recent flows has forgotten second 0.
constexpr double much_later = 600;

Flood flood_of(Office& office, const Vector& vector, Wave wave = {}, Host target = victim) {
    return Flood{Network::of(address_of(target))}.add(office, vector, wave);
}

/// For a flood that must get advice in place of a filter, if `is_so`.
Flood unfilterable(Flood flood, bool is_so = true) {
    flood.unfiltered = is_so ? flood.vectors : Texts{};
    return flood;
}

/// The victim serves web pages for five seconds.
void serve_from(Office& office, double start) {
    for (const double time : office.random.moments(30, start + 5, start))
        office.connection(time, office.stranger(), {victim, 443}, {2});
}

Vector short_datagrams_at(int port) {
    return datagrams({.ports = {port}, .sizes = {40, 40}});
}

TEST_CASE("seeing no honest traffic makes no rule harmless") {
    struct Case {
        Vector vector;
        bool is_harmless; ///< Whether a rule for it is, at a host of which nothing else is known.
    };
    const Cases<Case> cases{
        {"syn", {syns, false}},
        {"syn-ack", {syn_acks, false}},
        {"ack", {acks, false}},
        {"dns of ordinary lengths", {reflection("dns", Range{60, 1400}), false}},
        {"icmp errors", {icmp_errors(), false}},
        {"queries at the dns port", {short_datagrams_at(53), false}},
        {"short datagrams at a game's port", {short_datagrams_at(27015), false}},
        {"datagrams at the quic port", {datagrams({.ports = {443}}), false}},
        {"long datagrams at the dns port", {datagrams({.ports = {53}}), true}},
        {"datagrams at port 80", {short_datagrams_at(80), true}},
        {"syn from one port", {segments("syn", {.flags = {syn}, .sport = 1234}), true}},
        {"ntp", {reflection("ntp"), true}},
        {"ssdp", {reflection("ssdp"), true}},
        {"ping", {pings(false, {56}), true}},
    };
    const std::string target = GENERATE("192.0.2.10", "2001:db8::10");
    for_each_case(cases, [&](Office& office, const Case& row) {
        office.serve(office.host(), 4,
                     5); // From this bystander weir learns that it sees both ways.
        const Flood flood = flood_of(office, row.vector, {.start = 5, .rate = 2500}, host(target));
        judge(office, {unfilterable(flood, !row.is_harmless)});
    });
}

TEST_CASE("a rule for all UDP spares DNS that was not seen") {
    Office office = office_for();
    const Flood flood = flood_of(office, datagrams({.one_port = false, .sizes = {99, 99}}));
    const std::string filter = pcap_filter_of(only_row(judge(office, {flood})));
    CHECK(matching({udp(0, {outsider, 53}, {victim, 40000}, 99)}, filter).size() == 0);
    CHECK(matching({udp(0, {outsider, 5353}, {victim, 40000}, 99)}, filter).size() == 1);
}

// With nothing else in view, weir cannot tell whether a flow from SIP's port was asked for.
TEST_CASE("a flood's own flows from well-known ports are no honest traffic") {
    Office office = office_for();
    Flood flood = flood_of(office, datagrams({.ports = {80}}), {.seconds = 3});
    const int size = flood.packets.front().size;
    for (int number = 0;
         const int port : {443, 500, 853, 1194, 1812, 1813, 3478, 4500, 5060, 19302, 51820})
        flood.packets += udp(number++ / 4.0, {office.stranger(), port}, {victim, 80}, size);
    CHECK(pcap_filter_of(only_row(judge(office, {flood}))) ==
          "dst host 192.0.2.10 and udp dst port 80");
}

Packets exchange(End client, End server, int question, int answer) {
    return {udp(0, client, server, question), udp(0.01, server, client, answer)};
}

TEST_CASE("one use long ago keeps a service open") {
    struct Case {
        Packets use;
        Vector look_alike;
        bool has_one_peer = true; ///< If so, a rule can spare the service by that peer's address.
    };
    const End near{victim, 40000}, nfs{outsider, 2049};
    const Packet echo = ping(0, outsider, victim);
    const Cases<Case> cases{
        {"ntp", {exchange(near, {outsider, 123}, 48, 48), short_ntp}},
        {"a long dns answer", {exchange(near, {outsider, 53}, 40, 1100), reflection("dns")}},
        {"a udp server",
         {exchange({outsider, 40000}, {victim, 7777}, 40, 40), short_datagrams_at(7777), false}},
        {"a monitor's ping", {{echo, pong(echo, 0.01)}, pings(false, {56})}},
        {"fragments",
         {Packets{udp(0, near, nfs, 99)} + fragments_of(udp(0.01, nfs, near, 4000)),
          later_fragments()}},
        {"a tunnel",
         {{ip(0, victim, outsider, gre, 99), ip(0, victim, outsider, gre, 1400),
           ip(0, outsider, victim, gre, 99), ip(0, outsider, victim, gre, 1400)},
          other_protocol(gre)}},
    };
    const bool was_used = GENERATE(true, false);
    for_each_case(cases, [&](Office& office, const Case& row) {
        CAPTURE(was_used);
        if (was_used)
            office.packets += row.use;
        serve_from(office, much_later - 5);
        const Flood flood = flood_of(office, row.look_alike, {much_later});
        const std::string filter = pcap_filter_of(
            only_row(judge(office, {unfilterable(flood, was_used && !row.has_one_peer)})));
        if (was_used && row.has_one_peer)
            CHECK(matching(row.use, filter).empty());
    });
}

TEST_CASE("a crowd of clients pushes out no service of a home host") {
    Office office = office_for();
    office.query(0, victim, {outsider, 123});
    for (int number = 0; number < 40'000; ++number)
        office.query(1 + number / 10'000.0, office.stranger(), {victim, 53});
    const Report report = judge(office, {flood_of(office, short_ntp, {much_later})},
                                {"topn_syn 20\nhome 192.0.2.0/24\n"});
    CHECK(matching({time_answer}, pcap_filter_of(only_row(report))).empty());
}

TEST_CASE("a request whose answer is lost in the flood counts as a use") {
    Office office = office_for();
    serve_from(office, 0);
    office.query(7.5, victim, {outsider, 123}, false);
    const Report report = judge(office, {flood_of(office, short_ntp, {.start = 5, .seconds = 4})});
    CHECK(matching({time_answer}, pcap_filter_of(only_row(report))).empty());
}

TEST_CASE("a list of bots leaves out the clients that fail beside them") {
    Office office = office_for();
    Flood flood = flood_of(office, https_syns, {.seconds = 2, .sources = 5});
    Packets clients;
    for (int number = 0; number < 55; ++number)
        clients += tcp(number / 30.0, {office.stranger(), 40000}, {victim, 443}, syn);
    flood.packets += clients;
    CHECK(matching(clients, pcap_filter_of(only_row(judge(office, {flood})))).size() == 0);
}

// Of 400 connections a few end in a reset, which is a far smaller share of the bytes.
TEST_CASE("collateral counts conversations") {
    const int resets = GENERATE(2, 8);
    const bool is_offered = resets == 2;
    Office office = office_for(std::to_string(resets));
    for (int number = 0; number < 400; ++number) {
        Connection closed =
            office.connection(number / 100.0, office.stranger(), {victim, 443}, {2});
        if (number < resets)
            office.packets += closed.up(office.packets.back().time + 0.001, rst);
    }
    const Flood flood = flood_of(office, segments("rst", {{rst}, {443}}), {.start = 6});
    const Row suspect = only_row(judge(office, {unfilterable(flood, !is_offered)}));
    if (is_offered)
        CHECK(suspect.get<FloodFilter>("filter").collateral.value() == resets / 400.0);
}

TEST_CASE("each port stands with its vector") {
    Office office = office_for();
    Flood flood = flood_of(office, https_syns);
    flood.add(office, reflection("ntp"), {}).add(office, https_syns, {});
    found_in(only_row(judge(office, {flood})).text("evidence"),
             "^ntp-reflection, syn to port 443: ");
}

// The estimate of the sources is as often too high as too low.
TEST_CASE("there are never more sources than packets") {
    Office office = office_for();
    for (int number = 0; number < 8; ++number) {
        const Wave wave{.seconds = 3, .rate = (8960 + 10 * number) / 3.0};
        const Host target = host("198.19.0.1") + 2560 * number;
        office.packets += flood_of(office, syns, wave, target).packets;
    }
    const Report report = Replay(office.packets).report();
    CHECK(report.rows("suspects").size() == 8);
    for (const Row& suspect : report.rows("suspects")) {
        const int packets = std::stoi(found_in(suspect.text("evidence"), "(\\d+) packets"));
        const int sources = std::stoi(found_in(suspect.text("evidence"), "(\\d+) sources"));
        CHECK(sources > 0.8 * packets);
        CHECK(sources <= packets);
        CHECK(suspect.count("count") <= suspect.count("packets"));
    }
}

void check_evidence_ends(const Packets& packets, const std::string& ending) {
    const Report report = Replay(packets).report();
    for (const char* list : {"suspects", "incidents"})
        found_in(only_row(report, list).text("evidence"), ending + "$");
}

// Half of the flood has forged sources. Many of those are at home, and must not be named.
TEST_CASE("the evidence names our senders") {
    struct Case {
        int ours;
        std::string ending;
    };
    const Cases<Case> cases{
        {"one", {1, "; about (45|50|55)% sent by 10.0.0.1 at home"}},
        {"five",
         {5, "% sent by 10.0.0.[1-3], 10.0.0.[2-4], 10.0.0.[3-5] and 2 more hosts at home"}},
        {"none", {0, " sources"}},
    };
    for_each_case(cases, [](Office& office, const Case& row) {
        const Host first = host("10.0.0.1");
        std::vector<Host> senders;
        for (int number = 0; number < 3000; ++number)
            senders.push_back(number % 5 == 0 ? office.stranger() : first + office.random.bits(24));
        for (int number = 0; row.ours > 0 && number < 3000; ++number)
            senders.push_back(first + number % row.ours);
        for (int port = 1024; const Host sender : senders)
            office.packets +=
                udp(office.random.uniform(0, 2), {sender, port++}, {outsider, 80}, 999);
        check_evidence_ends(office.packets, row.ending);
    });
}

TEST_CASE("among thousands of our senders none is named by chance") {
    const Host first = host("10.0.0.1");
    Packets packets;
    for (int number = 0; number < 24000; ++number)
        packets +=
            udp(number / 6000.0, {first + number % 2000, 1024 + number}, {outsider, 80}, 999);
    check_evidence_ends(packets, "2000 sources; sent by many hosts at home");
}

} // namespace
} // namespace weir::scenes
