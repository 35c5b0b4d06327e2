// The streams in which each packet is a function of its number. main.cpp's help states the
// patterns.
#include "tests/tools/stream.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <string>

#include <fmt/format.h>

#include "user/common/address.hpp"
#include "user/common/error.hpp"

namespace weir::traffic {
namespace {

/// The KEY=VALUE pairs of a stream. Each is taken once, so that what remains is a mistake.
class Settings {
public:
    explicit Settings(std::string_view text) {
        while (!text.empty()) {
            const auto pair = text.substr(0, text.find(','));
            const auto equals = std::min(pair.find('='), pair.size());
            values_[pair.substr(0, equals)] = pair.substr(std::min(equals + 1, pair.size()));
            text.remove_prefix(std::min(pair.size() + 1, text.size()));
        }
    }

    std::string_view word(std::string_view key, std::string_view otherwise = {}) {
        const auto node = values_.extract(key);
        return node ? node.mapped() : otherwise;
    }

    std::uint64_t number(std::string_view key, std::uint64_t otherwise, std::uint64_t least = 0,
                         std::uint64_t most = 4'000'000'000) {
        if (!values_.contains(key))
            return otherwise;
        const auto text = word(key);
        std::uint64_t value = 0;
        const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
        if (error != std::errc() || end != text.end() || value < least || value > most)
            throw UsageError(fmt::format("{} takes a number from {} to {}", key, least, most));
        return value;
    }

    Duration duration(std::string_view key, Duration otherwise) {
        const auto value = values_.contains(key) ? parse_duration(word(key)) : otherwise;
        if (!value)
            throw UsageError(fmt::format("{} takes a time, such as 2s or 20ms", key));
        return *value;
    }

    Host address(std::string_view key, Host otherwise) {
        if (!values_.contains(key))
            return otherwise;
        const auto value = Address::parse(word(key));
        if (!value || value->is_v6())
            throw UsageError(fmt::format("{} takes an IPv4 address; add ip=6 for IPv6", key));
        return host(value->bytes[0], value->bytes[1], value->bytes[2], value->bytes[3]);
    }

    void refuse_the_rest(std::string_view kind) const {
        if (!values_.empty())
            throw UsageError(fmt::format("{} has no setting {}", kind, values_.begin()->first));
    }

private:
    std::map<std::string_view, std::string_view> values_;
};

/// Addresses in random order, none repeated until all have been used, and none of them an actor's.
class AddressPool {
public:
    explicit AddressPool(const StreamDefaults& defaults)
        : key_(scrambled(defaults.seed)), bits_(defaults.anywhere ? 30 : 17),
          first_(defaults.anywhere ? host(32, 0, 0, 0) : host(198, 18, 0, 0)),
          size_(defaults.anywhere ? 1U << 30 : host(198, 19, 254, 0) - first_) {}

    Host operator[](std::uint64_t index) const {
        std::uint64_t place = permuted(index % size_);
        while (place >= size_)
            place = permuted(place);
        return first_ + place;
    }

private:
    [[nodiscard]] std::uint64_t permuted(std::uint64_t value) const {
        for (unsigned round = 0; round < 3; ++round) {
            value = (value * 0x9e3779b1 + (key_ >> round * 16)) & ((1U << bits_) - 1);
            value ^= value >> bits_ / 2;
        }
        return value;
    }

