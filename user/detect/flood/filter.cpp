// A field's values are kept where they dominate, as in the DDoS Clearing House's dissector. Other
// terms are added one at a time, while they spare some of the target's honest traffic. A rule that
// still does harm is not offered.
#include "user/detect/flood/filter.hpp"

#include <fmt/format.h>

#include "user/detect/flood/harm.hpp"
#include "user/detect/vectors.hpp"

namespace weir::detect {
namespace {

double bytes_of(FlowSpan flows) {
    return static_cast<double>(traffic_of(flows).bytes);
}

Map<std::uint32_t> bytes_by(FlowSpan flows, auto flow_key::*field) {
    Map<std::uint32_t> bytes;
    for (const WeightedFlow& flow : flows)
        bytes.entry(flow.key.*field).second += flow.bytes();
    return bytes;
}

/// The fewest keys that have nearly all the bytes, in order; none if that takes more than `most`.
template <typename Key>
std::vector<Key> dominant(const Map<Key>& bytes, double all, std::size_t most) {
    std::vector<Key> keys;
    double sum = 0;
    for (const auto& [key, amount] : ranked(bytes, most))
        if (sum < tuning::dominant_share * all) {
            keys.push_back(key);
            sum += static_cast<double>(amount);
        }
    std::ranges::sort(keys);
    return sum >= tuning::dominant_share * all ? keys : std::vector<Key>{};
}

/// Makes the rule for one vector.
class RuleMaker {
public:
    RuleMaker(const Network& target, const Harm& harm, FlowSample flood, bool knows_lengths)
        : flood_(std::move(flood)), harm_(harm),
          knows_lengths_(knows_lengths), rule_{target, flood_.front().vector} {}

    Rule make() {
        rule_.protocol = dominant_values(&flow_key::proto);
        if (rule_.vector == Vector::other_ip && rule_.protocol.is_any())
            rule_.protocol = {{PROTO_ICMP, PROTO_TCP, PROTO_UDP, PROTO_ICMPV6}, true};
        // Type 0 may be later fragments whose first ones went unseen.
        if (has_ports() ||
            (rule_.vector == Vector::icmp && !dominant_values(&flow_key::sport).allows(0)))
            rule_.source_port = dominant_values(&flow_key::sport);
        if (has_ports())
            rule_.destination_port = dominant_values(&flow_key::dport);

        // Listing reflectors is no use: they are honest servers, and the attacker can switch to
        // others.
        const bool has_own_sources =
            rule_.vector != Vector::reflection && rule_.vector != Vector::fragments;
        if (const Rule listed = from_sources(32, 128);
            has_own_sources &&
            (listed.sources.size() <= tuning::few_sources || harm_.of(listed) < harm_.of(rule_)))
            rule_ = listed;
        if (has_ports() && rule_.sources.empty() && rule_.source_port.is_any() &&
            rule_.destination_port.is_any() &&
            (rule_.vector == Vector::udp || rule_.vector == Vector::ack))
            rule_ = of_lengths();
        while (narrow()) {
        }
        return rule_;
    }

private:
    [[nodiscard]] bool has_ports() const { return rule_.vector <= Vector::reflection; }

    [[nodiscard]] Choice dominant_values(auto flow_key::*field) const {
        const auto values =
            dominant(bytes_by(flood_, field), bytes_of(flood_), tuning::most_values);
        return {{values.begin(), values.end()}};
    }

    /// Adds the term that spares most, if one is worth its place.
    bool narrow() {
        double least_harm = harm_.of(rule_) * tuning::worthwhile_share;
        if (least_harm < tuning::harmless_share)
            return false;
        std::optional<Rule> best;
        for (const Rule& rule :
             {of_lengths(), sparing(&Rule::source_port, &flow_key::sport),
              sparing(&Rule::destination_port, &flow_key::dport), from_sources(32, 128),
              from_sources(24, 48), from_sources(16, 32)}) {
            // The simpler terms come first, so a later one must do clearly better to replace them.
            if (harm_.of(rule) < least_harm &&
                harm_.share({&rule, 1}, flood_) >= tuning::least_cover) {
                least_harm = harm_.of(rule) * tuning::worthwhile_share;
                best = rule;
            }
        }
        rule_ = best.value_or(rule_);
        return best.has_value();
    }

