// Floods and scans.
#pragma once

#include <functional>
#include <set>

#include "tests/tools/scenes/office.hpp"

namespace weir::scenes {

using Texts = std::set<std::string>;

struct Flood;

/// A kind of packet that a flood is made of.
struct Vector {
    /// Adds to the flood what one sender sends at once, and what the target answers.
    using Shot = std::function<void(Flood&, double time, Host from, Host to)>;

    Texts names; ///< What weir should call it.
    /// Chooses what stays the same throughout one flood, such as its port.
    std::function<Shot(Random&)> aim;
};

struct Wave {
    double start = 0, seconds = 1.5;
    double rate = 1500; ///< Packets a second.
    int sources = 0;    ///< With 0, each shot has a forged source of its own.
};

struct Flood {
    Network target;
    Texts vectors;
    Texts unfiltered; ///< The vectors that can have no harmless rule.
    Packets packets, answers;
    bool is_partly_filtered = false; ///< A vector in `unfiltered` has a rule for a part of it.
    bool has_flowspec = true;        ///< Flowspec can express at least one of its rules.

    Flood& add(Office& office, const Vector& vector, Wave wave);
};

struct Segments {
    std::vector<int> flags;          ///< Each segment has one of these.
    std::vector<int> ports{80, 443}; ///< A flood has one of these. With none, each is random.
    int sport = 0;                   ///< With 0, each is random.
    int answer = 0;                  ///< The flags of the target's answer, if it gives one.
    /// Gives each segment the headers of an attack tool. Otherwise a SYN has a client's options.
    std::function<void(Packet&, Random&)> craft;
};

struct Datagrams {
    bool one_port = true;
    std::vector<int> ports; ///< A flood has one of these. With none, it has any.
    Range sizes{600, 1200}; ///< A flood has one size.
};

Vector segments(const std::string& name, const Segments& kind);
Vector datagrams(const Datagrams& kind = {});
/// By dns, ntp, snmp, cldap, ssdp or memcached. By default, with the sizes of amplified answers.
Vector reflection(const std::string& service, std::optional<Range> sizes = {});
Vector fragmented_dns();
Vector later_fragments();
/// The office's own pings hold 56 bytes.
Vector pings(bool answered = false, const std::vector<int>& sizes = {512, 1400});
Vector fragmented_pings();
Vector icmp_errors();
Vector other_protocol(int number);

inline const Vector syns = segments("syn", {{syn}});
inline const Vector answered_syns = segments("syn", {.flags = {syn}, .answer = syn | ack});
inline const Vector syn_acks =
    segments("syn-ack", {.flags = {syn | ack}, .ports = {}, .sport = 443, .answer = rst});
inline const Vector acks = segments("ack", {{ack}});

/// Gives one probe and what comes back.
using Probe = std::function<Packets(double time, Host from, End to)>;

/// With `answer`, the flags of what comes back.
Probe tcp_probe(int flags, int answer = 0);
/// Each gets an ICMP error.
Probe udp_probe(int sport = 47001);
Packets ping_probe(double time, Host from, End to);
/// The port stands for an IP protocol. Each gets an ICMP error.
Packets protocol_probe(double time, Host from, End to);

inline const Probe refused_syn = tcp_probe(syn, rst | ack), dropped_syn = tcp_probe(syn);

struct Attempt {
    Host from = 0;
    End to;
};

using Attempts = std::vector<Attempt>;

/// On ports 1 to `ports`.
Attempts port_scan(Host from, Host to, int ports);
/// On one port of each host.
Attempts sweep(Host from, const std::vector<Host>& hosts, int port);
/// `first` and its neighbours.
std::vector<Host> hosts_from(Host first, int count);

/// Spreads the attempts evenly over that time.
Packets scan(const Probe& probe, const Attempts& attempts, double start, double seconds);

} // namespace weir::scenes
