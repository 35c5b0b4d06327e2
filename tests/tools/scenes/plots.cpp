#include "tests/tools/scenes/plots.hpp"

#include <cmath>

#include "tests/tools/scenes/attacks.hpp"
#include "tests/tools/scenes/logins.hpp"

namespace weir::scenes {
namespace {

/// The least rates of a flood: of packets, of streams' packets, and of connections.
constexpr double least_packets = 1000, least_streamed = 2000, least_requests = 300,
                 least_idle = 100;

/// Calls `shoot` with the time of each of the flood's packets or connections.
Plot flood(Office& office, const Server& server, const Surge& surge, std::string vector,
           double least, const std::function<void(double)>& shoot) {
    for (const double time :
         office.random.moments(surge.rate, surge.start + surge.seconds, surge.start))
        if (time - surge.start >= surge.ramp * office.random.uniform())
            shoot(time);
    const double tenfold = std::max(10 * server.rate * surge.load, least);
    return {"flood-target " + text(server.end.host), std::move(vector), surge.start,
            surge.start + surge.seconds, surge.start + surge.ramp * tenfold / surge.rate + 5};
}

End forged(Office& office) {
    return {office.stranger(), office.random.between(1024, 65535)};
}

Plot culprit(const std::string& verdict, double start, double seconds) {
    return {verdict, "", start, start + seconds, start + seconds + 5};
}

End ssh_server(Office& office) {
    return {office.host(), office.random.one_of({22, 2222, office.random.between(1024, 65535)})};
}

} // namespace

Plot plain_syns(Office& office, const Server& web, const Surge& surge) {
    return flood(office, web, surge, "syn", least_packets, [&](double time) {
        office.packets += tcp(time, forged(office), web.end, syn);
        office.packets += reply_to(office.packets.back(), syn | ack);
    });
}

Plot forged_handshakes(Office& office, const Server& web, const Surge& surge) {
    Random& random = office.random;
    const int size = random.one_of({0, 0, 200});
    const bool is_reset = random.chance(0.5), follows_syn = random.chance(0.5);
    return flood(office, web, surge, "syn", least_packets, [&](double time) {
        const Packet opening = tcp(time, forged(office), web.end, syn);
        Packet guess = tcp(time + 0.001, opening.from, web.end, ack, size);
        guess.sequence = follows_syn ? opening.sequence + 1 : random.bits(32);
        guess.acknowledged = random.bits(32);
        office.packets += Packets{opening, reply_to(opening, syn | ack), guess};
        if (is_reset)
            office.packets += reply_to(guess, rst);
    });
}

Plot middlebox_reflection(Office& office, const Server& victim, const Surge& surge) {
    const std::vector<Host> firewalls = office.strangers(office.random.between(300, 2000));
    const int size = office.random.between(500, 1400), segments = office.random.between(1, 3);
    return flood(office, victim, surge, "syn-ack", least_packets, [&](double time) {
        Connection unasked = office.open(victim.end.host, {office.random.one_of(firewalls), 80});
        unasked.up(time, syn); // The forger sent this, elsewhere.
        office.packets += unasked.down(time, syn | ack);
        for (int number = 1; number <= segments; ++number)
            office.packets += unasked.down(time + number * 0.001, psh | ack, size);
    });
}

Plot page_flood(Office& office, const Server& web, const Surge& surge) {
    const std::vector<Host> bots = office.strangers(office.random.between(1, 20));
    return flood(office, web, surge, "requests", least_requests, [&](double time) {
        office.connection(time, office.random.one_of(bots), web.end);
    });
}

Plot idle_connections(Office& office, const Server& web, const Surge& surge) {
    const std::vector<Host> bots = office.strangers(office.random.between(50, 5000));
    return flood(office, web, surge, "connections", least_idle, [&](double time) {
        Connection idle = office.open(office.random.one_of(bots), web.end);
        office.packets += idle.up(time, syn);
        office.packets += idle.down(time + at_once, syn | ack);
        office.packets += idle.up(time + 0.04, ack);
    });
}

Plot unlisted_reflection(Office& office, const Server& victim, const Surge& surge) {
    Random& random = office.random;
    const std::vector<Host> reflectors = office.strangers(random.between(500, 3000));
    const int port = random.one_of({500, 4500, 1194, 3478, 5060}), size = random.between(100, 700);
    return flood(office, victim, surge, "udp", least_packets, [&](double time) {
        office.packets +=
            udp(time, {random.one_of(reflectors), port},
                {victim.end.host, random.between(1024, 65535)}, size + random.between(0, 100));
    });
}

Plot datagrams_at_collector(Office& office, const Server& sink, const Surge& surge) {
    const Range sizes = office.random.one_of<Range>({{200, 200}, {60, 400}, {1000, 1400}});
    return flood(office, sink, surge, "udp", least_packets, [&](double time) {
        office.packets += udp(time, forged(office), sink.end, office.random.between(sizes));
    });
}

Plot game_queries(Office& office, const Server& game, const Surge& surge) {
    const int answer = office.random.one_of({9, 110});
    return flood(office, game, surge, "requests", least_packets,
                 [&](double time) { office.exchange(time, forged(office), game.end, 25, answer); });
}

Plot stream_from_one_sender(Office& office, const Server& game, const Surge& surge) {
    const End sender = forged(office);
    const int size = office.random.between(30, 1400);
    return flood(office, game, surge, "udp", least_packets,
                 [&](double time) { office.packets += udp(time, sender, game.end, size); });
}

Plot streams_from_bots(Office& office, const Server& victim, const Surge& surge) {
    Random& random = office.random;
    const std::vector<Host> bots = office.strangers(random.between(50, 150));
    const End silent{victim.end.host, random.between(1024, 65535)};
    const int size = random.between(200, 1400);
    return flood(office, victim, surge, "udp", least_streamed, [&](double time) {
        const double joined = std::min((time - surge.start) / std::max(surge.ramp, 0.001), 1.0);
        const Host bot = bots.at(std::size_t(random.uniform() * joined * double(bots.size())));
        office.packets += udp(time, {bot, 33000 + int(bot % 20000)}, silent, size);
    });
}

Plot water_torture(Office& office, const Server& dns, const Surge& surge) {
    return flood(office, dns, surge, "requests", least_packets, [&](double time) {
        office.look_up(time, office.random.one_of(dns.clients), dns.end.host, 0);
    });
}

Plot open_resolver(Office& office, const Server& dns, const Surge& surge) {
    const Host victim = office.stranger();
    const int port = office.random.one_of({0, 80, 4444}), size = office.random.between(900, 1400);
    Plot plot = flood(office, dns, surge, "dns-reflection", least_packets, [&](double time) {
        office.exchange(time, {victim, port != 0 ? port : office.port()}, dns.end, 36, size);
    });
    plot.verdict = "flood-target " + text(victim);
    return plot;
}

Plot guessing_at_real_pace(Office& office, double start) {
    constexpr double seconds = 300;
    const Host bot = office.stranger();
    const End server = ssh_server(office);
    const bool has_passwords = office.random.chance(0.7);
    for (double time = start; time < start + seconds;
         time += office.random.uniform(4, 8)) // NOLINT(cert-flp30-c)
        ssh_login(office, time, bot, server,
                  {Outcome::refused, 1, has_passwords ? office.random.between(1, 3) : 0});
    return culprit("guessing " + text(bot), start, seconds);
}

Plot guessing_from_subnet(Office& office, double start) {
    constexpr double seconds = 300;
    const Host first = office.stranger() >> 8 << 8;
    const End server = ssh_server(office);
    const std::vector<int> places = office.random.some(office.random.between(10, 100), {1, 254});
    for (const double time :
         office.random.moments(office.random.uniform(0.2, 1), start + seconds, start))
        ssh_login(office, time, first + office.random.one_of(places), server,
                  {Outcome::refused, 0, 1});
    return culprit("guessing " + text(first) + "/24", start, seconds);
}

Plot udp_port_scan(Office& office, double start) {
    const End scanner = forged(office);
    const Host target = office.host();
    const std::vector<int> ports = office.random.some(office.random.between(200, 600), {1, 9999});
    for (double time = start; const int port : ports)
        office.packets += udp(time += 0.003, {scanner.host, office.port()}, {target, port}, 0);
    return culprit("port-scan " + text(scanner.host), start, 2);
}

Plot smb_sweep(Office& office, Host nat, double start) {
    const std::vector<Host> hosts =
        hosts_from(office.stranger() >> 8 << 8, office.random.between(80, 250));
    office.packets += scan(dropped_syn, sweep(nat, hosts, 445), start, 10);
    return culprit("address-scan " + text(nat), start, 10);
}

} // namespace weir::scenes
