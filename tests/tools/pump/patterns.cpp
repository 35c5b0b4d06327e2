#include "tests/tools/pump/patterns.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <map>

#include <arpa/inet.h>
#include <fmt/format.h>

#include "tests/tools/packet.hpp"
#include "user/common/error.hpp"

namespace weir::pump {
namespace {

using traffic::Host;
using traffic::host;
using traffic::Protocol;

std::uint64_t mixed(std::uint64_t value) {
    value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
    value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
    return value ^ value >> 32;
}

std::uint64_t chance_of(std::uint64_t packet) {
    return mixed(packet ^ 0x5eed0000000);
}

Step step_of(Protocol protocol, Host src, unsigned sport, Host dst, unsigned dport,
             std::uint8_t flags) {
    return {htonl(src), htonl(dst), htons(sport), htons(dport), static_cast<__u8>(protocol), flags};
}

/// Between a client in 198.18.0.0/18 and a server in 198.19.0.0/16, one way or the other.
Step ordinary_flow(std::uint64_t number) {
    constexpr std::array services{443, 443, 443, 80, 22, 443, 53, 123};
    const std::uint64_t bits = mixed(number + 1);
    const Protocol protocol = bits % 8 < 5 ? Protocol::tcp : Protocol::udp;
    const Host client = host(198, 18, 0, 0) + (bits >> 8 & 0x3fff);
    const Host server = host(198, 19, 0, 0) + (bits >> 24 & 0xffff);
    const unsigned port = 32768 + (bits >> 40 & 0x7fff), service = services.at(bits % 8);
    return bits >> 63 != 0 ? step_of(protocol, client, port, server, service, traffic::ack)
                           : step_of(protocol, server, service, client, port, traffic::ack);
}

Host stranger(std::uint64_t chance) {
    return host(10, 0, 0, 0) + (chance >> 40);
}

Step spoofed_syn(std::uint64_t chance, Host victim) {
    return step_of(Protocol::tcp, stranger(chance), 1024 + chance % 60000, victim, 80,
                   traffic::syn);
}

Step campus(std::uint64_t chance) {
    const double fraction = static_cast<double>(chance >> 11) / 0x1p53;
    return ordinary_flow(static_cast<std::uint64_t>(std::pow(1e6, fraction)));
}

Step spoof(std::uint64_t chance) {
    return spoofed_syn(chance, host(198, 18, 7, 7));
}

Step carpet(std::uint64_t chance) {
    return spoofed_syn(chance, host(198, 18, 4, 0) + mixed(chance) % 1024);
}

/// Anywhere in 16.0.0.0/4, so that no host or network stands out.
Step scatter(std::uint64_t chance) {
    const std::uint64_t more = mixed(chance);
    return step_of(Protocol::tcp, host(16, 0, 0, 0) + (chance >> 36), 1024 + chance % 60000,
                   host(16, 0, 0, 0) + (more >> 36), 1 + more % 65535, traffic::syn);
}

Step worm(std::uint64_t chance) {
    return step_of(Protocol::udp, host(198, 18, 3, 9), 1025, stranger(chance), 1434, 0);
}

/// Every eighth packet opens a connection to one of 16 servers. Each later packet of a connection
/// has a fixed lag, which is counted in the connections that have been opened since.
Step connections(std::uint64_t packet) {
    using namespace traffic;
    struct Stage {
        bool is_clients;
        std::uint8_t flags, sequence, acknowledged;
        std::uint64_t lag;
    };
    constexpr std::array<Stage, 8> stages{{{true, syn, 0, 0, 0},
                                           {false, syn | ack, 0, 1, 2500},
                                           {true, ack, 1, 1, 2625},
                                           {true, psh | ack, 1, 1, 2625},
                                           {false, psh | ack, 1, 7, 10125},
                                           {true, fin | ack, 7, 7, 10250},
                                           {false, fin | ack, 7, 8, 12750},
                                           {true, ack, 8, 8, 12875}}};
    const Stage& stage = stages.at(packet % stages.size());
    const std::uint64_t bits = mixed(packet / stages.size() - stage.lag + 1);
    const Host client = host(198, 18, 0, 0) + (bits >> 8 & 0x3fff);
    const Host server = host(198, 19, 0, 1) + (bits >> 24 & 15);
    const unsigned port = 32768 + (bits >> 40 & 0x7fff);
    Step step = stage.is_clients ? step_of(Protocol::tcp, client, port, server, 80, stage.flags)
                                 : step_of(Protocol::tcp, server, 80, client, port, stage.flags);
    step.offsets = {stage.sequence, stage.acknowledged};
    return step;
}

/// The simple IMIX, less the frame check sequence.
std::uint16_t size_of(std::uint64_t packet) {
    const std::uint64_t twelfth = mixed(~packet) % 12;
    return twelfth < 7 ? 60 : twelfth < 11 ? 590 : 1514;
}

Pattern flows_of(std::string_view text) {
    const std::map<std::string_view, Step (*)(std::uint64_t)> named{{"campus", campus},
                                                                    {"spoof", spoof},
                                                                    {"carpet", carpet},
                                                                    {"scatter", scatter},
                                                                    {"worm", worm}};
    if (const auto found = named.find(text); found != named.end())
        return [draw = found->second](std::uint64_t packet) { return draw(chance_of(packet)); };
    if (text == "new")
        return ordinary_flow;
    if (text.find_first_not_of("0123456789") != std::string_view::npos)
        throw UsageError(fmt::format("there is no pattern {}; see --help", text));
    return [flows = parse_count(text)](std::uint64_t packet) {
        return ordinary_flow(chance_of(packet) % flows);
    };
}

} // namespace

Pattern parse_pattern(std::string_view text) {
    if (text == numbered_pattern)
        return connections;
    return [flows = flows_of(text)](std::uint64_t packet) {
        Step step = flows(packet);
        step.size = size_of(packet);
        return step;
    };
}

std::uint32_t parse_count(std::string_view text) {
    std::uint32_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end() || value == 0)
        throw UsageError(fmt::format("{} is not a count", text));
    return value;
}

unsigned queue_of(const Step& step, unsigned queues) {
    return mixed(mixed(std::uint64_t{step.src} << 32 | step.dst) + step.sport + step.dport) %
           queues;
}

} // namespace weir::pump
