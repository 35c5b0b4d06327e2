#include "tests/tools/scenes/actors.hpp"

#include <cmath>

#include "tests/tools/scenes/logins.hpp"

namespace weir::scenes {
namespace {

/// Peers tell each other their private addresses too, which lead nowhere.
Host private_address(Random& random) {
    return host("10.0.0.0") + random.bits(24);
}

/// Both ends send, `rounds` times and `gap` apart.
void talk(Office& office, double time, End near, End far, int rounds, double gap) {
    for (int round = 0; round < rounds; ++round)
        office.exchange(time + round * gap, near, far, office.random.between(90, 300),
                        office.random.between(90, 1250));
}

} // namespace

std::vector<double> moments_in(Office& office, Stretch stretch, double rate) {
    return office.random.moments(rate * stretch.load, stretch.end, stretch.start);
}

std::vector<double> ticks_in(Stretch stretch, double period, double phase) {
    std::vector<double> times;
    for (auto tick = std::llround(std::ceil((stretch.start - phase) / period));
         phase + double(tick) * period < stretch.end; ++tick)
        times.push_back(phase + double(tick) * period);
    return times;
}

void call_in_vain(Office& office, double time, Host client, End server) {
    Packet attempt = office.open(client, server).up(time, syn);
    for (const double wait : {0.0, 1.02, 3.04}) {
        attempt.time = time + wait;
        office.packets += attempt;
    }
}

Actor ipfs_node(Office& office) {
    Random& random = office.random;
    const End node{office.host(), random.one_of({4001, 30303, 8333, 6881})};
    return [&, node, rate = random.uniform(1.5, 4),
            reachable = random.uniform(0.4, 0.6)](Stretch stretch) {
        for (const double time : random.moments(rate, stretch.end, stretch.start)) {
            const End peer{office.stranger(),
                           random.chance(0.7) ? node.port : random.between(1025, 65535)};
            if (random.chance(reachable)) {
                talk(office, time, node, peer, 4, 0.1);
                continue;
            }
            const End absent{random.chance(0.5) ? private_address(random) : peer.host, peer.port};
            for (const double wait : {0.0, 0.2, 0.6})
                office.packets += udp(time + wait, node, absent, 1252);
            call_in_vain(office, time + 0.25, node.host, absent);
        }
    };
}

Actor tailnet_node(Office& office) {
    Random& random = office.random;
    const End node{office.host(), random.one_of({41641, 9993, 4242})};
    return [&, node, rate = random.uniform(0.4, 1)](Stretch stretch) {
        for (const double time : random.moments(rate, stretch.end, stretch.start)) {
            talk(office, time, node, {office.stranger(), node.port}, 5, 3);
            for (int candidates = random.between(2, 3); candidates > 0; --candidates) {
                const End candidate{private_address(random), node.port};
                for (const double wait : {0, 5, 10})
                    office.packets += udp(time + wait, node, candidate, 124);
            }
        }
    };
}

Actor happy_eyeballs(Office& office) {
    const Host old = office.host(), broken = office.host(v6), resolver = office.stranger();
    return [&office, old, broken, resolver,
            port = office.random.one_of({443, 443, 993})](Stretch stretch) {
        for (const double time : moments_in(office, stretch, 0.6)) {
            const Host site = office.stranger(), same_site = office.stranger(v6);
            office.look_up(time, old, resolver, site);
            office.look_up(time, old, resolver, same_site);
            office.packets += office.open(broken, {same_site, port}).up(time + 0.07, syn);
            office.connection(time + 0.32, old, {site, port}, {3});
        }
    };
}

Actor prometheus(Office& office) {
    Random& random = office.random;
    const Host station = office.host(), first = host("10.244.0.2");
    const int targets = random.between(60, 150), port = random.between(9000, 9999),
              closed = random.one_of({80, 8080, 15090});
    return [=, &office, period = random.one_of<double>({15, 30})](Stretch stretch) {
        for (int number = 0; number < targets; ++number) {
            // Each port of each target has its own time within the period.
            for (const double time : ticks_in(stretch, period, period * number / targets))
                office.connection(time, station, {first + number, port}, {2});
            for (const double time :
                 ticks_in(stretch, period, period * (number * 37 % targets) / targets)) {
                office.packets += office.open(station, {first + number, closed}).up(time, syn);
                office.packets += reply_to(office.packets.back(), rst | ack);
            }
        }
    };
}

Actor gitops_poller(Office& office) {
    Random& random = office.random;
    const End forge{office.stranger(), random.one_of({22, 22, 7999})};
    return [&, forge, poller = office.host(), rate = random.uniform(1, 2)](Stretch stretch) {
        for (const double time : ticks_in(stretch, 1 / rate))
            ssh_login(office, time, poller, forge, {Outcome::accepted, 1, 0, random.between(0, 4)});
    };
}

Actor router(Office& office) {
    const Host first = host("172.16.0.0") + Host{256} * office.random.between(0, 255);
    return [&office, first, rate = office.random.uniform(3, 12)](Stretch stretch) {
        for (const double time : office.random.moments(rate, stretch.end, stretch.start)) {
            const Host wanted = first + office.random.between(20, 254);
            for (const double wait : {0.0, 1.02, 2.05})
                office.packets += arp_request(time + wait, first + 1, wanted);
        }
    };
}

Actor resolver_with_lame_delegations(Office& office) {
    return [&office, resolver = office.host(), servers = office.strangers(20'000),
            lame_one_in = office.random.between(3, 10)](Stretch stretch) {
        for (const double time : moments_in(office, stretch, 40)) {
            const End server{office.random.popular(servers), 53};
            const bool is_lame = server.host % lame_one_in == 0;
            office.query(time, resolver, server, !is_lame);
            if (is_lame)
                office.query(time + 0.4, resolver, server, false);
        }
    };
}

Actor server_browser(Office& office) {
    Random& random = office.random;
    const End player{office.host(), random.one_of({27005, office.port()})},
        own_game{office.stranger(), 27015};
    return [&, player, own_game, alive = random.uniform(0.5, 0.9)](Stretch stretch) {
        for (const double time : ticks_in(stretch, 0.1))
            office.exchange(time, player, own_game, 80, 300);
        for (const double start : ticks_in(stretch, 7200, 45))
            for (const double time : random.moments(2500, start + 2, start)) {
                const End server{office.stranger(), 27015 + random.popular({0, 0, 1, 5, 10})};
                office.packets += udp(time, player, server, 25);
                if (random.chance(alive))
                    office.packets += udp_reply_to(office.packets.back(), random.between(80, 200),
                                                   random.uniform(0.01, 0.1));
            }
    };
}

Actor webrtc_calls(Office& office) {
    Random& random = office.random;
    return [&, nat = office.host(), turn = office.stranger()](Stretch stretch) {
        for (const double time : moments_in(office, stretch, 0.3)) {
            const End caller{nat, office.port()};
            office.exchange(time, caller, {turn, 3478}, 20, 60);
            for (int candidates = random.between(3, 8); candidates > 0; --candidates) {
                const End candidate{random.chance(0.5) ? private_address(random)
                                                       : office.stranger(),
                                    office.port()};
                for (const double wait : {0.1, 0.3, 0.7})
                    office.packets += udp(time + wait, caller, candidate, 100);
            }
            talk(office, time + 1, caller, {turn, 3478}, 100, 0.02);
        }
    };
}

Actor speed_tests(Office& office) {
    return [&office, tester = office.host()](Stretch stretch) {
        for (const double start : ticks_in(stretch, 7200, 40))
            for (const Host server : office.strangers(4))
                for (int streams = office.random.between(2, 4); streams > 0; --streams)
                    office.connection(start, tester, {server, 8080}, {1500, 0.002});
    };
}

Actor quic_downloads(Office& office) {
    return [&office, nat = office.host()](Stretch stretch) {
        for (const double start : ticks_in(stretch, 3600, 40))
            for (const Host server : office.strangers(office.random.between(12, 20)))
                office.quic(start + office.random.uniform(), nat, server, 1500);
    };
}

Actor media_stream(Office& office) {
    const End from{office.stranger(), office.port()},
        to{office.host(), office.random.between(1024, 9999)};
    return [&office, from, to, rate = office.random.uniform(2000, 3000)](Stretch stretch) {
        for (const double start : ticks_in(stretch, 86400, 30))
            for (const double time : ticks_in({start, start + 20}, 1 / rate))
                office.packets += udp(time, from, to, 1316);
    };
}

} // namespace weir::scenes
