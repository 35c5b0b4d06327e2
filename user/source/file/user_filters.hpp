// A capture file's filters, run in user space.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "user/common/worker.hpp"
#include "user/model/config.hpp"
#include "user/source/kernel/filter_chain.hpp"

namespace weir::source {

/// A configuration's expressions, compiled for one link type. One that means nothing there matches
/// nothing, and is named in `warnings`.
FilterChain user_filters_for(const Config& config, std::uint16_t link_type, bool literal,
                             std::vector<std::string>& warnings);

/// Counts a file's filter-sets on a second thread, in batches, while the first counts its flows. It
/// cannot serve a selector or a capture filter, whose verdict the first thread needs at once.
class FilterThread {
public:
    explicit FilterThread(const FilterChain& filters);

    void add(filters::FrameView frame);
    /// Returns once every frame is in the counters.
    void finish();

private:
    struct alignas(64) Batch { // Aligned, so that the two threads share no cache line.
        std::vector<filters::FrameView> frames;
        std::vector<std::uint8_t> bytes;
        std::size_t used = 0;
    };

    void classify(Batch& batch) const;

    const FilterChain& filters_;
    std::uint32_t reach_;
    std::array<Batch, 2> batches_;
    std::size_t filling_ = 0;
    Worker<Batch*> worker_; ///< Last, so that it stops before the batches go.
};

} // namespace weir::source
