#include "user/recorder/block.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <utility>

namespace weir::recorder {
namespace {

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

Tally tally_of(const RecordRing& ring, std::uint32_t cpu) {
    return load_tally(published(ring, cpu), ring.heads[cpu].marked);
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

} // namespace weir::recorder
