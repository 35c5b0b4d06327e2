#include "user/detect/pipeline.hpp"

namespace weir::detect {
namespace {

class JudgedSource final : public RelayedSource {
public:
    using RelayedSource::RelayedSource;

private:
    void amend(Sample& sample, const Wait& wait) override {
        if (!sample.config->needs_findings())
            return;
        if (!pipeline_)
            pipeline_.emplace();
        sample.findings = pipeline_->judge(sample, wait.is_last || sample.before_pause);
    }

    std::optional<Pipeline> pipeline_; ///< Its tables take memory, so it is made when first needed.
};

} // namespace

Pipeline::Pipeline() {
    for (const bool volumetric : {true, false})
        for (const AlarmKind* kind : all_kinds)
            if (kind->is_volumetric == volumetric && kind->make_detector != nullptr)
                detectors_.push_back(kind->make_detector());
}

Findings Pipeline::judge(const Sample& sample, bool settle) {
    using namespace std::chrono_literals;
    // A Second is unsigned, and detectors look back from it. So the first sample is an hour after
    // 0.
    const Time middle = align_down(sample.steady_start() + sample.length / 2, 1s);
    origin_ = origin_.value_or(middle - 1h);
    now_ = std::clamp<std::int64_t>((middle - *origin_) / 1s, now_, INT32_MAX);

    Input input{.sample = sample,
                .now = now_,
                .settle = settle,
                .flows = triage_.sort(sample, now_, targets_, settle),
                .services = triage_.services(),
                .targets = targets_,
                .culprits = culprits_};
    Findings findings{.partial = sample.lost_others};
    for (const auto& detector : detectors_)
        detector->judge(input, findings);
    culprits_.blame(findings.all, sample);
    return findings;
}

std::unique_ptr<Source> with_findings(std::unique_ptr<Source> source) {
    return std::make_unique<JudgedSource>(std::move(source));
}

} // namespace weir::detect