    std::uint64_t key_;
    unsigned bits_;
    Host first_, size_;
};

struct Pattern {
    std::uint64_t packets;
    unsigned size;
    std::function<Packet(std::uint64_t)> packet;
};

Packet tcp_packet(Host src, std::uint64_t sport, Host dst, std::uint64_t dport,
                  std::uint8_t flags) {
    return {.protocol = Protocol::tcp,
            .src = src,
            .dst = dst,
            .sport = static_cast<std::uint16_t>(sport),
            .dport = static_cast<std::uint16_t>(dport),
            .flags = flags};
}

Pattern flows_pattern(Settings& settings, bool all_new) {
    const auto packets = settings.number("packets", 1000);
    const auto flows = all_new ? packets : settings.number("flows", 1, 1);
    const auto first = settings.number("first", 0);
    const auto port = settings.number("port", 0, 1, 65535);
    const auto protocol = settings.word("proto", "udp");
    if (protocol != "udp" && protocol != "tcp" && protocol != "mixed")
        throw UsageError("proto is udp, tcp or mixed");
    const unsigned tcp_ports = protocol == "tcp" ? 8 : protocol == "mixed" ? 5 : 0;
    return {packets, 60, [=](std::uint64_t index) {
                static constexpr std::array ports{80, 443, 22, 25, 3306, 53, 123, 9};
                const std::uint64_t flow = first + index % flows;
                Packet packet = tcp_packet(host(198, 18, 0, 0) + flow % 65536, 10000 + flow / 65536,
                                           host(198, 19, 0, 1) + flow % 250,
                                           port != 0 ? port : ports[flow % 8], ack);
                packet.protocol = flow % 8 < tcp_ports ? Protocol::tcp : Protocol::udp;
                return packet;
            }};
}

Pattern heavy_pattern(Settings& settings) {
    const auto flows = settings.number("flows", 20, 1, 10000);
    const Host client = settings.address("dst", host(198, 19, 254, 251));
    return {settings.number("packets", flows * 1000), 1400, [=](std::uint64_t index) {
                const std::uint64_t flow = index % flows;
                return tcp_packet(host(198, 19, 254, 1) + flow % 250, 443, client, 50000 + flow,
                                  ack);
            }};
}

Pattern flood_pattern(Settings& settings, const StreamDefaults& defaults) {
    const Host victim = settings.address("dst", host(198, 19, 255, 4));
    const auto port = settings.number("port", 80, 1, 65535);
    const auto targets = settings.number("targets", 1, 1, 1U << 30);
    const auto repeats = settings.number("repeats", 1, 1);
    const bool has_mss = settings.number("options", 0, 0, 1) != 0;
    return {settings.number("packets", 1'000'000), 60,
            [=, pool = AddressPool(defaults)](std::uint64_t index) {
                const std::uint64_t random = scrambled(defaults.seed + index / repeats);
                Packet packet = tcp_packet(pool[index / repeats], 1024 + random % 64000,
                                           victim + (random >> 32) % targets, port, syn);
                packet.has_mss = has_mss;
                packet.sequence = has_mss ? random >> 16 : 0;
                return packet;
            }};
}

Pattern reflection_pattern(Settings& settings, const StreamDefaults& defaults) {
    // Outside the office, and above every address that it talks to.
    static constexpr Host first_reflector = host(198, 19, 208, 1);
    const Host victim = settings.address("dst", host(198, 19, 255, 5));
    const auto service = static_cast<std::uint16_t>(settings.number("sport", 123, 1, 65535));
    const auto reflectors = settings.number("reflectors", 2000, 1, 10000);
    return {settings.number("packets", 100'000), 482, [=](std::uint64_t index) {
                const std::uint64_t random = scrambled(defaults.seed + index);
                return Packet{.src = first_reflector + static_cast<Host>(index % reflectors),
                              .dst = victim,
                              .sport = service,
                              .dport = static_cast<std::uint16_t>(1024 + random % 64000)};
            }};
}

Pattern worm_pattern(Settings& settings, const StreamDefaults& defaults) {
    const Host worm = settings.address("src", host(198, 19, 255, 3));
    const auto port = settings.number("port", 445, 1, 65535);
    return {settings.number("packets", 250'000), 60,
            [=, pool = AddressPool(defaults)](std::uint64_t index) {
                return tcp_packet(worm, 32768 + index % 28000, pool[index], port, syn);
            }};
}

Pattern scan_pattern(Settings& settings) {
    const Host scanner = settings.address("src", host(198, 19, 255, 1));
    const Host target = settings.address("dst", host(198, 19, 255, 2));
    const auto per_port = 1 + settings.number("refused", 0, 0, 1);
    return {settings.number("ports", 1000, 1, 65535) * per_port, 60, [=](std::uint64_t index) {
                const auto port = 1 + index / per_port;
                return index % per_port == 0 ? tcp_packet(scanner, 40000, target, port, syn)
                                             : tcp_packet(target, port, scanner, 40000, rst | ack);
            }};
}

Pattern pattern_of(std::string_view kind, Settings& settings, const StreamDefaults& defaults) {
    if (kind == "flows" || kind == "new-flows")
        return flows_pattern(settings, kind == "new-flows");
    if (kind == "heavy")
        return heavy_pattern(settings);
    if (kind == "syn-flood")
        return flood_pattern(settings, defaults);
    if (kind == "reflection")
        return reflection_pattern(settings, defaults);
    if (kind == "worm")
        return worm_pattern(settings, defaults);
    if (kind == "port-scan")
        return scan_pattern(settings);
    throw UsageError(fmt::format("there is no stream called {}; see --help", kind));
}

Stream evenly_spread(const Pattern& pattern, Settings& settings, Duration duration) {
    const Duration start = settings.duration("start", {});
    const auto rate = settings.number("pps", 0, 1);
    const double gap =
        rate != 0 ? 1e9 / static_cast<double>(rate)
                  : static_cast<double>(duration.count()) / static_cast<double>(pattern.packets);
    const auto size = settings.number("size", pattern.size, 14, largest_frame);
    const auto version = settings.word("ip", "4");
    if (version != "4" && version != "6")
        throw UsageError("ip is 4 or 6");
    return [=, ipv6 = version == "6", index = std::uint64_t{}]() mutable -> std::optional<Packet> {
        if (index == pattern.packets)
            return std::nullopt;
        Packet packet = pattern.packet(index);
        packet.time =
            start + Duration(static_cast<std::int64_t>(gap * static_cast<double>(index++)));
        packet.size = size;
        packet.ipv6 = ipv6;
        return packet;
    };
}

Stream office_from(Settings& settings, std::uint64_t seed, Duration duration) {
    const auto percent = settings.number("load", 100, 1, 10000);
    const bool incidents = settings.number("incidents", 1, 0, 1) != 0;
    return office_stream(seed, duration, static_cast<double>(percent) / 100, incidents);
}

} // namespace

Stream parse_stream(std::string_view text, const StreamDefaults& defaults) {
    const auto kind = text.substr(0, text.find(':'));
    Settings settings(text.substr(std::min(kind.size() + 1, text.size())));
    const Duration duration = settings.duration("duration", defaults.duration);
    Stream stream = kind == "office"
                        ? office_from(settings, defaults.seed, duration)
                        : evenly_spread(pattern_of(kind, settings, defaults), settings, duration);
    settings.refuse_the_rest(kind);
    return stream;
}

} // namespace weir::traffic
