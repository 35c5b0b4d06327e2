#include "user/source/kernel/drain.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "bpf/flow_table.h"

namespace weir::source {
namespace {

/// Moves a generation's flows into a sample. If the kernel folded some of a flood, this also folds
/// the flood's light flows that are in a table or the log, so more CPUs do not mean more rows.
class FlowDrain {
public:
    FlowDrain(tables* memory, std::uint32_t generation, Sample& sample)
        : memory_(memory), generation_(generation), shared_(memory->generations[generation]),
          sample_(sample) {}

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
        sample_.flows.reserve(most);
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

} // namespace

void drain_flows(TableMemory& memory, std::uint32_t generation,
                 const std::vector<std::uint32_t>& shards, Sample& sample) {
    std::vector<std::uint32_t> with_tables = shards;
    std::erase_if(with_tables, [&](std::uint32_t shard) {
        return shard / GENERATIONS >= memory.cpus().present;
    });
    FlowDrain(memory.pointers(), generation, sample).run(with_tables);
}

} // namespace weir::source
