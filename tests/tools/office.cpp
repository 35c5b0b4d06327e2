// A small office's uplink: browsing, video, calls, mail and a backup, each a whole conversation.
#include <algorithm>
#include <cmath>
#include <map>
#include <queue>
#include <set>
#include <string>
#include <vector>

#include "tests/tools/stream.hpp"

namespace weir::traffic {
namespace {

using namespace std::chrono_literals;
using namespace std::string_view_literals;

constexpr auto tls_hello = "\x16\x03\x01"sv;
constexpr unsigned full_frame = 1514;

constexpr std::array<std::pair<Host, std::string_view>, 6> known_servers{{
    {host(198, 19, 34, 78), "meet"},
    {host(198, 19, 77, 4), "vpn"},
    {host(198, 19, 22, 9), "backup"},
    {host(198, 19, 140, 21), "video"},
    {host(198, 19, 201, 17), "mirror"},
    {host(198, 19, 9, 93), "imap"},
}};

bool has_ipv6(Host server) {
    return server % 5 == 0;
}

/// A DNS answer that names the server. It lasts as long as the program.
std::string_view answer_for(Host server, bool ipv6) {
    constexpr std::array words{"news", "shop", "maps", "docs", "chat", "wiki", "cdn", "bank"};
    static std::map<std::pair<Host, bool>, std::string> answers;
    std::string& answer = answers[{server, ipv6}];
    if (!answer.empty())
        return answer;
    const auto* known =
        std::ranges::find(known_servers, server, &std::pair<Host, std::string_view>::first);
    const std::string label = known != known_servers.end()
                                  ? std::string(known->second)
                                  : words[server % words.size()] + std::to_string(server / 8 % 30);
    const std::string type_and_class{0, ipv6 ? '\x1c' : '\1', 0, 1};
    answer.append("\0\0\x81\x80\0\1\0\1\0\0\0\0"sv).append(1, static_cast<char>(label.size()));
    answer.append(label).append("\7example\0"sv).append(type_and_class);
    answer.append("\xc0\x0c"sv).append(type_and_class).append("\0\0\0\x3c\0"sv);
    answer.append(ipv6 ? "\x10\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0"sv : "\4"sv);
    for (const int shift : {24, 16, 8, 0})
        answer += static_cast<char>(server >> shift);
    return answer;
}

/// The query that `answer` answers: its header and question, with other flags and no records.
std::string_view query_for(std::string_view answer) {
    constexpr auto header = "\0\0\1\0\0\1\0\0\0\0\0\0"sv;
    constexpr std::size_t type_and_class = 4;
    static std::set<std::string> queries;
    answer.remove_prefix(header.size());
    const std::string_view question = answer.substr(0, answer.find('\0') + 1 + type_and_class);
    return *queries.insert(std::string(header).append(question)).first;
}

struct Later {
    bool operator()(const Packet& left, const Packet& right) const {
        return left.time > right.time;
    }
};
using Schedule = std::priority_queue<Packet, std::vector<Packet>, Later>;

/// Schedules the packets between a client and a server, keeping time and sequence numbers.
class Conversation {
public:
    enum Side : std::uint8_t { client, server };

    Conversation(Schedule& schedule, const Packet& first)
        : schedule_(&schedule), next_{first, first.reversed()}, now_(first.time) {}

    void wait(Duration time) { now_ += time; }
    /// Carries on at that time with the next sequence numbers, so that nothing looks sent again.
    Conversation& resumed_at(Duration time, Schedule& schedule) {
        schedule_ = &schedule; // The office may have been moved meanwhile.
        now_ = time;
        return *this;
    }

    void say(Side side, unsigned size, std::uint8_t flags = ack, std::string_view opening = {}) {
        Packet packet = next_[side];
        packet.time = now_;
        packet.size = std::max(size, packet.header_size());
        packet.flags = flags;
        packet.opening = opening;
        packet.acknowledged = (flags & ack) != 0 ? next_[1 - side].sequence : 0;
        schedule_->push(packet);
        next_[side].sequence += packet.size > 60 ? packet.size - packet.header_size() : 0;
        next_[side].sequence += (flags & (syn | fin)) != 0 ? 1 : 0;
        now_ += 10us;
    }

