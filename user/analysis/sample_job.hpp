#pragma once

#include <functional>
#include <future>
#include <utility>

#include "user/common/machine.hpp"
#include "user/model/sample.hpp"

namespace weir::analysis {

/// Runs one job at a time on another thread, so that the caller can go on to the next sample.
/// Declare it after the members that the work uses, since its destructor waits.
class SampleJob {
public:
    /// Waits for the job before. It does a small sample's job at once, on the caller's thread.
    void start(SamplePtr sample, std::function<void(SamplePtr)> work) {
        wait();
        if (sample->rows() < least_rows || usable_cpus() == 1)
            return work(std::move(sample));
        running_ = std::async(std::launch::async, std::move(work), std::move(sample));
    }

    /// Throws what the job threw.
    void wait() {
        if (running_.valid())
            running_.get();
    }

private:
    /// Work on this many rows takes several times as long as starting a thread.
    static constexpr std::size_t least_rows = 2048;

    std::future<void> running_;
};

} // namespace weir::analysis
