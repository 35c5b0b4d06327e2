#include "user/detect/filter/filter.hpp"

#include <fmt/format.h>

#include "user/detect/filter/search.hpp"
#include "user/detect/vectors.hpp"

namespace weir::detect {
namespace {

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
               "the rate of requests in the service itself, or in a proxy before it";
    case Vector::connections:
        return "A rule would refuse real clients too. Limit the connections of each sender (ct "
               "count), and have the service close idle ones sooner";
    default:
        return "A rule would cut off the target's own tunnels too. Admit the protocol only from "
               "their peers";
    }
}

/// An expression can hold only so many networks. If there are more trusted ones, they are widened
/// until they are few enough, which spares more and never less.
Scope scope_of(const Attack& attack, const Config& config, const Course& course) {
    Scope scope{attack.target, config.trusted};
    if (course.before_restart != nullptr)
        std::ranges::copy(spared_in(course.before_restart->nft), std::back_inserter(scope.trusted));
    std::erase_if(scope.trusted, [&](const Network& network) {
        return network.address.version != attack.target.address.version;
    });
    sort_unique(scope.trusted);
    for (unsigned length = 8 * attack.target.address.size();
         scope.trusted.size() > tuning::most_trusted; --length)
        widen(scope.trusted, length);
    return scope;
}

bool has_advice(const FloodFilter* filter, std::uint32_t id) {
    return filter != nullptr &&
           std::ranges::count(filter->unfiltered, vector_name(id), &Unfiltered::vector) > 0;
}

PacketSample of_vector(std::uint32_t id, PacketSpan packets) {
    PacketSample chosen;
    std::ranges::copy_if(packets, std::back_inserter(chosen),
                         [&](const SampledPacket& packet) { return packet.vector_id() == id; });
    return chosen;
}

/// The packets of one vector that a filter lets through.
struct Remainder {
    Remainder(const Attack& attack, std::uint32_t id, const Expression& filter) {
        const PacketSample all = of_vector(id, attack.packets);
        packets = Frames(all).passing(filter);
        if (const std::uint64_t bytes = traffic_of(all).bytes; bytes > 0)
            share = static_cast<double>(traffic_of(packets).bytes) / static_cast<double>(bytes);
    }

    /// Whether a further rule is worth a search. The last few packets of a vector show too little.
    [[nodiscard]] bool is_notable() const {
        const bool is_whole = share >= tuning::dominant_share;
        return share > tuning::notable_remainder &&
               packets.size() >= (is_whole ? 1 : tuning::least_rule_packets);
    }

    PacketSample packets;
    double share = 1; ///< Of the vector's bytes.
};

/// `leeway` is the multiple of the usual limit that the rule's collateral may reach.
bool is_harmful(const Scope& scope, const Rule& rule, const Harm& harm, double leeway) {
    const Expression text(pcap_text(scope, {&rule, 1}));
    return harm.collateral(text) > leeway * tuning::most_collateral ||
           harm.recent_collateral(text) > tuning::withdrawal_factor * tuning::most_collateral ||
           !harm.look_alikes_hit(rule, text).empty();
}

/// Whether an incident's flood has slipped past an earlier rule for that vector, or outlived one.
bool has_had_rule(const Course& course, std::uint32_t id) {
    return course.earlier != nullptr && course.earlier->ruled_vectors.contains(id);
}

/// The earlier filter's rules that are still harmless. If a rule is withdrawn for its collateral,
/// some of the packets that it hit are kept, or it would return whenever the sample has a few less.
Mitigation still_harmless(const Attack& attack, const Scope& scope, const Course& course) {
    Mitigation kept{.scope = scope};
    if (course.earlier == nullptr)
        return kept;
    kept.ruled_vectors = course.earlier->ruled_vectors;
    kept.suffered = course.earlier->suffered;
    // A rule for one host is of no use once the flood has spread to a network.
    if (course.earlier->scope.target != attack.target)
        return kept;
    const Harm harm(attack, course.recent_honest);
    for (const Rule& rule : course.earlier->rules)
        try {
            if (!is_harmful(scope, rule, harm, 1)) {
                kept.rules.push_back(rule);
                continue;
            }
            const Expression text(pcap_text(scope, {&rule, 1}));
            PacketSample hit = harm.recent_packets_hit(text);
            hit = hit.empty() ? harm.packets_hit(text) : hit;
            hit.resize(std::min<std::size_t>(hit.size(), tuning::suffered_packets));
            kept.suffered.insert(kept.suffered.begin(), hit.begin(), hit.end());
        } catch (const filters::ExpressionError&) { // NOLINT(*-empty-catch): it is now too long.
        }
    kept.suffered.resize(
        std::min<std::size_t>(kept.suffered.size(), tuning::recent_honest_packets));
    return kept;
}

class FilterMaker {
public:
    FilterMaker(const Attack& attack, const Config& config, const Course& course)
        : attack_(attack), course_(course), scope_(scope_of(attack, config, course)),
          kept_(still_harmless(attack, scope_, course)),
          harm_(attack, course.recent_honest, kept_.suffered) {}

    Mitigation make() {
        if (!adopt(kept_.rules))
            for (const Rule& rule : kept_.rules)
                add(rule);
        // The vectors come largest first, so the larger ones get what collateral is allowed.
        for_each_main_vector(&FilterMaker::cover);
        for_each_main_vector(&FilterMaker::advise);

        Mitigation result = kept_;
        result.rules = rules_;
        for (const Rule& rule : rules_)
            result.ruled_vectors.insert(rule.vector_id);
        if (!rules_.empty())
            result.filter = {pcap_text(scope_, rules_), nft_text(scope_, rules_),
                             flowspec_text(scope_, rules_), Share::of(covers()),
                             Share::of(harm_.collateral(filter_))};
        result.filter.unfiltered = unfiltered_;
        return result;
    }

private:
    /// Visits those of the whole flood, and then those of its latest second.
    void for_each_main_vector(void (FilterMaker::*visit)(const Attack&, std::uint32_t)) {
        for (const Attack* part : {&attack_, course_.latest})
            if (part != nullptr)
                for (const std::uint32_t id : main_vectors(*part))
                    (this->*visit)(*part, id);
    }