    /// Makes a rule that lists the flood's sources, but leaves out two kinds. A source that the
    /// sample shows only once stands for many unseen ones, which the rule would miss. A source that
    /// sends very little may be a client whose attempts fail in the flood.
    [[nodiscard]] Rule from_sources(unsigned ipv4_length, unsigned ipv6_length) const {
        const double least_bytes = bytes_of(flood_) / tuning::least_source_one_in;
        Map<HostKey> sent, sightings, bytes;
        const auto network_of = [&](const HostKey& host) {
            return Prefix::of(host, ipv4_length, ipv6_length);
        };
        for (const WeightedFlow& flow : flood_)
            ++sightings.entry(network_of(source_of(flow)).first).second;
        for (const WeightedFlow& flow : flood_)
            if (const HostKey network = network_of(source_of(flow)).first;
                flow.weight == 1 || sightings.entry(network).second > 1)
                sent.entry(network).second += flow.bytes();
        double listed = 0;
        for (const auto& [network, amount] : ranked(sent, tuning::most_sources))
            if (static_cast<double>(amount) >= least_bytes)
                listed += static_cast<double>(bytes.entry(network).second = amount);

        Rule rule = rule_;
        if (rule.sources.empty() && listed >= tuning::least_cover * bytes_of(flood_))
            for (const HostKey& network : dominant(bytes, listed, tuning::most_sources))
                rule.sources.push_back(network_of(network).network());
        return rule;
    }

    /// Leaves out the ports that honest traffic uses and the flood hardly does.
    [[nodiscard]] Rule sparing(Choice Rule::*ports, auto flow_key::*field) const {
        Rule rule = rule_;
        if (!has_ports() || !(rule.*ports).is_any())
            return rule;
        std::vector<std::uint16_t>& spared = (rule.*ports).numbers;
        for (const ServiceUse& use : harm_.services_hit(rule_))
            if (use.is_client == (ports == &Rule::source_port))
                spared.push_back(use.port());
        const FlowSample harmed = harm_.flows_hit(rule_);
        // A client picks a new port each time, so sparing an ephemeral port would not help.
        for (const auto& [port, bytes] :
             ranked(bytes_by(harmed, field), tuning::most_sampled_ports))
            if (static_cast<double>(bytes) > (1 - tuning::dominant_share) * bytes_of(harmed) &&
                port < first_ephemeral_port)
                spared.push_back(port);

        Map<std::uint32_t> flooded = bytes_by(flood_, field);
        const double notable = (1 - tuning::dominant_share) * bytes_of(flood_);
        std::erase_if(spared, [&](std::uint16_t port) {
            return static_cast<double>(flooded.entry(port).second) >= notable;
        });
        sort_unique(spared);
        spared.resize(std::min<std::size_t>(spared.size(), tuning::most_spared_ports));
        (rule.*ports).except = true;
        return rule;
    }

    /// Only a flow's mean size is known, and that hides the spread. So the rule gets a range of
    /// lengths only if many flows have one packet, or all means are the same.
    [[nodiscard]] Rule of_lengths() const {
        FlowSample by_size = flood_;
        std::ranges::sort(by_size, {}, &WeightedFlow::mean_size);
        const std::size_t outliers = by_size.size() / tuning::length_outliers_one_in;
        const std::uint64_t least = by_size[outliers].mean_size(),
                            most = by_size[by_size.size() - 1 - outliers].mean_size();
        const std::uint64_t singletons = std::ranges::count(
            flood_, 1, [](const WeightedFlow& flow) { return flow.own.packets; });
        Rule rule = rule_;
        if (knows_lengths_ && (least == most || singletons >= tuning::least_exact_lengths))
            rule.lengths = Lengths::of_frames(least, most);
        return rule;
    }

