// False alarms and missed attacks that users have reported to other projects. Each scene is built
// from the symptom in the report that its row names. The reports are on GitHub.
#include "tests/tools/scenes/logins.hpp"
#include "tests/unit/verdicts/judge.hpp"

namespace weir::scenes {
namespace {

/// The resolver is out of reach too, so the host calls the addresses that it knew before weir
/// began.
void a_host_loses_its_uplink(Office& office) {
    const Host laptop = office.host(), resolver = office.stranger();
    const std::vector<Host> sites = office.strangers(90);
    office.browse(laptop, 60, 0.5);
    for (const double time : office.random.moments(2, 200, 60)) {
        office.query(time, laptop, {resolver, 53}, false);
        call_in_vain(office, time, laptop, {office.random.one_of(sites), 443});
    }
}

/// It dials all the peers that it has stored, and the first answers come only after its failures.
void a_blockchain_node_restarts(Office& office) {
    Random& random = office.random;
    const End node{office.host(), 30303};
    for (const double time : random.moments(200, 13, 10)) {
        const bool is_private = random.chance(0.1);
        const End peer{is_private ? host("10.0.0.0") + random.bits(12) : office.stranger(),
                       random.chance(0.8) ? 30303 : random.between(30300, 65000)};
        if (is_private || random.chance(0.65)) {
            office.packets += udp(time, node, peer, 130);
            call_in_vain(office, time, node.host, peer);
        } else {
            office.exchange(time, node, peer, 130, 150);
            office.connection(time + 0.1, node.host, peer, {3});
        }
    }
}

/// Its peers on some ports are all in private networks, and those on others are reachable.
void peers_give_private_addresses(Office& office) {
    Random& random = office.random;
    const Host node = office.host();
    for (const double time : random.moments(2, 200)) {
        if (random.chance(0.6))
            office.connection(time, node, {office.stranger(), random.popular({9000, 9000, 13000})},
                              {3});
        else
            call_in_vain(office, time, node,
                         {host("172.16.0.0") + (random.bits(12) << 8) + random.between(1, 20),
                          random.one_of({13001, 9852})});
    }
}

void a_user_with_many_keys(Office& office) {
    const End server{office.host(), 22};
    const Host user = office.stranger();
    for (const double time : office.random.moments(1, 120))
        ssh_login(office, time, user, server, {Outcome::accepted, 5});
}

void an_old_ssh_client(Office& office) {
    const End server{office.host(), 22};
    const Host client = office.stranger();
    for (const double time : ticks_in({0, 200}, 1))
        ssh_login(office, time, client, server, {Outcome::no_common_cipher});
}

/// Each camera's stream checks a few ports of the phone, and a firewall drops the checks.
void ice_checks_at_one_phone(Office& office) {
    const Host hub = office.host(), phone = office.stranger();
    for (const double time : office.random.moments(1, 120)) {
        office.connection(time, phone, {hub, 8123}, {3});
        for (int candidate = 0; candidate < 3; ++candidate) {
            const End from{hub, office.port()}, to{phone, office.port()};
            for (const double wait : {0.2, 0.4, 0.8})
                office.packets += udp(time + wait, from, to, 100);
        }
    }
}

void stun_that_a_firewall_drops(Office& office) {
    const Host resolver = office.stranger();
    const End node{office.host(), 22020};
    for (const double time : office.random.moments(0.6, 200)) {
        const Host server = office.stranger();
        office.look_up(time, node.host, resolver, server);
        office.packets += udp(time + 0.1, node, {server, 3478}, 44);
    }
}

void timing_every_relay(Office& office) {
    const Host phone = office.host();
    for (const double time : office.random.moments(60, 20, 10)) {
        const End relay{office.stranger(), office.random.popular({22067, 22067, 443})};
        if (office.random.chance(0.25))
            call_in_vain(office, time, phone, relay);
        else
            office.connection(time, phone, relay, {.rounds = 0});
    }
}

/// The containers of one host stop one after another, and it checks each of them for ever after.
void a_load_balancers_health_checks(Office& office) {
    const Host balancer = office.host(), docker = office.host();
    for (int port = 30000; port < 30150; ++port)
        for (const double time : ticks_in({port - 30000.0, 200}, 10, port - 30000.0)) {
            office.packets += office.open(balancer, {docker, port}).up(time, syn);
            office.packets += reply_to(office.packets.back(), rst | ack);
        }
    for (const double time : ticks_in({0, 200}, 1))
        office.connection(time, balancer, {docker, 31000}, {.rounds = 0});
}

/// The server names a port for each transfer, and a firewall lets none of them through.
void passive_ftp_behind_a_firewall(Office& office) {
    const Host client = office.host(), server = office.stranger();
    for (const double time : ticks_in({0, 200}, 1.5)) {
        plain_login(office, time, client, {server, 21}, true);
        call_in_vain(office, time + 0.5, client, {server, office.random.between(40000, 50000)});
    }
}

TEST_CASE("a reported false alarm") {
    const Cases<void (*)(Office&)> cases{
        {"StratosphereLinuxIPS 34", a_host_loses_its_uplink},
        {"parity-ethereum 2478", a_blockchain_node_restarts},
        {"erigon 6034", peers_give_private_addresses},
        {"fail2ban 1263", a_user_with_many_keys},
        {"crowdsecurity hub 756", an_old_ssh_client},
        {"go2rtc 1906", ice_checks_at_one_phone},
        {"syncthing 4536", stun_that_a_firewall_drops},
        {"syncthing-android 732", timing_every_relay},
        {"elastic detection-rules 5495", a_load_balancers_health_checks},
        {"ntopng 8975", passive_ftp_behind_a_firewall},
    };
    for_each_case_and_seed(cases, [](Office& office, const auto& stage) {
        office.work(200, 0.005);
        stage(office);
        check_verdicts(office.packets, {});
    });
}

std::string ssh_every_two_minutes(Office& office) {
    const End server{office.host(), 22};
    const Host bot = office.stranger();
    for (const double time : ticks_in({30, 6000}, 120, 30))
        ssh_login(office, time + office.random.uniform(-30, 30), bot, server,
                  {Outcome::refused, 0, 1});
    return "guessing " + text(bot);
}

std::string smtp_every_hour(Office& office) {
    const End server{office.host(), 25};
    const Host bot = office.stranger();
    for (const double time : ticks_in({0, 86400}, 3600))
        plain_login(office, time, bot, server, false);
    return "guessing " + text(bot);
}

std::string hydra(Office& office) {
    const End server{office.host(), 22};
    const Host bot = office.stranger();
    for (int task = 0; task < 16; ++task)
        ssh_login(office, 1, bot, server, {Outcome::refused, 1, 5});
    return "guessing " + text(bot);
}

/// A web server, which has had its usual clients for 40 s and goes on having them.
Server web_with_past(Office& office, double seconds = 45) {
    Server web = web_server(office);
    web.serve({0, seconds});
    return web;
}

/// It opens 150 connections one after another, and adds a header to each every 15 s.
std::string slowloris(Office& office) {
    const Server web = web_with_past(office, 80);
    const Host bot = office.stranger();
    for (int number = 0; number < 150; ++number) {
        const double time = 40 + 0.03 * number;
        Connection held = office.open(bot, web.end);
        office.packets += held.up(time, syn);
        office.packets += held.down(time + at_once, syn | ack);
        for (const double moment : {time + 0.03, 45.3, 60.3, 75.3}) {
            office.packets += held.up(moment, psh | ack, moment < 45 ? 170 : 11);
            office.packets += held.down(moment + at_once, ack);
        }
    }
    return "flood-target " + text(web.end.host);
}

std::string requests_on_lasting_connections(Office& office) {
    const Server web = web_with_past(office);
    for (const Host bot : office.strangers(80))
        office.connection(40, bot, web.end, {.rounds = 100});
    return "flood-target " + text(web.end.host);
}

std::string a_flood_at_a_broadcast_address(Office& office) {
    const Host target = office.address(255);
    office.packets +=
        Flood{Network::of(address_of(target))}.add(office, datagrams(), {.start = 40}).packets;
    return "flood-target " + text(target);
}

/// One socket of a host of ours sends to a stranger's web port.
std::string a_host_of_ours_floods(Office& office) {
    const End bot{office.host(), office.port()}, target{office.stranger(), 80};
    for (const double time : ticks_in({40, 44}, 1.0 / 6000))
        office.packets += udp(time, bot, target, 1024);
    return "flood-target " + text(target.host);
}

/// Forged requests of 20 bytes get answers of 108.
std::string our_turn_server_reflects(Office& office) {
    const End turn{office.host(), 3478},
        target{office.stranger(), office.random.one_of({22, 80, 443})};
    for (const double time : office.random.moments(5, 45))
        office.exchange(time, {office.stranger(), office.port()}, turn, 20, 60);
    for (const double time : office.random.moments(2500, 43, 40))
        office.exchange(time, target, turn, 20, 108);
    return "flood-target " + text(target.host);
}

std::string carpet_bombing(Office& office) {
    Flood carpet{Network::with_prefix(address_of(office.address(0)), 22)};
    office.packets += carpet.add(office, reflection("cldap"), {40, 3, 2000, 500}).packets;
    return verdict_on(carpet);
}

std::string reflection_under_a_nats_traffic(Office& office) {
    const Host nat = office.host();
    office.resolve(nat, 45, 300);
    for (const double time : office.random.moments(30, 45, 35))
        office.quic(time, nat, office.stranger(), 100);
    office.packets += Flood{Network::of(address_of(nat))}
                          .add(office, reflection("dns"), {40, 3, 300, 2000})
                          .packets;
    office.packets += Flood{Network::of(address_of(nat))}
                          .add(office, reflection("dns"), {43, 2, 500, 2000})
                          .packets;
    return "flood-target " + text(nat);
}

TEST_CASE("a reported missed attack") {
    const Cases<std::string (*)(Office&)> cases{
        {"crowdsecurity hub 230", ssh_every_two_minutes},
        {"crowdsecurity hub 1159", smtp_every_hour},
        {"zeek 1552", hydra},
        {"SmartShark 4", slowloris},
        {"fastnetmon 137", requests_on_lasting_connections},
        {"fastnetmon 775", a_flood_at_a_broadcast_address},
        {"fastnetmon 56", a_host_of_ours_floods},
        {"coturn 1588", our_turn_server_reflects},
        {"NLADC dissector 82", carpet_bombing},
        {"fastnetmon 911", reflection_under_a_nats_traffic},
    };
    for_each_case_and_seed(cases, [](Office& office, const auto& stage) {
        office.work(45, 0.02);
        const std::string verdict = stage(office);
        check_verdicts(office.packets, {verdict});
    });
}

} // namespace
} // namespace weir::scenes
