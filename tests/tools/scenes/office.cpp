#include "tests/tools/scenes/office.hpp"

namespace weir::scenes {

Office::Office(const std::string& name)
    : random(name), first4_(scenes::host("198.18.0.0") + 1024 * random.between(0, 63)),
      first6_(scenes::host("2001:db8::") + (Host(random.between(1, 65535)) << 80)),
      free_places_(random.some(1024, {0, 1023})), sites_{strangers(300, v4), strangers(300, v6)} {
    std::erase_if(free_places_, [](int place) { return place % 256 == 0 || place % 256 == 255; });
}

Host Office::host(Version version) {
    const int place = free_places_.at(free_places_.size() - 1);
    free_places_.pop_back();
    return version == v6 ? first6_ + (Host(place / 256) << 64) + random.bits(64) : address(place);
}

Host Office::stranger(Version version) {
    if (version == v4)
        return 32 << 24 | random.bits(29);
    const Host network = std::uint64_t{0x3fff} << 48 | random.bits(44);
    return network << 64 | random.bits(64);
}

std::vector<Host> Office::strangers(int count, Version version) {
    std::vector<Host> all(count);
    std::ranges::generate(all, [&] { return stranger(version); });
    return all;
}

bool Office::is_inbound(const Packet& packet) const {
    return packet.to.host >> 10 == first4_ >> 10 || packet.to.host >> 80 == first6_ >> 80;
}

Connection Office::open(Host client, End server) {
    Connection tcp{
        {client, port()}, server, std::uint32_t(random.bits(32)), std::uint32_t(random.bits(32))};
    if (uses_options)
        tcp.use_options();
    return tcp;
}

Connection Office::connection(double time, Host client, End server, Transfer transfer) {
    constexpr int full_segment = 1400;
    Connection tcp = open(client, server);
    const double trip = round_trip();
    packets += tcp.up(time, syn);
    packets += tcp.down(time += trip, syn | ack);
    packets += tcp.up(time += at_once, ack);
    for (int round = 0; round < transfer.rounds; ++round) {
        packets += tcp.up(time += at_once, psh | ack, random.between(40, 600));
        time += trip;
        for (int number = 1; number < transfer.segments; ++number) {
            packets += tcp.down(time += transfer.gap, ack, full_segment);
            if (number % 2 == 0)
                packets += tcp.up(time + transfer.gap / 2, ack);
        }
        packets += tcp.down(time += transfer.gap, psh | ack, random.between(40, 900));
    }
    packets += tcp.up(time += 0.001, fin | ack);
    packets += tcp.down(time += trip, fin | ack);
    packets += tcp.up(time + at_once, ack);
    return tcp;
}

void Office::quic(double time, Host client, Host server, int segments) {
    const End near{client, port()}, far{server, 443};
    const double trip = round_trip();
    packets += udp(time, near, far, 1250);
    packets += udp(time += trip, far, near, 1250);
    packets += udp(time += 0.001, near, far, random.between(80, 600));
    time += trip;
    for (int number = 0; number < segments; ++number) {
        packets += udp(time += 0.001, far, near, 1250);
        if (number % 2 == 1)
            packets += udp(time + 0.0005, near, far, random.between(30, 45));
    }
}

void Office::query(double time, Host client, End server, bool answered) {
    const bool is_ntp = server.port == 123;
    const End asker{client, port()};
    packets += udp(time, asker, server, is_ntp ? 48 : random.between(28, 70));
    if (!answered)
        return;
    time += round_trip();
    packets += udp(time, server, asker, is_ntp ? 48 : random.between(60, 480));
}

void Office::exchange(double time, End client, End server, int question, int answer) {
    packets += udp(time, client, server, question);
    packets +=
        udp(time + (is_inbound(packets.back()) ? at_once : round_trip()), server, client, answer);
}

void Office::look_up(double time, Host client, Host server, Host address) {
    using namespace std::string_literals;
    const Address bytes = address_of(address);
    const std::string id{char(random.bits(8)), char(random.bits(8))};
    const std::string type = (is_v6(address) ? "\0\34"s : "\0\1"s) + "\0\1"s;
    const std::string question = "\1"s + char('a' + random.between(0, 25)) + "\7example\0"s + type;
    const std::string query = id + "\1\0\0\1\0\0\0\0\0\0"s + question;
    const std::string answer =
        address == 0 ? id + "\x81\x83\0\1\0\0\0\0\0\0"s + question
                     : id + "\x81\x80\0\1\0\1\0\0\0\0"s + question + "\xc0\x0c"s + type +
                           "\0\0\0\x3c\0"s + char(bytes.size()) +
                           std::string(bytes.bytes.begin(), bytes.bytes.begin() + bytes.size());
    exchange(time, {client, port()}, {server, 53}, int(query.size()), int(answer.size()));
    packets.end()[-2].start = query;
    packets.back().start = answer;
}

void Office::ping(double time, Host client, Host server, bool answered) {
    packets += scenes::ping(time, client, server);
    if (answered)
        packets += pong(packets.back(), random.uniform(0.002, 0.06));
}

void Office::browse(Host desk, double seconds, double rate) {
    const std::vector<Host>& sites = sites_.at(version_of(desk));
    const End resolver{sites.back(), 53}, clock{sites.at(sites.size() - 2), 123};
    for (const double time : random.moments(rate, seconds)) {
        query(time, desk, resolver);
        const Host site = random.popular(sites);
        const int segments = random.between(2, 60);
        if (random.chance(0.25))
            quic(time + 0.06, desk, site, segments);
        else
            connection(time + 0.06, desk, {site, random.popular({443, 443, 80})}, {segments});
    }
    for (const double time : random.moments(rate / 10, seconds)) {
        query(time, desk, clock);
        ping(time, desk, random.popular(sites));
    }
}

void Office::serve(Host server, double seconds, double rate) {
    for (const double time : random.moments(rate, seconds)) {
        const Host client = stranger(version_of(server));
        const End service{server, random.popular({443, 443, 80})};
        connection(time, client, service, {random.between(2, 20)});
        if (random.chance(0.1))
            ping(time, client, server);
    }
}

void Office::resolve(Host resolver, double seconds, double rate) {
    const std::vector<Host> servers = strangers(random.between(2000, 4000), version_of(resolver));
    for (const double time : random.moments(rate, seconds)) {
        const End server{random.popular(servers), 53};
        query(time, resolver, server, !random.chance(0.03));
    }
    for (const double time : random.moments(rate / 100, seconds))
        connection(time, resolver, {random.popular(servers), 53});
}

void Office::work(double seconds, double load) {
    for (const Version version : {v4, v6}) {
        for (int desks = version == v4 ? random.between(25, 50) : 8; desks > 0; --desks)
            browse(host(version), seconds, 0.4 * load);
        serve(host(version), seconds, 3 * load);
    }
    const int segments = int(200 * load * seconds);
    const Host downloader = host();
    connection(0, downloader, {stranger(), 443}, {segments, seconds / segments});
}

} // namespace weir::scenes
