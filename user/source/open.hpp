// Opens the sources that count packets themselves.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "filters/compiler.hpp"
#include "user/model/source.hpp"

namespace weir::source {

enum class Hook { automatic, xdp, xdp_generic, tc, socket };
enum class Direction { both, in, out };
enum class Engine { user, kernel };

struct Options {
    bool literal = false;
    bool verifier_log = false; ///< Print the verifier's log if it refuses a program.
    bool logs_sizes = false;   ///< Give the tables' sizes at the start, and if a reload cuts them.

    std::vector<std::string> interfaces;
    Hook hook = Hook::automatic;
    Direction direction = Direction::both;
    bool promiscuous = true;
    bool mirror = false;
    bool drop = false;

    /// A packet forwarded from one of these devices was counted coming in, and not again going out.
    std::vector<std::uint32_t> ingress_devices;

    std::vector<std::string> files; ///< Files or folders. "-" is standard input.
    Engine engine = Engine::user;
    bool reads_ahead = false; ///< The caller needs no reload and no recorder; see read_ahead().
    std::optional<std::uint64_t> packet_limit; ///< A file ends after this many packets.

    /// `-i any`, which stands for every interface that leads off the host.
    [[nodiscard]] bool is_any() const { return std::ranges::count(interfaces, "any") > 0; }
};

/// Attaches to the interfaces; counting has begun on return. Throws Error or UsageError.
std::unique_ptr<Source> open_interfaces(const Options& options, ConfigPtr config);

/// Throws Error if a file is missing, or if none is a capture.
std::unique_ptr<Source> open_capture_files(const Options& options, ConfigPtr config);

/// The interface of the default route, IPv4 first. Throws Error, listing those present, if none.
std::string default_route_interface();

/// Whether this host's own traffic passes any of the interfaces, as it does not on a mirror port.
bool watches_own_traffic(const Options& options);
bool watches_loopback(const Options& options);

/// The flow of a recorded packet, if it has one.
std::optional<flow_key> flow_of(const record& header, const std::uint8_t* bytes);

/// How many of a recorded packet's first bytes are headers, up to those of TCP, UDP or ICMP. What
/// cannot be parsed does not count as a header.
std::uint32_t header_size_of(const record& header, const std::uint8_t* bytes);

/// A recorded packet as expressions saw it when it was counted. `copy` may hold its bytes.
struct FilterInput {
    int data_link = 0; ///< libpcap's number.
    filters::FrameView frame;
};
FilterInput filter_input_of(const record& header, const std::uint8_t* bytes, bool literal,
                            std::vector<std::uint8_t>& copy);

} // namespace weir::source
