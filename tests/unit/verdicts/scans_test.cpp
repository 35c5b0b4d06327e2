// Scanners and password guessers are named, however slow, shared or well hidden.
#include "tests/unit/verdicts/judge.hpp"

namespace weir::scenes {
namespace {

using Words = std::vector<std::string>;

/// A stranger's attempts on that many ports of one host.
Attempts on_ports(Office& office, int count, Version version = v4) {
    const Host scanner = office.stranger(version), target = office.host(version);
    Attempts attempts;
    for (const int port : office.random.some(count, {1, 9998}))
        attempts.push_back({scanner, {target, port}});
    return attempts;
}

std::string scanner_of(const Attempts& attempts) {
    return text(attempts.front().from);
}

Row only_suspect(const Office& office, const Packets& probes, const std::string& verdict) {
    const Report report = Replay(office.packets + probes).report();
    CHECK(named(report) == Texts{verdict});
    return only_row(report);
}

/// The lists may be cut short, but hold nothing that was not probed.
void check_keys(const Row& suspect, const Attempts& attempts, const std::string& protocol) {
    Texts targets;
    std::set<int> ports;
    for (const Attempt& attempt : attempts) {
        targets.insert(text(attempt.to.host));
        ports.insert(attempt.to.port);
    }
    const auto check_among = [](const auto& listed, const auto& probed) {
        CAPTURE(listed);
        CHECK_FALSE(listed.empty());
        CHECK(std::ranges::all_of(listed, [&](const auto& each) { return probed.contains(each); }));
    };
    CHECK(suspect.get<Words>("protocols") == Words{protocol});
    check_among(suspect.get<Words>("targets"), targets);
    if (protocol != "icmp")
        check_among(suspect.get<std::vector<std::uint16_t>>("ports"), ports);
}

struct Technique {
    Probe probe;
    std::string protocol;
};

const Technique ack_scan{tcp_probe(ack, rst), "tcp"}, udp_scan_from_53{udp_probe(53), "udp"};

TEST_CASE("a port scan") {
    const Cases<Technique> cases{
        {"syn", {refused_syn, "tcp"}},
        {"dropped syn", {dropped_syn, "tcp"}},
        {"fin", {tcp_probe(fin, rst | ack), "tcp"}},
        {"ack", ack_scan},
        {"udp", {udp_probe(), "udp"}},
        {"udp from port 53", udp_scan_from_53},
    };
    const Version version = GENERATE(v4, v6);
    for_each_case(cases, [&](Office& office, const Technique& row) {
        office.work(5);
        const Attempts attempts = on_ports(office, office.random.between(120, 1000), version);
        const Row suspect = only_suspect(office, scan(row.probe, attempts, 1, 3),
                                         "port-scan " + scanner_of(attempts));
        CHECK(suspect.count("count") == about(attempts.size(), 0.05));
        check_keys(suspect, attempts, row.protocol);
    });
}

TEST_CASE("a brief port scan with nothing around it") {
    const Cases<Technique> cases{{"ack", ack_scan}, {"udp from port 53", udp_scan_from_53}};
    for_each_case(cases, [](Office& office, const Technique& row) {
        const Host scanner = office.stranger(), target = office.host();
        Attempts attempts;
        for (int port = 2000; port < 2120; ++port)
            attempts.push_back({scanner, {target, port}});
        only_suspect(office, scan(row.probe, attempts, 0, 0.24), "port-scan " + text(scanner));
    });
}

TEST_CASE("a protocol scan") {
    Office office = office_for();
    office.work(5);
    const Host scanner = office.stranger(), target = office.host();
    Attempts attempts;
    for (const int protocol : office.random.some(256, {0, 255}))
        attempts.push_back({scanner, {target, protocol}});
    const Row suspect =
        only_suspect(office, scan(protocol_probe, attempts, 1, 3), "port-scan " + text(scanner));
    CHECK(suspect.get<Words>("targets") == Words{text(target)});
}

TEST_CASE("a sweep") {
    const Cases<Technique> cases{
        {"syn", {refused_syn, "tcp"}},
        {"udp", {udp_probe(), "udp"}},
        {"ping", {ping_probe, "icmp"}},
    };
    for_each_case(cases, [](Office& office, const Technique& row) {
        office.work(5);
        const Host scanner = office.stranger();
        std::vector<Host> hosts(office.random.between(60, 800));
        std::ranges::generate(hosts, [&] { return office.host(); });
        const Attempts attempts =
            sweep(scanner, hosts, office.random.one_of({23, 161, 3389, 5060}));
        const Row suspect =
            only_suspect(office, scan(row.probe, attempts, 1, 3), "address-scan " + text(scanner));
        CHECK(suspect.count("count") == about(attempts.size(), 0.05));
        check_keys(suspect, attempts, row.protocol);
    });
}

TEST_CASE("a scan that a network shares") {
    const Cases<Version> cases{{"40 of a /24", v4}, {"each from another of a /64", v6}};
    for_each_case(cases, [](Office& office, Version version) {
        office.work(10);
        Random& random = office.random;
        Attempts attempts =
            on_ports(office, version == v6 ? random.between(200, 800) : 1000, version);
        const Network network =
            Network::with_prefix(address_of(attempts.front().from), version == v6 ? 64 : 24);
        const std::vector<int> places = random.some(40, {1, 254});
        for (std::size_t number = 0; number < attempts.size(); ++number)
            attempts[number].from =
                host(network.address) + (version == v6 ? random.bits(64) : places[number % 40]);
        const Packets probes = scan(refused_syn, attempts, 1, 8);
        check_keys(only_suspect(office, probes, "port-scan " + network.text()), attempts, "tcp");
    });
}

TEST_CASE("a sweep from a busy NAT") {
    Office office = office_for();
    Random& random = office.random;
    const Host nat = office.host();
    const std::vector<Host> sites = office.strangers(3000);
    for (const double time : random.moments(200, 20))
        office.connection(time, nat, {random.popular(sites), random.popular({443, 443, 80})});
    const Attempts attempts = sweep(nat, office.strangers(200), 445);
    const Packets probes = scan(dropped_syn, attempts, 2, 16);
    check_keys(only_suspect(office, probes, "address-scan " + text(nat)), attempts, "tcp");
}

TEST_CASE("password guessing") {
    Office office = office_for();
    office.work(600, 0.01);
    const Attempt login{office.stranger(), {office.host(), 22}};
    for (int number = 0; number < 1200; ++number)
        office.connection(number / 2.0, login.from, login.to, {.rounds = 5});

    const Replay replay(office.packets);
    for (Reports reports : {Reports{replay.report()}, replay.reports(30)}) {
        REQUIRE(named(reports) == Texts{"guessing " + text(login.from)});
        std::erase_if(reports, [](const Report& each) { return named(each).empty(); });
        check_keys(only_row(reports.back()), {login}, "tcp");
    }
}

const std::string short_memory = "suspects on\nsuspect_memory 1m\n";

TEST_CASE("a scan across the end of a period") {
    const Cases<std::string> cases{{"a memory of an hour", ""}, {"of a minute", short_memory}};
    for_each_case(cases, [](Office& office, const std::string& directives) {
        office.work(40, 0.2);
        const Attempts attempts = on_ports(office, 150);
        const Reports reports =
            Replay(office.packets + scan(refused_syn, attempts, 28.5, 3), directives).reports(30);
        REQUIRE(reports.size() == 2);
        CHECK(named(reports[0]) == Texts{});
        CHECK(named(reports[1]) == Texts{"port-scan " + scanner_of(attempts)});
    });
}

TEST_CASE("an hour with a probe every 10 s") {
    Office office = office_for();
    office.work(3600, 0.002);
    const Attempts attempts = on_ports(office, 360);
    office.packets += scan(refused_syn, attempts, 5, 3600);

    SECTION("is named once it passes the limit") {
        const Reports reports = Replay(office.packets).reports(30);
        REQUIRE(named(reports) == Texts{"port-scan " + scanner_of(attempts)});
        CHECK(first_named(reports) == 990); // The 100th probe is at 995 s.
    }
    SECTION("is forgotten by a short memory") {
        CHECK(named(Replay(office.packets, short_memory).reports(30)) == Texts{});
    }
}

TEST_CASE("suspects are turned on and off") {
    const Cases<bool> cases{
        {"suspects on", true},
        {"topn_syn 20", true},
        {"topn_syn 20\nsuspects off", false},
        {"suspects off\ntopn_syn 20", false},
        {"topn_ip 10", false},
    };
    Office office = office_for();
    const Attempts attempts = on_ports(office, 200);
    for (const auto& row : cases) {
        const std::string& directives = row.first;
        CAPTURE(directives);
        const Report report = Replay(scan(refused_syn, attempts, 0, 1), directives).report();
        CHECK(named(report) == (row.second ? Texts{"port-scan " + scanner_of(attempts)} : Texts{}));
        CHECK(report.rows("syn").empty() == (directives.find("topn_syn") == std::string::npos));
    }
}

} // namespace
} // namespace weir::scenes
