// Judges samples in order, and remembers what the next verdicts need.
#pragma once

#include <memory>

#include "user/model/source.hpp"

namespace weir::detect {

class Detector {
public:
    Detector();
    ~Detector();

    /// An attempt gets until the next sample to be answered, unless the verdict must `settle` now.
    Findings judge(const Sample& sample, bool settle);

private:
    struct Memory;
    std::unique_ptr<Memory> memory_;
};

/// The same samples with their findings, while the configuration has a use for those.
std::unique_ptr<Source> with_findings(std::unique_ptr<Source> source);

} // namespace weir::detect
