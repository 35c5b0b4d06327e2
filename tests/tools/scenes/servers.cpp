#include "tests/tools/scenes/actors.hpp"

namespace weir::scenes {

Server web_server(Office& office) {
    Server web{{office.host(), office.random.one_of({80, 443, 8443})},
               office.random.uniform(8, 30)};
    web.serve = [&office, web](Stretch stretch) {
        for (const double time : moments_in(office, stretch, web.rate))
            office.connection(time, office.stranger(), web.end, {office.random.between(1, 6)});
    };
    return web;
}

Server game_server(Office& office) {
    Random& random = office.random;
    const int ticks = random.between(10, 20), size = random.between(40, 200);
    Server game{{office.host(), random.one_of({7777, 27015, random.between(1024, 30000)})}};
    game.clients = office.strangers(random.between(4, 10));
    game.rate = double(ticks * game.clients.size());
    game.serve = [&office, game, ticks, size](Stretch stretch) {
        for (const Host player : game.clients)
            for (const double time : ticks_in(stretch, 1.0 / ticks, double(player % 97) / 1000)) {
                office.packets +=
                    udp(time, {player, 27005}, game.end, size + office.random.between(0, 30));
                office.packets +=
                    udp_reply_to(office.packets.back(), office.random.between(100, 900));
            }
        for (const double time : moments_in(office, stretch, 2)) // Players who look for a game.
            office.exchange(time, {office.stranger(), office.port()}, game.end, 25, 110);
    };
    return game;
}

Server dns_server(Office& office) {
    Server dns{{office.host(), 53},
               office.random.uniform(20, 100),
               office.strangers(office.random.between(100, 400))};
    dns.serve = [&office, dns, missing = office.random.uniform(0, 0.2)](Stretch stretch) {
        for (const double time : moments_in(office, stretch, dns.rate))
            office.look_up(time, office.random.popular(dns.clients), dns.end.host,
                           office.random.chance(missing) ? 0 : dns.end.host);
    };
    return dns;
}

Server ntp_pool_server(Office& office) {
    Server ntp{{office.host(), 123}, office.random.uniform(20, 60), office.strangers(200)};
    ntp.serve = [&office, ntp, factor = office.random.uniform(50, 80)](Stretch stretch) {
        const auto ask = [&](double time, Host client) {
            office.exchange(time, {client, client % 3 == 0 ? 123 : office.port()}, ntp.end, 48, 48);
        };
        for (const double time : office.random.moments(ntp.rate, stretch.end, stretch.start))
            ask(time,
                office.random.chance(0.5) ? office.random.one_of(ntp.clients) : office.stranger());
        for (const double start : ticks_in(stretch, 3600, 50))
            for (const double time : office.random.moments(factor * ntp.rate, start + 4, start))
                ask(time, office.stranger());
    };
    return ntp;
}

Server collector(Office& office) {
    Server sink{{office.host(), office.random.one_of({514, 5514, 2055, 8125})},
                office.random.uniform(40, 150),
                office.strangers(100)};
    sink.serve = [&office, sink](Stretch stretch) {
        for (const double time : moments_in(office, stretch, sink.rate)) {
            const Host device = office.random.one_of(sink.clients);
            office.packets += udp(time, {device, 33000 + int(device % 20000)}, sink.end,
                                  office.random.between(60, 400));
        }
    };
    return sink;
}

Server direct_return_server(Office& office) {
    Server vip{{office.host(), office.random.one_of({53, 123, 1812, 9053})},
               office.random.uniform(50, 300)};
    vip.serve = [&office, vip](Stretch stretch) {
        for (const double time : moments_in(office, stretch, vip.rate))
            office.packets += udp(time, {office.stranger(), office.port()}, vip.end,
                                  vip.end.port == 123 ? 48 : office.random.between(30, 90));
    };
    return vip;
}

Server direct_return_web_server(Office& office) {
    Server vip = web_server(office);
    vip.serve = [&office, vip](Stretch stretch) {
        const auto earlier = std::ssize(office.packets);
        vip.serve(stretch);
        office.packets.erase(
            std::remove_if(office.packets.begin() + earlier, office.packets.end(),
                           [&](const Packet& each) { return each.from.host == vip.end.host; }),
            office.packets.end());
    };
    return vip;
}

} // namespace weir::scenes
