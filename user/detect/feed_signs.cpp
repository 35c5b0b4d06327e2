#include "user/detect/feed_signs.hpp"

#include <algorithm>
#include <bit>

#include <fmt/format.h>

#include "bpf/tunnel.h"
#include "user/analysis/keys.hpp"

namespace weir::detect {
namespace {

/// What the frames are, and the cure.
std::pair<std::string, std::string_view> explain_type(std::uint32_t type) {
    switch (type) {
    case TYPE_MISLABELLED_WIFI:
        return {"802.11 frames labelled as Ethernet",
                "relabel the file with `editcap -T ieee-802-11`"};
    case TYPE_ENCRYPTED_WIFI:
        return {"encrypted Wi-Fi", "decrypt it first, or capture outside monitor mode"};
    case TYPE_AGGREGATED_WIFI:
        return {"aggregated Wi-Fi frames (A-MSDU)", "capture outside monitor mode"};
    case ETH_P_MACSEC:
        return {"encrypted MACsec", "watch the MACsec interface, or mirror a port in the clear"};
    case ETH_P_MPLS_UC:
    case ETH_P_MPLS_MC:
        return {"MPLS that carries neither IP nor Ethernet", "mirror a port without labels"};
    case TYPE_OTHER_PPP:
        return {"PPP that carries no plain IP", "watch the PPP interface"};
    default:
        return {fmt::format("EtherType {:#06x}", type),
                "if that wraps IP, have the mirror strip it; if not, add `ignore_feed undecoded`"};
    }
}

/// The choice depends on the sum of both ends, so a flow is chosen together with its reply.
FlowTable flow_sample_of(const std::vector<Flow>& flows) {
    const std::size_t one_in = std::bit_ceil(flows.size() / tuning::feed_flows + 1);
    FlowTable chosen;
    for (const Flow& flow : flows) {
        const flow_key& key = flow.key;
        const std::uint32_t ends =
            key.src[0] + key.dst[0] + key.src[3] + key.dst[3] + key.sport + key.dport;
        if (flow_has_ports(&key) && (mix64(ends) & (one_in - 1)) == 0)
            chosen.entry(key).tally += flow.tally;
    }
    return chosen;
}

} // namespace

void FeedSigns::add(const Sample& sample, Conversations* conversations) {
    packets_ += sample.totals.all.packets;
    add_unread(&unread_, &sample.unread);
    for (const Flow& flow : sample.flows)
        add_tunnel(flow, sample.config->decap);
    // An attack's flows say nothing about the link, and a flood's have lost their rows.
    if (sample.folded || std::ranges::any_of(sample.findings.all, &Finding::is_of_victim))
        return;
    const FlowTable chosen = flow_sample_of(sample.flows);
    for (const Flow& flow : chosen.entries())
        add_parity(flow);
    if (conversations == nullptr)
        return;
    // If nobody has paired the flows, these few will do.
    if (!sample.config->needs_conversations())
        for (const Flow& flow : chosen.entries())
            conversations->add(ConversationId::of(flow.key), flow);
    add_directions(chosen.entries(), *conversations);
}

void FeedSigns::add_tunnel(const Flow& flow, const tunnels& decap) {
    const flow_key& key = flow.key;
    const std::uint32_t missing = standard_tunnels(&key) & ~decap.standard;
    // A client may have drawn a tunnel's port by chance.
    if (missing != 0 && !service_to_client(key.sport, key.dport))
        tunnel_packets_.entry(missing).second += flow.tally.packets;
}

/// If each packet comes twice, no count is odd. An even count is a sign of that only if it is
/// small, since a steady stream may have an even rate, and not in DNS, where clients send queries
/// in pairs.
void FeedSigns::add_parity(const Flow& flow) {
    constexpr std::uint64_t dns = 53;
    const flow_tally& tally = flow.tally;
    const flow_key& key = flow.key;
    const bool is_even = ((tally.packets | tally.bytes | tally.syn | tally.fin) & 1) == 0;
    const bool tells = key.sport != dns && key.dport != dns &&
                       (tally.packets <= tuning::most_parity_packets || tally.syn == 2);
    if (tells || !is_even)
        parity_.add_flow(flow_hash(&key), is_even);
}

/// A lone ACK may be a probe, so a connection counts only once it shows a handshake or several
/// packets. It is one-way if it is so in every sample from then on.
void FeedSigns::add_directions(std::span<const Flow> flows, Conversations& conversations) {
    for (const auto& [key, tally] : flows) {
        const ConversationId id = ConversationId::of(key);
        // Forged connections to one host must not outvote the real ones of all others.
        std::uint64_t& votes = votes_.entry(HostKey::of(key.family, key.dst)).second;
        if ((tally.seen & SEEN_ACK) != 0 && votes < tuning::most_one_way_votes &&
            (tally.syn > 0 || tally.packets >= tuning::least_connection_packets))
            votes += is_one_way_.try_emplace(id.hash, true).second ? 1 : 0;
        if (const auto counted = is_one_way_.find(id.hash); counted != is_one_way_.end())
            if (const auto conversation = conversations.find(id))
                counted->second &= conversation->is_one_way();
    }
}

Signs FeedSigns::undecoded() const {
    const auto [what, cure] = explain_type(unread_.type);
    return {
        unread_.undecoded, packets_,
        fmt::format("much of the traffic is {}, which weir cannot decode, and is in no list; {}",
                    what, cure)};
}

Signs FeedSigns::tunnelled() const {
    Signs signs{.all = packets_};
    for (const auto& [kinds, packets] : tunnel_packets_.entries())
        signs.faulty += packets;
    const std::uint32_t busiest = signs.faulty > 0 ? ranked(tunnel_packets_, 1)[0].first : 0;
    std::vector<std::string_view> names;
    for (const TunnelKind& kind : tunnel_kinds)
        if ((busiest & kind.bit) != 0)
            names.push_back(kind.name);
    signs.text =
        fmt::format("most of the traffic is in a tunnel ({}), so the lists show only its ends; "
                    "add `decap {}` to the configuration",
                    fmt::join(names, " or "), fmt::join(names, " "));
    return signs;
}

Signs FeedSigns::truncated() const {
    return {unread_.overlong + unread_.cut_short, packets_,
            unread_.overlong >= unread_.cut_short
                ? "frames are shorter than their IP headers say, and are in no list; if the mirror "
                  "cuts them, add `truncated` to the configuration"
                : "packets were truncated inside their headers, and are in no list; capture with a "
                  "snap length of 128 or more"};
}

Signs FeedSigns::doubled() const {
    Signs signs = parity_;
    signs.text =
        "each packet comes twice, so all figures are doubled; mirror only one direction of each "
        "port, or only one port of each path";
    return signs;
}

Signs FeedSigns::one_way() const {
    Signs signs{
        .text =
            "only one direction of each connection comes, so answers are not counted and scans are "
            "harder to tell; mirror both directions, or add `ignore_feed one-way`"};
    for (const auto& [hash, is_one_way] : is_one_way_)
        signs.add_flow(hash, is_one_way);
    return signs;
}

} // namespace weir::detect
