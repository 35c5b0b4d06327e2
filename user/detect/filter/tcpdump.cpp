// Writes rules in tcpdump's language.
//
// tcpdump's words, such as `udp src port 123`, work only in a plain frame. So a rule is written
// once for each framing that its flood has. Behind VLAN tags it follows `vlan and`. Behind an IPv6
// extension header, or any other header of the link, it reads the fields by their offsets.
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linux/if_ether.h>

#include "user/detect/filter/rule.hpp"

namespace weir::detect {
namespace {

using Clauses = std::vector<std::string>;

std::string all_of(const Clauses& clauses) {
    return fmt::to_string(fmt::join(clauses, " and "));
}

/// In tcpdump's language `and` binds no tighter than `or`, so an alternative may need brackets.
std::string either(Clauses clauses) {
    for (std::string& clause : clauses)
        if (clauses.size() > 1 && clause.find(" and ") != std::string::npos)
            clause = fmt::format("({})", clause);
    return fmt::to_string(fmt::join(clauses, " or "));
}

std::string any_of(const Clauses& clauses) {
    return clauses.size() == 1 ? clauses[0] : "(" + either(clauses) + ")";
}

/// "FIELD 1", or "(FIELD 1 or FIELD 2)"
std::string any_value(const std::string& field, const std::vector<std::uint32_t>& values) {
    Clauses clauses;
    for (const std::uint32_t value : values)
        clauses.push_back(fmt::format("{} {}", field, value));
    return any_of(clauses);
}

/// Writes the tests for packets of one IP version and one framing.
class Speller {
public:
    Speller(bool ipv6, const Framing& framing) : ipv6_(ipv6), framing_(framing) {}

    /// The tests of the link and of the addresses that all rules share.
    [[nodiscard]] Clauses scope(const Scope& scope) const {
        Clauses clauses;
        if (is_by_offsets())
            clauses = {fmt::format("ether[12:2] == {:#06x}", framing_.link_type),
                       fmt::format("{} >> 4 == {}", in_ip(0, 1), ipv6_ ? 6 : 4)};
        clauses.push_back(address(false, scope.target));
        if (!scope.trusted.empty())
            clauses.push_back("not " + sources(scope.trusted));
        return clauses;
    }

    [[nodiscard]] std::string rule(const Rule& rule) const {
        Clauses clauses = protocol(rule);
        for (const Term& term : rule.terms)
            if (term.field <= Field::icmp_code)
                clauses.push_back(test(rule, term));
        if (rule.is_tcp())
            clauses.push_back(fmt::format("{} & {} == {}",
                                          has_names() ? "tcp[tcpflags]" : in_transport(rule, 13, 1),
                                          flag_names(flags_of(rule.vector).mask, "tcp-"),
                                          flag_names(flags_of(rule.vector).value, "tcp-")));
        for (const Term& term : rule.terms)
            if (term.field > Field::icmp_code)
                clauses.push_back(test(rule, term));
        if (!rule.sources.empty())
            clauses.push_back(sources(rule.sources));
        if (!rule.spared.empty())
            clauses.push_back("not " + sources(rule.spared));
        return all_of(clauses);
    }

private:
    [[nodiscard]] bool is_by_offsets() const {
        return framing_.link_bytes > 0 && framing_.vlans == 0;
    }
    /// Whether words such as `udp src port` work.
    [[nodiscard]] bool has_ports() const { return !is_by_offsets() && framing_.has_extension == 0; }
    /// Whether tcp[] and icmp[] work too. libpcap has those only for IPv4.
    [[nodiscard]] bool has_names() const { return has_ports() && !ipv6_; }

    static std::string load(std::string_view base, unsigned offset, unsigned size) {
        return size == 1 ? fmt::format("{}[{}]", base, offset)
                         : fmt::format("{}[{}:{}]", base, offset, size);
    }

    static const char* transport(const Rule& rule) {
        return rule.is_tcp() ? "tcp" : rule.is_udp() ? "udp" : "icmp";
    }

    [[nodiscard]] std::string in_ip(unsigned offset, unsigned size) const {
        if (is_by_offsets())
            return load("ether", ETH_HLEN + framing_.link_bytes + offset, size);
        return load(ipv6_ ? "ip6" : "ip", offset, size);
    }

