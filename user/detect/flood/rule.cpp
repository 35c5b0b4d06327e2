#include "user/detect/flood/rule.hpp"

#include <functional>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace weir::detect {
namespace {

using Words = std::vector<std::string>;

constexpr std::uint64_t ipv6_header = 40;

struct Flags {
    unsigned mask, value;
};

/// By enum Vector, and as the data path sorts packets.
constexpr std::array<Flags, 5> tcp_flags{{
    {FLAG_SYN | FLAG_ACK, FLAG_SYN},
    {FLAG_SYN | FLAG_ACK, FLAG_SYN | FLAG_ACK},
    {FLAG_SYN | FLAG_RST | FLAG_ACK, FLAG_ACK},
    {FLAG_SYN | FLAG_RST, FLAG_RST},
    {FLAG_SYN | FLAG_RST | FLAG_ACK, 0},
}};

Flags flags_of(const Rule& rule) {
    return tcp_flags.at(static_cast<std::size_t>(rule.vector));
}

std::string joined(const auto& words, std::string_view between) {
    return fmt::to_string(fmt::join(words, between));
}

Words each(const auto& items, const auto& text_of) {
    Words words;
    std::ranges::transform(items, std::back_inserter(words), text_of);
    return words;
}

/// "syn" or "(syn|ack)"
std::string flag_names(unsigned flags, std::string_view prefix) {
    Words names;
    for (const auto& [flag, name] :
         {std::pair(FLAG_SYN, "syn"), {FLAG_RST, "rst"}, {FLAG_ACK, "ack"}})
        if ((flags & flag) != 0)
            names.push_back(fmt::format("{}{}", prefix, name));
    return names.empty() ? "0" : names.size() == 1 ? names[0] : "(" + joined(names, "|") + ")";
}

const char* transport_of(const Rule& rule) {
    if (rule.vector == Vector::icmp)
        return rule.target.address.is_v6() ? "icmp6" : "icmp";
    return rule.is_tcp() ? "tcp" : "udp";
}

Lengths payload_of(Lengths whole) {
    return {std::max(whole.least, ipv6_header) - ipv6_header,
            std::max(whole.most, ipv6_header) - ipv6_header};
}

// tcpdump's language

std::string any_of(const Words& terms) {
    return terms.size() == 1 ? terms[0] : "(" + joined(terms, " or ") + ")";
}

std::string pcap_address(std::string_view side, const Network& network) {
    return fmt::format("{} {} {}", side, network.is_host() ? "host" : "net", network.short_text());
}

void add_pcap_choice(Words& terms, const std::string& field, const Choice& choice) {
    if (!choice.is_any())
        terms.push_back((choice.except ? "not " : "") +
                        any_of(each(choice.numbers, [&](unsigned number) {
                            return fmt::format("{} {}", field, number);
                        })));
}

/// libpcap's tcp[] and icmp[] are for IPv4 alone.
std::string pcap_terms(const Rule& rule) {
    const bool ipv6 = rule.target.address.is_v6();
    const std::string transport = transport_of(rule);
    Words terms;
    if (rule.vector == Vector::fragments) {
        terms.emplace_back(ipv6 ? "ip6[6] == 44" : "ip[6:2] & 0x1fff != 0");
        add_pcap_choice(terms, ipv6 ? "ip6[40] ==" : "ip proto", rule.protocol);
    } else if (rule.vector == Vector::other_ip) {
        add_pcap_choice(terms, ipv6 ? "ip6 proto" : "ip proto", rule.protocol);
    } else if (rule.vector == Vector::icmp) {
        if (ipv6 || rule.source_port.is_any())
            terms.push_back(transport);
        add_pcap_choice(terms, ipv6 ? "ip6[40] ==" : "icmp[icmptype] ==", rule.source_port);
    } else {
        if (!rule.source_port.names_some() && !rule.destination_port.names_some() &&
            (ipv6 || !rule.is_tcp()))
            terms.push_back(transport);
        add_pcap_choice(terms, transport + " src port", rule.source_port);
        add_pcap_choice(terms, transport + " dst port", rule.destination_port);
    }
    if (rule.is_tcp())
        terms.push_back(fmt::format("{} & {} == {}", ipv6 ? "ip6[53]" : "tcp[tcpflags]",
                                    flag_names(flags_of(rule).mask, "tcp-"),
                                    flag_names(flags_of(rule).value, "tcp-")));
    if (rule.lengths) {
        const auto [least, most] = ipv6 ? payload_of(*rule.lengths) : *rule.lengths;
        const char* field = ipv6 ? "ip6[4:2]" : "ip[2:2]";
        if (least > 0)
            terms.push_back(fmt::format("{} >= {}", field, least));
        terms.push_back(fmt::format("{} <= {}", field, most));
    }
    if (!rule.sources.empty())
        terms.push_back(any_of(each(rule.sources, std::bind_front(pcap_address, "src"))));
    return joined(terms, " and ");
}

// nftables

std::string nft_set(const auto& members) {
    return members.size() == 1 ? joined(members, "") : "{ " + joined(members, ", ") + " }";
}

void add_nft_choice(Words& terms, const std::string& field, const Choice& choice) {
    if (!choice.is_any())
        terms.push_back(field + (choice.except ? " != " : " ") + nft_set(choice.numbers));
}

std::string nft_rule(const Rule& rule) {
    const bool ipv6 = rule.target.address.is_v6();
    const std::string ip = ipv6 ? "ip6" : "ip";
    const std::string transport =
        rule.vector == Vector::icmp && ipv6 ? "icmpv6" : transport_of(rule);
    Words terms{ip + " daddr " + rule.target.short_text()};
    if (!rule.sources.empty())
        terms.push_back(ip + " saddr " +
                        nft_set(each(rule.sources, std::mem_fn(&Network::short_text))));
    if (rule.vector == Vector::fragments) {
        terms.emplace_back(ipv6 ? "frag frag-off != 0" : "ip frag-off & 0x1fff != 0");
        add_nft_choice(terms, ipv6 ? "frag nexthdr" : "ip protocol", rule.protocol);
    } else if (rule.vector == Vector::other_ip ||
               (!rule.is_tcp() && rule.source_port.is_any() && rule.destination_port.is_any())) {
        add_nft_choice(terms, "meta l4proto", rule.protocol);
    }
    add_nft_choice(terms, transport + (rule.vector == Vector::icmp ? " type" : " sport"),
                   rule.source_port);
    add_nft_choice(terms, transport + " dport", rule.destination_port);
    if (rule.is_tcp())
        terms.push_back(fmt::format("tcp flags & {} == {}", flag_names(flags_of(rule).mask, ""),
                                    flag_names(flags_of(rule).value, "")));
    if (rule.lengths) {
        const auto [least, most] = ipv6 ? payload_of(*rule.lengths) : *rule.lengths;
        terms.push_back(fmt::format("{} length {}-{}", ip, least, most));
    }
    return joined(terms, " ") + " drop";
}

// Flowspec, in the syntax of BIRD 2

void add_flowspec_choice(Words& terms, const std::string& field, const Choice& choice) {
    if (!choice.is_any())
        terms.push_back(field + (choice.except ? " != " : " ") +
                        joined(choice.numbers, choice.except ? " && != " : ", "));
}

/// The community asks for a rate of 0 (RFC 8955, section 7.1).
std::string flowspec_route(const Rule& rule, const Network* source) {
    const bool ipv6 = rule.target.address.is_v6();
    Words terms{"dst " + rule.target.text()};
    if (source != nullptr)
        terms.push_back("src " + source->text());
    add_flowspec_choice(terms, ipv6 ? "next header" : "proto", rule.protocol);
    add_flowspec_choice(terms, "dport", rule.destination_port);
    add_flowspec_choice(terms, rule.vector == Vector::icmp ? "icmp type" : "sport",
                        rule.source_port);
    if (rule.is_tcp())
        terms.push_back(
            fmt::format("tcp flags {:#04x}/{:#04x}", flags_of(rule).value, flags_of(rule).mask));
    if (rule.lengths)
        terms.push_back(fmt::format("length {}..{}", rule.lengths->least, rule.lengths->most));
    if (rule.vector == Vector::fragments)
        terms.emplace_back("fragment is_fragment");
    return fmt::format(
        "route flow{} {{ {}; }} {{ bgp_ext_community.add((generic, 0x80060000, 0)); }};",
        ipv6 ? 6 : 4, joined(terms, "; "));
}

} // namespace

// `and` binds no tighter than `or` does.
std::string pcap_text(std::span<const Rule> rules) {
    const Words alternatives = each(rules, [&](const Rule& rule) {
        const std::string terms = pcap_terms(rule);
        return rules.size() > 1 && terms.find(" and ") != std::string::npos ? "(" + terms + ")"
                                                                            : terms;
    });
    return pcap_address("dst", rules.front().target) + " and " + any_of(alternatives);
}

std::string nft_text(std::span<const Rule> rules) {
    return joined(each(rules, nft_rule), "\n");
}

std::string flowspec_text(std::span<const Rule> rules) {
    Words routes;
    for (const Rule& rule : rules) {
        if (rule.sources.empty())
            routes.push_back(flowspec_route(rule, nullptr));
        for (const Network& source : rule.sources)
            routes.push_back(flowspec_route(rule, &source));
    }
    return joined(routes, "\n");
}

} // namespace weir::detect
