// One rule of a flood's filter, and its text in three languages.
#pragma once

#include <optional>
#include <string>

#include "user/detect/prefix.hpp"

namespace weir::detect {

/// What a field may hold. With no numbers, anything.
struct Choice {
    std::vector<std::uint16_t> numbers;
    bool except = false;

    [[nodiscard]] bool is_any() const { return numbers.empty(); }
    [[nodiscard]] bool names_some() const { return !is_any() && !except; }
    [[nodiscard]] bool allows(std::uint16_t number) const {
        return is_any() || std::ranges::binary_search(numbers, number) != except;
    }
};

struct Lengths {
    std::uint64_t least = 0, most = 0; ///< Of the IP packet.

    /// Of the packets in frames of these sizes. The range allows for any link's header, from none
    /// to Ethernet's with two tags, and for the padding of short frames.
    static Lengths of_frames(std::uint64_t smallest, std::uint64_t largest) {
        constexpr std::uint64_t most_link_bytes = 22, padded = 68, longest = UINT16_MAX;
        return {smallest <= padded ? 0 : std::min(smallest - most_link_bytes, longest),
                std::min(largest, longest)};
    }
};

struct Rule {
    Network target;
    Vector vector = Vector::udp; ///< Gives the TCP flags, or says that it is for later fragments.
    Choice protocol, source_port, destination_port; ///< ICMP's type is the source port.
    std::optional<Lengths> lengths;
    std::vector<Network> sources; ///< Empty: any.

    [[nodiscard]] bool is_tcp() const { return vector <= Vector::stealth; }
};

/// An expression that matches what any of them does. They have one target.
std::string pcap_text(std::span<const Rule> rules);
/// These have a line for each rule, and Flowspec one for each source too.
std::string nft_text(std::span<const Rule> rules);
std::string flowspec_text(std::span<const Rule> rules);

} // namespace weir::detect
