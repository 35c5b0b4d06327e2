// The link types of capture files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bpf/parse.h"
#include "filters/compiler.hpp"

namespace weir::source {

/// The numbers that files use.
enum LinkType : std::uint16_t {
    link_bsd_loopback = 0,
    link_ethernet = 1,
    link_slip = 8,
    link_ppp = 9,
    link_old_raw = 12,
    link_openbsd_raw = 14,
    link_ppp_hdlc = 50,
    link_raw = 101,
    link_cisco_hdlc = 104,
    link_wifi = 105,
    link_openbsd_loopback = 108,
    link_cooked = 113,
    link_pflog = 117,
    link_radiotap = 127,
    link_apple_pktap = 149, ///< A number for private use, which macOS uses for PKTAP.
    link_ppi = 192,
    link_raw_ipv4 = 228,
    link_raw_ipv6 = 229,
    link_nflog = 239,
    link_pktap = 258,
    link_cooked_v2 = 276,
};

/// Whether parse_link() can find flows in such packets.
bool is_decodable(std::uint16_t link_type);
/// libpcap's number for it.
int data_link_of(std::uint16_t link_type);
std::string link_type_name(std::uint16_t link_type);

/// A packet, without any header that the capturing program put before it, such as NFLOG or PKTAP.
struct LinkFrame {
    std::uint16_t link_type = link_ethernet;
    view bytes{};
    bool outbound = false;         ///< As far as a header says.
    std::uint32_t header_size = 0; ///< Unless it is Ethernet.
    /// Where an 802.11 header begins, if libpcap would mistake its size.
    std::optional<std::uint32_t> long_wifi;
};

/// Parses a packet of any link type. The offsets in `parsed` count from the frame that is returned.
LinkFrame parse_link(std::uint16_t link_type, const view& bytes, packet& parsed);

/// What expressions are to see of a frame, but for its length, direction and weight.
struct FilterView {
    std::uint16_t link_type = link_ethernet;
    filters::FrameView frame;
};

/// If libpcap's code would misread the link header, the view is of a corrected frame in `copy`.
FilterView filter_view(const LinkFrame& frame, const packet& parsed, bool literal,
                       std::vector<std::uint8_t>& copy);

} // namespace weir::source
