#include "user/common/services.hpp"

#include <map>
#include <utility>

#include <netdb.h>
#include <netinet/in.h>

#include "user/common/text.hpp"

namespace weir {
namespace {

using NamesByNumber = std::map<std::pair<int, int>, std::string>;

/// Read once, since getservbyport() reads the whole file for each question.
NamesByNumber read_services() {
    NamesByNumber names;
    setservent(0);
    while (const servent* entry = getservent()) {
        const std::string_view proto = entry->s_proto;
        if (proto == "tcp" || proto == "udp")
            names.try_emplace({proto == "tcp" ? IPPROTO_TCP : IPPROTO_UDP, ntohs(entry->s_port)},
                              printable(entry->s_name));
    }
    endservent();
    return names;
}

std::string_view name_in(const NamesByNumber& names, int proto, int number) {
    const auto found = names.find({proto, number});
    return found == names.end() ? std::string_view{} : found->second;
}

} // namespace

std::string_view service_name(std::uint8_t proto, std::uint16_t port) {
    static const NamesByNumber names = read_services();
    return name_in(names, proto, port);
}

std::string protocol_name(std::uint8_t proto) {
    static const std::map<int, std::string> names{
        {1, "icmp"},  {2, "igmp"},  {4, "ipip"},   {6, "tcp"},   {17, "udp"},
        {41, "ipv6"}, {47, "gre"},  {50, "esp"},   {51, "ah"},   {58, "icmp6"},
        {89, "ospf"}, {103, "pim"}, {112, "vrrp"}, {132, "sctp"}};
    const auto found = names.find(proto);
    return found == names.end() ? std::to_string(proto) : found->second;
}

std::string_view icmp_name(std::uint8_t proto, std::uint16_t type) {
    static const NamesByNumber names{
        {{IPPROTO_ICMP, 0}, "echo-reply"},
        {{IPPROTO_ICMP, 3}, "unreachable"},
        {{IPPROTO_ICMP, 5}, "redirect"},
        {{IPPROTO_ICMP, 8}, "echo"},
        {{IPPROTO_ICMP, 11}, "time-exceeded"},
        {{IPPROTO_ICMPV6, 1}, "unreachable"},
        {{IPPROTO_ICMPV6, 2}, "too-big"},
        {{IPPROTO_ICMPV6, 3}, "time-exceeded"},
        {{IPPROTO_ICMPV6, 128}, "echo"},
        {{IPPROTO_ICMPV6, 129}, "echo-reply"},
        {{IPPROTO_ICMPV6, 133}, "router-solicit"},
        {{IPPROTO_ICMPV6, 134}, "router-advert"},
        {{IPPROTO_ICMPV6, 135}, "neighbor-solicit"},
        {{IPPROTO_ICMPV6, 136}, "neighbor-advert"},
        {{IPPROTO_ICMPV6, 137}, "redirect"},
        {{IPPROTO_ICMPV6, 143}, "listener-report"},
    };
    return name_in(names, proto, type);
}

} // namespace weir
