// Honest traffic that goes on for as long as a test wants, and that other monitors take for
// attacks. Each function here chooses its hosts, ports, rates, sizes and shares at random.
#pragma once

#include <functional>

#include "tests/tools/scenes/office.hpp"

namespace weir::scenes {

/// A stretch of time, in seconds.
struct Stretch {
    double start = 0, end = 0;
    double load = 1; ///< How busy people are then. Machines do not care.
};

/// Adds to the office's packets what begins within the stretch. Stretches must follow each other.
using Actor = std::function<void(Stretch)>;

/// The times at which something happens by chance, `rate` times a second at full load.
std::vector<double> moments_in(Office& office, Stretch stretch, double rate);
/// The times at which something happens by the clock.
std::vector<double> ticks_in(Stretch stretch, double period, double phase = 0);
/// A client's first three SYNs, at Linux's intervals, to which nothing comes.
void call_in_vain(Office& office, double time, Host client, End server);

// servers.cpp: services with ordinary clients.

struct Server {
    End end;
    double rate =
        0; ///< What it is asked each second at full load: in connections, or in datagrams.
    std::vector<Host> clients; ///< Those that keep coming, if it has such.
    Actor serve;
};

Server web_server(Office& office);
Server game_server(Office& office);
Server dns_server(Office& office);
/// Its clients ask once, and each hour the pool's DNS sends it many times as many for a while.
Server ntp_pool_server(Office& office);
/// It takes syslog or the like from a hundred devices, and never answers.
Server collector(Office& office);
/// Its answers take another path. It serves DNS, or something like it on another port.
Server direct_return_server(Office& office);
/// The same for the web.
Server direct_return_web_server(Office& office);

// actors.cpp: clients and peers.

Actor ipfs_node(Office& office);
Actor tailnet_node(Office& office);
/// It tries each site by IPv6, which leads nowhere, and then by IPv4.
Actor happy_eyeballs(Office& office);
/// It scrapes two ports of each target, and nothing listens on the second.
Actor prometheus(Office& office);
Actor gitops_poller(Office& office);
/// It asks for the neighbours that other hosts' packets are for. Most of those do not exist.
Actor router(Office& office);
Actor resolver_with_lame_delegations(Office& office);
/// A player who now and then asks thousands of servers what they are playing.
Actor server_browser(Office& office);
/// Calls that try each other's candidates, and then go through a TURN server.
Actor webrtc_calls(Office& office);
Actor speed_tests(Office& office);
Actor quic_downloads(Office& office);
Actor media_stream(Office& office);

} // namespace weir::scenes
