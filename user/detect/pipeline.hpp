// Puts each sample through triage, and then through the detector of each kind.
#pragma once

#include <memory>

#include "user/detect/detector.hpp"
#include "user/model/source.hpp"

namespace weir::detect {

class Pipeline {
public:
    Pipeline();

    /// Samples must come in order, each right after `conversations` has paired it. Input explains
    /// `settle`.
    Findings judge(const Sample& sample, Conversations& conversations, bool settle);

private:
    services::ServiceMemory services_;
    Triage triage_;
    Targets targets_;
    Culprits culprits_;
    std::vector<std::unique_ptr<Detector>> detectors_;
};

/// The same samples with their findings, while the configuration has a use for those.
std::unique_ptr<Source> with_findings(std::unique_ptr<Source> source,
                                      std::shared_ptr<Conversations> conversations);

} // namespace weir::detect
