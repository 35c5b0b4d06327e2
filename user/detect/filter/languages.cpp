// Writes rules for nftables, and as Flowspec routes for BIRD 2. Both find the headers by
// themselves, so a rule's framings do not matter here.
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "user/detect/filter/rule.hpp"

namespace weir::detect {
namespace {

using Words = std::vector<std::string>;

std::string joined(const auto& words, std::string_view between) {
    return fmt::to_string(fmt::join(words, between));
}

bool names_a_port(const Rule& rule) {
    return rule.term_on(Field::source_port) != nullptr ||
           rule.term_on(Field::destination_port) != nullptr;
}

std::vector<Network> spared_by(const Scope& scope, const Rule& rule) {
    std::vector<Network> spared = rule.spared;
    spared.insert(spared.end(), scope.trusted.begin(), scope.trusted.end());
    return spared;
}

// nftables

std::string nft_set(const auto& members) {
    return members.size() == 1 ? joined(members, "") : "{ " + joined(members, ", ") + " }";
}

/// nft refuses a set whose networks overlap, and takes no mask with gaps in one.
void add_nft_sources(Words& words, const std::string& ip, std::vector<Network> networks,
                     bool except) {
    sort_unique(networks);
    Words members;
    for (const Network& network : networks) {
        const auto is_wider = [&](const Network& other) {
            return other != network && other.holds(network);
        };
        if (network.has_gaps())
            words.push_back(fmt::format("{} saddr & {} != {}", ip, network.mask.text(),
                                        network.address.text()));
        else if (std::ranges::none_of(networks, is_wider))
            members.push_back(network.short_text());
    }
    if (!members.empty())
        words.push_back(fmt::format("{} saddr {}{}", ip, except ? "!= " : "", nft_set(members)));
}

std::string nft_term(const Rule& rule, Term term, bool ipv6) {
    const std::string transport = rule.is_tcp() ? "tcp" : "udp", icmp = ipv6 ? "icmpv6" : "icmp";
    const std::array<std::string, 10> fields{transport + " sport",
                                             transport + " dport",
                                             icmp + " type",
                                             icmp + " code",
                                             ipv6 ? "ip6 length" : "ip length",
                                             "tcp doff",
                                             "tcp doff > 5 @th,160,32",
                                             "tcp window",
                                             "tcp sequence",
                                             ipv6 ? "ip6 hoplimit" : "ip ttl"};
    const std::string& field = fields.at(static_cast<std::size_t>(term.field));
    for (std::uint32_t& value : term.values)
        if (term.field == Field::tcp_header)
            value /= 4;
        else if (term.field == Field::length && ipv6) // IPv6 does not count its own header.
            value = std::max(value, 40U) - 40;
    sort_unique(term.values);
    if (term.test == Term::Test::between)
        return field + " " + joined(term.values, "-");
    return field + (term.test == Term::Test::none_of ? " != " : " ") + nft_set(term.values);
}

std::string nft_rule(const Scope& scope, const Rule& rule) {
    const bool ipv6 = scope.target.address.is_v6();
    const std::string ip = ipv6 ? "ip6" : "ip";
    Words words{ip + " daddr " + scope.target.short_text()};
    add_nft_sources(words, ip, rule.sources, false);
    add_nft_sources(words, ip, spared_by(scope, rule), true);

    if (rule.vector == Vector::fragments) {
        words.emplace_back(ipv6 ? "frag frag-off != 0" : "ip frag-off & 0x1fff != 0");
        if (!rule.protocols.empty())
            words.push_back((ipv6 ? "frag nexthdr " : "ip protocol ") + nft_set(rule.protocols));
    } else if (rule.vector == Vector::other_ip) {
        words.push_back("meta l4proto " + (rule.protocols.empty()
                                               ? "!= " + nft_set(common_protocols)
                                               : nft_set(rule.protocols)));
    } else if (rule.is_udp() && !names_a_port(rule)) {
        words.emplace_back(
            "udp sport 0-65535"); // A test of the protocol would match later fragments.
    }
    for (const Term& term : rule.terms)
        words.push_back(nft_term(rule, term, ipv6));
    if (rule.is_tcp())
        words.push_back(fmt::format("tcp flags & {} == {}",
                                    flag_names(flags_of(rule.vector).mask, ""),
                                    flag_names(flags_of(rule.vector).value, "")));
    return joined(words, " ") + " drop";
}

// Flowspec

/// Adds the prefixes that together hold all of `whole` but for the holes. A route can name only one
/// source prefix, and cannot leave one out.
void add_prefixes_around(const Prefix& whole, const std::vector<Network>& holes,
                         std::vector<Network>& prefixes) {
    const Network network = whole.network();
    const auto shares_addresses = [&](const Network& hole) {
        return Network::masked(hole.address, network.mask).address ==
               Network::masked(network.address, hole.mask).address;
    };
    const auto fills = [&](const Network& hole) { return hole.holds(network); };
    if (prefixes.size() > tuning::most_routes || std::ranges::any_of(holes, fills))
        return;
    if (std::ranges::none_of(holes, shares_addresses))
        return prefixes.push_back(network);
    Prefix half{whole.first, whole.length + 1};
    add_prefixes_around(half, holes, prefixes);
    (half.length <= 64 ? half.first.high : half.first.low) |= 1ULL << (128 - half.length) % 64;
    add_prefixes_around(half, holes, prefixes);
}

/// The source prefix of each of the rule's routes. There are none if it would take too many.
std::vector<Network> flowspec_sources(const Scope& scope, const Rule& rule) {
    std::vector<Network> holes = spared_by(scope, rule);
    if (std::vector<Network> listed = rule.sources; !listed.empty()) {
        std::erase_if(listed, [&](const Network& source) { return within(holes, source.address); });
        return listed;
    }
    // A wider hole takes fewer routes, and spares more, never less. It grows as far as a region.
    const HostKey target = HostKey::of(scope.target.address);
    for (unsigned length = Prefix::host(target).length; length >= Prefix::region(target).length;
         length -= 8) {
        widen(holes, length);
        std::vector<Network> prefixes;
        add_prefixes_around(Prefix::of(target, 0), holes, prefixes);
        if (prefixes.size() <= tuning::most_routes)
            return prefixes;
    }
    return {};
}

std::string flowspec_values(const Term& term) {
    if (term.test == Term::Test::none_of)
        return "!= " + joined(term.values, " && != ");
    return joined(term.values, term.test == Term::Test::between ? ".." : ", ");
}

/// All components after the source, in the order of their types in RFC 8955.
Words flowspec_components(const Rule& rule, bool ipv6) {
    Words words;
    const auto add = [&](Field field, const std::string& name) {
        if (const Term* term = rule.term_on(field))
            words.push_back(name + " " + flowspec_values(*term));
    };
    const std::string protocol = ipv6 ? "next header " : "proto ";
    if (!rule.protocols.empty())
        words.push_back(protocol + joined(rule.protocols, ", "));
    else if (rule.vector == Vector::other_ip)
        words.push_back(protocol + "!= " + joined(common_protocols, " && != "));
    add(Field::destination_port, "dport");
    add(Field::source_port, "sport");
    add(Field::icmp_type, "icmp type");
    add(Field::icmp_code, "icmp code");
    if (rule.is_tcp())
        words.push_back(fmt::format("tcp flags {:#04x}/{:#04x}", flags_of(rule.vector).value,
                                    flags_of(rule.vector).mask));
    add(Field::length, "length");
    if (rule.vector == Vector::fragments || (rule.is_udp() && !names_a_port(rule)))
        words.emplace_back(rule.is_udp() ? "fragment !is_fragment" : "fragment is_fragment");
    return words;
}

} // namespace

std::string nft_text(const Scope& scope, std::span<const Rule> rules) {
    Words lines;
    for (const Rule& rule : rules)
        lines.push_back(nft_rule(scope, rule));
    return joined(lines, "\n");
}

std::vector<Network> spared_in(std::string nft) {
    std::erase_if(nft, [](char c) { return c == '{' || c == ','; });
    std::istringstream words(nft);
    std::vector<Network> spared;
    bool is_in_list = false;
    for (std::string word, before; words >> word; before = word) {
        const std::optional<Network> network = is_in_list ? Network::parse(word) : std::nullopt;
        if (network)
            spared.push_back(*network);
        is_in_list = network || (before == "saddr" && word == "!=");
    }
    return spared;
}

// The community asks for a rate of 0 (RFC 8955, section 7.1).
std::string flowspec_text(const Scope& scope, std::span<const Rule> rules) {
    const bool ipv6 = scope.target.address.is_v6();
    Words routes;
    for (const Rule& rule : rules) {
        if (!rule.terms.empty() && rule.terms.back().field > Field::length)
            continue;
        const std::string components = joined(flowspec_components(rule, ipv6), "; ");
        for (const Network& source : flowspec_sources(scope, rule))
            routes.push_back(fmt::format(
                "route flow{} {{ dst {}; {}{}; }} {{ bgp_ext_community.add((generic, 0x80060000, "
                "0)); }};",
                ipv6 ? 6 : 4, scope.target.text(),
                source.mask.bytes[0] == 0 ? "" : "src " + source.text() + "; ", components));
    }
    return joined(routes, "\n");
}

} // namespace weir::detect
