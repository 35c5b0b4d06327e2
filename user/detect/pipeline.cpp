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
        sample.findings =
            pipeline_->judge(sample, *conversations_, wait.is_last || sample.before_pause);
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

Findings Pipeline::judge(const Sample& sample, Conversations& conversations, bool settle) {
    Input input{.sample = sample,
                .now = conversations.now(),
                .settle = settle,
                .flows = triage_.classify(sample, conversations, targets_, settle),
                .uses = triage_.uses(),
                .services = services_,
                .targets = targets_,
                .culprits = culprits_};
    Findings findings{.partial = sample.lost_others};
    for (const auto& detector : detectors_)
        detector->judge(input, findings);
    culprits_.blame(findings.all, sample);
    return findings;
}

std::unique_ptr<Source> with_findings(std::unique_ptr<Source> source,
                                      std::shared_ptr<Conversations> conversations) {
    return std::make_unique<JudgedSource>(std::move(source), std::move(conversations));
}

} // namespace weir::detect