    /// Adds rules for what is left of a vector.
    void cover(const Attack& part, std::uint32_t id) {
        // Whole conversations have the headers of real ones, so no rule on headers tells them
        // apart.
        const bool may_have_rules = static_cast<Vector>(id >> 16) < Vector::requests &&
                                    !has_advice(course_.before_restart, id);
        // A search that has failed before is repeated only on the latest second, if that has enough
        // packets.
        const bool is_repeat =
            &part == &attack_ && course_.earlier != nullptr &&
            has_advice(&course_.earlier->filter, id) &&
            of_vector(id, course_.latest->packets).size() >= 2 * tuning::least_lengths;
        Remainder left(part, id, filter_);
        for (std::size_t made = 0;
             may_have_rules && !is_repeat && left.is_notable() && made < tuning::most_new_rules;
             ++made) {
            if (!add_rule_against(part, left.packets))
                break;
            left = {part, id, filter_};
        }
    }

    void advise(const Attack& part, std::uint32_t id) {
        const std::string name = vector_name(id);
        if (Remainder(part, id, filter_).share > tuning::notable_remainder &&
            std::ranges::count(unfiltered_, name, &Unfiltered::vector) == 0)
            unfiltered_.push_back(
                {name, advice_for(id) + "; if the link is full, ask the upstream for help"});
    }

    /// If the vector has had a rule, the flood may have changed in order to evade it, so the next
    /// rule is made as wide as is harmless. It gets half of the limit on collateral, so that the
    /// sample's error does not soon withdraw it.
    bool add_rule_against(const Attack& part, const PacketSample& packets) {
        const bool is_later = has_had_rule(course_, packets[0].vector_id());
        const Search search{scope_, harm_, part.flows,
                            tuning::most_collateral / (is_later ? tuning::withdrawal_factor : 1),
                            is_later};
        try {
            const std::optional<Rule> rule =
                has_room(part) ? find_rule(search, packets) : std::nullopt;
            return rule && add(*rule);
        } catch (const filters::ExpressionError&) { // It is too long for the compiler.
            return false;
        }
    }

    /// A full filter makes room for the latest second by losing its oldest rule that matches
    /// nothing of that second.
    bool has_room(const Attack& part) {
        if (rules_.size() < tuning::most_rules || &part != course_.latest)
            return rules_.size() < tuning::most_rules;
        const Frames latest(part.packets);
        std::vector<Rule> rules = rules_;
        const auto idle = std::ranges::find_if(rules, [&](const Rule& rule) {
            return latest.matching(Expression(pcap_text(scope_, {&rule, 1}))).empty();
        });
        if (idle == rules.end())
            return false;
        rules.erase(idle);
        return adopt(std::move(rules));
    }

    bool add(const Rule& rule) {
        std::vector<Rule> rules = rules_;
        rules.push_back(rule);
        return adopt(std::move(rules));
    }

    /// Makes these the filter's rules, unless together they are too long or have too much
    /// collateral.
    bool adopt(std::vector<Rule> rules) {
        try {
            Expression filter(pcap_text(scope_, rules));
            if (harm_.collateral(filter) > tuning::most_collateral)
                return false;
            filter_ = std::move(filter);
        } catch (const filters::ExpressionError&) {
            return false;
        }
        rules_ = std::move(rules);
        return true;
    }

    /// The vectors' totals are exact, so only the share within each vector comes from the packets.
    [[nodiscard]] double covers() const {
        double stopped = 0;
        for (const auto& [id, traffic] : attack_.vectors)
            stopped +=
                (1 - Remainder(attack_, id, filter_).share) * static_cast<double>(traffic.bytes);
        return stopped / static_cast<double>(std::max<std::uint64_t>(attack_.traffic().bytes, 1));
    }

    const Attack& attack_;
    const Course& course_;
    Scope scope_;
    Mitigation kept_;
    Harm harm_;
    std::vector<Rule> rules_;
    Expression filter_{""}; ///< That of `rules_`.
    std::vector<Unfiltered> unfiltered_;
};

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

Mitigation mitigation_for(const Attack& attack, const Config& config, const Course& course) {
    return FilterMaker(attack, config, course).make();
}

bool is_outdated(const Attack& attack, const Course& course) {
    const Mitigation& earlier = *course.earlier;
    const Expression filter(earlier.filter.pcap);
    for (const std::uint32_t id : main_vectors(*course.latest))
        if (Remainder(*course.latest, id, filter).is_notable() && !has_advice(&earlier.filter, id))
            return true;
    const Attack known{.target = attack.target,
                       .honest = course.latest->honest,
                       .services = attack.services,
                       .peers = attack.peers};
    return earlier.scope.target != attack.target || have_proved_harmful(earlier, known, course);
}

// A rule for one host is not judged once the flood has spread to a network, because the honest
// sample then holds other hosts' traffic too.
bool have_proved_harmful(const Mitigation& offered, const Attack& attack, const Course& course) {
    if (offered.rules.empty() || offered.scope.target != attack.target)
        return false;
    const Harm harm(attack, course.recent_honest);
    return std::ranges::any_of(offered.rules, [&](const Rule& rule) {
        return is_harmful(offered.scope, rule, harm, tuning::withdrawal_factor);
    });
}

} // namespace weir::detect
