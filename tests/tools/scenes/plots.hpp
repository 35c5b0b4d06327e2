// Attacks that only a service's past, or the numbers in a packet, give away. Each function adds its
// packets to the office's, and chooses its hosts, ports, rates and sizes at random.
#pragma once

#include "tests/tools/scenes/actors.hpp"

namespace weir::scenes {

/// What weir must say of an attack.
struct Plot {
    std::string verdict; ///< As named() has it.
    std::string vector;  ///< For a flood, one of its vectors.
    double start = 0, end = 0;
    /// When it must have been named. For a flood that is 5 s after it passed ten times the usual
    /// rate of its service, and the least rate of a flood of its kind.
    double deadline = 0;
};

/// How a flood goes. Its rate is in whatever its service's rate is in.
struct Surge {
    double start = 0, seconds = 3, rate = 3000;
    double ramp = 0; ///< For so many seconds it grows evenly from nothing.
    double load = 1; ///< The service's load at the time.
};

using FloodPlotter = Plot (*)(Office&, const Server&, const Surge&);

Plot plain_syns(Office& office, const Server& web, const Surge& surge);
/// Each SYN is followed by an ACK whose numbers are guessed.
Plot forged_handshakes(Office& office, const Server& web, const Surge& surge);
/// Firewalls answer forged SYNs with a SYN+ACK and a page.
Plot middlebox_reflection(Office& office, const Server& victim, const Surge& surge);
/// A few dozen bots fetch pages, with a connection for each.
Plot page_flood(Office& office, const Server& web, const Surge& surge);
/// Thousands of bots connect, and say nothing.
Plot idle_connections(Office& office, const Server& web, const Surge& surge);
/// From a port that no list of amplifiers has.
Plot unlisted_reflection(Office& office, const Server& victim, const Surge& surge);
/// Forged datagrams at the port of a service that never answers.
Plot datagrams_at_collector(Office& office, const Server& sink, const Surge& surge);
Plot game_queries(Office& office, const Server& game, const Surge& surge);
Plot stream_from_one_sender(Office& office, const Server& game, const Surge& surge);
/// More and more bots each send a stream to a port of the server where nothing answers.
Plot streams_from_bots(Office& office, const Server& victim, const Surge& surge);
/// The server's own clients ask for names that do not exist.
Plot water_torture(Office& office, const Server& dns, const Surge& surge);
/// Forged questions make the server send long answers to a stranger.
Plot open_resolver(Office& office, const Server& dns, const Surge& surge);

/// One host, with a connection every 4 to 8 s.
Plot guessing_at_real_pace(Office& office, double start);
Plot guessing_from_subnet(Office& office, double start);
Plot udp_port_scan(Office& office, double start);
/// `nat` tries port 445 of the hosts in a /24.
Plot smb_sweep(Office& office, Host nat, double start);

} // namespace weir::scenes