    void ask(unsigned question, unsigned answer, std::string_view opening = {}) {
        say(client, question, psh | ack, opening);
        wait(round_trip);
        say(server, answer, psh | ack);
    }

    void answer(unsigned question, unsigned size, std::string_view message) {
        say(client, question, ack, query_for(message));
        wait(round_trip);
        say(server, std::max<unsigned>(size, next_[server].header_size() + message.size()), ack,
            message);
    }

    void open() { shake_hands(syn); }
    void close() { shake_hands(fin | ack); }

    void transfer(Side from, double bytes, double megabits) {
        const Duration gap(std::llround(full_frame * 8e3 / megabits));
        for (long sent = 0; sent <= std::lround(bytes / full_frame); ++sent) {
            say(from, full_frame);
            if (sent % 4 == 3)
                say(from == client ? server : client, 60);
            wait(gap);
        }
    }

private:
    static constexpr Duration round_trip = 18ms;

    void shake_hands(std::uint8_t flags) {
        say(client, 60, flags);
        wait(round_trip);
        say(server, 60, flags | ack);
        say(client, 60);
    }

    Schedule* schedule_;
    std::array<Packet, 2> next_;
    Duration now_;
};

class Office {
public:
    Office(std::uint64_t seed, Duration duration, double load, bool incidents)
        : state_(scrambled(seed)), duration_(duration), load_(load), incidents_(incidents) {}

    std::optional<Packet> operator()() {
        while (now_ < duration_ && (schedule_.empty() || schedule_.top().time >= now_)) {
            begin_conversations();
            now_ += tick;
        }
        if (schedule_.empty() || schedule_.top().time >= duration_)
            return std::nullopt;
        const Packet packet = schedule_.top();
        schedule_.pop();
        return packet;
    }

private:
    static constexpr Duration tick = 5ms;

    // The standard distributions differ between libraries, and a seed must mean one thing.
    double uniform() {
        return static_cast<double>(scrambled(state_ += 0x9e3779b97f4a7c15) >> 11) * 0x1p-53;
    }
    unsigned below(unsigned limit) { return static_cast<unsigned>(uniform() * limit); }
    unsigned popular(unsigned limit) {
        return static_cast<unsigned>(std::pow(uniform(), 3) * limit);
    }
    double between(double least, double most) { return least * std::pow(most / least, uniform()); }

    bool happens(double per_second) { return uniform() < per_second * load_ * to_seconds(tick); }
    [[nodiscard]] bool every(Duration period, Duration from = {}) const {
        return now_ % period == from;
    }

    Host desk() { return host(198, 18, 1, 20) + popular(40); }
    Host site() { return host(198, 19, 0, 10) + scrambled(popular(150)) % 200 * 257; }

    Conversation talk(Protocol protocol, Host src, Host dst, std::uint16_t port,
                      unsigned sport = 0) {
        const auto from = static_cast<std::uint16_t>(sport != 0 ? sport : 32768 + below(28000));
        return {schedule_,
                {.time = now_,
                 .protocol = protocol,
                 .ipv6 = port == 443 && has_ipv6(dst),
                 .src = src,
                 .dst = dst,
                 .sport = from,
                 .dport = port}};
    }

    /// A TCP connection that is older than the stream, and outlasts this tick.
    Conversation& lasting(Host src, Host dst, std::uint16_t port, unsigned sport) {
        return lasting_.try_emplace(sport, talk(Protocol::tcp, src, dst, port, sport))
            .first->second.resumed_at(now_, schedule_);
    }

    Conversation resolver_for(Host client, unsigned sport = 0) {
        return talk(Protocol::udp, client, host(198, 19, 53, 53), 53, sport);
    }

    void download(Conversation web, std::string_view request, double bytes, double megabits) {
        web.open();
        web.ask(300 + below(400), 200 + below(1200), request);
        web.transfer(Conversation::server, bytes, megabits);
        web.close();
    }

    void browse() {
        const Host client = desk();
        Conversation lookup = resolver_for(client);
        const unsigned question = 72 + below(20), answer = 100 + below(150);
        const unsigned kind = below(10);
        const double bytes = between(2e3, 4e5);
        const Host server = site();
        lookup.answer(question, answer, answer_for(server, kind != 2 && has_ipv6(server)));
        if (kind < 2) {
            auto quic = talk(Protocol::udp, client, server, 443);
            quic.ask(1292, 1292);
            quic.transfer(Conversation::server, bytes, 8);
        } else {
            download(talk(Protocol::tcp, client, server, kind < 3 ? 80 : 443),
                     kind < 3 ? "GET / HTTP/1.1\r\n"sv : tls_hello, bytes, between(2, 20));
        }
    }

