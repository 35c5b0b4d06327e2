// Steady traffic, so that what was sent in each second is known.
#pragma once

#include <cmath>

#include "tests/unit/cases.hpp"

namespace weir::scenes {

using Kinds = std::vector<std::string>;

inline const std::string at_home = "home 192.0.2.0/24\nsuspects on\n";

/// A flood from 2000 reflectors, in frames of 482 bytes.
struct Reflection {
    double start = 0, seconds = 0, rate = 6000;
    int port = 123;
    std::string target = "192.0.2.10";
    int hosts = 1; ///< From `target` on.
};

inline Packets flood(const Reflection& wave) {
    const Host first = host("198.18.0.1"), target = host(wave.target);
    Packets packets;
    for (int number = 0; number < std::lround(wave.seconds * wave.rate); ++number)
        packets += udp(wave.start + number / wave.rate, {first + number % 2000, wave.port},
                       {target + number % wave.hosts, 1024 + number * 7 % 60000}, 440);
    return packets;
}

/// A hundred ports a second, of one host at home.
inline Packets port_scan_at(double start, Host scanner, int ports = 150) {
    return scan(dropped_syn, port_scan(scanner, host("192.0.2.80"), ports), start, ports / 100.0);
}

} // namespace weir::scenes
