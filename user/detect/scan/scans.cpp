// The two kinds of scan, and the detector that names the hosts and subnets whose failed attempts
// make one.
#include "user/detect/scan/scans.hpp"

#include <fmt/format.h>

#include "user/analysis/estimate.hpp"
#include "user/detect/detector.hpp"
#include "user/detect/evidence.hpp"
#include "user/detect/scan/failures.hpp"

namespace weir::detect {
namespace {

/// A few ports on each of many hosts can make a `port-scan` too, and that is only a sweep. So the
/// number of ports on one host decides how much news a scan is, if that number is known.
void choose_budget(Finding& scan, const ScannedHost& most_scanned, const Config& config) {
    const auto& [host, ports] = most_scanned;
    if (ports == 0)
        return;
    // Without a `home` line, any host behind a mirror or a router may be ours.
    const bool is_ours = config.home.empty() || within(config.home, host);
    const bool singles_out = is_ours && ports >= config.suspects.ports;
    scan.budget = singles_out ? &budgets::port_scans : &budgets::sweeps;
    if (singles_out && scan.targets.size() > 1)
        scan.remark = fmt::format("{} ports on {}", ports, host.text());
}

/// Remembers failed attempts, and judges them by one set of limits.
class Scans {
public:
    std::vector<Finding> judge(const Input& input, const SuspectLimits& limits,
                               const std::vector<Network>& under_attack);

private:
    using Entries = std::vector<const Failures::Entry*>;

    void forget(const Target& target);
    void remember_probes(const Input& input, const std::vector<Network>& under_attack);
    [[nodiscard]] Entries unexplained(const Prefix& sender, Entries failures) const;
    [[nodiscard]] ScanFacts facts_of(const Prefix& sender, const Entries& failures) const;
    [[nodiscard]] std::optional<Finding> verdict_on(const Prefix& sender, Entries failures,
                                                    Second since) const;
    [[nodiscard]] std::optional<Finding> verdict_on_subnet(const Prefix& subnet,
                                                           Second since) const;
    [[nodiscard]] bool may_be_scan(const Prefix& sender) const;

    mutable Credit credit_; ///< Looking an account up does not change it.
    Failures failures_;
    FlowSample held_;             ///< Probes at what may prove to be a flood's target.
    std::vector<Prefix> subnets_; ///< To be judged with the next sample.
    SuspectLimits limits_;
    ConfigPtr config_;
    Second now_ = 0;
};

void Scans::remember_probes(const Input& input, const std::vector<Network>& under_attack) {
    const Triaged& flows = input.flows;
    const auto memory =
        static_cast<Second>(std::chrono::ceil<std::chrono::seconds>(limits_.memory).count());
    credit_.add(input);
    failures_.begin_sample(now_);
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
            if (!input.settle && within(under_attack, destination_of(probe).address()))
                held_.push_back(probe);
            else
                remember(probe);
        }
    }
    // Credit runs out, and which probes it excuses must not depend on the order of the flows.
    std::ranges::sort(charged, {}, [](const WeightedFlow& probe) { return flow_hash(&probe.key); });
    for (const WeightedFlow& probe : charged)
        failures_.add(probe, credit_, memory);
    for (const Flood& flood : input.sample.floods)
        if (flood.key.from_network != 0 && flood.is_of_one_host())
            failures_.add_targets(HostKey::of(flood.address()), flood.peers);
}

std::vector<Finding> Scans::judge(const Input& input, const SuspectLimits& limits,
                                  const std::vector<Network>& under_attack) {
    for (const Target& target : input.new_targets)
        forget(target);
    const Second before = std::exchange(now_, input.now);
    limits_ = limits;
    config_ = input.sample.config;
    remember_probes(input, under_attack);

    std::vector<Finding> scans;
    const auto report = [&](std::optional<Finding> scan) {
        if (scan)
            scans.push_back(std::move(*scan));
        return scan.has_value();
    };
    // A flood from one subnet begins as a shared scan does, so those verdicts come a sample late.
    std::vector<Prefix> due = std::exchange(subnets_, {});
    for (const HostKey& host : failures_.take_active()) {
        const Prefix sender = Prefix::host(host);
        if (!(may_be_scan(sender) && report(verdict_on(sender, failures_.of_host(host), now_))) &&
            may_be_scan(Prefix::subnet(host)))
            (input.settle ? due : subnets_).push_back(Prefix::subnet(host));
    }
    sort_unique(due);
    for (const Prefix& subnet : due)
        report(verdict_on_subnet(subnet, before));
    return scans;
}