    void send_mail() {
        auto mail = talk(Protocol::tcp, host(198, 18, 0, 25), site(), 25);
        mail.open();
        mail.ask(80, 200, "EHLO example.org\r\n");
        mail.transfer(Conversation::client, between(1e4, 1e6), 4);
        mail.close();
    }

    void ping() {
        Packet packet{.time = now_,
                      .protocol = Protocol::icmp,
                      .src = host(198, 18, 0, 5),
                      .dst = host(198, 19, 0, 1),
                      .sport = 8,
                      .size = 98};
        schedule_.push(packet);
        packet = packet.reversed();
        packet.time += 9ms;
        packet.dport = 0;
        schedule_.push(packet);
    }

    void look_up_known_servers() {
        Conversation lookups = resolver_for(host(198, 18, 0, 2), 40053);
        for (const auto& [server, name] : known_servers)
            lookups.answer(80, 0, answer_for(server, false));
    }

    /// The connections that were open before the start, and stay so.
    void continue_long_conversations() {
        const double swell = 1 + 0.6 * std::sin(to_seconds(now_) / 3);
        if (every(10s))
            look_up_known_servers();
        if (every(20ms))
            talk(Protocol::udp, host(198, 18, 1, 31), host(198, 19, 34, 78), 3478, 50412)
                .ask(500 + below(700), 700 + below(500));
        if (every(250ms))
            talk(Protocol::udp, host(198, 18, 0, 2), host(198, 19, 77, 4), 51820, 51820)
                .transfer(Conversation::server, between(2e4, 9e4), 4);
        if (every(500ms))
            lasting(host(198, 18, 0, 40), host(198, 19, 22, 9), 22, 41822)
                .transfer(Conversation::client, 2.5e5 * swell, 8);
        if (every(1s))
            lasting(host(198, 18, 1, 24), host(198, 19, 140, 21), 443, 52114 + now_ / 20s)
                .transfer(Conversation::server, between(5e5, 1.2e6), 12);
    }

    void scan() {
        for (unsigned probe = 0; probe < 1000; ++probe) {
            const auto port = static_cast<std::uint16_t>(1 + probe * 387 % 1000);
            auto attempt =
                talk(Protocol::tcp, host(198, 19, 66, 6), host(198, 18, 0, 80), port, 61000);
            attempt.wait(probe * 5ms);
            attempt.say(Conversation::client, 60, syn);
            attempt.say(Conversation::server, 60,
                        port == 22 || port == 443 ? syn | ack : rst | ack);
        }
    }

    void begin_conversations() {
        continue_long_conversations();
        if (happens(14))
            browse();
        if (happens(3))
            download(talk(Protocol::tcp, site(), host(198, 18, 0, 80), 443), tls_hello,
                     between(5e3, 2e5), 6);
        if (happens(0.8))
            download(talk(Protocol::tcp, desk(), host(198, 19, 9, 93), 993), tls_hello,
                     between(2e3, 3e5), 3);
        if (happens(0.4))
            send_mail();
        if (happens(0.5))
            talk(Protocol::udp, desk(), host(198, 19, 12, 3), 123).ask(90, 90);
        if (every(1s))
            ping();
        if (incidents_ && every(1min, 4s))
            scan();
        if (incidents_ && every(1min, 12s))
            download(talk(Protocol::tcp, host(198, 18, 1, 57), host(198, 19, 201, 17), 80),
                     "GET /image.iso HTTP/1.1\r\n", 4e7, 80);
    }

    std::uint64_t state_;
    Duration duration_, now_{};
    double load_;
    bool incidents_;
    Schedule schedule_;
    std::map<unsigned, Conversation> lasting_; ///< By the client's port.
};

} // namespace

Stream office_stream(std::uint64_t seed, Duration duration, double load, bool incidents) {
    return Office(seed, duration, load, incidents);
}

} // namespace weir::traffic