    [[nodiscard]] std::string in_transport(const Rule& rule, unsigned offset, unsigned size) const {
        return has_names() ? load(transport(rule), offset, size)
                           : in_ip(4 * framing_.ip_words + offset, size);
    }

    [[nodiscard]] std::string address(bool is_source, const Network& network) const {
        if (!is_by_offsets() && !network.has_gaps())
            return fmt::format("{} {} {}", is_source ? "src" : "dst",
                               network.is_host() ? "host" : "net", network.short_text());
        const unsigned size = network.address.size(),
                       first = (ipv6_ ? 8 : 12) + (is_source ? 0 : size);
        Clauses words;
        for (unsigned at = 0; at < size; at += 4)
            if (const std::uint32_t mask = load_be32(&network.mask.bytes[at]); mask != 0 || at == 0)
                words.push_back(
                    fmt::format("{}{} == {:#010x}", in_ip(first + at, 4),
                                mask == UINT32_MAX ? "" : fmt::format(" & {:#010x}", mask),
                                load_be32(&network.address.bytes[at])));
        return words.size() == 1 ? words[0] : "(" + all_of(words) + ")";
    }

    [[nodiscard]] std::string sources(const std::vector<Network>& networks) const {
        Clauses clauses;
        for (const Network& network : networks)
            clauses.push_back(address(true, network));
        return any_of(clauses);
    }

    /// The tests that find the transport header, unless the rule's other terms imply them.
    [[nodiscard]] Clauses protocol(const Rule& rule) const {
        const auto names = [&](Field field) {
            return rule.term_on(field) != nullptr &&
                   rule.term_on(field)->test == Term::Test::one_of;
        };
        const bool is_later = rule.vector == Vector::fragments,
                   is_whole_protocol = rule.vector == Vector::other_ip;
        if ((has_ports() && (names(Field::source_port) || names(Field::destination_port))) ||
            (has_names() && (rule.is_tcp() || names(Field::icmp_type))))
            return {};

        Clauses clauses = ipv6_ ? extension(rule) : Clauses{};
        // The last header of a longer chain is at an unknown place, so its protocol goes untested.
        const bool is_chain = framing_.has_extension != 0 &&
                              4U * framing_.ip_words != 48U + 8 * framing_.extension_length;
        const std::string field = in_ip(framing_.has_extension != 0 ? 40 : ipv6_ ? 6 : 9, 1);
        if (is_chain)
            clauses.push_back(fmt::format("{} == {}", field, framing_.next_header));
        else if (has_names() && !is_later && !is_whole_protocol)
            clauses.emplace_back(transport(rule));
        else if (!rule.protocols.empty())
            clauses.push_back(any_value(has_names() ? "ip proto" : field + " ==", rule.protocols));
        else if (is_whole_protocol)
            clauses.push_back("not " +
                              any_value(field + " ==", ipv6_ ? with_extensions : common_protocols));
        if (!ipv6_ && !is_whole_protocol)
            clauses.push_back(fmt::format("{} & 0x1fff {} 0", in_ip(6, 2), is_later ? "!=" : "=="));
        if (!ipv6_ && is_by_offsets() && !is_later && !is_whole_protocol)
            clauses.push_back(fmt::format("{} & 0xf == {}", in_ip(0, 1), framing_.ip_words));
        return clauses;
    }

    [[nodiscard]] Clauses extension(const Rule& rule) const {
        if (framing_.has_extension == 0)
            return {};
        Clauses clauses{fmt::format("{} == {}", in_ip(6, 1), framing_.extension)};
        if (framing_.extension != PROTO_FRAGMENT)
            clauses.push_back(fmt::format("{} == {}", in_ip(41, 1), framing_.extension_length));
        else if (rule.vector != Vector::other_ip)
            clauses.push_back(fmt::format("{} & 0xfff8 {} 0", in_ip(42, 2),
                                          rule.vector == Vector::fragments ? "!=" : "=="));
        return clauses;
    }

