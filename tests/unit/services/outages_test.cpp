// What is an outage, how soon it is told, and what only looks like one.
#include "tests/unit/services/scripts.hpp"

namespace weir::scenes {
namespace {

using Failure = Packets (*)(Office&, double time, Host client, End server);

/// Each client calls the server `rate` times a second. From `death` until `revival` it fails.
struct Downtime {
    Failure failure = ignored_attempt;
    int clients = 10;
    double rate = 1, death = 10, revival = 30, end = 45;

    void stage(Office& office, const std::vector<Host>& callers, End server) const {
        for (const Host client : callers)
            for (double time = office.random.uniform(0, 1 / rate); time < end; time += 1 / rate)
                if (time >= death && time < revival)
                    office.packets += failure(office, time, client, server);
                else
                    office.connection(time, client, server);
    }
};

std::vector<Host> desks(Office& office, int count) {
    std::vector<Host> hosts(count);
    std::ranges::generate(hosts, [&] { return office.host(); });
    return hosts;
}

Events alarms_of(const Office& office) {
    return of_kinds(replay(office.packets).events(), {"outage", "recovered", "suspect", "cleared"});
}

void check_one_outage(const Events& events, const Downtime& downtime, const std::string& subject) {
    CAPTURE(events.empty() ? "" : events.back().text);
    REQUIRE(kinds_of(events) == std::vector<std::string>{"outage", "recovered"});
    CHECK(found_in(events[0].text, "outage at (.*?) (has|is) ") == subject);
    CHECK(second_of(events[0].time) - downtime.death == Approx(7).margin(3));
    CHECK(second_of(events[1].time) - downtime.revival == Approx(7).margin(3));
}

/// A day of 20 desks, on which services restart, lose SYNs, and turn away scanners.
void stage_day(Office& office, double morning, const std::vector<Host>& clients,
               const std::vector<End>& servers, Host resolver) {
    Random& random = office.random;
    const double evening = morning + 8 * 3600;
    for (const double time : random.moments(0.1, evening, morning)) {
        const Host client = random.one_of(clients);
        const End server = random.popular(servers);
        const Packet query = question(office, time, client, resolver);
        office.packets += query;
        if (!random.chance(0.01))
            office.packets += answer_to(query, 0.01, random.popular({0, 0, 0, 3, 3, 2}));
        if (random.chance(0.02))
            office.packets += ignored_attempt(office, time, client, server);
        else if (random.chance(0.01)) // A browser tries six times at once.
            for (int tries = 0; tries < 6; ++tries)
                office.packets += refused_attempt(office, time + 0.1 * tries, client, server);
        else
            office.connection(time + 0.02, client, server);
    }
    const double restart = random.uniform(morning, evening);
    for (const Host client : clients) {
        office.packets +=
            refused_attempt(office, restart + random.uniform(0, 2.5), client, servers[0]);
        office.connection(restart + random.uniform(3, 5), client, servers[0]);
    }
    for (const double time : random.moments(0.02, morning + 24 * 3600, morning))
        office.packets += ignored_attempt(office, time, office.stranger(), servers[1]);
    for (double time = morning; time < evening; time += 60) // A printer that is long gone.
        office.packets += ignored_attempt(office, time, clients[0], {office.address(0), 9100});
}

} // namespace

TEST_CASE("an outage is told within ten seconds, and so is its end") {
    const Cases<Downtime> cases{{"ignored", {}},
                                {"refused", {refused_attempt}},
                                {"one client is ignored", {.clients = 1, .rate = 2}},
                                {"one client is refused", {refused_attempt, 1}},
                                {"a thousand are ignored", {.clients = 1000, .rate = 0.5}},
                                {"a thousand are refused", {refused_attempt, 1000, 0.5}}};
    for_each_case(cases, [](Office& office, const Downtime& downtime) {
        const End server{office.host(), 443};
        downtime.stage(office, office.strangers(downtime.clients), server);
        check_one_outage(alarms_of(office), downtime, text(server.host) + ": port 443");
    });
}

TEST_CASE("a busy site that dies is no flood, though every client is new") {
    Office office = office_for();
    const End server{office.host(), 443};
    const Downtime downtime{.death = 10, .revival = 20, .end = 30};
    for (const double time : office.random.moments(400, downtime.end))
        if (time >= downtime.death && time < downtime.revival)
            office.packets += ignored_attempt(office, time, office.stranger(), server);
        else
            office.connection(time, office.stranger(), server);
    check_one_outage(alarms_of(office), downtime, text(server.host) + ": port 443");
}

TEST_CASE("a flood at a dead server is still a flood") {
    Office office = office_for();
    const Host server = office.host();
    Downtime().stage(office, desks(office, 10), {server, 443});
    Flood flood{Network::of(address_of(server))};
    office.packets += flood.add(office, segments("syn", {{syn}, {443}}), {15, 3, 3000}).packets;
    CHECK(named(replay(office.packets).report()) == Texts{"flood-target " + text(server)});
}

TEST_CASE("a dead resolver is an outage") {
    Office office = office_for();
    const Host resolver = office.host();
    const Downtime downtime;
    for (const Host desk : desks(office, 5))
        for (const double time : office.random.moments(2, downtime.end)) {
            const Packet query = question(office, time, desk, resolver);
            office.packets += query;
            if (time < downtime.death || time >= downtime.revival)
                office.packets += answer_to(query, 0.01);
        }
    check_one_outage(alarms_of(office), downtime, text(resolver) + ": DNS at port 53");
}

TEST_CASE("a broken path is told once") {
    Office office = office_for();
    const Downtime downtime{.rate = 0.5};
    const std::vector<Host> hosts = desks(office, 5), sites = office.strangers(12);
    SECTION("of one host") {
        for (const Host site : sites) {
            downtime.stage(office, {hosts[0]}, {site, 443});
            if (site % 2 == 0)
                Downtime{.rate = 0.2, .revival = 0}.stage(office, {hosts[1]}, {site, 443});
        }
        check_one_outage(alarms_of(office), downtime, text(hosts[0]) + ": this host");
    }
    SECTION("of the whole office") {
        for (const Host site : sites)
            downtime.stage(office, hosts, {site, 443});
        const Events events = alarms_of(office);
        REQUIRE(kinds_of(events) == std::vector<std::string>{"outage", "recovered"});
        CHECK(found_in(events[0].text, "(\\d+) hosts are cut off") == "5");
    }
}

TEST_CASE("a service that was retired long ago has no more outages") {
    Office office = office_for();
    const Host desk = office.host();
    const End server{office.host(), 443};
    office.connection(0, desk, server);
    for (int hour = 1; hour <= 24; ++hour)
        for (int second = 0; second < 10; ++second)
            office.packets += refused_attempt(office, 3600 * hour - 60 + second, desk, server);
    CHECK(of_kinds(alarms_of(office), {"outage"}).size() == 6);
}

TEST_CASE("a service that flaps has one incident") {
    Office office = office_for();
    const End server{office.host(), 443};
    for (const Host desk : desks(office, 5))
        for (const double time : office.random.moments(2, 100))
            if (time > 10 && time < 80 && int(time) % 12 > 1)
                office.packets += refused_attempt(office, time, desk, server);
            else
                office.connection(time, desk, server);
    CHECK(kinds_of(alarms_of(office)) == std::vector<std::string>{"outage", "recovered"});
}

TEST_CASE("an outage is a notice if the server is at home, or many home hosts call it") {
    const auto [at_home, clients, is_told] =
        GENERATE(table<bool, int, bool>({{true, 1, true}, {false, 1, false}, {false, 5, true}}));
    Office office = office_for();
    Downtime{refused_attempt}.stage(office, desks(office, clients),
                                    {at_home ? office.host() : office.stranger(), 443});
    const Replay sensor = replay(office.packets, "notify \"http://127.0.0.1:9/\"");
    CHECK(of_kinds(sensor.events(), {"outage"}).size() == 1);
    CHECK(kinds_of(sensor.notices()) ==
          (is_told ? std::vector<std::string>{"outage", "recovered"} : std::vector<std::string>{}));
}

TEST_CASE("a week of an office with ordinary failures has no outage") {
    Office office = office_for();
    const std::vector<Host> clients = desks(office, 20);
    std::vector<End> servers{{office.host(), 443}, {office.host(), 22}};
    for (const Host site : office.strangers(200))
        servers.push_back({site, 443});
    const Host resolver = office.host();
    for (int day = 0; day < (is_brief() ? 1 : 7); ++day)
        stage_day(office, day * 24 * 3600, clients, servers, resolver);
    const Events events = of_kinds(replay(office.packets).events(), {"outage"});
    CAPTURE(events.empty() ? "" : events[0].text);
    CHECK(events.empty());
}

} // namespace weir::scenes
