// Puts each sample through triage and the detector of each kind, and then sums up its services.
#pragma once

#include <memory>

#include "user/detect/detector.hpp"
#include "user/model/source.hpp"
#include "user/services/tally.hpp"
#include "user/services/trace_reader.hpp"

namespace weir::detect {

class Pipeline {
public:
    Pipeline();

    /// Samples must come in order, each right after `conversations` has paired it. With `is_last`,
    /// none follows. This fills in the sample's findings and services, and drops its trace.
    void judge(Sample& sample, Conversations& conversations, bool is_last);
    /// As Source::resume().
    void resume(const Incident& incident);

private:
    services::TraceReader trace_reader_;
    services::ServiceMemory services_;
    services::Tally tally_;
    RecentAttacks attacks_;
    Triage triage_;
    Targets targets_;
    Culprits culprits_;
    std::vector<std::unique_ptr<Detector>> detectors_;
};

/// The same samples with their findings, while the configuration has a use for those.
std::unique_ptr<Source> with_findings(std::unique_ptr<Source> source,
                                      std::shared_ptr<Conversations> conversations);

} // namespace weir::detect
