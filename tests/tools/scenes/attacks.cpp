#include "tests/tools/scenes/attacks.hpp"

#include <map>

#include <netinet/in.h>

namespace weir::scenes {
namespace {

int any_port(Random& random) {
    return random.between(1024, 65535);
}

/// Hosts limit the rate of their ICMP errors.
void add_with_rare_bounce(Flood& flood, Random& random, const Packet& datagram) {
    flood.packets += datagram;
    if (random.chance(0.01))
        flood.answers += bounce(datagram);
}

} // namespace

Flood& Flood::add(Office& office, const Vector& vector, Wave wave) {
    // Only a list of sources tells these from real connections, and a rule lists only so many.
    const Texts like_clients{"syn", "syn-ack", "ack"};
    constexpr int most_listed = 64;
    for (const std::string& name : vector.names) {
        vectors.insert(name);
        if (like_clients.contains(name) && (wave.sources == 0 || wave.sources > most_listed))
            unfiltered.insert(name);
    }

    Random& random = office.random;
    const Vector::Shot shoot = vector.aim(random);
    const Host first = host(target.address);
    const Version version = version_of(first);
    const Host host_mask = ~host(target.mask) & (version == v6 ? UINT64_MAX : UINT32_MAX);
    const std::vector<Host> senders = office.strangers(wave.sources, version);
    const std::size_t earlier = packets.size();
    for (double sent = 0; sent < wave.rate * wave.seconds;
         sent = double(packets.size() - earlier)) {
        const Host from = senders.empty() ? office.stranger(version) : random.one_of(senders);
        const Host to = first + (random.bits(64) & host_mask);
        shoot(*this, wave.start + (sent + random.uniform()) / wave.rate, from, to);
    }
    return *this;
}

Vector segments(const std::string& name, const Segments& kind) {
    return {{name}, [kind](Random& random) -> Vector::Shot {
                const int port = kind.ports.empty() ? 0 : random.one_of(kind.ports);
                return [kind, port, &random](Flood& flood, double time, Host from, Host to) {
                    const End far{from, kind.sport != 0 ? kind.sport : any_port(random)};
                    const End near{to, port != 0 ? port : any_port(random)};
                    flood.packets += tcp(time, far, near, random.one_of(kind.flags));
                    Packet& segment = flood.packets.back();
                    segment.mss = (segment.flags & syn) != 0 ? 1460 : 0;
                    if (kind.craft)
                        kind.craft(segment, random);
                    if (kind.answer != 0)
                        flood.answers += reply_to(flood.packets.back(), kind.answer);
                };
            }};
}

Vector datagrams(const Datagrams& kind) {
    return {{"udp"}, [kind](Random& random) -> Vector::Shot {
                const std::vector<int> usual{80, 3074, 27015, any_port(random)};
                const int port = random.one_of(kind.ports.empty() ? usual : kind.ports);
                const int size = random.between(kind.sizes);
                return [=, &random](Flood& flood, double time, Host from, Host to) {
                    const End far{from, any_port(random)};
                    const End near{to, kind.one_port ? port : any_port(random)};
                    add_with_rare_bounce(flood, random, udp(time, far, near, size));
                };
            }};
}

Vector reflection(const std::string& service, std::optional<Range> sizes) {
    struct Reflector {
        int port;
        Range sizes;
    };
    const std::map<std::string, Reflector> reflectors{
        {"dns", {53, {900, 1400}}},   {"ntp", {123, {440, 440}}},
        {"snmp", {161, {600, 1400}}}, {"cldap", {389, {1200, 1400}}},
        {"ssdp", {1900, {250, 380}}}, {"memcached", {11211, {1400, 1400}}}};
    const Reflector reflector = reflectors.at(service);
    return {
        {service + "-reflection"}, [=](Random& random) -> Vector::Shot {
            return [=, &random](Flood& flood, double time, Host from, Host to) {
                const End near{to, any_port(random)};
                const int size = random.between(sizes.value_or(reflector.sizes));
                add_with_rare_bounce(flood, random, udp(time, {from, reflector.port}, near, size));
            };
        }};
}

Vector fragmented_dns() {
    return {{"dns-reflection", "fragments"}, [](Random& random) -> Vector::Shot {
                return [&random](Flood& flood, double time, Host from, Host to) {
                    const End near{to, any_port(random)};
                    flood.packets +=
                        fragments_of(udp(time, {from, 53}, near, random.between(3100, 4096)));
                };
            }};
}

Vector later_fragments() {
    return {{"fragments"}, [](Random& random) -> Vector::Shot {
                const int size = 8 * random.between(2, 180);
                return [size, &random](Flood& flood, double time, Host from, Host to) {
                    flood.packets += ip(time, from, to, IPPROTO_UDP, size);
                    flood.packets.back().fragment = Packet::Fragment{int(random.bits(16)), 1480};
                };
            }};
}

Vector pings(bool answered, const std::vector<int>& sizes) {
    return {{"icmp"}, [=](Random& random) -> Vector::Shot {
                const int size = random.one_of(sizes);
                return [=](Flood& flood, double time, Host from, Host to) {
                    flood.packets += ping(time, from, to, size);
                    if (answered)
                        flood.answers += pong(flood.packets.back());
                };
            }};
}

Vector fragmented_pings() {
    return {{"icmp", "fragments"}, [](Random& random) -> Vector::Shot {
                const int size = random.between(3000, 4300);
                return [size](Flood& flood, double time, Host from, Host to) {
                    const Packet whole = ping(time, from, to, size);
                    flood.packets += fragments_of(whole);
                    flood.answers += fragments_of(pong(whole));
                };
            }};
}

Vector icmp_errors() {
    return {{"icmp"}, [](Random&) -> Vector::Shot {
                return [](Flood& flood, double time, Host from, Host to) {
                    flood.packets += bounce(udp(time, {to, 40000}, {from, 53}, 30));
                };
            }};
}

Vector other_protocol(int number) {
    return {{"other-ip"}, [number](Random& random) -> Vector::Shot {
                const int size = random.between(100, 1400);
                return [=](Flood& flood, double time, Host from, Host to) {
                    flood.packets += ip(time, from, to, number, size);
                };
            }};
}

Probe tcp_probe(int flags, int answer) {
    return [=](double time, Host from, End to) {
        const Packet probe = tcp(time, {from, 40000 + int(from % 20000)}, to, flags);
        return answer != 0 ? Packets{probe, reply_to(probe, answer)} : Packets{probe};
    };
}

Probe udp_probe(int sport) {
    return [sport](double time, Host from, End to) {
        const Packet probe = udp(time, {from, sport}, to, 4);
        return Packets{probe, bounce(probe)};
    };
}

Packets ping_probe(double time, Host from, End to) {
    return {ping(time, from, to.host)};
}

Packets protocol_probe(double time, Host from, End to) {
    const Packet probe = ip(time, from, to.host, to.port);
    return {probe, bounce(probe, Unreachable::protocol)};
}

Attempts port_scan(Host from, Host to, int ports) {
    Attempts attempts;
    for (int port = 1; port <= ports; ++port)
        attempts.push_back({from, {to, port}});
    return attempts;
}

Attempts sweep(Host from, const std::vector<Host>& hosts, int port) {
    Attempts attempts;
    for (const Host to : hosts)
        attempts.push_back({from, {to, port}});
    return attempts;
}

std::vector<Host> hosts_from(Host first, int count) {
    std::vector<Host> hosts(count);
    std::iota(hosts.begin(), hosts.end(), first);
    return hosts;
}

Packets scan(const Probe& probe, const Attempts& attempts, double start, double seconds) {
    const double gap = seconds / double(attempts.size());
    Packets packets;
    for (int number = 0; const Attempt& attempt : attempts)
        packets += probe(start + gap * number++, attempt.from, attempt.to);
    return packets;
}

} // namespace weir::scenes
