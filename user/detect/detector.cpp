#include "user/detect/detector.hpp"

#include "user/detect/culprits.hpp"
#include "user/detect/flood/floods.hpp"
#include "user/detect/scan/guessing.hpp"
#include "user/detect/scan/scans.hpp"

namespace weir::detect {

namespace {

/// By the first address of each sender.
Map<HostKey, Offence*> index_of(std::span<Offence> offences) {
    Map<HostKey, Offence*> index;
    for (Offence& offence : offences)
        index.entry(HostKey::of(offence.sender.address)).second = &offence;
    return index;
}

void add_fresh_probes(std::span<Offence> scans, const Sorted& flows, const Sample& sample,
                      Culprits& culprits) {
    if (scans.empty())
        return;
    const auto index = index_of(scans);
    for (const FlowSample* part : {&flows.stray, &flows.lookups})
        for (const WeightedFlow& flow : *part) {
            const auto* scan = index.find(source_of(flow));
            scan = scan != nullptr ? scan : index.find(Prefix::subnet(source_of(flow)).first);
            if (scan == nullptr || flow.probe == Probe::none)
                continue;
            scan->second->fresh += flow.traffic();
            if (part == &flows.stray) // A lookup is the kernel's own.
                culprits.note_attempt(*scan->second, flow.key, sample);
        }
}

void add_fresh_logins(std::span<Offence> guessers, const Sample& sample, Culprits& culprits) {
    if (guessers.empty())
        return;
    const auto index = index_of(guessers);
    for (const Flow& flow : sample.flows)
        if (const auto* guesser = index.find(HostKey::source(flow));
            guesser != nullptr && guesser->second->ports.front() == flow.key.dport) {
            guesser->second->fresh += {flow.tally.packets, flow.tally.bytes};
            culprits.note_attempt(*guesser->second, flow.key, sample);
        }
}

} // namespace

struct Detector::Memory {
    Triage triage;
    Floods floods;
    Scans scans, bursts;
    Guessing logins;
    Culprits culprits;
    std::optional<Time> origin;
    Second now = 0;
};

Detector::Detector() = default;
Detector::~Detector() = default;

Findings Detector::judge(const Sample& sample, bool settle) {
    using namespace std::chrono_literals;
    if (!memory_)
        memory_ = std::make_unique<Memory>();
    auto& [triage, floods, scans, bursts, logins, culprits, origin, now] = *memory_;
    // Far enough from 0 that times before the first can be spoken of.
    const Time middle = align_down(sample.steady_start() + sample.length / 2, 1s);
    origin = origin.value_or(middle - 1h);
    now = std::clamp<std::int64_t>((middle - *origin) / 1s, now, INT32_MAX);

    Findings findings{.partial = sample.lost_others};
    Sorted& flows = triage.sort(sample, now, floods.targets(), settle);
    const std::vector<Target> found = floods.judge(sample, now, flows, findings);
    triage.services().forget_onset(found);
    triage.services().describe(floods.targets(), findings.attacks);
    for (const Target& target : found) {
        scans.forget(target);
        bursts.forget(target);
    }
    // A host under a flood is slow to answer and to hear, so its own attempts prove nothing.
    std::erase_if(flows.stray, [&all = floods.targets()](const WeightedFlow& flow) {
        const Target* target = all.find(source_of(flow));
        return target != nullptr && target->prefix.host_bits() == 0;
    });
    findings.offences =
        scans.judge(sample, sample.config->suspects, now, flows, findings.under_attack, settle);
    if (const auto limits = limits_of_triggers(*sample.config))
        findings.bursts = bursts.judge(sample, *limits, now, flows, findings.under_attack, settle);
    add_fresh_probes(findings.offences, flows, sample, culprits);
    const std::size_t scanners = findings.offences.size();
    logins.judge(*sample.config, now, flows.visits, findings);
    add_fresh_logins(std::span(findings.offences).subspan(scanners), sample, culprits);
    culprits.blame(findings.offences, sample);
    return findings;
}

namespace {

class JudgedSource final : public RelayedSource {
public:
    using RelayedSource::RelayedSource;

private:
    void amend(Sample& sample, const Wait& wait) override {
        if (sample.config->needs_findings())
            sample.findings = detector_.judge(sample, wait.is_last || sample.before_pause);
    }

    Detector detector_;
};

} // namespace

std::unique_ptr<Source> with_findings(std::unique_ptr<Source> source) {
    return std::make_unique<JudgedSource>(std::move(source));
}

} // namespace weir::detect
