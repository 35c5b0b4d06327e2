// A flood's target is the only suspect, with the right vectors and a harmless filter or advice.
#include "tests/unit/verdicts/judge.hpp"

namespace weir::scenes {
namespace {

constexpr Range forged{0, 0}, bots{50, 50}, reflectors{300, 5000};
const Vector ntp = reflection("ntp"), dns = reflection("dns");

/// What a host does, and how many times a second.
struct Role {
    void (Office::*play)(Host, double seconds, double rate);
    double rate;
};

struct Assault {
    std::vector<Vector> vectors;
    Range sources = forged;
    std::optional<Range> prefixes; ///< For a flood that is spread over a network.
    Version version = v4;
    std::vector<Role> roles{{&Office::browse, 5}, {&Office::serve, 8}}; ///< The target's.

    /// The flood begins when its target has been at work for a while.
    Flood stage(Office& office, double seconds = 3, Range rates = {7000, 12000}) const {
        Random& random = office.random;
        const Host target = office.host(version);
        for (const Role& role : roles)
            (office.*role.play)(target, 9 + seconds, role.rate);
        Flood flood{prefixes ? Network::with_prefix(address_of(target), random.between(*prefixes))
                             : Network::of(address_of(target))};
        const double start = random.uniform(7, 8);
        const double rate = random.between(rates) / double(vectors.size());
        for (const Vector& vector : vectors)
            flood.add(office, vector, {start, seconds, rate, random.between(sources)});
        return flood;
    }
};

constexpr Range whole_office{22, 22};

const Cases<Assault> assaults{
    {"dns reflection", {{dns}, reflectors}},
    {"ntp reflection", {{ntp}, reflectors}},
    {"snmp reflection", {{reflection("snmp")}, reflectors}},
    {"cldap reflection", {{reflection("cldap")}, reflectors}},
    {"ssdp reflection", {{reflection("ssdp")}, reflectors}},
    {"memcached reflection", {{reflection("memcached")}, reflectors}},
    {"dns in fragments", {{fragmented_dns()}, reflectors}},
    {"dns at a resolver",
     {.vectors = {dns},
      .sources = reflectors,
      .roles = {{&Office::resolve, 30}, {&Office::serve, 8}}}},
    {"later fragments", {{later_fragments()}}},
    {"syn", {{syns}}},
    {"syn, answered", {{answered_syns}}},
    {"syn-ack", {{syn_acks}, reflectors}},
    {"ack", {{acks}}},
    {"ack at a web server", {.vectors = {acks}, .roles = {{&Office::serve, 15}}}},
    {"ack to random ports", {{segments("ack", {.flags = {ack}, .ports = {}, .answer = rst})}}},
    {"rst", {{segments("rst", {{rst, rst | ack}})}}},
    {"fin", {{segments("fin-null-xmas", {{fin}})}}},
    {"null and xmas", {{segments("fin-null-xmas", {{0, fin | psh | urg}})}}},
    {"udp", {{datagrams()}}},
    {"ping", {{pings()}}},
    {"ping, answered", {{pings(true)}}},
    {"ping in fragments, answered", {{fragmented_pings()}, bots}},
    {"ipv6 ping in fragments", {{fragmented_pings()}, bots, {}, v6}},
    {"gre", {{other_protocol(gre)}}},
    {"esp from bots", {{other_protocol(esp)}, bots}},
    {"syn from bots", {{answered_syns}, bots}},
    {"syn from bots to random ports",
     {{segments("syn", {.flags = {syn}, .ports = {}, .answer = rst | ack})}, bots}},
    {"syn from one source", {{syns}, {1, 1}}},
    {"udp from bots", {{datagrams()}, bots}},
    {"udp from bots to random ports", {{datagrams({.one_port = false})}, bots}},
    {"spread ntp", {{ntp}, reflectors, whole_office}},
    {"spread dns in fragments", {{fragmented_dns()}, reflectors, whole_office}},
    {"spread syn", {{syns}, forged, whole_office}},
    {"spread ack", {{acks}, forged, whole_office}},
    {"spread ping", {{pings()}, forged, whole_office}},
    {"spread syn from bots", {{syns}, bots, whole_office}},
    {"spread udp from bots", {{datagrams({.one_port = false})}, bots, whole_office}},
    {"ssdp over part of the office", {{reflection("ssdp")}, reflectors, Range{23, 28}}},
    {"ntp and syn", {{ntp, syns}, {2000, 5000}}},
    {"two reflections", {{reflection("cldap"), reflection("memcached")}, reflectors}},
    {"ipv6 syn", {{answered_syns}, forged, {}, v6}},
    {"ipv6 ntp", {{ntp}, reflectors, {}, v6}},
    {"ipv6 dns in fragments", {{fragmented_dns()}, reflectors, {}, v6}},
    {"ipv6 ping", {{pings()}, forged, {}, v6}},
    {"ipv6 spread syn", {{syns}, forged, Range{64, 64}, v6}},
};

const Assault& assault(const std::string& name) {
    const auto found = std::ranges::find(assaults, name, &Cases<Assault>::value_type::first);
    return assaults.at(found - assaults.begin()).second;
}

Cases<Assault> assaults_named(const std::vector<std::string>& names) {
    Cases<Assault> chosen;
    for (const std::string& name : names)
        chosen.emplace_back(name, assault(name));
    return chosen;
}

TEST_CASE("a flood") {
    for_each_case(assaults, [](Office& office, const Assault& row) {
        office.work(12);
        judge(office, {row.stage(office)});
    });
}

TEST_CASE("a long flood") {
    Office office = office_for();
    office.work(29);
    judge(office, {assault("ntp reflection").stage(office, 20, {10'000, 10'000})});
}

TEST_CASE("two targets at once") {
    const Cases<std::pair<Assault, Assault>> pairs{
        {"ntp and syn", {assault("ntp reflection"), assault("syn")}},
        {"dns and dns", {assault("dns reflection"), assault("dns reflection")}},
        {"ack and ipv6 ntp", {assault("ack"), assault("ipv6 ntp")}},
    };
    for_each_case(pairs, [](Office& office, const auto& row) {
        office.work(12);
        judge(office, {row.first.stage(office), row.second.stage(office)});
    });
}

TEST_CASE("the verdict needs no exact figures") {
    const Cases<Assault> cases =
        assaults_named({"ntp reflection", "dns in fragments", "syn, answered", "ack",
                        "udp from bots to random ports", "spread ntp", "ntp and syn", "ipv6 syn"});
    for_each_case(cases, [](Office& office, const Assault& row) {
        office.work(12);
        const Judging few_flows{"topn_syn 20\nmax_flows 1000\n", 0.1};
        const Report report = judge(office, {row.stage(office)}, few_flows);
        CHECK_FALSE(report.exact);
    });
}

TEST_CASE("a trusted target is still named") {
    Office office = office_for();
    office.work(12);
    const Flood flood = assault("syn").stage(office);
    judge(office, {flood}, {"topn_syn 20\ntrusted " + flood.target.text() + "\n"});
}

struct BriefFlood {
    Vector vector;
    std::string target;
    double packets = 1100, rate = 1000;
    int sources = 0;

