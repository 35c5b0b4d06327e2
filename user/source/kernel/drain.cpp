#include "user/source/kernel/drain.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "bpf/flow_table.h"
#include "user/common/machine.hpp"
#include "user/source/kernel/drain_trace.hpp"

namespace weir::source {
namespace {

/// An inherited key is kept while it folds over max_flows / 8: about the room in a window.
constexpr std::uint32_t lasting_share = 8;

/// Adds a class's traffic to each line of the fixed filters that it is in.
void add_fixed_class(unsigned bits, const Counter& traffic, Sample& sample) {
    constexpr std::array casts{FIXED_UNICAST, FIXED_MULTICAST, FIXED_BROADCAST};
    constexpr std::array transports{FIXED_TCP, FIXED_UDP, FIXED_ICMP};
    const unsigned cast = bits >> BITS_CAST_SHIFT & 3;
    const unsigned transport = bits >> BITS_TRANSPORT_SHIFT & 3;
    const FixedFilters& on = sample.config->fixed;

    if (on.sizes)
        sample.fixed.at(FIXED_TINY + (bits >> BITS_SIZE_SHIFT & 3)) += traffic;
    if (on.cast && cast != CAST_UNKNOWN)
        sample.fixed[casts.at(cast)] += traffic;
    if (on.protocols && transport != TRANSPORT_OTHER)
        sample.fixed[transports.at(transport - TRANSPORT_TCP)] += traffic;
    if (transport == TRANSPORT_TCP && (bits & (BIT_FIRST_PORT | BIT_SECOND_PORT)) != 0)
        sample.fixed[(bits & BIT_FIRST_PORT) != 0 ? FIXED_PORT_FIRST : FIXED_PORT_SECOND] +=
            traffic;
    if ((bits & BIT_RANGE) != 0)
        sample.fixed[FIXED_RANGE] += traffic;
}

Counter all_traffic_of(const shard& counts) {
    return std::accumulate(std::begin(counts.fixed), std::end(counts.fixed), Counter{});
}

void drain_counters(const shard& counts, Sample& sample) {
    const Counter all = all_traffic_of(counts);
    Counter on_first = all;
    for (std::size_t interface = 1; interface < sample.sources.size(); ++interface) {
        const Counter both = counts.traffic[interface][0] + counts.traffic[interface][1];
        sample.sources[interface].packets += both.packets;
        on_first = on_first - both;
    }
    sample.sources.front().packets += on_first.packets;
    for (const auto& directions : counts.traffic)
        sample.totals.outbound += directions[1];
    sample.totals.all += all;
    sample.totals.ip += all - counts.not_ip;
    sample.totals.malformed += counts.malformed;
    for (std::size_t place = 0; place < MAX_BLOCKS; ++place) {
        sample.blocked[place] += counts.blocked[blocked_index(1ULL << place)];
        sample.totals.blocked += counts.blocked[place];
    }
    add_unread(&sample.unread, &counts.unread);
    sample.totals.l3_bytes += counts.l3_bytes;
    for (unsigned bits = 0; bits < FIXED_CLASSES; ++bits)
        if (counts.fixed[bits].packets != 0)
            add_fixed_class(bits, counts.fixed[bits], sample);
    for (std::size_t command = 0; command < sample.irc.size(); ++command)
        sample.irc[command] += counts.irc[command];
}

void drain_clues(tables* pointers, std::uint32_t generation, Sample& sample) {
    const std::uint64_t limit = pointers->settings.clue_bytes;
    for (const clue_log log : {LOG_OF_ANSWERS, LOG_OF_HELLOS, LOG_OF_OPENINGS}) {
        if (log >= pointers->settings.features.clue_logs)
            break;
        const std::uint64_t used = pointers->generations[generation].clue_bytes[log];
        const std::uint8_t* bytes = clue_log_at(pointers, generation, log);
        Clues& clues = sample.clues[log];
        // The clue that crosses the limit is there too, but none after it.
        clues.bytes.assign(bytes, bytes + std::min<std::uint64_t>(used, clue_log_size(limit)));
        clues.end = std::min(used, limit);
        // This mirrors wants_clue(), which refuses a destination before the log is full.
        const auto& shares = pointers->generations[generation].clue_shares[log];
        clues.is_full = std::ranges::max(shares) + 2 * used >= 2 * limit;
    }
}

/// Moves a generation's flows into a sample. If the kernel folded some of a flood, this also folds
/// the flood's light flows that are in a table or the log, so more CPUs do not mean more rows.
class FlowDrain {
public:
    FlowDrain(tables* memory, std::uint32_t generation, Sample& sample)
        : memory_(memory), generation_(generation), shared_(memory->generations[generation]),
          sample_(sample) {}

