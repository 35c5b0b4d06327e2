#include "user/detect/scan/scans.hpp"

#include "user/analysis/estimate.hpp"

namespace weir::detect {

std::vector<Offence> Scans::judge(const Sample& sample, const SuspectLimits& limits, Second now,
                                  const Sorted& flows, const std::vector<Network>& under_attack,
                                  bool settle) {
    const Second before = std::exchange(now_, now);
    const auto memory =
        static_cast<Second>(std::chrono::ceil<std::chrono::seconds>(limits.memory).count());
    limits_ = limits;
    credit_.add(now, flows.successes);
    failures_.begin_sample(now);
    FlowSample charged;
    const auto remember = [&](const WeightedFlow& probe) {
        if (credit_.has_account(probe.key))
            charged.push_back(probe);
        else
            failures_.add(probe, credit_, memory);
    };
    std::ranges::for_each(std::exchange(held_, {}), remember);
    for (const FlowSample* part : {&flows.stray, &flows.lookups}) {
        for (const WeightedFlow& probe : *part) {
            if (probe.probe == Probe::none)
                continue;
            if (!settle && within(under_attack, destination_of(probe).address()))
                held_.push_back(probe);
            else
                remember(probe);
        }
    }
    // Credit runs out, and which probes it excuses must not depend on the order of the flows.
    std::ranges::sort(charged, {}, [](const WeightedFlow& probe) { return flow_hash(&probe.key); });
    for (const WeightedFlow& probe : charged)
        failures_.add(probe, credit_, memory);
    for (const Flood& flood : sample.floods)
        if (flood.key.from_network != 0 && flood.is_of_one_host())
            failures_.add_targets(HostKey::of(flood.address()), flood.peers);

    std::vector<Offence> offences;
    const auto report = [&](std::optional<Offence> offence) {
        if (offence)
            offences.push_back(std::move(*offence));
        return offence.has_value();
    };
    // A flood from one subnet begins as a shared scan does, so those verdicts come a sample late.
    std::vector<Prefix> due = std::exchange(subnets_, {});
    for (const HostKey& host : failures_.take_active()) {
        const Prefix sender = Prefix::host(host);
        if (!(may_be_scan(sender) && report(verdict_on(sender, failures_.of_host(host), now))) &&
            may_be_scan(Prefix::subnet(host)))
            (settle ? due : subnets_).push_back(Prefix::subnet(host));
    }
    sort_unique(due);
    for (const Prefix& subnet : due)
        report(verdict_on_subnet(subnet, before));
    return offences;
}

void Scans::forget(const Target& target) {
    failures_.forget(target.prefix, target.since);
    std::erase_if(held_, [&](const WeightedFlow& probe) {
        return target.prefix.contains(destination_of(probe));
    });
}

bool Scans::may_be_scan(const Prefix& sender) const {
    return failures_.most_of(sender) >= std::min(limits_.ports, limits_.addresses);
}

/// Keeps the sweeps of one port, the scans of one host and, of a sender that has no successes to
/// speak of, everything.
Scans::Entries Scans::unexplained(Entries failures) const {
    struct Line {
        std::uint64_t failures = 0, inexcusable = 0;
    };
    Map<std::uint32_t, Line> services;
    Map<HostKey, Line> targets;
    // Connections that have died get ACKs too, so those count only in a line.
    const auto is_inexcusable = [](const Failure& failure) {
        return failure.exemption == Exemption::none && failure.vector != Vector::ack;
    };
    for (const auto* entry : failures) {
        const auto& [key, failure] = *entry;
        for (Line* line :
             {&services.entry(key.service).second, &targets.entry(key.target).second}) {
            line->failures += failure.exemption != Exemption::routine ? 1 : 0;
            line->inexcusable += is_inexcusable(failure) ? 1 : 0;
        }
    }
    const auto inexcusable = [](const auto& lines) -> std::uint64_t {
        return std::ranges::count_if(lines.entries(),
                                     [](const auto& line) { return line.second.inexcusable > 0; });
    };
    const bool is_aimless =
        kind_of_scan(inexcusable(targets), inexcusable(services), limits_) != nullptr;
    // Peers listen on all sorts of high ports, of which a few are favourites.
    const bool has_peers =
        services.size() >= limits_.addresses && services.size() * 4 > targets.size();
    const std::size_t all = failures.size();
    std::erase_if(failures, [&](const auto* entry) {
        const auto& [key, failure] = *entry;
        const std::uint64_t swept = services.entry(key.service).second.failures;
        const bool is_sweep =
            swept >= limits_.addresses &&
            !(has_peers && number_of(key.service) >= FIRST_CLIENT_PORT && swept * 2 < all);
        return !is_sweep && targets.entry(key.target).second.failures < limits_.ports &&
               !(is_aimless && is_inexcusable(failure));
    });
    return failures;
}

ScanFacts Scans::facts_of(const Prefix& sender, const Entries& failures) const {
    ScanFacts facts{sender};
    Map<HostKey> targets, ports_by_target;
    Map<std::uint32_t> senders, vectors;
    Second earliest = now_;
    for (const auto* entry : failures) {
        const auto& [key, failure] = *entry;
        targets.place(key.target);
        if (const auto ports = ++ports_by_target.entry(key.target).second;
            ports > facts.most_scanned.ports)
            facts.most_scanned = {key.target.address(), ports};
        senders.place(key.sender);
        ++facts.services.entry(key.service).second;
        ++(failure.outcome == Probe::refused ? facts.refused : facts.unanswered);
        earliest = std::min(earliest, failure.latest);
        if (++vectors.entry(failure.is_lookup ? UINT32_MAX : static_cast<unsigned>(failure.vector))
                  .second == 1)
            facts.methods.insert(failure.is_lookup ? lookup_method(sender.first)
                                                   : method_of(failure.vector));
    }
    facts.senders = senders.size();
    facts.addresses = targets.size();
    facts.ports = facts.services.size();
    facts.span = std::chrono::seconds(now_ - earliest);
    facts.note_targets(targets);

    if (const Overflow* known =
            sender.host_bits() == 0 ? failures_.overflow_of(sender.first) : nullptr) {
        Overflow all = *known;
        for (const auto* entry : failures)
            all.add(entry->first);
        facts.addresses = estimate_above(facts.addresses, all.attempts, all.targets);
        facts.ports = estimate_above(facts.ports, all.attempts, all.services);
        facts.unanswered += all.attempts;
        facts.exact = false;
        // Attempts that overflowed the table are not counted by host, so a low count proves
        // nothing.
        if (facts.most_scanned.ports < limits_.ports)
            facts.most_scanned = {};
    }
    return facts;
}

std::optional<Offence> Scans::verdict_on(const Prefix& sender, Entries failures,
                                         Second since) const {
    failures = unexplained(std::move(failures));
    // A scan that is over is not told again for the sake of a timeout.
    const bool goes_on = std::ranges::any_of(
        failures, [&](const auto* entry) { return entry->second.latest >= since; });
    if (failures.empty() || (!goes_on && failures_.overflow_of(sender.first) == nullptr))
        return std::nullopt;
    const ScanFacts facts = facts_of(sender, failures);
    const SuspectKind* kind = kind_of_scan(facts.addresses, facts.ports, limits_);
    return kind != nullptr ? std::optional(offence_of(*kind, facts)) : std::nullopt;
}

/// Pools the hosts that have no successes, and too few failures to be named by themselves.
std::optional<Offence> Scans::verdict_on_subnet(const Prefix& subnet, Second since) const {
    Entries pooled;
    std::size_t largest = 0;
    for (const HostKey& host : failures_.senders_in(subnet)) {
        Entries own = failures_.of_host(host);
        if (may_be_scan(Prefix::host(host)) && !unexplained(own).empty())
            continue;
        std::erase_if(own, [](const auto* entry) {
            return entry->second.exemption != Exemption::none || entry->second.is_lookup;
        });
        largest = std::max(largest, own.size());
        pooled.insert(pooled.end(), own.begin(), own.end());
    }
    return 2 * largest < pooled.size() ? verdict_on(subnet, std::move(pooled), since)
                                       : std::nullopt;
}

} // namespace weir::detect
