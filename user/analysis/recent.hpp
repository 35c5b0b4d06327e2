#pragma once

#include <cstddef>
#include <deque>
#include <memory>

#include "user/model/sample.hpp"

namespace weir::analysis {

/// What RecentSamples would keep in place of a sample that has lost other flows than its floods';
/// null for any other.
std::shared_ptr<Sample> thinned_if_flooded(const Sample& sample);

/// The sample itself, unless it has too many rows to rank every second.
SamplePtr thinned_if_dense(SamplePtr sample);

/// The latest samples, oldest first, within a span of time and a limit on memory. Those of a flood
/// with no narrow side are thinned, small flows into summaries, so that it does not shorten the
/// span much. The others are thinned only when memory runs short: the densest, then the oldest.
class RecentSamples {
public:
    explicit RecentSamples(Duration span = std::chrono::seconds(120),
                           std::size_t memory_limit = std::size_t{128} << 20);

    void add(SamplePtr sample);
    [[nodiscard]] const std::deque<SamplePtr>& samples() const { return samples_; }

private:
    void thin_to_fit(bool (*may_thin)(const Sample&));
    void drop_oldest();

    Duration span_;
    std::size_t memory_limit_;
    std::size_t memory_ = 0;
    std::deque<SamplePtr> samples_;
};

} // namespace weir::analysis
