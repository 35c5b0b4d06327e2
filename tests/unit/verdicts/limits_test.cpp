// Who is named, and who is not, at the limits of the built-in configuration. Nothing here is
// random, and the packets come a millisecond apart, in the order in which they are written.
#include "tests/unit/cases.hpp"

namespace weir::scenes {
namespace {

const Host subject = host("198.18.0.1"), near_peer = host("198.19.0.1"), far_peer = near_peer + 1;
const Host router = host("2001:db8::1");

Report report_in_turn(Packets packets, const std::string& directives = {}) {
    for (int number = 0; Packet & packet : packets)
        packet.time = number++ / 1000.0;
    return Replay(packets, directives.empty() ? "" : "topn_syn 20\n" + directives).report();
}

/// What `exchange` gives for each of so many peers in 198.19.0.0/16, and for its number.
Packets for_peers(int count, const std::function<Packets(Host peer, int number)>& exchange) {
    Packets packets;
    for (int number = 0; number < count; ++number)
        packets += exchange(host("198.19.1.1") + number / 250 * 256 + number % 250, number);
    return packets;
}

/// A SYN and its answer.
Packets opening(End client, End server, int answer) {
    const Packet first = tcp(0, client, server, syn);
    return {first, reply_to(first, answer)};
}

Packets refused(End client, End server) {
    return opening(client, server, rst | ack);
}

Packets half_open(End client, End server) {
    return opening(client, server, syn | ack);
}

Packets visit(End client, End server) {
    Connection tcp(client, server, 1000, 5000);
    return {tcp.up(0, syn), tcp.down(0, syn | ack), tcp.up(0, fin | ack), tcp.down(0, fin | ack)};
}

Packets question_and_answer(End client, End server) {
    return {udp(0, client, server, 0), udp(0, server, client, 100)};
}

Packets sent_by(Host sender, Packets packets) {
    std::erase_if(packets, [&](const Packet& each) { return each.from.host != sender; });
    return packets;
}

Packets closed_ports(int ports, Host from = subject, Host to = near_peer) {
    return scan(refused_syn, port_scan(from, to, ports), 0, 0);
}

Packets on_100_ports(const Probe& probe) {
    return scan(probe, port_scan(subject, near_peer, 100), 0, 0);
}

Packets on_hosts(int count, const Probe& probe) {
    return for_peers(count, [&](Host peer, int) { return probe(0, subject, {peer, 22}); });
}

/// Each of the peers comes from a port of its own.
Packets clients_of(int port, int count, const std::function<Packets(End, End)>& exchange) {
    return for_peers(count, [&](Host peer, int number) {
        return exchange({peer, 30000 + number}, {subject, port});
    });
}

Packets syns_from(int sources) {
    return for_peers(sources, [](Host peer, int) {
        return Packets{tcp(0, {peer, 40000}, {subject, 80}, syn)};
    });
}

Packets crawl(int servers) {
    return for_peers(servers, [](Host peer, int) { return visit({subject, 40000}, {peer, 443}); });
}

Packets lookups(int servers) {
    return for_peers(servers, [](Host peer, int) {
        return question_and_answer({subject, 40000}, {peer, 53});
    });
}

Packets solicitations(int count, bool answered) {
    Packets packets;
    for (int number = 2; number < 2 + count; ++number) {
        packets += icmp(0, router, host("ff02::1:ff00:0") + number, 135);
        if (answered)
            packets += icmp(0, host("2001:db8::") + number, router, 136);
    }
    return packets;
}

Packets tries_at_one_port() {
    Packets packets;
    for (int number = 0; number < 100; ++number)
        packets += refused({subject, 40000 + number}, {near_peer, 23});
    return packets;
}

Packets one_download() {
    Connection tcp({subject, 40000}, {near_peer, 443}, 1000, 5000);
    Packets packets{tcp.up(0, syn), tcp.down(0, syn | ack)};
    for (int number = 0; number < 10'000; ++number)
        packets += tcp.down(0, ack, 1400);
    return packets;
}

Cases<Packets> innocent_cases() {
    return {
        {"99 ports", closed_ports(99)},
        {"49 addresses", on_hosts(49, dropped_syn)},
        {"999 sources", syns_from(999)},
        {"100 tries at one closed port", tries_at_one_port()},
        {"one very fast download", one_download()},
        {"a busy web server", clients_of(443, 2000, visit)},
        {"a web server seen in one direction",
         for_peers(1200,
                   [](Host peer, int) {
                       return sent_by(peer, visit({peer, 40000}, {subject, 443}));
                   })},
        {"a resolver whose queries are answered",
         for_peers(2000,
                   [](Host peer, int number) {
                       return question_and_answer({subject, 30000 + number}, {peer, 53});
                   })},
        {"a resolver with some timeouts",
         for_peers(2000,
                   [](Host peer, int number) {
                       const Packets both = question_and_answer({subject, 40000}, {peer, 53});
                       return number % 20 == 0 ? sent_by(subject, both) : both;
                   })},
        {"DNS replies whose queries went unseen",
         sent_by(subject, clients_of(53, 1200, question_and_answer))},
        {"a UDP server on a high port", clients_of(51820, 1200, question_and_answer)},
        {"a crawler whose connections succeed", crawl(500)},
        {"a monitor whose pings are answered",
         for_peers(200,
                   [](Host peer, int) {
                       return Packets{ping(0, subject, peer, 0), pong(ping(0, subject, peer, 0))};
                   })},
        {"a router whose ARP is answered",
         for_peers(200,
                   [](Host peer, int) {
                       const Packet request = arp_request(0, subject, peer);
                       return Packets{request, arp_reply_to(request)};
                   })},
        {"a router whose solicitations are answered", solicitations(198, true)},
        {"hosts that probe for their own addresses",
         for_peers(200, [](Host peer, int) { return Packets{arp_request(0, 0, peer)}; })},
        {"multicast DNS",
         for_peers(1200,
                   [](Host peer, int) {
                       return Packets{udp(0, {peer, 5353}, {host("224.0.0.251"), 5353}, 0)};
                   })},
        {"backscatter",
         for_peers(1200,
                   [](Host peer, int number) {
                       const int flags = (number % 2 == 1 ? syn : rst) | ack;
                       return Packets{tcp(0, {subject, 80}, {peer, 30000 + number}, flags)};
                   })},
    };
}

TEST_CASE("within the limits there is no suspect") {
    static const Cases<Packets> cases = innocent_cases();
    for_each_case(cases, [](Office&, const Packets& packets) {
        const Report report = report_in_turn(packets);
        REQUIRE(report.list("suspects") != nullptr);
        CHECK(named(report) == Texts{});
    });
}

TEST_CASE("at a limit there is one suspect") {
    struct Case {
        std::string kind;
        Packets packets;
        Host suspect = subject;
    };
    const auto arp_probe = [](double time, Host from, End to) {
        return Packets{arp_request(time, from, to.host)};
    };
    const auto unwanted_datagram = [](Host peer, int) {
        const Packet datagram = udp(0, {peer, 40000}, {subject, 9}, 0);
        return Packets{datagram, bounce(datagram)};
    };
    static const Cases<Case> cases{
        {"100 closed ports", {"port-scan", closed_ports(100)}},
        {"null packets", {"port-scan", on_100_ports(tcp_probe(0))}},
        {"Xmas packets", {"port-scan", on_100_ports(tcp_probe(fin | psh | urg))}},
        {"UDP ports", {"port-scan", on_100_ports(udp_probe(40000))}},
        {"a port scan from a busy proxy", {"port-scan", closed_ports(100) + crawl(2000)}},
        {"50 addresses", {"address-scan", on_hosts(50, dropped_syn)}},
        {"a sweep from a busy resolver",
         {"address-scan", on_hosts(50, refused_syn) + lookups(999)}},
        {"pings", {"address-scan", on_hosts(50, ping_probe)}},
        {"ARP", {"address-scan", on_hosts(50, arp_probe)}},
        {"neighbour solicitations", {"address-scan", solicitations(50, false), router}},
        {"a SYN flood that is answered", {"flood-target", clients_of(80, 1000, half_open)}},
        {"a SYN flood that is refused", {"flood-target", clients_of(80, 1000, refused)}},
        {"a UDP flood", {"flood-target", for_peers(1000, unwanted_datagram)}},
    };
    for_each_case(cases, [](Office&, const Case& row) {
        const Report report = report_in_turn(row.packets);
        CHECK(named(report) == Texts{row.kind + " " + text(row.suspect)});
        CHECK(report.rows("suspects").size() == 1);
    });
}

TEST_CASE("the evidence leaves out open ports") {
    const Packets packets = closed_ports(998) + half_open({subject, 40000}, {near_peer, 999}) +
                            half_open({subject, 40000}, {near_peer, 1000});
    CHECK(only_row(report_in_turn(packets)).text("evidence") ==
          "998 ports on 1 host; 998 probes refused (SYN to 198.19.0.1)");
}

TEST_CASE("both targets are in the evidence") {
    const Packets packets = closed_ports(200) + closed_ports(200, subject, far_peer);
    CHECK(only_row(report_in_turn(packets)).text("evidence") ==
          "200 ports on 2 hosts; 400 probes refused (SYN to 198.19.0.1, 198.19.0.2)");
}

TEST_CASE("a trusted host is counted but not named") {
    const Report report =
        report_in_turn(closed_ports(200) + closed_ports(200, far_peer), "trusted 198.18.0.1");
    CHECK(named(report) == Texts{"port-scan 198.19.0.2"});
    REQUIRE_FALSE(report.rows("syn").empty());
    CHECK(report.rows("syn").front().host().text() == "198.18.0.1");
    CHECK(report.rows("syn").front().count("syns") == 200);
}

TEST_CASE("the limits can be configured") {
    CHECK(named(report_in_turn(closed_ports(20), "suspect_ports 20")) ==
          Texts{"port-scan 198.18.0.1"});
    CHECK(named(report_in_turn(closed_ports(20), "suspect_ports 21")) == Texts{});
}

TEST_CASE("our broadcast address is no flood target") {
    const Packets packets = for_peers(1200, [](Host peer, int) {
        return Packets{udp(0, {peer, 137}, {host("198.19.255.255"), 137}, 0)};
    });
    CHECK(named(report_in_turn(packets, "home 198.19.0.0/16")) == Texts{});
}

} // namespace
} // namespace weir::scenes
