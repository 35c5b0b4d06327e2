// Conversations that are written out packet by packet, and what weir makes of them.
#pragma once

#include "tests/unit/cases.hpp"
#include "user/model/trouble.hpp"

namespace weir::scenes {

/// One connection, as a sensor beside its client sees it.
class Call {
public:
    static constexpr double trip = 0.02;

    /// Its sequence numbers wrap after a few bytes.
    Call(Office& office, Version version = v4, int port = 443)
        : packets_(office.packets), port_(port),
          tcp_({office.host(version), office.port()}, {office.stranger(version), port}, -200,
               -3000) {}

    /// The handshake is over at `trip`.
    Call& open() {
        up(0, 0, syn);
        down(trip, 0, syn | ack);
        up(trip + at_once, 0);
        return *this;
    }

    // The packet that these return is valid until the next is added.
    Packet& up(double time, int size, int flags = ack) {
        return packets_.emplace_back(tcp_.up(time, flags, size));
    }
    Packet& down(double time, int size, int flags = ack) {
        return packets_.emplace_back(tcp_.down(time, flags, size));
    }
    /// A segment that is lost before it reaches the sensor.
    Packet lose(int size) { return tcp_.down(0, ack, size); }
    Packet& again(Packet packet, double time) {
        packet.time = time;
        return packets_.emplace_back(std::move(packet));
    }
    /// The receiver of `segment` acknowledges all that was sent, and says that it got this twice.
    Packet& report_duplicate(const Packet& segment, double time) {
        const std::uint32_t from = segment.sequence, to = from + segment.size;
        Packet& report = segment.to.port == port_ ? down(time, 0) : up(time, 0);
        report.sack = {from, to};
        return report;
    }

private:
    Packets& packets_;
    int port_;
    Connection tcp_;
};

/// A DNS query for the address of `name`.example.
inline Packet question(Office& office, double time, Host client, Host resolver,
                       const std::string& name = "www") {
    using namespace std::string_literals;
    const std::string id{char(office.random.bits(8)), char(office.random.bits(8))};
    const std::string message =
        id + "\1\0\0\1\0\0\0\0\0\0"s + char(name.size()) + name + "\7example\0\0\1\0\1"s;
    Packet query = udp(time, {client, office.port()}, {resolver, 53}, int(message.size()));
    query.start = message;
    return query;
}

inline Packet answer_to(const Packet& query, double delay, int rcode = 0) {
    Packet answer = udp_reply_to(query, query.size, delay);
    answer.start = query.start;
    answer.start.replace(2, 2, {char(0x81), char(0x80 | rcode)});
    return answer;
}

/// Linux's first three SYNs, to which nothing comes.
inline Packets ignored_attempt(Office& office, double time, Host client, End server) {
    Packets tries(3, office.open(client, server).up(time, syn));
    tries[1].time += 1;
    tries[2].time += 3;
    return tries;
}

inline Packets refused_attempt(Office& office, double time, Host client, End server) {
    const Packet attempt = office.open(client, server).up(time, syn);
    return {attempt, reply_to(attempt, rst | ack, 0.01)};
}

inline Replay replay(const Packets& packets, const std::string& more = {}) {
    return Replay(packets,
                  "topn_services 20\ntopn_syn 20\nhome 198.18.0.0/15 2001:db8::/32\n" + more);
}

inline Quality only_quality(const Packets& packets) {
    return quality_of(only_row(replay(packets).report(), "services"));
}

inline Quality quality_at(const Report& report, Host server) {
    Quality sum;
    for (const Row& row : report.rows("services"))
        if (row.host() == address_of(server))
            sum += quality_of(row);
    return sum;
}

} // namespace weir::scenes
