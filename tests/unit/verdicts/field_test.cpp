// Kinds of traffic that monitors misjudge on real networks. Each row runs with a few seeds.
#include "tests/tools/scenes/logins.hpp"
#include "tests/unit/verdicts/judge.hpp"
#include "user/services/past/past.hpp"

namespace weir::scenes {
namespace {

using Hire = Actor (*)(Office&);

template <Server (*Make)(Office&)>
Actor serving(Office& office) {
    return Make(office).serve;
}

TEST_CASE("honest programs make no suspect") {
    const Cases<std::pair<Hire, double>> cases{
        {"an IPFS node", {ipfs_node, 180}},
        {"a tailnet", {tailnet_node, 120}},
        {"a laptop with broken IPv6", {happy_eyeballs, 200}},
        {"Prometheus with sidecars", {prometheus, 65}},
        {"GitOps that polls by SSH", {gitops_poller, 180}},
        {"a router's ARP", {router, 60}},
        {"direct return", {serving<direct_return_server>, 40}},
        {"direct return for the web", {serving<direct_return_web_server>, 40}},
        {"a collector", {serving<collector>, 40}},
        {"an NTP pool server", {serving<ntp_pool_server>, 56}},
        {"lame delegations", {resolver_with_lame_delegations, 60}},
        {"a game's server browser", {server_browser, 50}},
        {"WebRTC and TURN", {webrtc_calls, 120}},
        {"a speed test", {speed_tests, 45}},
        {"QUIC downloads", {quic_downloads, 45}},
        {"one long media stream", {media_stream, 50}},
    };
    for_each_case_and_seed(cases, [](Office& office, const auto& row) {
        const auto [hire, seconds] = row;
        office.work(seconds, 0.02);
        hire(office)({0, seconds});
        check_verdicts(office.packets, {});
    });
}

TEST_CASE("a sudden crowd of real clients is no flood") {
    const Cases<Server (*)(Office&)> cases{
        {"web", web_server}, {"direct return", direct_return_web_server}, {"dns", dns_server}};
    for_each_case_and_seed(cases, [](Office& office, const auto& make) {
        office.work(42, 0.02);
        const Server server = make(office);
        server.serve({0, 40});
        server.serve({40, 42, office.random.uniform(1200, 2000) / server.rate});
        check_verdicts(office.packets, {});
    });
}

TEST_CASE("the clients of a server that is down are no flood") {
    const Cases<bool> cases{{"weir saw it answer", true}, {"it was down from the start", false}};
    for_each_case_and_seed(cases, [](Office& office, bool had_answered) {
        office.work(20, 0.1);
        const End server{office.host(), office.random.one_of({443, 5432})};
        const double rate = office.random.uniform(150, 500), end = had_answered ? 5 : 0;
        for (const double time : office.random.moments(rate, 20))
            if (time < end)
                office.connection(time, office.stranger(), server);
            else
                call_in_vain(office, time, office.stranger(), server);
        const Replay replay(office.packets);
        CHECK(named(replay.report()) == Texts{});
        CHECK(of_kinds(replay.events(), {"outage"}).size() == (had_answered ? 1 : 0));
    });
}

TEST_CASE("a host that many probes begin to ping is no flood's target") {
    Office office = office_for();
    office.work(40, 0.1);
    const Host anchor = office.host();
    for (const double time : office.random.moments(100, 40, 10))
        office.ping(time, office.stranger(), anchor);
    check_verdicts(office.packets, {});
}

TEST_CASE("newcomers who do what the old clients do are no flood") {
    Office office = office_for();
    const End game{office.host(), 25565};
    for (int player = 0; player < 65; ++player) // Each sends a few dozen short segments a second.
        office.connection(player < 5 ? 0 : 40, office.stranger(), game,
                          {.rounds = player < 5 ? 2000 : 200});
    check_verdicts(office.packets, {});
}

TEST_CASE("a crowd whose requests are very short is not idle") {
    Office office = office_for();
    const Server web = web_server(office);
    web.serve({0, 42});
    for (const double time : office.random.moments(500, 42, 40)) {
        Connection visit = office.open(office.stranger(), web.end);
        office.packets += Packets{visit.up(time, syn), visit.down(time + 0.001, syn | ack),
                                  visit.up(time + 0.002, ack), visit.up(time + 0.003, ack, 18),
                                  visit.down(time + 0.004, ack, 300)};
    }
    check_verdicts(office.packets, {});
}

TEST_CASE("a download through a VPN is no reflection") {
    Office office = office_for();
    const End client{office.host(), office.port()},
        vpn{office.stranger(), office.random.one_of({1194, 4500, 51820})};
    for (const double time : ticks_in({0, 4}, 1.0 / 1500))
        office.exchange(time, client, vpn, 96, 1452);
    check_verdicts(office.packets, {});
}

TEST_CASE("our own cameras are no flood") {
    Office office = office_for();
    office.work(12, 0.3);
    for (int camera = 1; camera <= 12; ++camera)
        for (const double time : ticks_in({8, 12}, 1.0 / 300))
            office.packets += udp(time, {host("10.0.1.0") + camera, 5004},
                                  {host("10.0.0.5"), 5000 + 2 * camera}, 1316);
    check_verdicts(office.packets, {});
}

TEST_CASE("one sampled flow that stands for many is no flood") {
    const auto [flows, weight] = GENERATE(table<int, std::uint32_t>({{1, 500}, {500, 1}}));
    const Sample sample{.config = config_of("")};
    services::ServiceMemory memory;
    services::Past past;
    const auto is_overrun = [&](std::uint32_t now, FlowSample others) {
        FlowSample stray;
        return !past.weigh({sample, now, {}, memory, 1000, [](const auto&) { return false; }},
                           stray, others)
                    .overrun.empty();
    };
    WeightedFlow visit{.key = {.sport = 40000, .dport = 443, .proto = PROTO_TCP},
                       .own = {5, 900},
                       .vector = weir::Vector::ack,
                       .is_new = 1,
                       .has_spoken = 1,
                       .was_served = 1};
    for (std::uint32_t now = 1; now < 60; ++now)
        REQUIRE_FALSE(is_overrun(now, {visit}));
    visit.has_spoken = visit.was_served = 0;
    visit.weight = weight;
    CHECK(is_overrun(60, FlowSample(flows, visit)) == (weight == 1));
}

TEST_CASE("a scanner that repeats its scan is named each time") {
    Office office = office_for();
    const Attempts attempts = port_scan(office.stranger(), office.host(), 200);
    for (int round = 0; round < 5; ++round) {
        Packets probes = scan(dropped_syn, attempts, 60 * round + 1, 5);
        for (Packet& probe : probes)
            probe.from.port += round;
        office.packets += probes;
    }
    CHECK(named(Replay(office.packets).reports(60).back()) ==
          Texts{"port-scan " + text(attempts[0].from)});
}

TEST_CASE("logins that weir cannot read") {
    Office office = office_for();
    const Host client = office.stranger(), server = office.host();
    Texts verdicts{"guessing " + text(client)};
    SECTION("SSH in one direction") {
        for (const double time : ticks_in({0, 60}, 0.3))
            ssh_login(office, time, client, {server, 22}, {Outcome::refused, 0, 1});
        std::erase_if(office.packets, [&](const Packet& each) { return each.from.host == server; });
    }
    SECTION("RDP at a bot's pace") {
        for (const double time : ticks_in({0, 600}, 6))
            office.connection(time, client, {server, 3389}, {2});
    }
    SECTION("a health check of RDP") {
        for (const double time : ticks_in({0, 600}, 6)) {
            Connection check = office.open(client, {server, 3389});
            office.packets +=
                Packets{check.up(time, syn), check.down(time + 0.01, syn | ack),
                        check.up(time + 0.02, ack, 19), check.down(time + 0.03, ack, 19),
                        check.up(time + 0.04, fin | ack)};
        }
        verdicts.clear();
    }
    check_verdicts(office.packets, verdicts);
}

struct Siege {
    Server (*make)(Office&);
    FloodPlotter plot;
    Range rates{2000, 3500};
    double ramp = 0;
};

TEST_CASE("a flood that its service's past gives away") {
    const Cases<Siege> cases{
        {"forged handshakes", {web_server, forged_handshakes}},
        {"middleboxes", {web_server, middlebox_reflection}},
        {"pages", {web_server, page_flood, {400, 900}}},
        {"idle connections", {web_server, idle_connections, {400, 900}}},
        {"at a collector", {collector, datagrams_at_collector}},
        {"at a server with direct return",
         {direct_return_server, datagrams_at_collector, {3500, 5000}}},
        {"game queries", {game_server, game_queries}},
        {"one sender at a game", {game_server, stream_from_one_sender}},
        {"a slow ramp of streams", {web_server, streams_from_bots, {3000, 3500}, 30}},
        {"a slow ramp of queries", {game_server, game_queries, {2200, 2500}, 20}},
        {"water torture", {dns_server, water_torture}},
        {"an open resolver", {dns_server, open_resolver}},
    };
    for_each_case_and_seed(cases, [](Office& office, const Siege& row) {
        const Surge surge{office.random.uniform(35, 40), row.ramp + 3,
                          double(office.random.between(row.rates)), row.ramp};
        office.work(surge.start + surge.seconds + 2, 0.02);
        const Server server = row.make(office);
        server.serve({0, surge.start + surge.seconds + 2});
        check_plot(office.packets, row.plot(office, server, surge));
    });
}

TEST_CASE("the victim of our open resolver is named with that resolver") {
    Office office = office_for();
    const Server dns = dns_server(office);
    const Plot plot = open_resolver(office, dns, {});
    found_in(check_plot(office.packets, plot).text("evidence"),
             "sent by " + text(dns.end.host) + "$");
}

TEST_CASE("a plain flood is named in a capture that holds nothing else") {
    const Cases<FloodPlotter> cases{{"reflection from an unlisted port", unlisted_reflection},
                                    {"forged handshakes", forged_handshakes},
                                    {"middleboxes", middlebox_reflection}};
    for_each_case_and_seed(cases, [](Office& office, FloodPlotter plot) {
        check_plot(office.packets,
                   plot(office, web_server(office), {0, 1.5, office.random.uniform(2000, 6000)}));
    });
}

TEST_CASE("short datagrams from forged sources are a flood from the first second") {
    const Cases<Datagrams> cases{{"at port 80", {.ports = {80}, .sizes = {20, 400}}},
                                 {"at DNS's", {.ports = {53}, .sizes = {40, 40}}}};
    for_each_case(cases, [](Office& office, const Datagrams& row) {
        office.work(3);
        const End target{office.host(), row.ports[0]};
        for (const double time : office.random.moments(3000, 3))
            office.packets += udp(time, {office.stranger(), office.port()}, target,
                                  office.random.between(row.sizes));
        check_verdicts(office.packets, {"flood-target " + text(target.host)});
    });
}

TEST_CASE("forged handshakes hide nothing else") {
    for_each_case_and_seed(Cases<FloodPlotter>{{"middleboxes", middlebox_reflection}},
                           [](Office& office, FloodPlotter plot) {
                               office.work(8, 0.3);
                               const Plot flood = plot(office, web_server(office), {3, 4, 2000}),
                                          scan = udp_port_scan(office, 4);
                               const Report report = Replay(office.packets).report();
                               CHECK(named(report) == Texts{flood.verdict, scan.verdict});
                               CHECK(report.warnings == std::vector<std::string>{});
                           });
}

TEST_CASE("guessing at the pace of real bots") {
    const Cases<Plot (*)(Office&, double)> cases{
        {"one host", guessing_at_real_pace}, {"a subnet that takes turns", guessing_from_subnet}};
    for_each_case_and_seed(cases, [](Office& office, const auto& plot) {
        office.work(300, 0.005);
        check_plot(office.packets, plot(office, 0));
    });
}

TEST_CASE("nothing that speaks for a NAT hides its sweep") {
    struct Case {
        int port;
        bool of_its_sites; ///< It sweeps the very hosts that it has looked up and talked with.
    };
    const Cases<Case> cases{{"SMB at a /24", {445, false}},
                            {"SMB at its own sites", {445, true}},
                            {"the port that it uses most", {443, false}}};
    for_each_case_and_seed(cases, [](Office& office, const Case& row) {
        const Host nat = office.host(), resolver = office.stranger();
        const std::vector<Host> sites = office.strangers(200), file_servers = office.strangers(40);
        for (const double time : office.random.moments(100, 20)) {
            const Host site = office.random.one_of(sites);
            office.look_up(time, nat, resolver, site);
            office.connection(time + 0.07, nat, {site, 443});
            if (office.random.chance(0.2))
                office.connection(time, nat, {office.random.one_of(file_servers), 445});
        }
        const std::vector<Host> swept =
            row.of_its_sites ? sites : hosts_from(office.stranger() >> 8 << 8, 100);
        office.packets += scan(dropped_syn, sweep(nat, swept, row.port), 10, 8);
        check_verdicts(office.packets, {"address-scan " + text(nat)});
    });
}

TEST_CASE("a host that sweeps its own subnet is no router") {
    Office office = office_for();
    const Host worm = host("192.168.7.23");
    for (double time = 0; const Host neighbour : hosts_from(host("192.168.7.30"), 200)) {
        time += 0.02;
        if (neighbour % 50 == 0)
            office.packets += refused_syn(time, worm, {neighbour, 445});
        else
            for (const double wait : {0.0, 1.02, 2.05})
                office.packets += arp_request(time + wait, worm, neighbour);
    }
    check_verdicts(office.packets, {"address-scan " + text(worm)});
}

TEST_CASE("a stranger's DNS answers excuse no sweep") {
    Office office = office_for();
    office.work(10, 0.1);
    const Host scanner = office.stranger(), resolver = office.host(),
               accomplice = office.stranger();
    const std::vector<Host> hosts = hosts_from(office.address(0), 100);
    for (const Host each : hosts)
        office.look_up(1, resolver, accomplice, each);
    check_verdicts(office.packets + scan(dropped_syn, sweep(scanner, hosts, 8080), 3, 5),
                   {"address-scan " + text(scanner)});
}

TEST_CASE("a load test from a host at home is no flood") {
    Office office = office_for();
    const Server web = web_server(office);
    web.serve({0, 42});
    const Host tester = office.host();
    for (const double time : office.random.moments(1000, 42, 40))
        office.connection(time, tester, web.end);
    CHECK(named(Replay(office.packets, "suspects on\nhome 198.18.0.0/15\n").report()) == Texts{});
    CHECK(named(Replay(office.packets, "suspects on\nhome " + text(web.end.host) + "/32\n")
                    .report()) == Texts{"flood-target " + text(web.end.host)});
}

} // namespace
} // namespace weir::scenes
