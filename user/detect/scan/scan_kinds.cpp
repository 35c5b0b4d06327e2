// The two kinds of scan, and the detector that finds both.
#include "user/detect/scan/scan_kinds.hpp"

#include "user/detect/scan/scans.hpp"

namespace weir::detect {
namespace {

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