    /// Empties the queues, the flow tables, the log, the floods and the summaries. It leaves in
    /// each table's `mask` the size that the table should start with. The sample already has its
    /// totals.
    void run(const std::vector<std::uint32_t>& shards) {
        for (const Flow& flow : sample_.flows)
            in_rows_ += flow.is_ip() ? flow.traffic() : Counter{};
        for (const std::uint32_t shard : shards)
            take_floods(shard);
        reserve_rows(shards);
        for (const std::uint32_t shard : shards) {
            take_table<false>(shard);
            take_table<true>(shard);
        }
        if (!shards.empty())
            take_log(shards.front());
        for (const std::uint32_t shard : shards)
            if (memory_->shards[shard].has_folded != 0)
                take_summaries(shard);
        account();
    }

private:
    void take_floods(std::uint32_t shard) {
        const settings& chosen = memory_->settings;
        scattered_ |= memory_->shards[shard].has_folded != 0;
        for (std::uint32_t number = 0; number < shared_.floods.count; ++number) {
            flood* counts = flood_at(memory_, shard, number);
            if (std::optional<FloodRecord>& sum = floods_.at(number); counts->flows > 0) {
                if (!sum)
                    sum.emplace(shared_.floods.keys[number], chosen.flood_samples, chosen.seed[0]);
                sum->add(*counts);
            }
            std::memset(counts, 0, offsetof(flood, samples));
        }
    }

    /// Reserves for the worst case. Untouched pages cost nothing, while regrowing would copy a lot.
    void reserve_rows(const std::vector<std::uint32_t>& shards) {
        std::size_t most = sample_.flows.size();
        for (const std::uint32_t shard : shards)
            for (const table_state& state : memory_->shards[shard].tables)
                most += state.queued + state.logged + (state.touched != 0 ? state.touched + 1 : 0);
        reserve_table(sample_.flows, most);
    }

    template <bool Wide>
    void take(std::uint32_t shard, const slot& packed) {
        if (const std::uint32_t number = flood_of(&shared_.floods, &packed, Wide);
            number < MAX_FLOODS && floods_[number]) {
            if (slot_packets(&packed) < least_for_row(memory_, rows_in_floods_))
                return floods_[number]->add(packed, Wide);
            ++rows_in_floods_;
        } else if (scattered_ && slot_packets(&packed) < HEAVY_PACKETS) {
            const Flow light = Flow::of(packed, Wide);
            return fold_flow(memory_, shard, &light.key, &light.tally);
        }
        Flow& flow = sample_.flows.emplace_back();
        unpack_slot(&packed, Wide, &flow.key, &flow.tally);
        in_rows_ += flow.is_ip() ? flow.traffic() : Counter{};
    }

    template <bool Wide>
    void take_table(std::uint32_t shard) {
        table_state& state = memory_->shards[shard].tables[Wide];
        for (std::uint32_t place = 0; place < state.queued; ++place)
            take<Wide>(shard, state.queue[place]);
        const std::size_t before = sample_.flows.size();
        void* slots = slots_of(memory_, shard, Wide);
        for (std::uint32_t index = 0; state.touched != 0 && index <= state.touched; ++index) {
            if (slot* packed = slot_at(slots, index, Wide); packed->id != 0) {
                take<Wide>(shard, *packed);
                packed->id = 0;
            }
        }
        state.mask = std::bit_ceil(slots_for_a_flow * (sample_.flows.size() - before)) - 1;
        // A table that starts small evicts heavy flows in light pieces, which a flood would fold.
        if (scattered_ || state.folding != 0)
            state.mask |= FLOOD_SLOTS - 1;

        // An empty slot marks the end of the chunk that it was filling.
        if (const std::uint32_t end = state.logged % (CHUNK_SIZE / slot_size(Wide)); end != 0)
            slot_at(&memory_->eviction_log[state.chunk], end, Wide)->id = 0;
    }

    template <bool Wide>
    void take_chunk(std::uint32_t shard, chunk& piece) {
        for (std::size_t place = 0;
             place < CHUNK_SIZE / slot_size(Wide) && slot_at(&piece, place, Wide)->id != 0; ++place)
            take<Wide>(shard, *slot_at(&piece, place, Wide));
    }

    /// What is folded goes to the summaries of `shard`.
    void take_log(std::uint32_t shard) {
        const std::size_t chunks = memory_->settings.log_chunks;
        for (chunk& piece : std::span(memory_->eviction_log + generation_ * chunks,
                                      std::min<std::size_t>(shared_.chunks, chunks))) {
            if (needs_wide_slot(memory_, slot_family(slot_at(&piece, 0, false))))
                take_chunk<true>(shard, piece);
            else
                take_chunk<false>(shard, piece);
        }
    }