/// What seemed to be probes at the target was the start of its flood.
void Scans::forget(const Target& target) {
    failures_.forget(target.prefix, target.since);
    std::erase_if(held_, [&](const WeightedFlow& probe) {
        return target.prefix.contains(destination_of(probe));
    });
}

bool Scans::may_be_scan(const Prefix& sender) const {
    return failures_.most_of(sender) >= std::min(limits_.ports, limits_.addresses);
}

/// Returns the failures that point to a scan: those on a port that was tried on many hosts, and
/// those at a host that was tried on many ports. If the conclusive ones reach a limit by
/// themselves, the sender is scanning at random, and they are all returned.
Scans::Entries Scans::unexplained(const Prefix& sender, Entries failures) const {
    struct Group {
        std::uint64_t failures = 0, conclusive = 0;
    };
    Map<std::uint32_t, Group> services;
    Map<HostKey, Group> targets;
    // An operating system asks for a neighbour because a packet is to go there. If the sender makes
    // no attempts of its own there, it is a router, and those packets were somebody else's.
    const auto is_lookup = [](const auto* entry) { return entry->second.is_lookup; };
    const auto retried = std::ranges::count_if(failures, [&](const auto* entry) {
        return is_lookup(entry) && entry->second.outcome == Probe::retried;
    });
    if (2 * retried > std::ranges::count_if(failures, is_lookup) &&
        !credit_.tries_neighbours(sender.first))
        std::erase_if(failures, is_lookup);

    // A connection that has died leaves unanswered ACKs too, so ACKs alone are not conclusive.
    const auto is_conclusive = [](const Failure& failure) {
        return failure.exemption == Exemption::none && failure.vector != Vector::ack;
    };
    for (const auto* entry : failures) {
        const auto& [key, failure] = *entry;
        // The sender may have talked with the target only after it failed there.
        const bool is_blind =
            failure.exemption < Exemption::informed &&
            (is_worm_port(key.service) || !credit_.knows(sender.first, key.target));
        Group &service = services.entry(key.service).second,
              &target = targets.entry(key.target).second;
        service.failures += is_blind ? 1 : 0;
        target.failures += failure.exemption != Exemption::routine ? 1 : 0;
        for (Group* group : {&service, &target})
            group->conclusive += is_blind && is_conclusive(failure) ? 1 : 0;
    }
    const auto conclusive = [](const auto& groups) -> std::uint64_t {
        return std::ranges::count_if(groups.entries(),
                                     [](const auto& group) { return group.second.conclusive > 0; });
    };
    const bool is_random_scan =
        kind_of_scan(conclusive(targets), conclusive(services), limits_) != nullptr;
    std::erase_if(failures, [&](const auto* entry) {
        const auto& [key, failure] = *entry;
        return services.entry(key.service).second.failures < limits_.addresses &&
               targets.entry(key.target).second.failures < limits_.ports &&
               !(is_random_scan && is_conclusive(failure));
    });
    return failures;
}

