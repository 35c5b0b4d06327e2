// An office in a /22 and a /48, and the honest conversations that cross its uplink.
#pragma once

#include "tests/tools/scenes/random.hpp"
#include "tests/tools/scenes/wire.hpp"

namespace weir::scenes {

enum Version : bool { v4, v6 };

/// What a connection carries: `rounds` requests, each answered by `segments` that are `gap` apart.
struct Transfer {
    int segments = 1;
    double gap = 0.001;
    int rounds = 1;
};

/// Each conversation adds to `packets`, in no order of time.
class Office {
public:
    explicit Office(const std::string& name);

    Random random;
    Packets packets;
    bool uses_options = false; ///< Whether new connections have TCP's usual options.

    /// An address of the office that nothing uses yet.
    Host host(Version version = v4);
    /// One of the 1024 IPv4 addresses, used or not.
    [[nodiscard]] Host address(int place) const { return first4_ + place; }
    Host stranger(Version version = v4);
    std::vector<Host> strangers(int count, Version version = v4);
    /// An ephemeral port.
    int port() { return random.between(32768, 60999); }
    [[nodiscard]] bool is_inbound(const Packet& packet) const;

    /// From an ephemeral port of the client. Nothing has been sent yet.
    Connection open(Host client, End server);
    /// A handshake, the transfer and a close. Returns the connection, for what may follow.
    Connection connection(double time, Host client, End server, Transfer transfer = {});
    void quic(double time, Host client, Host server, int segments);
    /// By DNS or NTP.
    void query(double time, Host client, End server, bool answered = true);
    /// One datagram each way.
    void exchange(double time, End client, End server, int question, int answer);
    /// A whole DNS query and its answer, which has that address. With 0, the name does not exist.
    void look_up(double time, Host client, Host server, Host address);
    void ping(double time, Host client, Host server, bool answered = true);

    // What a host does from second 0 on, `rate` times a second.

    /// Fetches pages by TCP and QUIC, each after a look-up. Now and then it uses NTP and pings.
    void browse(Host desk, double seconds, double rate);
    /// Serves web pages. Some of its clients ping it too.
    void serve(Host server, double seconds, double rate);
    /// Resolves names. A few of its queries time out, and a few go by TCP.
    void resolve(Host resolver, double seconds, double rate);

    /// The ordinary day: desks that browse, a web server, and a download.
    void work(double seconds, double load = 1);

private:
    double round_trip() { return random.uniform(0.005, 0.06); }

    Host first4_, first6_;
    std::vector<int> free_places_;
    std::array<std::vector<Host>, 2> sites_; ///< By Version.
};

inline Version version_of(Host host) {
    return is_v6(host) ? v6 : v4;
}

} // namespace weir::scenes
