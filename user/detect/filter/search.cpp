// A rule begins with the protocol and the ports that nearly all of the packets share. While it does
// harm, it gains the term that spares most, from among all terms that hold for the flood. Each
// candidate is judged by running its tcpdump text.
#include "user/detect/filter/search.hpp"

#include <map>

#include "user/model/ports.hpp"

namespace weir::detect {
namespace {

double bytes_in(const auto& sampled) {
    return static_cast<double>(traffic_of(sampled).bytes);
}

Map<std::uint32_t> bytes_by(Field field, PacketSpan packets) {
    Map<std::uint32_t> bytes;
    for (const SampledPacket& packet : packets)
        bytes.entry(value_of(field, packet)).second += packet.bytes();
    return bytes;
}

PacketSample having(Field field, std::uint32_t value, PacketSpan packets) {
    PacketSample chosen;
    std::ranges::copy_if(packets, std::back_inserter(chosen), [&](const SampledPacket& packet) {
        return value_of(field, packet) == value;
    });
    return chosen;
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

/// The fields on which a rule for that vector may have a term. Those that Flowspec has come first.
std::vector<Field> fields_of(Vector vector) {
    using enum Field;
    if (vector == Vector::syn)
        return {source_port,  destination_port, length,   tcp_header,
                first_option, window,           sequence, ttl};
    if (vector <= Vector::stealth)
        return {source_port, destination_port, length, tcp_header, window, ttl};
    if (vector == Vector::udp || vector == Vector::reflection)
        return {source_port, destination_port, length, ttl};
    if (vector == Vector::icmp)
        return {icmp_type, icmp_code, length, ttl};
    return {length, ttl};
}

std::vector<Framing> common_framings(PacketSpan packets) {
    std::map<Framing, double> bytes;
    for (const SampledPacket& packet : packets)
        // tcpdump's words do not reach behind an extension header of IPv4.
        if (packet.key.family == FLOW_IPV6 || packet.headers.framing.has_extension == 0)
            bytes[packet.headers.framing] += static_cast<double>(packet.bytes());
    std::vector<Framing> framings;
    const double notable = (1 - tuning::dominant_share) * bytes_in(packets);
    for (const auto& [framing, amount] : bytes)
        if (amount > notable)
            framings.push_back(framing);
    std::ranges::stable_sort(framings, std::greater{},
                             [&](const Framing& each) { return bytes[each]; });
    framings.resize(std::min<std::size_t>(framings.size(), tuning::most_framings));
    return framings;
}

/// The shortest packet and the longest, and one for each port and type that the rule names. Its
/// other terms have a single value, so any packet that it matches shows them.
PacketSample examples_among(const PacketSample& matched, const Rule& rule) {
    if (matched.empty())
        return {};
    const auto [shortest, longest] =
        std::ranges::minmax(matched, {}, [](const auto& each) { return each.headers.length; });
    PacketSample examples{shortest, longest};
    for (const Term& term : rule.terms)
        for (std::size_t i = 0;
             term.test == Term::Test::one_of && term.values.size() > 1 && i < term.values.size();
             ++i) {
            const auto found = std::ranges::find(matched, term.values[i], [&](const auto& each) {
                return value_of(term.field, each);
            });
            if (found != matched.end())
                examples.push_back(*found);
        }
    return examples;
}

class RuleMaker {
public:
    RuleMaker(const Search& search, PacketSpan packets)
        : search_(search), packets_(packets), frames_(packets), bytes_(bytes_in(packets)),
          knows_headers_(std::ranges::count_if(packets, [](const auto& each) {
                             return each.headers.is_traced != 0;
                         }) >= std::int64_t{tuning::least_traced_packets}) {}

    std::optional<Rule> make() {
        const std::optional<Rule> first = first_rule();
        if (!first)
            return std::nullopt;
        Trial best = tried(*first);
        while (std::optional<Trial> narrower = narrowed(best))
            best = std::move(*narrower);
        if (!best.needed.empty() || best.collateral > search_.most_collateral ||
            best.cover < tuning::least_partial_cover)
            return std::nullopt;
        if (Rule listed = from_sources(best.rule); !search_.is_wide && !listed.sources.empty() &&
                                                   listed.sources.size() <= tuning::few_sources)
            if (Trial trial = tried(std::move(listed));
                trial.cover >= tuning::least_cover * best.cover)
                best = std::move(trial);
        return std::move(best.rule);
    }

private:
    /// A rule, and what came of running it.
    struct Trial {
        Rule rule;
        double cover = 0, collateral = 0;
        PacketSample needed; ///< The look-alikes that it matches.
        PacketSample honest; ///< The honest packets that it matches.
    };

    [[nodiscard]] std::optional<Rule> first_rule() const {
        Rule rule{.vector = packets_[0].vector,
                  .vector_id = packets_[0].vector_id(),
                  .framings = common_framings(packets_)};
        Map<std::uint32_t> protocols;
        for (const SampledPacket& packet : packets_)
            protocols.entry(packet.key.proto).second += packet.bytes();
        rule.protocols = dominant(protocols, bytes_, tuning::most_values);

        std::vector<Field> fields;
        if (rule.vector == Vector::icmp)
            fields = {Field::icmp_type};
        else if (rule.vector <= Vector::reflection && !search_.is_wide)
            fields = {Field::source_port, Field::destination_port};
        else if (rule.vector == Vector::reflection)
            fields = {Field::source_port};
        for (const Field field : fields)
            if (const std::optional<Term> term = term_on(field))
                rule = rule.with(*term);
        // No rule takes all of ICMP. Real pings pass for a part of a flood of pings, so only their
        // length can spare them. No rule takes all of UDP either, if a port or a length can narrow
        // it.
        if (rule.vector == Vector::icmp && rule.terms.empty())
            return std::nullopt;
        if (const auto term = term_on(Field::length);
            term && rule.vector == Vector::icmp && !search_.is_wide)
            return rule.with(*term);
        if (rule.vector == Vector::udp && rule.terms.empty())
            for (const Field field : {Field::destination_port, Field::length})
                if (const std::optional<Term> term = term_on(field))
                    return rule.with(*term);
        return rule;
    }

    /// The term on that field that holds for nearly all of the packets, if there is one.
    [[nodiscard]] std::optional<Term> term_on(Field field) const {
        const bool is_in_key = field <= Field::icmp_code;
        if (!is_in_key && !knows_headers_)
            return std::nullopt;
        if (field == Field::length)
            return lengths();
        const auto values =
            dominant(bytes_by(field, packets_), bytes_, is_in_key ? tuning::most_values : 1);
        return values.empty() ? std::nullopt : std::optional(Term{field, values});
    }

    /// One dominant length gives an exact term. A range is reliable only if it comes from enough
    /// packets.
    [[nodiscard]] std::optional<Term> lengths() const {
        if (const auto only = dominant(bytes_by(Field::length, packets_), bytes_, 1); !only.empty())
            return Term{Field::length, {only[0], only[0]}, Term::Test::between};
        if (packets_.size() < tuning::least_lengths)
            return std::nullopt;
        std::vector<std::uint32_t> all;
        for (const SampledPacket& packet : packets_)
            all.push_back(packet.headers.length);
        std::ranges::sort(all);
        const std::size_t outliers = all.size() / tuning::length_outliers_one_in;
        const std::uint32_t least = all[outliers], most = all[all.size() - 1 - outliers];
        const std::uint32_t margin = (most - least) / tuning::least_lengths;
        return Term{
            Field::length,
            {least - std::min(least, margin), std::min<std::uint32_t>(most + margin, UINT16_MAX)},
            Term::Test::between};
    }

    [[nodiscard]] Trial tried(Rule rule) const {
        const Expression text(pcap_text(search_.scope, {&rule, 1}));
        const PacketSample matched = frames_.matching(text);
        if (bytes_in(matched) <
            tuning::least_partial_cover * bytes_) // It is of no use, harmless or not.
            return {std::move(rule)};
        rule.examples = examples_among(matched, rule);
        const Harm& harm = search_.harm;
        Trial trial{.cover = bytes_in(matched) / bytes_,
                    .collateral = std::max(harm.collateral(text), harm.recent_collateral(text)),
                    .needed = harm.look_alikes_hit(rule, text),
                    .honest = harm.packets_hit(text)};
        trial.rule = std::move(rule);
        return trial;
    }

    /// The rule with the one further term that spares most, if any is worth its place. The simpler
    /// terms come first, so a later one must do clearly better to replace them.
    [[nodiscard]] std::optional<Trial> narrowed(const Trial& so_far) const {
        std::optional<Trial> best;
        for (Rule& rule : candidates(so_far)) {
            const Trial& rival = best ? *best : so_far;
            if (rival.needed.empty() && rival.collateral < tuning::harmless_share)
                break;
            Trial trial = tried(std::move(rule));
            if (trial.cover >= tuning::least_partial_cover &&
                (trial.needed.size() < rival.needed.size() ||
                 (trial.needed.size() == rival.needed.size() &&
                  trial.collateral < rival.collateral * tuning::worthwhile_share)))
                best = std::move(trial);
        }
        return best;
    }

    [[nodiscard]] std::vector<Rule> candidates(const Trial& so_far) const {
        const Rule& rule = so_far.rule;
        std::vector<Rule> rules;
        const auto add = [&](const std::optional<Term>& term) {
            if (term && rule.term_on(term->field) == nullptr)
                rules.push_back(rule.with(*term));
        };
        for (const Field field : fields_of(rule.vector))
            add(term_on(field));
        if (rule.is_udp() || rule.is_tcp()) {
            add(sparing_ports(so_far, Field::source_port));
            add(sparing_ports(so_far, Field::destination_port));
        }
        if (Rule sparing = sparing_peers(so_far); sparing.spared.size() > rule.spared.size())
            rules.push_back(std::move(sparing));
        if (Rule listed = from_sources(rule); listed.sources.size() > rule.sources.size())
            rules.push_back(std::move(listed));
        return rules;
    }

    /// Leaves out the ports that honest traffic uses and the flood hardly does.
    [[nodiscard]] std::optional<Term> sparing_ports(const Trial& so_far, Field field) const {
        std::vector<std::uint32_t> spared;
        const Map<std::uint32_t> needed = bytes_by(field, so_far.needed);
        for (const ServiceUse& use : search_.harm.services_for(so_far.rule))
            if (use.is_client == (field == Field::source_port) &&
                needed.find(use.port()) != nullptr)
                spared.push_back(use.port());
        // A client picks a new port each time, so sparing an ephemeral port would not help.
        for (const auto& [port, bytes] :
             ranked(bytes_by(field, so_far.honest), tuning::most_sampled_ports))
            if (static_cast<double>(bytes) >
                    (1 - tuning::dominant_share) * bytes_in(so_far.honest) &&
                port < first_ephemeral_port)
                spared.push_back(port);

        Map<std::uint32_t> flooded = bytes_by(field, packets_);
        std::erase_if(spared, [&](std::uint32_t port) {
            return static_cast<double>(flooded.entry(port).second) >=
                   (1 - tuning::dominant_share) * bytes_;
        });
        sort_unique(spared);
        spared.resize(std::min<std::size_t>(spared.size(), tuning::most_spared_ports));
        return spared.empty() ? std::nullopt
                              : std::optional(Term{field, spared, Term::Test::none_of});
    }

    /// Leaves out the steady peers whose packets the rule would drop, such as the target's
    /// resolver.
    [[nodiscard]] Rule sparing_peers(const Trial& so_far) const {
        Rule rule = so_far.rule;
        for (const ServiceUse& use : search_.harm.services_for(rule))
            for (const Address& peer : use.peers)
                if (use.has_steady_peers() &&
                    std::ranges::count(so_far.needed, HostKey::of(peer), source_of) > 0)
                    rule.spared.push_back(Network::of(peer));
        sort_unique(rule.spared);
        return rule.spared.size() <= tuning::most_spared_peers ? rule : so_far.rule;
    }

    /// Makes the rule list the flood's sources, if a list can hold nearly all of them. A source
    /// that the flow sample shows only once stands for many unseen ones, which the list would miss.
    /// A source that sends very little may be a client whose attempts fail in the flood.
    [[nodiscard]] Rule from_sources(Rule rule) const {
        // Reflectors are honest servers, and the attacker can switch to others.
        if (!rule.sources.empty() || rule.vector == Vector::reflection ||
            rule.vector == Vector::fragments)
            return rule;
        FlowSample flood;
        std::ranges::copy_if(
            search_.flows, std::back_inserter(flood),
            [&](const WeightedFlow& flow) { return flow.vector_id() == rule.vector_id; });
        Map<HostKey> sent, sightings, bytes;
        for (const WeightedFlow& flow : flood)
            ++sightings.entry(source_of(flow)).second;
        for (const WeightedFlow& flow : flood)
            if (flow.weight == 1 || sightings.entry(source_of(flow)).second > 1)
                sent.entry(source_of(flow)).second += flow.bytes();
        const double all = bytes_in(flood);
        double listed = 0;
        for (const auto& [source, amount] : ranked(sent, tuning::most_sources))
            if (static_cast<double>(amount) >= all / tuning::least_source_one_in)
                listed += static_cast<double>(bytes.entry(source).second = amount);
        if (listed < tuning::least_cover * all)
            return rule;
        for (const HostKey& source : dominant(bytes, listed, tuning::most_sources))
            if (const Address host = source.address(); !search_.harm.is_peer(host) &&
                                                       !within(search_.scope.trusted, host) &&
                                                       !within(rule.spared, host))
                rule.sources.push_back(Network::of(host));
        return rule;
    }

    const Search& search_;
    PacketSpan packets_;
    Frames frames_;
    double bytes_;
    bool knows_headers_; ///< If not, only the fields in the flows' keys are known.
};

} // namespace

std::optional<Rule> find_rule(const Search& search, PacketSpan packets) {
    if (std::optional<Rule> rule = RuleMaker(search, packets).make())
        return rule;
    // Any header of an ACK may be a real connection's, so a part of those is no easier than all.
    if (packets[0].vector == Vector::ack)
        return std::nullopt;
    // Several tools may be at work, each with headers of its own. A common value of a field may
    // then mark the packets of one.
    const double all = bytes_in(packets);
    std::size_t tries = 0;
    for (const Field field : fields_of(packets[0].vector))
        for (const auto& [value, bytes] : ranked(bytes_by(field, packets), tuning::most_values)) {
            const double share = static_cast<double>(bytes) / all;
            if (field == Field::ttl || share < tuning::least_partial_cover ||
                share >= tuning::dominant_share)
                continue;
            const PacketSample part = having(field, value, packets);
            if (part.size() < tuning::least_rule_packets)
                continue;
            if (++tries > tuning::most_partial_searches)
                return std::nullopt;
            if (std::optional<Rule> rule = RuleMaker(search, part).make())
                return rule;
        }
    return std::nullopt;
}

} // namespace weir::detect
