#include "user/recorder/ring_reader.hpp"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <utility>

#include "user/model/flow.hpp"
#include "user/source/open.hpp"

namespace weir::recorder {
namespace {

/// A record is stamped before it is published, and a virtual CPU can be descheduled in between.
constexpr auto publishing_delay = std::chrono::milliseconds(100);

/// The precision of a pcap file.
constexpr auto microsecond = std::chrono::microseconds(1);

} // namespace

RingReader::RingReader(std::shared_ptr<const RecordRing> ring,
                       std::shared_ptr<const RingKeeper> keeper)
    : ring_(std::move(ring)), keeper_(std::move(keeper)), lanes_(ring_->cpus) {
    if (!ring_->replayed)
        clock_offset_ = std::chrono::system_clock::now().time_since_epoch() - monotonic_now();
}

RingReader RingReader::successor(std::shared_ptr<const RecordRing> ring,
                                 std::shared_ptr<const RingKeeper> keeper) const {
    RingReader next(std::move(ring), std::move(keeper));
    next.clock_offset_ = clock_offset_;
    next.latest_ = latest_;
    return next;
}

Time RingReader::find_start(Time from, const PacketSelection& wanted) {
    fetch();
    const Time clear = past_gaps(from);
    const Time first = first_wanted(from, clear - microsecond, wanted);
    if (!keeper_ || first == Time::max())
        return clear;

    // One CPU's ring reaches further back than another's. A checkpoint shows what that one lost.
    const auto* checkpoint = keeper_->checkpoint_at(first.time_since_epoch() - clock_offset_);
    if (checkpoint == nullptr || Time(checkpoint->time + clock_offset_) >= clear)
        return clear;
    const Time start(checkpoint->time + clock_offset_);
    for (Gap& gap : gaps_)
        if (gap.spans(start)) {
            gap.from = start;
            gap.before = checkpoint->tallies[gap.cpu];
        }
    return start;
}

// A lost record may bear the same time as the one after the gap.
Time RingReader::past_gaps(Time time) const {
    for (;;) {
        const auto gap = std::ranges::find_if(gaps_, [&](const Gap& g) { return g.spans(time); });
        if (gap == gaps_.end())
            return time;
        time = std::chrono::floor<std::chrono::microseconds>(gap->to) + microsecond;
    }
}

Time RingReader::first_wanted(Time from, Time until, const PacketSelection& wanted) const {
    Time first = Time::max();
    for (const Lane& lane : lanes_)
        for (const auto& [block, next] : lane.chunks)
            for (std::uint64_t number = next; number < block->end; ++number) {
                const RecordedPacket packet = packet_at(*block, number);
                if (packet.time >= std::min(first, until))
                    break;
                if (packet.time >= from && wanted.matches(packet))
                    first = packet.time;
            }
    return first;
}

void RingReader::read(const Visitor& visit, const GapVisitor& lose) {
    const Time settled(monotonic_now() + clock_offset_ - publishing_delay);
    merge(ring_->replayed ? Time::max() : settled, visit, lose);
}

void RingReader::drain(const Visitor& visit, const GapVisitor& lose) {
    merge(Time::max(), visit, lose);
}

void RingReader::visit_neighbours(const Gap& gap, const Visitor& visit) const {
    for (const BlockPtr& block : gap.neighbours)
        for (std::uint64_t number = block->first; number < block->end; ++number)
            visit(packet_at(*block, number));
}

void RingReader::fetch() {
    for (std::uint32_t cpu = 0; cpu < ring_->cpus; ++cpu)
        fetch(cpu);
    begun_ = true;
}

void RingReader::fetch(std::uint32_t cpu) {
    const std::uint64_t first = lanes_[cpu].fetched.records;
    std::vector<BlockPtr> blocks;
    // If this thread is held up, the writer may overwrite all that it was about to copy.
    for (std::uint64_t end = 0; blocks.empty() && end != published(*ring_, cpu);) {
        end = published(*ring_, cpu);
        if (end == first)
            return;
        blocks = copy_blocks(*ring_, cpu, first, end);
    }
    if (keeper_)
        std::ranges::move(keeper_->blocks(cpu, first), std::back_inserter(blocks));
    std::ranges::sort(blocks, {}, [](const BlockPtr& block) { return block->first; });
    for (const BlockPtr& block : blocks)
        append(cpu, block);
}

void RingReader::append(std::uint32_t cpu, const BlockPtr& block) {
    Lane& lane = lanes_[cpu];
    if (block->end <= lane.fetched.records)
        return;
    if (block->first > lane.fetched.records) {
        Gap gap{cpu,          Time::min(),    packet_at(*block, block->first).time,
                lane.fetched, block->opening, {block}};
        if (lane.latest) {
            gap.from = packet_at(*lane.latest, lane.latest->end - 1).time;
            gap.neighbours.push_back(lane.latest);
        }
        missed_ += begun_ ? block->first - lane.fetched.records : 0;
        gaps_.push_back(std::move(gap));
        lane.fetched = block->opening;
    }
    lane.chunks.push_back({block, lane.fetched.records});
    lane.latest = block;
    while (lane.fetched.records < block->end)
        lane.fetched.add(block->header(lane.fetched.records).marks);
}

RecordedPacket RingReader::packet_at(const Block& block, std::uint64_t number) const {
    const record header = block.header(number);
    return {Time(Duration(header.time) + clock_offset_), header, block.bytes(number)};
}

void RingReader::merge(Time until, const Visitor& visit, const GapVisitor& lose) {
    fetch();
    if (lose)
        std::ranges::for_each(gaps_, lose);
    gaps_.clear();

    struct Front {
        RecordedPacket packet;
        Lane* lane;
    };
    const auto later = [](const Front& a, const Front& b) { return a.packet.time > b.packet.time; };
    std::vector<Front> heap;
    const auto offer = [&](Lane& lane) {
        if (lane.chunks.empty())
            return;
        heap.push_back({packet_at(*lane.chunks.front().block, lane.chunks.front().next), &lane});
        std::push_heap(heap.begin(), heap.end(), later);
    };
    std::for_each(lanes_.begin(), lanes_.end(), offer);

    while (!heap.empty() && heap.front().packet.time <= until) {
        std::pop_heap(heap.begin(), heap.end(), later);
        auto [packet, lane] = heap.back();
        heap.pop_back();
        // A record that was published too late gets the last one's time, to keep the order.
        if (!ring_->replayed)
            packet.time = latest_ = std::max(latest_, packet.time);
        visit(packet);

        if (Chunk& chunk = lane->chunks.front(); ++chunk.next == chunk.block->end)
            lane->chunks.pop_front();
        offer(*lane);
    }
}

bool PacketSelection::matches(const RecordedPacket& packet) const {
    if (mark && (packet.header.marks >> *mark & 1) == 0)
        return false;
    if (hosts.empty() && !flow && protocols.empty())
        return true;

    const std::optional<flow_key> key = source::flow_of(packet.header, packet.bytes);
    if (!key)
        return false;
    const Flow seen{*key};
    return (hosts.empty() || within(hosts, seen.source()) || within(hosts, seen.destination())) &&
           (!flow || *flow == *key || *flow == reversed(*key)) &&
           (protocols.empty() || (seen.is_ip() && std::ranges::count(protocols, key->proto) > 0));
}

} // namespace weir::recorder
