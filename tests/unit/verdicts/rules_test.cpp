// A rule names what sets a flood's packets apart, works in any framing, and follows the flood. An
// attacker cannot turn it against the target's own peers.
#include "tests/tools/scenes/oracles.hpp"
#include "tests/unit/verdicts/judge.hpp"

namespace weir::scenes {
namespace {

using namespace std::string_view_literals;
using Craft = std::function<void(Packet&, Random&)>;

const Host server = host("192.0.2.10"), resolver = host("198.51.100.53"),
           partner = host("198.51.100.7");
constexpr Wave at_work{.start = 6, .seconds = 3, .rate = 2500};

Flood flood_at(Host target) {
    return {Network::of(address_of(target))};
}

Vector syns_by(const Craft& craft) {
    return segments("syn", {.flags = {syn}, .ports = {443}, .answer = syn | ack, .craft = craft});
}

void without_options(Packet& packet, Random& /*random*/) {
    packet.mss = 0;
    packet.window = 1024;
}

/// A web server whose clients send the usual options, and which over IPv4 asks its resolver all the
/// time.
void run_server(Office& office, Host target = server, double seconds = 10) {
    office.uses_options = true;
    office.serve(target, seconds, 30);
    if (is_v6(target))
        return;
    for (const double time : office.random.moments(5, seconds))
        office.query(time, target, {resolver, 53});
}

TEST_CASE("a SYN flood is stopped by what no client has") {
    struct Case {
        Craft craft;
        std::string term; ///< Empty if the flood can have no rule.
        bool has_flowspec = false;
    };
    const Cases<Case> cases{
        {"no options", {without_options, "ip[2:2] == 40", true}},
        {"no options, and data of any length",
         {[](Packet& packet, Random& random) {
              packet.mss = 0;
              packet.size = random.between(0, 200);
          },
          "(tcp[12] & 0xf0) >> 2 == 20"}},
        {"options but no MSS",
         {[](Packet& packet, Random&) {
              packet.mss = 0;
              packet.timestamp = 1;
          },
          "tcp[20:4] == "}},
        {"an MSS and a scanner's window",
         {[](Packet& packet, Random&) { packet.window = 1024; }, "tcp[14:2] == 1024"}},
        {"one sequence number",
         {[](Packet& packet, Random&) { packet.sequence = 1; }, "tcp[4:4] == 1"}},
        // The next client may have what no client has had so far.
        {"a TTL that no client has had", {[](Packet& packet, Random&) { packet.ttl = 117; }}},
        {"a window that no client has had",
         {[](Packet& packet, Random&) { packet.window = 8192; }}},
        {"just like the clients", {[](Packet& packet, Random&) { packet.timestamp = 1; }}},
    };
    for_each_case(cases, [](Office& office, const Case& row) {
        run_server(office);
        Flood flood = flood_at(server).add(office, syns_by(row.craft), at_work);
        flood.unfiltered = row.term.empty() ? flood.vectors : Texts{};
        flood.has_flowspec = row.has_flowspec;
        CHECK_THAT(pcap_filter_of(only_row(judge(office, {flood}))), ContainsSubstring(row.term));
    });
}

TEST_CASE("clients that send no options keep a flood without options from that rule") {
    Office office = office_for();
    office.serve(server, 10, 30);
    judge(office, {flood_at(server).add(
                      office, syns_by([](Packet& packet, Random&) { packet.mss = 0; }), at_work)});
}

TEST_CASE("of two tools the one that differs from the clients is stopped") {
    Office office = office_for();
    run_server(office);
    Flood flood = flood_at(server)
                      .add(office, syns_by(without_options), at_work)
                      .add(office, syns_by({}), at_work);
    flood.is_partly_filtered = true;
    CHECK(only_row(judge(office, {flood})).get<FloodFilter>("filter").covers.value() ==
          Approx(0.5).margin(0.05));
}

TEST_CASE("a rule works in the framing of its flood") {
    struct Case {
        std::string_view tags;
        bool has_ip_options = false;
    };
    const Cases<Case> cases{
        {"a VLAN tag", {"\x81\0\0\7"sv}},
        {"two VLAN tags", {"\x88\xa8\0\5\x81\0\0\7"sv}},
        {"a VN-Tag and a VLAN tag", {"\x89\x26\0\0\0\0\x81\0\0\7"sv}},
        {"IP options", {{}, true}},
        {"IP options behind a VN-Tag", {"\x89\x26\0\0\0\0"sv, true}},
    };
    const Host target = GENERATE(server, host("2001:db8::10"));
    for_each_case(cases, [&](Office& office, const Case& row) {
        run_server(office, target);
        Flood flood = flood_at(target).add(office, syns_by(without_options), at_work);
        flood.unfiltered.clear();
        for (const Vector& vector : {reflection("ntp"), pings()})
            flood.add(office, vector, at_work);
        for (Packet& packet : flood.packets) {
            packet.tags = row.tags;
            packet.has_ip_options = row.has_ip_options;
        }
        judge(office, {flood});
    });
}

TEST_CASE("a flow's key does not decide what its packets are") {
    const auto shots = [](const std::string& name,
                          const std::function<Packet(double, Host, Host)>& make) {
        return Vector{{name}, [make](Random&) -> Vector::Shot {
                          return [make](Flood& flood, double time, Host from, Host to) {
                              flood.packets += make(time, from, to);
                          };
                      }};
    };
    const Cases<std::pair<Vector, std::string>> cases{
        {"port 0",
         {shots("udp",
                [](double time, Host from, Host to) {
                    return udp(time, {from, 0}, {to, 0}, 500);
                }),
          "udp src port 0 and udp dst port 0"}},
        {"echo replies",
         {shots("icmp",
                [](double time, Host from, Host to) { return icmp(time, from, to, 0, 0, 100); }),
          "icmp[icmptype] == 0 and ip[2:2] == 128"}},
    };
    for_each_case(cases, [](Office& office, const auto& row) {
        const Report report = judge(office, {flood_at(server).add(office, row.first, at_work)});
        CHECK(pcap_filter_of(only_row(report)) == "dst host 192.0.2.10 and " + row.second);
    });
}

TEST_CASE("a rule against DNS reflection spares the resolver") {
    Office office = office_for();
    run_server(office);
    const Flood flood = flood_at(server).add(office, reflection("dns", Range{60, 1400}), at_work);
    const auto filter = only_row(judge(office, {flood})).get<FloodFilter>("filter");
    CHECK(filter.pcap == "dst host 192.0.2.10 and udp src port 53 and not src host 198.51.100.53");

    // The routes' sources must be all addresses but that one.
    std::uint64_t addresses = 0;
    const std::regex source("src ([^;]+);");
    for (std::sregex_iterator each(filter.flowspec.begin(), filter.flowspec.end(), source), end;
         each != end; ++each) {
        const Network network = Network::parse((*each)[1].str()).value();
        CHECK_FALSE(network.contains(address_of(resolver)));
        addresses += 1ULL << (32 - network.length());
    }
    CHECK(addresses == UINT32_MAX);
}

TEST_CASE("forged traffic gets no rule against the host that it imitates") {
    struct Case {
        Vector vector;
        Host forged;
        Packet needed; ///< What that host sends next.
    };
    Packet next_syn = tcp(0, {partner, 50000}, {server, 443}, syn);
    next_syn.mss = 1460;
    const Cases<Case> cases{
        {"the resolver, with long answers",
         {reflection("dns"), resolver, udp(0, {resolver, 53}, {server, 50000}, 1200)}},
        {"a client's SYNs", {syns_by({}), partner, next_syn}},
        {"a client's ACKs",
         {segments("ack", {{ack}, {443}}), partner, tcp(0, {partner, 50000}, {server, 443}, ack)}},
        {"a tunnel's peer",
         {datagrams({.ports = {51820}, .sizes = {1400, 1400}}), partner,
          udp(0, {partner, 40001}, {server, 51820}, 1400)}},
    };
    // The host was last heard from ten minutes before, and the flood comes from it alone or from
    // others too.
    const int other_sources = GENERATE(0, 3);
    for_each_case(cases, [&](Office& office, const Case& row) {
        office.connection(0, partner, {server, 443});
        office.exchange(0, {partner, 40000}, {server, 51820}, 148, 92);
        office.query(0, server, {resolver, 53});
        for (const double time : office.random.moments(20, 610, 595))
            office.connection(time, office.stranger(), {server, 443});
        Flood flood = flood_at(server).add(office, row.vector, {600, 4, 6000, 1 + other_sources});
        const Host first = flood.packets.front().from.host;
        for (Packet& packet : flood.packets)
            packet.from.host = packet.from.host == first ? row.forged : packet.from.host;

        const Report report = Replay(office.packets + flood.packets).report();
        REQUIRE(named(report).contains(verdict_on(flood)));
        for (const char* list : {"suspects", "incidents"}) {
            const std::string filter =
                pcap_filter_of(*report.row_about(list, flood.target.address));
            CAPTURE(list, filter);
            CHECK((filter.empty() || matching({row.needed}, filter).empty()));
            CHECK(filter.empty() == (other_sources == 0));
        }
    });
}

TEST_CASE("a flood across a network gets no rule against the peer of one host there") {
    Office office = office_for();
    office.connection(0, server, {partner, 5432});
    run_server(office, server + 1);
    Flood flood =
        Flood{Network::parse("192.0.2.0/24").value()}.add(office, syns_by({}), {6, 3, 6000, 30});
    const Host first = flood.packets.front().from.host;
    for (Packet& packet : flood.packets)
        packet.from.host = packet.from.host == first ? partner : packet.from.host;
    const std::string filter =
        pcap_filter_of(only_row(Replay(office.packets + flood.packets).report()));
    CHECK_THAT(filter, ContainsSubstring("src host") && !ContainsSubstring(text(partner)));
}

TEST_CASE("a rule at the port of DHCP's client spares the server's answers") {
    Office office = office_for();
    const Flood flood =
        flood_at(server).add(office, datagrams({.ports = {68}, .sizes = {300, 300}}), at_work);
    CHECK(matching({udp(0, {partner, 67}, {server, 68}, 300)},
                   pcap_filter_of(only_row(judge(office, {flood}))))
              .empty());
}

TEST_CASE("no rule matches a trusted host") {
    const int hosts = GENERATE(1, 300);
    Office office = office_for();
    std::string directives = "topn_syn 20\ntrusted 2001:db8::/32\n";
    Packets trusted;
    for (int number = 0; number < hosts; ++number) {
        trusted += udp(0, {partner + 3 * number, 123}, {server, 40000}, 440);
        directives += "trusted " + text(trusted.back().from.host) + "\n";
    }
    Flood flood = flood_at(server).add(office, reflection("ntp"), at_work);
    CHECK(
        matching(trusted, pcap_filter_of(only_row(judge(office, {flood}, {directives})))).empty());
}

// With so many targets the trace has only a few packets of each, which share their ports by chance.
TEST_CASE("a few traced packets do not make a rule") {
    const bool is_crafted = GENERATE(false, true);
    Office office = office_for();
    Packets packets;
    for (int number = 0; number < (is_brief() ? 5 : 90); ++number)
        packets +=
            flood_at(host("10.0.0.1") + (number << 16))
                .add(office,
                     segments("syn", {.flags = {syn},
                                      .craft = is_crafted ? Craft(without_options) : nullptr}),
                     {0, 4, 1500})
                .packets;
    const Report report = Replay(packets).report();
    for (const char* list : {"suspects", "incidents"}) {
        REQUIRE_FALSE(report.rows(list).empty());
        for (const Row& flood : report.rows(list)) {
            CAPTURE(list, pcap_filter_of(flood));
            CHECK(flood.get<FloodFilter>("filter").covers.value() ==
                  Approx(is_crafted ? 1 : 0).margin(0.02));
            CHECK_THAT(pcap_filter_of(flood), !ContainsSubstring("src port"));
        }
    }
}

/// The incident's filter at the end of each second.
std::vector<std::string> filters_by_second(const Packets& packets, int seconds) {
    std::vector<std::string> filters(seconds);
    for (const Report& report : Replay(packets).reports(1))
        if (const auto second = std::size_t(second_of(report.start));
            second < filters.size() && !report.rows("incidents").empty())
            filters[second] = pcap_filter_of(only_row(report, "incidents"));
    return filters;
}

TEST_CASE("a rule follows a long flood within two seconds of a change") {
    const Cases<std::pair<Vector, Vector>> cases{
        {"another vector", {reflection("ntp"), syns_by(without_options)}},
        {"other headers",
         {syns_by(without_options), syns_by([](Packet& packet, Random&) { packet.window = 0; })}},
        {"another port", {datagrams({.ports = {80}}), datagrams({.ports = {81}})}},
        {"from what no rule can stop", {acks, reflection("ssdp")}},
    };
    for_each_case(cases, [](Office& office, const auto& row) {
        run_server(office, server, 50);
        const Flood before = flood_at(server).add(office, row.first, {5, 40, 1500});
        const Flood after = flood_at(server).add(office, row.second, {45, 4, 1500});
        const auto filters = filters_by_second(
            office.packets + before.packets + before.answers + after.packets + after.answers, 49);
        CAPTURE(filters[44], filters[46]);
        CHECK(filters[10] == filters[44]);
        REQUIRE_FALSE(filters[46].empty());
        CHECK(matching(after.packets, filters[46]).size() == after.packets.size());
        CHECK(matching(office.packets, filters[46]).empty());
    });
}

TEST_CASE("a flood of more vectors than a filter has rules leaves the filter steady") {
    Office office = office_for();
    Packets packets;
    for (const int port : {17, 19, 69, 111, 123, 137, 161, 389, 427, 520, 1434, 1900, 3283, 3702})
        for (const double time : office.random.moments(300, 8))
            packets += udp(time, {office.stranger(), port}, {server, office.port()}, 900);
    const auto filters = filters_by_second(packets, 8);
    CHECK_THAT(filters[3], ContainsSubstring("udp src port"));
    CHECK(std::ranges::count(filters, filters[3]) >= 5);
}

// The clients' SYNs are dropped by the rule, so they never show a handshake, only their retries.
TEST_CASE("a rule is withdrawn when clients begin to retry under it") {
    const bool is_replayed = GENERATE(false, true);
    Office office = office_for();
    run_server(office, server, 40);
    Packets packets = flood_at(server)
                          .add(office, syns_by(without_options), {5, is_replayed ? 2.5 : 35, 1500})
                          .packets;
    if (is_replayed) { // A flood that repeats itself is no client.
        for (std::size_t i = 0; packets[i].time + 2.5 < 40; ++i) {
            packets += Packet(packets[i]);
            packets.back().time += 2.5;
        }
    } else {
        for (const double time : office.random.moments(20, 37, 30)) {
            Packet attempt = tcp(time, {office.stranger(), office.port()}, {server, 443}, syn);
            for (const double delay : {0, 1, 2}) {
                attempt.time += delay;
                packets += attempt;
            }
        }
    }
    const auto filters = filters_by_second(office.packets + packets, 40);
    CHECK_THAT(filters[29], ContainsSubstring("ip[2:2] == 40"));
    for (int second = 36; second < 40; ++second)
        CHECK((filters[second] == filters[29]) == is_replayed);
}

} // namespace
} // namespace weir::scenes
