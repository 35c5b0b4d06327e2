#include "user/detect/filter/rule.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace weir::detect {

std::uint32_t value_of(Field field, const SampledPacket& packet) {
    const Headers& headers = packet.headers;
    switch (field) {
    case Field::source_port:
    case Field::icmp_type:
        return packet.key.sport;
    case Field::destination_port:
    case Field::icmp_code:
        return packet.key.dport;
    case Field::length:
        return headers.length;
    case Field::tcp_header:
        return headers.tcp_header;
    case Field::first_option:
        return headers.first_option;
    case Field::window:
        return headers.window;
    case Field::sequence:
        return headers.sequence;
    case Field::ttl:
        break;
    }
    return headers.ttl;
}

const Term* Rule::term_on(Field field) const {
    const auto found = std::ranges::find(terms, field, &Term::field);
    return found != terms.end() ? &*found : nullptr;
}

Rule Rule::with(Term term) const {
    Rule rule = *this;
    std::erase_if(rule.terms, [&](const Term& old) { return old.field == term.field; });
    const auto place = std::ranges::upper_bound(rule.terms, term.field, {}, &Term::field);
    rule.terms.insert(place, std::move(term));
    return rule;
}

void widen(std::vector<Network>& networks, unsigned length) {
    for (Network& network : networks)
        network =
            Network::masked(network.address, Network::with_prefix(network.mask, length).address);
    sort_unique(networks);
}

TcpFlags flags_of(Vector vector) {
    constexpr std::array<TcpFlags, 5> by_vector{{
        {FLAG_SYN | FLAG_ACK, FLAG_SYN},
        {FLAG_SYN | FLAG_ACK, FLAG_SYN | FLAG_ACK},
        {FLAG_SYN | FLAG_RST | FLAG_ACK, FLAG_ACK},
        {FLAG_SYN | FLAG_RST, FLAG_RST},
        {FLAG_SYN | FLAG_RST | FLAG_ACK, 0},
    }};
    return by_vector.at(static_cast<std::size_t>(vector));
}

std::string flag_names(unsigned flags, std::string_view prefix) {
    std::vector<std::string> names;
    for (const auto& [flag, name] :
         {std::pair(FLAG_SYN, "syn"), {FLAG_RST, "rst"}, {FLAG_ACK, "ack"}})
        if ((flags & flag) != 0)
            names.push_back(fmt::format("{}{}", prefix, name));
    return names.empty()       ? "0"
           : names.size() == 1 ? names[0]
                               : fmt::format("({})", fmt::join(names, "|"));
}

} // namespace weir::detect
