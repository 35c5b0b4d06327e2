#include "user/detect/detector.hpp"

#include "user/detect/flood/floods.hpp"
#include "user/detect/scan/guessing.hpp"
#include "user/detect/scan/scans.hpp"

namespace weir::detect {

struct Detector::Memory {
    Triage triage;
    Floods floods;
    Scans scans, bursts;
    Guessing logins;
    std::optional<Time> origin;
    Second now = 0;
};

Detector::Detector() = default;
Detector::~Detector() = default;

Findings Detector::judge(const Sample& sample, bool settle) {
    using namespace std::chrono_literals;
    if (!memory_)
        memory_ = std::make_unique<Memory>();
    auto& [triage, floods, scans, bursts, logins, origin, now] = *memory_;
    // Far enough from 0 that times before the first can be spoken of.
    const Time middle = align_down(sample.steady_start() + sample.length / 2, 1s);
    origin = origin.value_or(middle - 1h);
    now = std::clamp<std::int64_t>((middle - *origin) / 1s, now, INT32_MAX);

    Findings findings{.partial = sample.lost_others};
    Sorted& flows = triage.sort(sample, now, floods.targets(), settle);
    for (const Target& target : floods.judge(sample, now, flows, findings)) {
        scans.forget(target);
        bursts.forget(target);
    }
    // A host under a flood is slow to answer and to hear, so its own attempts prove nothing.
    std::erase_if(flows.stray, [&all = floods.targets()](const Trace& trace) {
        const Target* target = all.find(source_of(trace));
        return target != nullptr && target->prefix.host_bits() == 0;
    });
    findings.offences =
        scans.judge(sample, sample.config->suspects, now, flows, findings.besieged, settle);
    if (const auto limits = limits_of_triggers(*sample.config))
        findings.bursts = bursts.judge(sample, *limits, now, flows, findings.besieged, settle);
    logins.judge(*sample.config, now, flows.visits, findings);
    return findings;
}

namespace {

class JudgedSource final : public Source {
public:
    explicit JudgedSource(std::unique_ptr<Source> source) : source_(std::move(source)) {}

    [[nodiscard]] SourceKind kind() const override { return source_->kind(); }
    [[nodiscard]] std::vector<std::string> greeting() const override { return source_->greeting(); }
    [[nodiscard]] bool finished() const override { return source_->finished(); }
    Commit prepare(ConfigPtr config) override { return source_->prepare(std::move(config)); }
    [[nodiscard]] std::shared_ptr<const RecordRing> recorder() const override {
        return source_->recorder();
    }
    [[nodiscard]] std::optional<double> progress() const override { return source_->progress(); }
    [[nodiscard]] std::uint64_t kernel_memory() const override { return source_->kernel_memory(); }

    std::optional<Sample> next(const Wait& wait) override {
        std::optional<Sample> sample = source_->next(wait);
        if (sample && sample->config->needs_findings())
            sample->findings = detector_.judge(*sample, wait.is_last || sample->before_pause);
        return sample;
    }

private:
    std::unique_ptr<Source> source_;
    Detector detector_;
};

} // namespace

std::unique_ptr<Source> with_findings(std::unique_ptr<Source> source) {
    return std::make_unique<JudgedSource>(std::move(source));
}

} // namespace weir::detect
