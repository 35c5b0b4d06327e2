#include "user/detect/pipeline.hpp"

namespace weir::detect {
namespace {

class JudgedSource final : public RelayedSource {
public:
    JudgedSource(std::unique_ptr<Source> source, std::shared_ptr<Conversations> conversations)
        : RelayedSource(std::move(source)), conversations_(std::move(conversations)) {}

private:
    void amend(Sample& sample, const Wait& wait) override {
        if (!sample.config->needs_findings())
            return;
        if (!pipeline_)
            pipeline_.emplace();
        pipeline_->judge(sample, *conversations_, wait.is_last || finished());
    }

    std::shared_ptr<Conversations> conversations_;
    std::optional<Pipeline> pipeline_; ///< Its tables take memory, so it is made when first needed.
};

} // namespace

Pipeline::Pipeline() {
    for (const bool volumetric : {true, false})
        for (const AlarmKind* kind : all_kinds)
            if (kind->is_volumetric == volumetric && kind->make_detector != nullptr)
                detectors_.push_back(kind->make_detector());
}

void Pipeline::judge(Sample& sample, Conversations& conversations, bool is_last) {
    const bool settle = is_last || sample.before_pause;
    const auto is_clients = [&](const flow_key& key) { return conversations.is_from_client(key); };
    std::vector<services::Observation> observations;
    if (sample.trace)
        observations = trace_reader_.read(sample, services_, is_clients, is_last);
    Input input{.sample = sample,
                .now = conversations.now(),
                .settle = settle,
                .flows = triage_.classify(sample, conversations, targets_, settle),
                .uses = triage_.uses(),
                .observations = observations,
                .services = services_,
                .targets = targets_,
                .culprits = culprits_};
    Findings findings{.partial = sample.lost_others};
    for (const auto& detector : detectors_)
        detector->judge(input, findings);
    culprits_.blame(findings.all, sample);
    sample.findings = std::move(findings);
    if (std::exchange(sample.trace, nullptr))
        sample.services = tally(input, std::move(observations));
}

ServiceSample Pipeline::tally(const Input& input, std::vector<services::Observation> observations) {
    scanners_.set_time(input.sample.steady_end());
    std::vector<Network> scanning;
    for (const Finding& finding : input.sample.findings.all)
        if (finding.kind->family == address_scan.family) {
            scanners_.set(HostKey::of(finding.network.address), true);
            scanning.push_back(finding.network);
        }
    // A forged SYN is never repeated, so a client that retries at a flood's target is a real one.
    const auto is_hostile = [&](const services::Observation& seen) {
        return scanners_.find(HostKey::of(seen.client())) != nullptr ||
               within(scanning, seen.client()) ||
               (!seen.was_retried && targets_.find(HostKey::of(seen.service().server)) != nullptr);
    };
    return tally_.add(input.sample, std::move(observations), services_, is_hostile, input.settle);
}

std::unique_ptr<Source> with_findings(std::unique_ptr<Source> source,
                                      std::shared_ptr<Conversations> conversations) {
    return std::make_unique<JudgedSource>(std::move(source), std::move(conversations));
}

} // namespace weir::detect