    Flood stage(Office& office) const {
        return Flood{Network::parse(target).value()}.add(office, vector,
                                                         {0, packets / rate, rate, sources});
    }
};

TEST_CASE("a brief flood with nothing around it") {
    const Cases<BriefFlood> cases{
        {"ntp", {ntp, "192.0.2.10"}},
        {"ack", {acks, "192.0.2.10"}},
        {"fragments", {later_fragments(), "192.0.2.10"}},
        {"syn from one source", {syns, "192.0.2.10", 2000, 75'000, 1}},
        {"spread syn", {syns, "192.0.2.0/24", 2500}},
    };
    for_each_case(
        cases, [](Office& office, const BriefFlood& row) { judge(office, {row.stage(office)}); });
}

TEST_CASE("a SYN flood on the last address of home") {
    Office office = office_for();
    const Flood flood = BriefFlood{syns, "192.0.2.255"}.stage(office);
    judge(office, {flood}, {"topn_syn 20\nhome 192.0.2.0/24\n"});
}

TEST_CASE("a few reflectors are not blamed") {
    Office office = office_for();
    const Flood flood =
        BriefFlood{reflection("memcached"), "192.0.2.10", 600, 1000, 5}.stage(office);
    Texts others = named(Replay(flood.packets).report());
    others.erase(verdict_on(flood));
    CHECK(others == Texts{});
}

TEST_CASE("a filter spares syslog and no port that only the flood hits") {
    Office office = office_for();
    office.work(12);
    const Assault scattered{
        .vectors = {datagrams({.one_port = false})}, .sources = {3000, 3000}, .roles = {}};
    const Flood flood = scattered.stage(office);
    const End router{office.stranger(), 40000}, syslog{host(flood.target.address), 514};
    // The messages have the flood's size, so that no length tells them apart.
    for (const double time : office.random.moments(30, 12))
        office.packets += udp(time, router, syslog, flood.packets.front().size);

    const Row suspect = only_row(judge(office, {flood}));
    const std::string filter = pcap_filter_of(suspect);
    CHECK(found_in(filter, "dst port (\\d+)") == "514");
    CHECK(filter.find("dst port") == filter.rfind("dst port"));
    CHECK_THAT(filter, !ContainsSubstring("src port"));
    CHECK(suspect.count("packets") == Approx(flood.packets.size()).epsilon(0).margin(3));
}

TEST_CASE("a flood is named within 3 s") {
    const Cases<Assault> cases = assaults_named(
        {"ntp reflection", "syn, answered", "udp from bots to random ports", "spread syn"});
    for_each_case(cases, [](Office& office, const Assault& row) {
        office.work(13);
        const Flood flood = row.stage(office, 4);
        const Reports reports = Replay(office.packets + flood.packets + flood.answers).reports(1);
        REQUIRE(named(reports) == Texts{verdict_on(flood)});
        const double delay = first_named(reports) + 1 - flood.packets.front().time;
        CHECK(delay > 0);
        CHECK(delay <= 3);
    });
}

TEST_CASE("a victim that answers is no culprit") {
    for_each_case(Cases<bool>{{"beside a sweep", true}, {"alone", false}}, [](Office& office,
                                                                              bool has_sweep) {
        office.work(12);
        const Flood flood = assault("syn, answered").stage(office);
        const Host scanner = office.stranger();
        if (has_sweep)
            office.packets +=
                scan(dropped_syn, sweep(scanner, hosts_from(office.address(0), 300), 23), 8, 1.5);

        const Replay replay(office.packets + flood.packets + flood.answers,
                            R"(trigger "sweep" "scan.addresses > 200" capture=no)");
        Texts culprits;
        for (const Event& event : of_kinds(replay.events(), {"trigger"}))
            for (const Network& culprit : event.blame.culprits)
                culprits.insert(culprit.short_text());
        CHECK(culprits == (has_sweep ? Texts{text(scanner)} : Texts{}));
    });
}

} // namespace
} // namespace weir::scenes
