// Packets for the tests of verdicts. They go only into files, so they have no checksums.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "user/common/address.hpp"
#include "user/common/time.hpp"

namespace weir::scenes {

/// An address as a number, so that `host + 1` is its neighbour. Above 32 bits it is IPv6.
using Host = __uint128_t;

Host host(std::string_view text);
Host host(const Address& address);
Address address_of(Host host);
std::string text(Host host);

inline bool is_v6(Host host) {
    return host >> 32 != 0;
}

/// Packets are timed in seconds from this, which is 08:00 on a Friday in UTC.
inline constexpr Time origin{std::chrono::seconds(1'800'000'000)};

inline double second_of(Time time) {
    return to_seconds(time - origin);
}

inline constexpr int fin = 1, syn = 2, rst = 4, psh = 8, ack = 16, urg = 32;
inline constexpr int gre = 47, esp = 50;

struct End {
    Host host = 0;
    int port = 0;
};

struct Packet {
    /// The last header of the frame.
    enum class Header : std::uint8_t { ethernet, arp, ip, tcp, udp, icmp };

    struct Fragment {
        int id = 0;
        int offset = 0; ///< In bytes.
        bool more = false;
        int datagram_size = 0; ///< The payload of all its fragments together.
    };

    double time = 0;
    End from, to;
    Header header = Header::ip;
    int protocol = 0; ///< IP's number for it. For a bare Ethernet frame, its EtherType.
    int size = 0;     ///< The bytes after the last header.
    int ttl = 0;      ///< With 0, each sender has one of its own.

    std::string_view tags;       ///< The bytes between the MAC addresses and IP's EtherType.
    bool has_ip_options = false; ///< For IPv6, in a header of destination options.

    int flags = 0;
    std::uint32_t sequence = 0, acknowledged = 0;
    int window = 65535;
    std::uint32_t timestamp = 0, echo = 0; ///< With 0, the segment lacks that option.
    int mss = 0;                           ///< With 0, it lacks that option and the window scale.
    std::vector<std::uint32_t> sack;       ///< The two edges of each block.
    std::string start;                     ///< The payload's first bytes. The rest are zeros.
    int type = 0, code = 0;                ///< Of ICMP. The type is also ARP's operation.
    std::optional<Fragment> fragment;
    std::shared_ptr<const Packet> quoted; ///< By an ICMP error.
};

using Packets = std::vector<Packet>;

Packets& operator+=(Packets& packets, Packet more);
Packets& operator+=(Packets& packets, const Packets& more);
Packets operator+(Packets packets, const Packets& more);

Packet ip(double time, Host from, Host to, int protocol, int size = 0);
/// A segment of no connection, with arbitrary sequence numbers. See also Connection.
Packet tcp(double time, End from, End to, int flags, int size = 0);
Packet udp(double time, End from, End to, int size);
/// ICMP or ICMPv6, as the addresses are.
Packet icmp(double time, Host from, Host to, int type, int code = 0, int size = 0);
Packet ping(double time, Host from, Host to, int size = 56);
Packet arp_request(double time, Host from, Host wanted);
Packet ethernet(double time, int ethertype, int size);

/// How long a host of the office takes to answer, in seconds.
inline constexpr double at_once = 0.0002;

/// The segment with which TCP answers `segment`, with the sequence numbers that go with it.
Packet reply_to(const Packet& segment, int flags, double delay = at_once);
Packet udp_reply_to(const Packet& datagram, int size, double delay = at_once);
Packet pong(const Packet& ping, double delay = at_once);
Packet arp_reply_to(const Packet& request);

enum class Unreachable { port, protocol, ttl };

/// The ICMP error with which its destination quotes `packet`.
Packet bounce(const Packet& packet, Unreachable reason = Unreachable::port);

/// Cuts a datagram or a ping to fit an MTU of 1500.
Packets fragments_of(const Packet& whole);

/// One steady UDP flow, in frames of `length` bytes.
Packets stream(double start, double seconds, double rate, int length = 100);

/// Both ends of a TCP connection, which number their bytes as real ones do.
class Connection {
public:
    Connection(End client, End server, std::uint32_t client_isn, std::uint32_t server_isn)
        : client_{client, client_isn}, server_{server, server_isn} {}

    /// From now on its segments have the options that Linux sends.
    void use_options() { client_.has_options = server_.has_options = true; }

    Packet up(double time, int flags, int size = 0) {
        return client_.send(time, server_, flags, size);
    }
    Packet down(double time, int flags, int size = 0) {
        return server_.send(time, client_, flags, size);
    }

private:
    struct Side {
        End end;
        std::uint32_t next = 0;
        bool has_options = false;
        std::uint32_t timestamp = 0; ///< The latest that it has sent.

        Packet send(double time, const Side& peer, int flags, int size);
    };

    Side client_, server_;
};

/// What a capture keeps of a packet.
struct Frame {
    std::array<std::uint8_t, 112> bytes{};
    std::uint32_t captured = 0, length = 0;
};

Frame frame_of(const Packet& packet);

/// On the wire.
std::uint64_t bytes_of(const Packets& packets);

} // namespace weir::scenes
