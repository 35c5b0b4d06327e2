#include "user/detect/flood/advice.hpp"

#include <fmt/format.h>

#include "user/model/findings.hpp"

namespace weir::detect {
namespace {

std::string local_advice(Vector vector, std::uint16_t port) {
    switch (vector) {
    case Vector::syn:
        return "A rule would refuse real clients too. Use SYN cookies (net.ipv4.tcp_syncookies=1) "
               "or a SYN proxy";
    case Vector::ack:
        return "A rule would break real connections too. Use connection tracking (ct state invalid "
               "drop; set net.netfilter.nf_conntrack_tcp_loose=0 once the open connections are "
               "tracked)";
    case Vector::syn_ack:
    case Vector::rst:
    case Vector::stealth:
        return "A rule would break real connections too. Use connection tracking (ct state invalid "
               "drop)";
    case Vector::reflection:
        return fmt::format("A rule would drop the answers to the target's own queries too. Use "
                           "connection tracking to admit only those from UDP port {}",
                           port);
    case Vector::udp:
        return "A rule could cut off a real UDP service. Close the ports that have none, and set a "
               "rate limit on the others";
    case Vector::icmp:
        return "A rule would drop ICMP that the target needs. Admit related ICMP by connection "
               "tracking, and set a rate limit on the rest";
    case Vector::fragments:
        return "A rule would drop the target's own fragments too. Set a rate limit on fragments";
    default:
        return "A rule would cut off the target's own tunnels too. Admit the protocol only from "
               "their peers";
    }
}

} // namespace

std::string advice_for(std::uint32_t vector_id) {
    return local_advice(static_cast<Vector>(vector_id >> 16), vector_id & 0xffff) +
           "; if the link is full, ask the upstream for help";
}

} // namespace weir::detect
