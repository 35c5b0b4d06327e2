#include "user/recorder/ring_keeper.hpp"

#include <algorithm>
#include <chrono>
#include <functional>
#include <iterator>
#include <utility>

namespace weir::recorder {
namespace {

constexpr std::size_t most_onsets = 3; ///< For each CPU.
constexpr std::size_t most_checkpoints = 1024;

double rate_of(std::uint64_t records, Duration span) {
    return static_cast<double>(records) / to_seconds(std::max(span, Duration(1)));
}

} // namespace

RingKeeper::RingKeeper(std::shared_ptr<const RecordRing> ring)
    : ring_(std::move(ring)), onsets_(ring_->cpus) {}

void RingKeeper::configure(Duration lead_up, Duration retention) {
    retention_ = retention;
    if (ring_->slots < RING_BLOCKS) // It has no blocks to spare.
        return;
    for (std::uint32_t cpu = 0; cpu < ring_->cpus; ++cpu)
        __atomic_store_n(&ring_->heads[cpu].lead_up, lead_up.count(), __ATOMIC_RELAXED);
}

void RingKeeper::take_onsets() {
    for (std::uint32_t cpu = 0; cpu < ring_->cpus; ++cpu) {
        ring_head& head = ring_->heads[cpu];
        const std::uint64_t end = __atomic_load_n(&head.held_to, __ATOMIC_ACQUIRE);
        if (end == head.taken)
            continue;
        keep(cpu, copy_blocks(*ring_, cpu, head.held_from, end));
        __atomic_store_n(&head.taken, end, __ATOMIC_RELEASE);
    }
}

void RingKeeper::keep(std::uint32_t cpu, std::vector<BlockPtr> blocks) {
    if (blocks.empty())
        return;
    const std::uint64_t end = blocks.back()->end;
    const Duration time(blocks.back()->header(end - 1).time);
    const Checkpoint* before = checkpoint_at(time - std::chrono::seconds(1));
    const double rate_before =
        before != nullptr && before->tallies[cpu].records < end
            ? rate_of(end - before->tallies[cpu].records, time - before->time)
            : rate_of(end, std::chrono::seconds(1));

    // Drop the onset after which the rate rose least. Dropping the oldest would let a flood that
    // stutters push out its own beginning.
    const auto lasting_rise = [&](const Onset& onset) {
        return rate_of(end - onset.end, time - onset.time) / onset.rate_before;
    };
    std::vector<Onset>& onsets = onsets_[cpu];
    if (onsets.size() == most_onsets)
        onsets.erase(std::ranges::min_element(onsets, std::less{}, lasting_rise));
    onsets.push_back({std::move(blocks), end, time, rate_before});
}

void RingKeeper::note_time(Duration now) {
    if (!checkpoints_.empty() && now < checkpoints_.back().time) // A file's time went back.
        checkpoints_.clear();
    if (checkpoints_.size() == most_checkpoints)
        checkpoints_.pop_front();
    Checkpoint& checkpoint = checkpoints_.emplace_back(Checkpoint{now});
    for (std::uint32_t cpu = 0; cpu < ring_->cpus; ++cpu)
        checkpoint.tallies.push_back(tally_of(*ring_, cpu));

    for (std::vector<Onset>& onsets : onsets_)
        std::erase_if(onsets, [&](const Onset& onset) {
            return std::chrono::abs(now - onset.time) > retention_;
        });
}

std::vector<BlockPtr> RingKeeper::blocks(std::uint32_t cpu, std::uint64_t first) const {
    std::vector<BlockPtr> found;
    for (const Onset& onset : onsets_[cpu])
        std::ranges::copy_if(onset.blocks, std::back_inserter(found),
                             [&](const BlockPtr& block) { return block->end > first; });
    return found;
}

const RingKeeper::Checkpoint* RingKeeper::checkpoint_at(Duration time) const {
    if (checkpoints_.empty())
        return nullptr;
    const auto later = std::ranges::upper_bound(checkpoints_, time, {}, &Checkpoint::time);
    return &*(later == checkpoints_.begin() ? later : std::prev(later));
}

} // namespace weir::recorder
