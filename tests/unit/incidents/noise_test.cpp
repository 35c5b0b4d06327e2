// The internet's noise fills neither the list of incidents nor a chat room, and hides nothing.
#include "tests/unit/incidents/traffic.hpp"

namespace weir::scenes {
namespace {

const std::string with_receiver = at_home + "notify syslog\n";

/// Each is in a /24 of its own, so that no two are judged together.
Host scanner(int number) {
    return host("198.18.0.7") + 256 * number;
}

/// A hundred hosts a second, from 192.0.2.100 on. With `port_step`, each is tried on another port.
Packets sweep_at(double start, Host from, int port = 23, int hosts = 60, int port_step = 0) {
    Attempts attempts = sweep(from, hosts_from(host("192.0.2.100"), hosts), port);
    for (int number = 0; Attempt & attempt : attempts)
        attempt.to.port += port_step * number++;
    return scan(dropped_syn, attempts, start, hosts / 100.0);
}

/// The first address in each notice of one kind, which is that of its suspect.
Kinds hosts_told(const Events& notices, const std::string& kind) {
    Kinds told;
    for (const Event& notice : of_kinds(notices, {kind}))
        told.push_back(found_in(notice.text, R"(\d+\.\d+\.\d+\.\d+)"));
    return told;
}

/// The number that `pattern` captures, or 0 if it does not match.
std::size_t number_in(const std::string& text, const std::string& pattern) {
    std::smatch match;
    return std::regex_search(text, match, std::regex(pattern)) ? std::stoul(match[1]) : 0;
}

TEST_CASE("the internet's scans crowd out nothing") {
    constexpr int scanners = 400;
    Packets packets = stream(0, 900, 1) + flood({500, 2}) + port_scan_at(510, host("192.0.2.66"));
    for (int number = 0; number < scanners; ++number)
        packets += port_scan_at(1.5 * number, scanner(number));
    const Replay replay(packets, with_receiver);

    const std::size_t incidents = replay.report().rows("incidents").size();
    CHECK(incidents < 120);
    std::size_t left_out = 0;
    for (const Event& event : of_kinds(replay.events(), {"omitted"}))
        left_out += number_in(event.text, "(\\d+) more");
    CHECK(incidents + left_out == scanners + 2);

    const Events notices = replay.notices();
    CHECK(notices.size() < 30);
    const Kinds begun = hosts_told(notices, "suspect");
    const Kinds ended = hosts_told(notices, "cleared");
    CHECK(std::ranges::count(begun, "192.0.2.10") == 1);
    CHECK(std::ranges::count(begun, "192.0.2.66") == 1);
    CHECK(std::ranges::is_permutation(begun, ended));
    std::size_t untold = 0;
    for (const Event& notice : notices)
        untold += number_in(notice.text, "so (\\d+) got none");
    CHECK(begun.size() + untold == incidents);
}

TEST_CASE("sweeps are one notice a day and a port scan is told at once") {
    constexpr double scan_start = 40'000;
    Packets packets = port_scan_at(scan_start, host("203.0.113.77"), 1000);
    for (int number = 0; number < 400; ++number)
        packets += sweep_at(221.6 * number, scanner(number), number % 3 == 0 ? 445 : 23);
    const Replay replay(packets, with_receiver);

    const Events notices = replay.notices();
    REQUIRE(kinds_of(notices) == Kinds{"suspect", "cleared", "summary", "summary"});
    CHECK(hosts_told(notices, "suspect") == Kinds{"203.0.113.77"});
    CHECK(second_of(notices[0].time) < scan_start + 5);
    const std::size_t first_day = std::stoul(found_in(notices[2].text, "\\b(39[01]) sweeps"));
    CHECK(first_day + number_in(notices[3].text, "(\\d+) sweeps") == 400);
    found_in(notices[2].text, R"(port 23 \(26\d\), 445 \(13\d\))");
}

TEST_CASE("sweeps crowd out no port scan") {
    // The first sweeper turns to one host's ports, and the second tries a port on each host.
    const Host first = host("203.0.113.5"), second = host("198.51.100.5");
    Packets packets = sweep_at(0, first, 23, 150) + port_scan_at(40, first, 120) +
                      sweep_at(1, second, 2000, 150, 1) + sweep_at(3, second, 3000, 150, 1) +
                      port_scan_at(50, host("198.19.0.77"));
    for (int number = 0; number < 150; ++number)
        packets += sweep_at(10 + number / 10.0, scanner(number));
    const Replay replay(packets, with_receiver);

    const Events notices = replay.notices();
    REQUIRE(hosts_told(notices, "suspect") == Kinds{"203.0.113.5", "198.19.0.77"});
    found_in(of_kinds(notices, {"suspect"})[0].text, "1\\d\\d ports on 192.0.2.80");
    CHECK(kinds_of(notices) == kinds_of(of_kinds(notices, {"suspect", "cleared", "summary"})));
    found_in(notices.back().text, "at least");
}

TEST_CASE("a feed that cannot be decoded is told once though it flaps") {
    Packets packets = stream(0, 300, 10);
    for (int number = 0; number < 6000; ++number)
        if (number / 600 % 2 == 1)
            packets += ethernet(number / 20.0, 0x88b5, 46);
    const Events notices = Replay(packets, "notify syslog\n").notices();
    REQUIRE(notices.size() == 2);
    found_in(notices[0].text, "is EtherType 0x88b5");
    found_in(notices[0].text, "add `ignore_feed undecoded`");
    found_in(notices[1].text, "recovered: much of the traffic was EtherType 0x88b5");
}

} // namespace
} // namespace weir::scenes
