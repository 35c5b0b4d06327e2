#pragma once

#include <cstddef>
#include <deque>
#include <memory>

#include "user/model/sample.hpp"

namespace weir::analysis {

/// A thinned copy of a large sample that has lost flows outside its floods, or else null.
std::shared_ptr<Sample> thinned_if_flooded(const Sample& sample);

/// A thinned copy if the sample has too many rows to rank every second, or else the sample itself.
SamplePtr thinned_if_dense(SamplePtr sample);

/// The latest samples, oldest first, within a span of time and a limit on memory. To thin a sample
/// is to fold its small flows into summaries. Samples of a flood with no narrow side are thinned at
/// once, or they would crowd out the rest. Others are thinned when memory runs short, densest
/// first. The flows of an exact sample are kept packed.
class RecentSamples {
public:
    /// For viewers. The exact samples of the last ten seconds, which is the window that `weir top`
    /// opens with, stay whole whatever memory they take. max_flows bounds that.
    RecentSamples();
    RecentSamples(Duration span, std::size_t memory_limit);

    void add(SamplePtr sample);
    [[nodiscard]] const std::deque<SamplePtr>& samples() const { return samples_; }

private:
    void thin_to_fit(bool (*may_thin)(const Sample&));
    [[nodiscard]] bool stays_whole(const Sample& sample) const;
    /// The memory of the samples that count against the limit.
    [[nodiscard]] std::size_t limited_memory() const;

    Duration span_, whole_span_{};
    std::size_t memory_limit_;
    std::deque<SamplePtr> samples_;
};

} // namespace weir::analysis