    void take_summaries(std::size_t shard) {
        const settings& chosen = memory_->settings;
        for (std::size_t index = shard * chosen.host_buckets;
             index < (shard + 1) * chosen.host_buckets; ++index) {
            const host_bucket owners = std::exchange(memory_->host_buckets[index], {});
            for (std::size_t way = 0; way < WAYS; ++way)
                if (owners.weights[way] != 0)
                    sample_.summaries.push_back(memory_->summaries[index * WAYS + way]);
        }
        std::fill_n(memory_->sightings + shard * chosen.sightings, chosen.sightings, 0);
        std::ranges::transform(memory_->shards[shard].folded.registers, folded().registers,
                               folded().registers,
                               [](__u8 left, __u8 right) { return std::max(left, right); });
    }

    void account() {
        sample_.unattributed = sample_.totals.ip - in_rows_;
        Counter elsewhere = sample_.unattributed;
        for (const std::optional<FloodRecord>& record : floods_)
            if (record)
                elsewhere = elsewhere - sample_.add_flood(*record).traffic();
        // A CPU that was added has no tables, and so folds nothing.
        sample_.lost_others = scattered_ || elsewhere.packets > 0;
        if (sample_.lost_others)
            folded();
        if (sample_.flows.size() < sample_.flows.capacity() / 4)
            sample_.flows.shrink_to_fit();
    }

    flow_sketch& folded() { return sample_.folded ? *sample_.folded : sample_.folded.emplace(); }

    /// The next table is sized to be a quarter full, so that nearly every flow is in its first way.
    static constexpr std::size_t slots_for_a_flow = 4;

    tables* memory_;
    std::uint32_t generation_;
    const struct generation& shared_;
    Sample& sample_;
    std::array<std::optional<FloodRecord>, MAX_FLOODS> floods_; ///< Empty if nothing was folded.
    std::uint32_t rows_in_floods_ = 0;
    bool scattered_ = false;
    Counter in_rows_{};
};

/// Reads what a program may be writing.
template <typename Number>
Number peek(Number& shared) {
    return std::atomic_ref(shared).load(std::memory_order_acquire);
}

} // namespace

std::vector<std::uint32_t> active_shards(TableMemory& memory, std::uint32_t generation) {
    const tables* pointers = memory.pointers();
    std::vector<std::uint32_t> active;
    for (std::uint32_t cpu = 0; cpu < memory.cpus().possible; ++cpu) {
        const std::uint32_t index = shard_index(cpu, generation);
        if (all_traffic_of(pointers->shards[index]).packets != 0)
            active.push_back(index);
    }
    return active;
}

void drain_generation(TableMemory& memory, std::uint32_t generation,
                      const std::vector<std::uint32_t>& shards, Sample& sample) {
    tables* pointers = memory.pointers();
    for (const std::uint32_t index : shards)
        drain_counters(pointers->shards[index], sample);
    if (pointers->settings.max_flows != 0) {
        std::vector<std::uint32_t> with_tables = shards;
        std::erase_if(with_tables, [&](std::uint32_t shard) {
            return shard / GENERATIONS >= memory.cpus().present;
        });
        FlowDrain(pointers, generation, sample).run(with_tables);
    }
    if (pointers->settings.clue_bytes != 0)
        drain_clues(pointers, generation, sample);
    if (pointers->settings.trace_unit != 0)
        sample.trace = drain_trace(memory, generation);

    for (const std::uint32_t index : shards) {
        shard& counts = pointers->shards[index];
        const std::array masks{counts.tables[0].mask, counts.tables[1].mask};
        counts = {};
        counts.tables[0].mask = masks[0];
        counts.tables[1].mask = masks[1];
    }
    struct generation& shared = pointers->generations[generation];
    const bool took_census = shared.counted > 0 || shared.floods.count > 0 || shared.scattered != 0;
    std::memset(&shared, 0, offsetof(struct generation, is_counted));
    if (took_census)
        std::ranges::fill(shared.is_counted, 0);
}

LastingFloods lasting_floods(TableMemory& memory, std::uint32_t generation) {
    tables* pointers = memory.pointers();
    struct generation& shared = pointers->generations[generation];
    LastingFloods lasting{.scattered = peek(shared.failed_searches) > 0};
    const std::uint32_t keys = std::min<std::uint64_t>(peek(shared.floods.count), MAX_FLOODS);
    for (std::uint32_t number = 0; number < keys; ++number) {
        std::uint64_t flows = 0;
        for (std::uint32_t cpu = 0; cpu < memory.cpus().present; ++cpu)
            flows += peek(flood_at(pointers, shard_index(cpu, generation), number)->flows);
        if (number >= shared.inherited || flows > pointers->settings.max_flows / lasting_share)
            lasting.keys.push_back(shared.floods.keys[number]);
    }
    return lasting;
}

void hand_on(const LastingFloods& floods, TableMemory& memory, std::uint32_t generation) {
    struct generation& shared = memory.pointers()->generations[generation];
    std::ranges::copy(floods.keys, shared.floods.keys);
    shared.floods.count = shared.inherited = floods.keys.size();
    shared.scattered = floods.scattered ? 1 : 0;
}

} // namespace weir::source
