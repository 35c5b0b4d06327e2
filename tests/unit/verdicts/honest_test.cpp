// Traffic that looks like an attack, and is none. Each case is a function that stages it.
#include "tests/unit/cases.hpp"

namespace weir::scenes {
namespace {

using Stage = void (*)(Office&);

/// Ten seconds of times, at a rate within that range.
std::vector<double> busy_moments(Office& office, Range rates) {
    return office.random.moments(office.random.between(rates), 10);
}

void a_busy_resolver(Office& office) {
    const Host resolver = office.host();
    office.resolve(resolver, 10, office.random.between(500, 1000));
}

void serve_by_tcp(Office& office, Host server) {
    for (const double time : busy_moments(office, {200, 300}))
        office.connection(time, office.stranger(), {server, 443}, {3});
}

void serve_by_quic(Office& office, Host server) {
    for (const double time : busy_moments(office, {200, 300})) {
        const Host client = office.stranger();
        office.quic(time, client, server, office.random.between(2, 8));
    }
}

void a_web_and_quic_server(Office& office) {
    const Host server = office.host();
    serve_by_tcp(office, server);
    serve_by_quic(office, server);
}

void a_nat(Office& office) {
    Random& random = office.random;
    const Host nat = office.host();
    const std::vector<Host> sites = office.strangers(3000);
    for (const double time : random.moments(200, 10)) {
        const End site{random.popular(sites), random.popular({443, 443, 443, 80, 993, 5223, 22})};
        office.query(time, nat, {sites.back(), 53});
        if (random.chance(0.02))
            office.packets += dropped_syn(time, nat, site);
        else
            office.connection(time, nat, site);
    }
}

void a_crawler(Office& office) {
    const Host crawler = office.host();
    for (const double time : office.random.moments(150, 10)) {
        const End site{office.stranger(), 443};
        if (office.random.chance(0.05))
            office.packets += dropped_syn(time, crawler, site);
        else
            office.connection(time, crawler, site, {4});
    }
}

void passive_ftp(Office& office) {
    const Host client = office.host(), server = office.stranger();
    office.connection(0, client, {server, 21}, {.rounds = 300});
    for (const double time : office.random.moments(30, 10))
        office.connection(time, client, {server, office.port()}, {6});
}

void a_fast_download(Office& office) {
    const Host client = office.host();
    office.connection(6, client, {office.stranger(), 443}, {50'000, 1.0 / 40'000});
}

void tries_at_one_closed_port(Office& office) {
    const Host client = office.stranger(), server = office.host();
    for (int number = 0; number < 100; ++number) {
        office.packets += tcp(number / 10.0, {client, office.port()}, {server, 8080}, syn);
        office.packets += reply_to(office.packets.back(), rst | ack);
    }
}

void a_sudden_crowd(Office& office) {
    const Host server = office.host();
    office.serve(server, 10, 3);
    for (const double time : office.random.moments(office.random.between(1500, 2500), 9, 7))
        office.connection(time, office.stranger(), {server, 443}, {2});
}

void one_fast_udp_stream(Office& office) {
    const End from{office.stranger(), office.port()}, to{office.host(), office.port()};
    for (int number = 0; number < 100'000; ++number)
        office.packets += udp(7 + number / 50'000.0, from, to, 1316);
}

void backscatter(Office& office) {
    const End attacked{office.stranger(), 80};
    for (const double time : office.random.moments(300, 10)) {
        const End forged_end{office.address(office.random.between(0, 1023)), office.port()};
        office.packets += tcp(time, attacked, forged_end, office.random.one_of({syn, rst}) | ack);
    }
}

void a_traceroute_of_64_hops(Office& office) {
    const Host tracer = office.host(), far = office.stranger();
    const std::vector<Host> routers = office.strangers(10);
    for (int number = 0; number < 192; ++number) {
        Packet probe = udp(1 + number / 50.0, {tracer, office.port()}, {far, 33434 + number}, 32);
        probe.ttl = 1 + number / 3;
        office.packets += probe;
        if (probe.ttl > std::ssize(routers))
            continue;
        Packet expired = bounce(probe, Unreachable::ttl);
        expired.time = probe.time + 0.01;
        expired.from.host = routers.at(probe.ttl - 1);
        office.packets += expired;
    }
}

void answers_to_multicast_searches(Office& office) {
    const End device{office.host(), 1900}, group{host("239.255.255.250"), 1900};
    std::vector<Host> seekers(office.random.between(100, 200));
    std::ranges::generate(seekers, [&] { return office.host(); });
    for (const double time : office.random.moments(40, 10)) {
        const End seeker{office.random.one_of(seekers), office.port()};
        office.packets += udp(time, seeker, group, 130);
        office.packets += udp(time + 0.1, device, seeker, 320);
    }
}

/// Three rounds of 500 targets, a minute apart. After the first, 70 of the targets are down.
void monitor(Office& office, const std::function<void(double time, Host target, bool up)>& check) {
    const std::vector<Host> targets = office.strangers(500);
    const std::vector<int> down = office.random.some(70, {0, 499});
    for (int minute = 0; minute < 3; ++minute)
        for (int number = 0; number < 500; ++number)
            check(60 * minute + number / 50.0, targets.at(number),
                  minute == 0 || std::ranges::count(down, number) == 0);
}

void a_monitor_that_pings(Office& office) {
    const Host station = office.host();
    monitor(office,
            [&](double time, Host target, bool up) { office.ping(time, station, target, up); });
}

void a_monitor_that_connects(Office& office) {
    const Host station = office.host();
    monitor(office, [&](double time, Host target, bool up) {
        if (up) {
            office.connection(time, station, {target, 443});
            return;
        }
        Packet attempt = office.open(station, {target, 443}).up(time, syn);
        for (const double wait : {0, 1, 3}) {
            attempt.time = time + wait;
            office.packets += attempt;
        }
    });
}

void a_health_check_twice_a_second(Office& office) {
    const Host checker = office.stranger(), server = office.host();
    for (int number = 0; number < 1200; ++number)
        office.connection(number / 2.0, checker, {server, 80});
}

void a_bittorrent_client(Office& office) {
    Random& random = office.random;
    const Host client = office.host();
    for (const double time : busy_moments(office, {30, 60})) {
        const End peer{office.stranger(), random.between(1025, 65535)};
        if (random.chance(0.5))
            office.connection(time, client, peer, {random.between(1, 12)});
        else
            office.packets += (random.chance(0.5) ? refused_syn : dropped_syn)(time, client, peer);
    }
}

void a_bittorrent_client_on_udp(Office& office) {
    const End client{office.host(), 51413};
    for (const double time : busy_moments(office, {30, 60})) {
        const End peer{office.stranger(), office.random.between(1025, 65535)};
        office.packets += udp(time, client, peer, 20);
        if (office.random.chance(0.5))
            continue;
        for (int turn = 1; turn < 8; ++turn) {
            office.packets += udp(time + turn / 20.0, peer, client, 1400);
            office.packets += udp_reply_to(office.packets.back(), 20, 0.001);
        }
    }
}

void stun_answers(Office& office) {
    const Host server = office.stranger(), nat = office.host();
    for (int number = 0; number < 120; ++number)
        office.packets += udp(number / 1000.0, {server, 3478}, {nat, 40000 + number}, 32);
}

void rtp_to_60_listeners(Office& office) {
    const Host sender = office.host(), first = office.stranger() >> 8 << 8 | 1;
    for (int number = 0; number < 1200; ++number)
        office.packets += udp(number / 1000.0, {sender, 5004}, {first + number % 60, 5004}, 172);
}

/// No length of period may make a suspect of them.
void check_silence(const Packets& packets) {
    const Replay replay(packets);
    const Report whole = replay.report();
    REQUIRE(whole.totals.all.packets == packets.size());
    REQUIRE(whole.list("suspects") != nullptr);
    CHECK(named(whole) == Texts{});
    CHECK(named(replay.reports(30)) == Texts{});
    CHECK(named(replay.reports(1)) == Texts{});
}

TEST_CASE("no suspect in a working office") {
    const Cases<Stage> cases{
        {"a busy resolver", a_busy_resolver},
        {"a web and QUIC server", a_web_and_quic_server},
        {"a NAT", a_nat},
        {"a crawler", a_crawler},
        {"passive FTP", passive_ftp},
        {"a fast download", a_fast_download},
        {"tries at one closed port", tries_at_one_closed_port},
        {"a sudden crowd", a_sudden_crowd},
        {"one fast UDP stream", one_fast_udp_stream},
        {"backscatter", backscatter},
        {"a traceroute of 64 hops", a_traceroute_of_64_hops},
        {"answers to multicast searches", answers_to_multicast_searches},
        {"a monitor that pings", a_monitor_that_pings},
        {"a monitor that connects", a_monitor_that_connects},
        {"a health check twice a second", a_health_check_twice_a_second},
        {"a BitTorrent client", a_bittorrent_client},
        {"a BitTorrent client on UDP", a_bittorrent_client_on_udp},
    };
    for_each_case(cases, [](Office& office, Stage stage) {
        office.work(10);
        stage(office);
        check_silence(office.packets);
    });
}

TEST_CASE("no suspect in one direction") {
    const Cases<Stage> cases{
        {"a web server", [](Office& office) { serve_by_tcp(office, office.host()); }},
        {"a fast download", a_fast_download},
        {"a busy resolver", a_busy_resolver},
        {"a QUIC server", [](Office& office) { serve_by_quic(office, office.host()); }},
    };
    for_each_case(cases, [](Office& office, Stage stage) {
        office.work(10);
        stage(office);
        for (const bool inbound : {true, false}) {
            CAPTURE(inbound);
            Packets seen = office.packets;
            std::erase_if(seen,
                          [&](const Packet& each) { return office.is_inbound(each) != inbound; });
            check_silence(seen);
        }
    });
}

/// No handshake is in view, so nothing tells whether answers would be.
void older_downloads(Office& office, bool only_acks) {
    const Host local = office.host();
    for (const Host peer : office.strangers(20)) {
        Connection download =
            only_acks ? office.open(peer, {local, 443}) : office.open(local, {peer, 443});
        for (const double time : office.random.moments(300, 5)) {
            const Packet data = download.down(time, ack, 1400);
            office.packets += only_acks ? download.up(time, ack) : data;
        }
    }
}

TEST_CASE("no suspect with nothing around it") {
    const Cases<Stage> cases{
        {"STUN answers", stun_answers},
        {"RTP to 60 listeners", rtp_to_60_listeners},
        {"a traceroute of 64 hops", a_traceroute_of_64_hops},
        {"the data of older downloads", [](Office& office) { older_downloads(office, false); }},
        {"the ACKs of older downloads", [](Office& office) { older_downloads(office, true); }},
    };
    for_each_case(cases, [](Office& office, Stage stage) {
        stage(office);
        check_silence(office.packets);
    });
}

} // namespace
} // namespace weir::scenes
