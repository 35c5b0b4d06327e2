#include "user/recorder/ring_keeper.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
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

std::uint64_t acquire(const __u64& word) {
    return __atomic_load_n(&word, __ATOMIC_ACQUIRE);
}

Tally load_tally(std::uint64_t records, const __u64* marked) {
    Tally tally{records};
    std::transform(marked, marked + MARK_CLASSES, tally.marked.begin(), acquire);
    return tally;
}

} // namespace

void Tally::add(std::uint64_t marks) {
    ++records;
    if (marks % MARK_CLASSES != 0)
        ++marked[marks % MARK_CLASSES];
}

std::uint64_t Tally::with_mark(unsigned mark) const {
    std::uint64_t sum = 0;
    for (std::size_t marks = 0; marks < marked.size(); ++marks)
        sum += (marks >> mark & 1) * marked[marks];
    return sum;
}

Tally Tally::since(const Tally& earlier) const {
    const auto less = [](std::uint64_t a, std::uint64_t b) { return a - std::min(a, b); };
    Tally rest{less(records, earlier.records)};
    std::ranges::transform(marked, earlier.marked, rest.marked.begin(), less);
    return rest;
}

record Block::header(std::uint64_t number) const {
    record header{};
    std::memcpy(&header, &slots[(number - first) * slot_size], sizeof header);
    header.captured = std::min<std::size_t>(header.captured, slot_size - sizeof header);
    return header;
}

const std::uint8_t* Block::bytes(std::uint64_t number) const {
    return reinterpret_cast<const std::uint8_t*>(slots.data()) + (number - first) * slot_size +
           sizeof(record);
}

std::uint64_t published(const RecordRing& ring, std::uint32_t cpu) {
    return acquire(ring.heads[cpu].next);
}

std::vector<BlockPtr> copy_blocks(const RecordRing& ring, std::uint32_t cpu, std::uint64_t first,
                                  std::uint64_t end) {
    const ring_block* blocks = ring.heads[cpu].blocks;
    const std::uint64_t size = block_slots(ring.slots);
    std::vector<std::pair<std::uint64_t, std::size_t>> by_age;
    for (std::size_t index = 0; index < RING_BLOCKS; ++index)
        if (const std::uint64_t limit = acquire(blocks[index].end);
            limit > first && limit - size < end)
            by_age.emplace_back(limit, index);
    std::ranges::sort(by_age);

    std::vector<BlockPtr> copies;
    for (const auto& [limit, index] : by_age) {
        Block copy{std::max(first, limit - size), std::min(end, limit),
                   load_tally(limit - size, blocks[index].marked), ring.slot_size};
        const std::byte* slots = ring.slot(cpu, index * size + copy.first % size);
        copy.slots.assign(slots, slots + (copy.end - copy.first) * ring.slot_size);
        std::atomic_thread_fence(std::memory_order_acquire);
        if (acquire(blocks[index].end) == limit)
            copies.push_back(std::make_shared<const Block>(std::move(copy)));
    }
    return copies;
}

Duration monotonic_now() {
    return std::chrono::steady_clock::now().time_since_epoch();
}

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
        const std::uint64_t end = acquire(head.held_to);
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
        checkpoint.tallies.push_back(load_tally(published(*ring_, cpu), ring_->heads[cpu].marked));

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