ScanFacts Scans::facts_of(const Prefix& sender, const Entries& failures) const {
    ScanFacts facts{sender};
    Map<HostKey> ports_by_target;
    Map<std::uint32_t> senders, vectors;
    Second earliest = now_;
    for (const auto* entry : failures) {
        const auto& [key, failure] = *entry;
        facts.targets.place(key.target);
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
    facts.addresses = facts.targets.size();
    facts.ports = facts.services.size();
    facts.span = std::chrono::seconds(now_ - earliest);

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

std::optional<Finding> Scans::verdict_on(const Prefix& sender, Entries failures,
                                         Second since) const {
    failures = unexplained(sender, std::move(failures));
    // One unrelated failure of a former scanner must not report its old scan again.
    const bool goes_on = std::ranges::any_of(
        failures, [&](const auto* entry) { return entry->second.latest >= since; });
    if (failures.empty() || (!goes_on && failures_.overflow_of(sender.first) == nullptr))
        return std::nullopt;
    const ScanFacts facts = facts_of(sender, failures);
    const AlarmKind* kind = kind_of_scan(facts.addresses, facts.ports, limits_);
    if (kind == nullptr)
        return std::nullopt;
    Finding scan = scan_finding(*kind, facts);
    choose_budget(scan, facts.most_scanned, *config_);
    return scan;
}

/// Pools the hosts that have no successes, and too few failures to be named by themselves.
std::optional<Finding> Scans::verdict_on_subnet(const Prefix& subnet, Second since) const {
    Entries pooled;
    std::size_t largest = 0;
    for (const HostKey& host : failures_.senders_in(subnet)) {
        Entries own = failures_.of_host(host);
        if (may_be_scan(Prefix::host(host)) && !unexplained(Prefix::host(host), own).empty())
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

/// Gives each scan the traffic of its probes in this sample.
void add_fresh_probes(std::span<Finding> scans, Input& input) {
    if (scans.empty())
        return;
    Map<HostKey, Finding*> by_first_address;
    for (Finding& scan : scans)
        by_first_address.entry(HostKey::of(scan.network.address)).second = &scan;
    for (const FlowSample* part : {&input.flows.stray, &input.flows.lookups})
        for (const WeightedFlow& flow : *part) {
            const auto* scan = by_first_address.find(source_of(flow));
            if (scan == nullptr)
                scan = by_first_address.find(Prefix::subnet(source_of(flow)).first);
            if (scan == nullptr || flow.probe == Probe::none)
                continue;
            scan->second->fresh[0] += flow.traffic();
            if (part == &input.flows.stray) // The kernel sends the lookups, and no process does.
                input.culprits.note_attempt(scan->second->subject(), flow.key, input.sample);
        }
}

class ScanDetector final : public Detector {
public:
    void judge(Input& input, Findings& findings) override {
        // A host under a flood is slow to answer and to hear, so its own attempts prove nothing.
        std::erase_if(input.flows.stray, [&](const WeightedFlow& flow) {
            const Target* target = input.targets.find(source_of(flow));
            return target != nullptr && target->prefix.host_bits() == 0;
        });
        const Config& config = *input.sample.config;
        std::vector<Finding> scans = scans_.judge(input, config.suspects, findings.under_attack);
        add_fresh_probes(scans, input);
        add_findings(findings.all, std::move(scans));
        if (const auto limits = limits_of_triggers(config))
            add_findings(findings.bursts, bursts_.judge(input, *limits, findings.under_attack));
    }

private:
    Scans scans_, bursts_;
};

} // namespace

const AlarmKind address_scan{.name = "address-scan",
                             .family = "scans",
                             .title = "address-scan from",
                             .budget = &budgets::sweeps,
                             .make_detector = make<ScanDetector>};
const AlarmKind port_scan{.name = "port-scan",
                          .family = "scans",
                          .title = "port-scan from",
                          .budget = &budgets::port_scans};

const AlarmKind* scan_kind_of(const Trigger& trigger) {
    if (trigger.metric == "scan.addresses")
        return &address_scan;
    return trigger.metric == "scan.ports" ? &port_scan : nullptr;
}

std::optional<SuspectLimits> limits_of_triggers(const Config& config) {
    std::optional<SuspectLimits> limits;
    for (const Trigger& trigger : config.triggers) {
        const AlarmKind* kind = scan_kind_of(trigger);
        if (kind == nullptr)
            continue;
        limits = limits.value_or(config.suspects);
        limits->memory = trigger_span;
        std::uint64_t& limit = kind == &port_scan ? limits->ports : limits->addresses;
        // One failed attempt is never a scan.
        limit = static_cast<std::uint64_t>(
            std::min(std::max(trigger.threshold, 2.0), static_cast<double>(limit)));
    }
    return limits;
}

} // namespace weir::detect