    /// The field, and what stands between it and a value to which it is equal.
    [[nodiscard]] std::string equal_to(const Rule& rule, Field field) const {
        switch (field) {
        case Field::source_port:
            return has_ports() ? fmt::format("{} src port", transport(rule))
                               : in_transport(rule, 0, 2) + " ==";
        case Field::destination_port:
            return has_ports() ? fmt::format("{} dst port", transport(rule))
                               : in_transport(rule, 2, 2) + " ==";
        case Field::icmp_type:
            return (has_names() ? "icmp[icmptype]" : in_transport(rule, 0, 1)) + " ==";
        case Field::icmp_code:
            return (has_names() ? "icmp[icmpcode]" : in_transport(rule, 1, 1)) + " ==";
        case Field::tcp_header:
            return "(" + in_transport(rule, 12, 1) + " & 0xf0) >> 2 ==";
        case Field::first_option:
            // A read past a packet's end would make the whole expression fail, its other rules too.
            return fmt::format("{} >> 4 > 5 and {} ==", in_transport(rule, 12, 1),
                               in_transport(rule, TCP_HEADER, 4));
        case Field::window:
            return in_transport(rule, 14, 2) + " ==";
        case Field::sequence:
            return in_transport(rule, 4, 4) + " ==";
        default:
            return in_ip(ipv6_ ? 7 : 8, 1) + " ==";
        }
    }

    [[nodiscard]] std::string test(const Rule& rule, const Term& term) const {
        if (term.field != Field::length)
            return (term.test == Term::Test::none_of ? "not " : "") +
                   any_value(equal_to(rule, term.field), term.values);
        const std::string field = in_ip(ipv6_ ? 4 : 2, 2);
        const std::uint32_t header = ipv6_ ? 40 : 0; // IPv6 does not count its own header.
        const auto bound = [&](const char* sign, std::uint32_t length) {
            return fmt::format("{} {} {}", field, sign, std::max(length, header) - header);
        };
        if (term.values.front() == term.values.back())
            return bound("==", term.values.front());
        return bound(">=", term.values.front()) + " and " + bound("<=", term.values.back());
    }

    /// TCP may follow an extension header, so a rule against all other protocols leaves those
    /// alone.
    static inline const std::vector<std::uint32_t> with_extensions{
        PROTO_HOP_BY_HOP, PROTO_TCP, PROTO_UDP,    PROTO_ROUTING,
        PROTO_FRAGMENT,   PROTO_AH,  PROTO_ICMPV6, PROTO_DESTINATION};

    bool ipv6_;
    Framing framing_;
};

/// The framing without anything that concerns IP. Any VLAN tag's type is as good as another's.
Framing link_of(const Framing& framing) {
    return {.link_type = framing.vlans > 0 ? std::uint16_t{0} : framing.link_type,
            .link_bytes = framing.link_bytes,
            .vlans = framing.vlans};
}

} // namespace

std::string pcap_text(const Scope& scope, std::span<const Rule> rules) {
    const bool ipv6 = scope.target.address.is_v6();
    std::map<Framing, Clauses> by_link;
    const auto add = [&](const Rule& rule, Framing framing) {
        // Only a fragment header tells a later fragment of IPv6.
        if (ipv6 && rule.vector == Vector::fragments &&
            (framing.has_extension == 0 || framing.extension != PROTO_FRAGMENT))
            return;
        Clauses& texts = by_link[link_of(framing)];
        if (std::string text = Speller(ipv6, framing).rule(rule);
            std::ranges::count(texts, text) == 0)
            texts.push_back(std::move(text));
    };
    for (const Rule& rule : rules) {
        add(rule, {.ip_words = static_cast<std::uint8_t>(ipv6 ? 10 : 5)});
        for (Framing framing : rule.framings) {
            add(rule, framing);
            framing.link_type = framing.link_bytes = framing.vlans = 0;
            add(rule, framing);
        }
    }

    // `vlan` moves the offsets of all that follows it, so those alternatives come last.
    Clauses untagged;
    std::array<Clauses, 2> behind_tags;
    for (const auto& [link, texts] : by_link) {
        Clauses clauses = Speller(ipv6, link).scope(scope);
        clauses.push_back(any_of(texts));
        (link.vlans > 0 ? behind_tags.at(link.vlans > 1 ? 1 : 0) : untagged)
            .push_back(all_of(clauses));
    }
    if (!behind_tags[1].empty())
        behind_tags[0].push_back("vlan and " + any_of(behind_tags[1]));
    if (!behind_tags[0].empty())
        untagged.push_back("vlan and " + any_of(behind_tags[0]));
    return either(untagged);
}

} // namespace weir::detect