    FlowSample flood_;
    const Harm& harm_;
    bool knows_lengths_;
    Rule rule_;
};

/// For a vector that has no harmless rule: what a rule would break, and what helps instead.
std::string advice_for(std::uint32_t vector_id) {
    switch (static_cast<Vector>(vector_id >> 16)) {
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
                           vector_id & 0xffff);
    case Vector::udp:
        return "A rule could cut off a real UDP service. Close the ports that have none, and set a "
               "rate limit on the others";
    case Vector::icmp:
        return "A rule would drop ICMP that the target needs. Admit related ICMP by connection "
               "tracking, and set a rate limit on the rest";
    case Vector::fragments:
        return "A rule would drop the target's own fragments too. Set a rate limit on fragments";
    case Vector::requests:
        return "A rule would drop real requests too, and over UDP the senders may be forged. Limit "
               "the "
               "rate of requests in the service itself, or in a proxy before it";
    case Vector::connections:
        return "A rule would refuse real clients too. Limit the connections of each sender (ct "
               "count), "
               "and have the service close idle ones sooner";
    default:
        return "A rule would cut off the target's own tunnels too. Admit the protocol only from "
               "their peers";
    }
}

} // namespace

std::vector<std::uint32_t> main_vectors(const Attack& attack) {
    const Counter all = attack.traffic();
    Map<std::uint32_t> bytes;
    for (const auto& [id, traffic] : attack.vectors)
        if (traffic.packets * tuning::noise_one_in >= all.packets ||
            traffic.bytes * tuning::noise_one_in >= all.bytes)
            bytes.entry(id).second = traffic.bytes;
    std::vector<std::uint32_t> ids;
    for (const auto& [id, amount] : ranked(bytes, bytes.size()))
        ids.push_back(id);
    // Fragments may be most of the bytes, but they are what another vector is cut into.
    std::stable_partition(ids.begin(), ids.end(), [](std::uint32_t id) {
        return id >> 16 != static_cast<unsigned>(Vector::fragments);
    });
    return ids;
}

Mitigation mitigation_for(const Attack& attack, const Config& config,
                          std::span<const Unfiltered> ruled_out) {
    // In a tunnel, a frame's size does not tell the length of the IP packet in it.
    const bool knows_lengths = !config.decapsulates();
    const Harm harm(attack);
    std::vector<Rule> rules;
    std::vector<Unfiltered> unfiltered;
    for (const std::uint32_t id : main_vectors(attack)) {
        FlowSample flood;
        std::ranges::copy_if(attack.flows, std::back_inserter(flood),
                             [&](const WeightedFlow& flow) { return flow.vector_id() == id; });
        // Whole conversations have the headers of real ones, so no rule on headers tells them
        // apart.
        if (!flood.empty() && flood.front().vector < Vector::requests &&
            std::ranges::count(ruled_out, vector_name(id), &Unfiltered::vector) == 0) {
            rules.push_back(RuleMaker(attack.target, harm, std::move(flood), knows_lengths).make());
            // The vectors come largest first, so the larger ones get what collateral is allowed.
            if (std::max(harm.of(rules.back()), harm.collateral(rules)) <= tuning::most_collateral)
                continue;
            rules.pop_back();
        }
        unfiltered.push_back(
            {vector_name(id), advice_for(id) + "; if the link is full, ask the upstream for help"});
    }
    if (rules.empty())
        return {{.unfiltered = std::move(unfiltered)}};
    FloodFilter filter{pcap_text(rules),
                       nft_text(rules),
                       flowspec_text(rules),
                       Share::of(harm.share(rules, attack.flows)),
                       Share::of(harm.collateral(rules)),
                       std::move(unfiltered)};
    return {std::move(filter), std::move(rules)};
}

// A rule for one host is not judged once the flood has spread to a network, because the flow sample
// then holds other hosts' traffic too.
bool have_proved_harmful(std::span<const Rule> rules, const Attack& attack) {
    const Harm harm(attack);
    return std::ranges::any_of(rules, [&](const Rule& rule) {
        return rule.target == attack.target &&
               harm.of(rule) > tuning::withdrawal_factor * tuning::most_collateral;
    });
}

} // namespace weir::detect
