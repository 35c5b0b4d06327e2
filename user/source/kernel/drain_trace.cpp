#include "user/source/kernel/drain_trace.hpp"

#include <algorithm>
#include <atomic>
#include <span>
#include <utility>

#include "user/common/machine.hpp"

namespace weir::source {
namespace {

/// A mask shrinks only if the budget would then be at most this full, so that it does not have to
/// grow again at the next small rise in the traffic.
constexpr double easy_load = 0.75;

std::uint16_t shrunk(std::uint16_t mask, std::uint32_t spent, std::uint32_t budget) {
    for (; mask != 0 && 2 * spent <= easy_load * budget; spent *= 2)
        mask /= 2;
    return mask;
}

void copy_packets(tables& memory, std::uint32_t generation, Trace& trace) {
    const trace_state& state = memory.traces[generation];
    const std::uint32_t unit = memory.settings.trace_unit;
    const std::size_t capacity = std::size_t{LOG_UNITS} * unit;
    const std::span log(memory.trace_log + generation * capacity,
                        std::min<std::size_t>(state.records, capacity));
    trace.is_full = log.size() == capacity;

    // A conversation that passed the masks only before they grew would be a fragment. But a SYN
    // that was logged has left no stamp, so it stays if its stream is traced.
    const auto is_kept = [&](const trace_record& record) {
        return trace.weight_of(record.id, static_cast<trace_class>(record.kind)) != 0 ||
               (record.kind == TRACE_HANDSHAKE && trace.weight_of(record.id, TRACE_STREAM) != 0);
    };
    std::vector<std::pair<std::uint64_t, const trace_record*>> kept;
    kept.reserve(log.size());
    for (const trace_record& record : log)
        if (is_kept(record))
            kept.emplace_back(record.time, &record);
    if (!std::ranges::is_sorted(kept))
        std::ranges::sort(kept);
    reserve_table(trace.packets, kept.size());
    for (const auto& [time, record] : kept)
        trace.packets.push_back({*record, !has_quota(&state, unit, record->id.hash,
                                                     static_cast<trace_class>(record->kind))});
}

/// The tags that a stream's SYN and SYN+ACK would have, if its first traced packet came right after
/// them.
class WantedTags {
public:
    explicit WantedTags(const Trace& trace) {
        std::vector<std::uint32_t> latest_hashes(std::size_t{1} << QUOTA_BITS);
        for (const TracedPacket& packet : trace.packets) {
            const std::uint32_t hash = packet.id.hash;
            if (packet.kind != TRACE_STREAM || !packet.is_segment() ||
                std::exchange(latest_hashes[quota_place(hash)], hash) == hash)
                continue;
            for (const std::uint32_t next : {packet.sequence(), packet.acknowledged()}) {
                wanted_.push_back({stamp_tag(hash, next), packet.at()});
                filter_[wanted_.back().tag >> (64 - filter_bits)] = true;
            }
        }
        std::ranges::sort(wanted_);
    }

    [[nodiscard]] bool empty() const { return wanted_.empty(); }

    /// A stamp has only the low bits of its time. The packet that wants it supplies the rest.
    void match(std::uint64_t stamp, std::vector<Stamp>& found) const {
        if (LIKELY(!filter_[stamp >> (64 - filter_bits)]))
            return;
        const std::uint64_t tag = stamp & ~STAMP_TIME_MASK;
        const auto wanted = std::ranges::lower_bound(wanted_, tag, {}, &Stamp::tag);
        if (wanted == wanted_.end() || wanted->tag != tag)
            return;
        const std::uint64_t ticks = wanted->time.time_since_epoch().count() >> STAMP_TIME_SHIFT;
        const Duration age(((ticks - stamp) & STAMP_TIME_MASK) << STAMP_TIME_SHIFT);
        found.push_back({tag, wanted->time - age});
    }

private:
    /// A filter of this size stays in the cache, and spares 99 stamps in 100 the search.
    static constexpr unsigned filter_bits = 20;

    std::vector<bool> filter_ = std::vector<bool>(std::size_t{1} << filter_bits);
    std::vector<Stamp> wanted_; ///< Each has the time of the packet that wants it.
};

/// Looks through the stamps of this sample and of the one before, as far as the ring holds them.
void find_stamps(TableMemory& memory, Trace& trace) {
    tables& pointers = *memory.pointers();
    const std::uint32_t ring = STAMP_CHUNK_UNITS * pointers.settings.trace_unit;
    const std::uint32_t end = std::atomic_ref(pointers.control->stamp_chunks).load();
    auto& [before_last, last] = memory.stamps_read;
    const std::uint32_t chunks =
        std::min(end - std::exchange(before_last, std::exchange(last, end)), ring);
    if (chunks == 0)
        return;
    const WantedTags wanted(trace);
    for (std::uint32_t chunk = end - chunks; chunk != end && !wanted.empty(); ++chunk)
        for (const std::uint64_t stamp : pointers.stamps[chunk % ring].stamps)
            wanted.match(stamp, trace.stamps);
    std::ranges::sort(trace.stamps);
}

} // namespace

std::shared_ptr<const Trace> drain_trace(TableMemory& memory, std::uint32_t generation) {
    const auto trace = std::make_shared<Trace>();
    std::ranges::copy(memory.pointers()->control->trace_masks[generation], trace->masks.begin());
    trace->seed = memory.constants().seed[0];
    copy_packets(*memory.pointers(), generation, *trace);
    find_stamps(memory, *trace);
    return trace;
}

void begin_trace(TableMemory& memory, std::uint32_t current, std::uint32_t next) {
    const std::uint32_t unit = memory.constants().trace_unit;
    if (unit == 0)
        return;
    const trace_state& from = memory.pointers()->traces[current];
    trace_state& to = memory.pointers()->traces[next];
    auto& all_masks = memory.pointers()->control->trace_masks;
    for (std::size_t bucket = 0; bucket <= WHOLE_LINK; ++bucket) {
        trace_masks& masks = all_masks[next][bucket] = all_masks[current][bucket];
        if (masks.all == 0)
            continue;
        for (const trace_class kind : {TRACE_HANDSHAKE, TRACE_STREAM, TRACE_DNS, TRACE_OTHER})
            masks.of[kind] =
                shrunk(masks.of[kind], from.spent[bucket][kind],
                       bucket == WHOLE_LINK ? class_budget(unit, kind) : host_budget(unit, kind));
    }
    if (to.records != 0)
        to = {};
}

} // namespace weir::source
