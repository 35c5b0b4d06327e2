#include "user/attribution/conntrack.hpp"

#include "user/source/link/netlink_request.hpp"

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>

namespace weir::attribution {
namespace {

/// How an entry gives the addresses of one IP version.
struct AddressForm {
    std::uint8_t family;
    int source, destination, size;
};

AddressForm address_form_of(const flow_key& flow) {
    return flow.family == FLOW_IPV6 ? AddressForm{AF_INET6, CTA_IP_V6_SRC, CTA_IP_V6_DST, 16}
                                    : AddressForm{AF_INET, CTA_IP_V4_SRC, CTA_IP_V4_DST, 4};
}

/// The kernel finds an entry by the tuple of either direction, whichever attribute holds it.
void put_tuple(nl_msg* request, const flow_key& flow) {
    const AddressForm form = address_form_of(flow);
    nlattr* const tuple = nla_nest_start(request, NLA_F_NESTED | CTA_TUPLE_ORIG);
    nlattr* const addresses = nla_nest_start(request, NLA_F_NESTED | CTA_TUPLE_IP);
    nla_put(request, form.source, form.size, flow.src);
    nla_put(request, form.destination, form.size, flow.dst);
    nla_nest_end(request, addresses);
    nlattr* const transport = nla_nest_start(request, NLA_F_NESTED | CTA_TUPLE_PROTO);
    nla_put_u8(request, CTA_PROTO_NUM, flow.proto);
    nla_put_u16(request, CTA_PROTO_SRC_PORT, htons(flow.sport));
    nla_put_u16(request, CTA_PROTO_DST_PORT, htons(flow.dport));
    nla_nest_end(request, transport);
    nla_nest_end(request, tuple);
}

/// Gives `flow` the addresses and ports of a tuple.
flow_key with_tuple(flow_key flow, const nlattr* tuple) {
    using source::nested;
    const AddressForm form = address_form_of(flow);
    const auto port = [&](int type) -> std::uint16_t {
        const nlattr* found = nested(nested(tuple, CTA_TUPLE_PROTO), type);
        return found != nullptr ? ntohs(nla_get_u16(found)) : 0;
    };
    nla_memcpy(flow.src, nested(nested(tuple, CTA_TUPLE_IP), form.source), form.size);
    nla_memcpy(flow.dst, nested(nested(tuple, CTA_TUPLE_IP), form.destination), form.size);
    flow.sport = port(CTA_PROTO_SRC_PORT);
    flow.dport = port(CTA_PROTO_DST_PORT);
    return flow;
}

} // namespace

flow_key Conntrack::after_nat(const flow_key& flow) {
    if (!socket_) {
        try {
            socket_ = source::open_netlink(NETLINK_NETFILTER);
        } catch (const SystemError&) {
            socket_ = nullptr; // This kernel has no netfilter.
        }
    }
    flow_key result = flow;
    // After NAT, a flow is the reverse of the other direction of its entry.
    const auto translate = [&](const source::Reply<nfgenmsg>& entry) {
        const flow_key original = with_tuple(flow, entry.attributes[CTA_TUPLE_ORIG]);
        result = reversed(original == flow ? with_tuple(flow, entry.attributes[CTA_TUPLE_REPLY])
                                           : original);
    };
    if (*socket_)
        source::ask_over<nfgenmsg>(socket_->get(), NFNL_SUBSYS_CTNETLINK << 8 | IPCTNL_MSG_CT_GET,
                                   nfgenmsg{.nfgen_family = address_form_of(flow).family},
                                   translate, 0,
                                   [&](nl_msg* request) { put_tuple(request, flow); });
    return result;
}

} // namespace weir::attribution
