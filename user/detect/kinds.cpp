// The kinds of suspect, each with the line that says why a host is one.
#include <fmt/format.h>

#include "user/detect/suspects.hpp"

namespace weir::detect {
namespace {

void append_item(std::string& list, std::string_view item) {
    list += list.empty() ? "" : ", ";
    list += item;
}

/// An estimate is cut to the two digits that mean something.
std::string amount(std::uint64_t count, bool exact) {
    if (exact || count < 10)
        return std::to_string(count);
    std::uint64_t unit = 1;
    while (count / unit >= 100)
        unit *= 10;
    return fmt::format("about {}", (count + unit / 2) / unit * unit);
}

std::string methods(const Failures& failures) {
    const bool ipv6 = !failures.examples.empty() && failures.examples.front().version == 6;
    const std::array<std::pair<flow_role, const char*>, 5> names{{
        {ROLE_SYN, "SYN"},
        {ROLE_STEALTH, "FIN/null/Xmas"},
        {ROLE_DATAGRAM, "UDP"},
        {ROLE_PING, "ping"},
        {ROLE_LOOKUP, ipv6 ? "neighbour solicitation" : "ARP"},
    }};
    std::string text;
    for (const auto& [role, name] : names)
        if ((failures.roles & role) != 0)
            append_item(text, name);
    return text;
}

std::string outcomes(const Failures& failures) {
    std::string text;
    if (failures.refused > 0)
        append_item(text, amount(failures.refused, failures.exact) + " refused");
    if (failures.exact && failures.attempts > failures.refused)
        append_item(text, fmt::format("{} unanswered", failures.attempts - failures.refused));
    return text.empty() ? "mostly unanswered" : text;
}

std::string targets(const Failures& failures) {
    std::string text;
    for (const HostKey& peer : failures.examples)
        append_item(text, peer.address().text());
    if (failures.peers_tried > failures.examples.size())
        append_item(text, "...");
    return fmt::format("{} to {}", methods(failures), text);
}

/// "1000 ports on 1 host, 998 refused (SYN to 192.0.2.9)"
std::string port_scan_evidence(const Failures& failures) {
    return fmt::format("{} ports on {} {}, {} ({})", amount(failures.ports_tried, failures.exact),
                       amount(failures.peers_tried, failures.exact),
                       failures.peers_tried == 1 ? "host" : "hosts", outcomes(failures),
                       targets(failures));
}

/// "254 addresses on port 445, 254 unanswered (SYN to 192.0.2.1, 192.0.2.2, 192.0.2.3, ...)"
std::string address_scan_evidence(const Failures& failures) {
    return fmt::format("{} addresses{}, {} ({})", amount(failures.peers, failures.exact),
                       failures.port ? fmt::format(" on port {}", *failures.port) : "",
                       outcomes(failures), targets(failures));
}

/// "5000 sources whose attempts came to nothing (SYN to port 80)"
std::string flood_evidence(const Failures& failures) {
    return fmt::format("{} sources whose attempts came to nothing ({}{})",
                       amount(failures.peers, failures.exact), methods(failures),
                       failures.port ? fmt::format(" to port {}", *failures.port) : "");
}

} // namespace

constexpr std::array<SuspectKind, 3> suspect_kinds{{
    {"address-scan", &Failures::peers, &SuspectLimits::addresses, address_scan_evidence},
    {"port-scan", &Failures::ports, &SuspectLimits::ports, port_scan_evidence},
    {"flood-target", &Failures::peers, &SuspectLimits::flood_sources, flood_evidence},
}};

} // namespace weir::detect
