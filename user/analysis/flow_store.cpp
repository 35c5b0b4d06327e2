#include "user/analysis/flow_store.hpp"

#include <bit>
#include <functional>
#include <iterator>
#include <memory>
#include <random>

#include "bpf/census.h"
#include "user/analysis/estimate.hpp"
#include "user/analysis/keys.hpp"

namespace weir::analysis {

const std::array<std::uint64_t, 4> hash_seeds = []() noexcept {
    std::random_device device;
    std::array<std::uint64_t, 4> seeds{};
    for (std::uint64_t& seed : seeds)
        seed = std::uint64_t{device()} << 32 | device();
    return seeds;
}();

namespace {

constexpr std::size_t flood_limit = 64;
constexpr unsigned sightings_for_summary = 3;

/// Counts how often each host was seen. Most of a flood's hosts come only once, so a host gets just
/// four bytes: a part of its hash, and the count.
class Sightings {
public:
    static constexpr unsigned most = 255;

    explicit Sightings(std::size_t hosts) : slots_(std::bit_ceil(hosts + hosts / 4 + 1)) {}

    /// Takes a host's hash or its place.
    void prefetch(std::uint64_t hash) const { __builtin_prefetch(&slots_[hash & mask()]); }

    /// Returns where the host's count is kept.
    std::uint32_t add(std::uint64_t hash, unsigned times = 1) {
        const std::uint32_t tag = static_cast<std::uint32_t>(hash >> 32) & ~most;
        std::size_t at = hash & mask();
        while (slots_[at] != 0 && (slots_[at] & ~most) != tag)
            at = (at + 1) & mask();
        const unsigned before = count(at);
        const unsigned after = std::min(before + times, most);
        slots_[at] = tag | after;
        --hosts_seen_[before];
        ++hosts_seen_[after];
        return at;
    }

    [[nodiscard]] unsigned count(std::uint32_t place) const { return slots_[place] & most; }

    /// The lowest count, from `least` up, that no more than `hosts` have reached; or else `most`.
    [[nodiscard]] unsigned threshold_for(std::size_t hosts, unsigned least) const {
        std::size_t passing = hosts_seen_[most];
        unsigned threshold = most;
        while (threshold > least && (passing += hosts_seen_[threshold - 1]) <= hosts)
            --threshold;
        return threshold;
    }

private:
    [[nodiscard]] std::size_t mask() const { return slots_.size() - 1; }

    std::vector<std::uint32_t> slots_;
    std::array<std::uint32_t, most + 1> hosts_seen_{}; ///< By count; the first means nothing.
};

/// One round of folding, over the rows that a store had and those that it is being given.
class Folding {
public:
    Folding(FlowStore& store, std::span<const Flow> more)
        : store_(store), old_(store.rows.release()), more_(more),
          sightings_(2 * size() + store.summaries.size()) {
        survey();
    }

    /// Keeps the rows of the `keep` heaviest flows.
    void keep_heaviest(std::size_t keep) {
        // Among equals the older row stays, which gives a slow flow time to grow.
        const std::uint32_t cutoff = bytes_at_rank(keep);
        std::size_t ties = keep - std::ranges::count_if(notes_, [&](const Note& note) {
                               return note.bytes > cutoff;
                           });
        store_.rows.reserve(keep);
        for (std::size_t i = 0; i < size(); ++i) {
            const std::uint32_t bytes = notes_[i].bytes;
            if (bytes < cutoff || (bytes == cutoff && ties == 0))
                continue;
            ties -= bytes == cutoff ? 1 : 0;
            keep_row(i);
        }
    }

    /// Keeps the rows of all flows but the light ones of those floods.
    void keep_all_but(const flood_keys& floods) {
        for (std::size_t i = 0; i < size(); ++i)
            if (const auto light = light_slot(flow(i));
                !light || flood_of(&floods, &*light, true) == MAX_FLOODS)
                keep_row(i);
    }

    /// Folds the flows that were not kept, and shows each to `on_folded`.
    void finish(const auto& on_folded) {
        const unsigned threshold =
            sightings_.threshold_for(2 * store_.summary_limit, sightings_for_summary);
        for (std::size_t i = 0; i < size(); ++i) {
            if (const std::size_t ahead = i + 2 * prefetch_distance; ahead < size()) {
                sightings_.prefetch(notes_[ahead].source);
                sightings_.prefetch(notes_[ahead].destination);
                prefetch_for_settling(i + prefetch_distance, threshold);
            }
            if (!notes_[i].kept && settle(flow(i), notes_[i], threshold))
                on_folded(flow(i));
        }
    }

private:
    struct Note {
        std::uint32_t source, destination; ///< Places in sightings_.
        std::uint32_t bytes;
        bool kept;
    };

    [[nodiscard]] std::size_t size() const { return old_.size() + more_.size(); }
    [[nodiscard]] const Flow& flow(std::size_t i) const {
        return i < old_.size() ? old_[i] : more_[i - old_.size()];
    }

    void survey() {
        for (const host_summary& summary : store_.summaries.entries())
            sightings_.add(SummaryTraits::key(summary).hash(), Sightings::most);
        reserve_table(notes_, size());
        for (std::size_t first = 0; first < size(); first += prefetch_distance)
            survey_batch(first, std::min(prefetch_distance, size() - first));
    }

    void survey_batch(std::size_t first, std::size_t count) {
        std::array<std::array<std::uint64_t, 2>, prefetch_distance> hashes{};
        for (std::size_t i = 0; i < count; ++i) {
            const Flow& row = flow(first + i);
            hashes[i] = {HostKey::source(row).hash(), HostKey::destination(row).hash()};
            sightings_.prefetch(hashes[i][0]);
            sightings_.prefetch(hashes[i][1]);
        }
        for (std::size_t i = 0; i < count; ++i) {
            const auto bytes = std::min<std::uint64_t>(flow(first + i).tally.bytes, UINT32_MAX);
            notes_.push_back({sightings_.add(hashes[i][0]), sightings_.add(hashes[i][1]),
                              static_cast<std::uint32_t>(bytes), false});
        }
    }

    void keep_row(std::size_t i) {
        notes_[i].kept = true;
        store_.rows.entry(flow(i).key).tally += flow(i).tally;
    }

    [[nodiscard]] std::uint32_t bytes_at_rank(std::size_t rank) const {
        if (rank >= size())
            return 0;
        std::vector<std::uint32_t> bytes(size());
        std::ranges::transform(notes_, bytes.begin(), &Note::bytes);
        std::ranges::nth_element(bytes, bytes.begin() + static_cast<std::ptrdiff_t>(rank),
                                 std::greater{});
        return bytes[rank];
    }

    void prefetch_for_settling(std::size_t i, unsigned threshold) const {
        const unsigned source = sightings_.count(notes_[i].source);
        const unsigned destination = sightings_.count(notes_[i].destination);
        if (std::min(source, destination) > 1)
            store_.rows.prefetch(flow(i).key);
        if (source >= threshold)
            store_.summaries.prefetch_entry(SummaryTable::hash_of(HostKey::source(flow(i))));
        if (destination >= threshold)
            store_.summaries.prefetch_entry(SummaryTable::hash_of(HostKey::destination(flow(i))));
    }

    /// Folds the flow and returns true, unless another piece of it has kept a row to add it to.
    bool settle(const Flow& flow, const Note& note, unsigned threshold) {
        const unsigned source = sightings_.count(note.source);
        const unsigned destination = sightings_.count(note.destination);
        // A flow with a host that was seen only once has no other piece, which saves the lookup.
        if (Flow* row = std::min(source, destination) > 1 ? store_.rows.find(flow.key) : nullptr) {
            row->tally += flow.tally;
            return false;
        }
        if (!store_.folded)
            store_.folded.emplace();
        if (flow.is_ip()) {
            store_.unattributed += flow.traffic();
            sketch_add(store_.folded->registers, FLOW_SKETCH_BITS, flow_hash(&flow.key));
        }
        SummaryTable& summaries = store_.summaries;
        if (source >= threshold)
            summary_add_sent(&summaries.entry(HostKey::source(flow)), &flow.key, &flow.tally);
        if (destination >= threshold)
            summary_add_received(&summaries.entry(HostKey::destination(flow)), &flow.key,
                                 &flow.tally);
        return true;
    }

    FlowStore& store_;
    std::vector<Flow> old_;
    std::span<const Flow> more_;
    Sightings sightings_;
    std::vector<Note> notes_;
};

/// The table may grow by half beyond its limit, so that pruning is rare.
void bound_summaries(FlowStore& store) {
    if (store.summaries.size() > store.summary_limit + store.summary_limit / 2)
        prune_summaries(store.summaries, store.summary_limit);
}

/// The floods that have a large share of these flows, and about how many flows are not theirs.
std::pair<flood_keys, std::size_t> floods_among(std::span<const Flow> rows,
                                                std::span<const Flow> more) {
    const auto chosen = std::make_unique<census>();
    for (std::size_t place = 0; place < CENSUS_SIZE; ++place) {
        const std::size_t i = mix64(place + 1) % (rows.size() + more.size());
        const Flow& flow = i < rows.size() ? rows[i] : more[i - rows.size()];
        chosen->flows[place] = light_slot(flow).value_or(slot{});
    }
    flood_keys floods{};
    const std::size_t left = find_floods(chosen.get(), &floods);
    return {floods, (rows.size() + more.size()) * left / CENSUS_SIZE};
}

/// A record for each of some floods.
class FloodRecords {
public:
    explicit FloodRecords(const flood_keys& keys) : keys_(keys) {
        for (const flood_key& key : std::span(keys.keys, keys.count))
            records_.emplace_back(key, FLOOD_SAMPLES, mix64(1) | 1);
    }

    /// Adds the flow and returns true, if it is a light flow of one of the floods.
    bool add(const Flow& flow) {
        const std::optional<slot> light = light_slot(flow);
        if (!light)
            return false;
        const std::uint32_t number = flood_of(&keys_, &*light, true);
        if (number < MAX_FLOODS)
            records_[number].add(*light, true);
        return number < MAX_FLOODS;
    }

    [[nodiscard]] std::vector<FloodRecord> finish() {
        std::erase_if(records_, std::mem_fn(&FloodRecord::empty));
        return std::move(records_);
    }

private:
    const flood_keys& keys_;
    std::vector<FloodRecord> records_;
};

void merge_flood(Flood& sum, const Flood& more) {
    merge_summary(sum.summary, more.summary);
    merge_registers(sum.peers, more.peers);
    sum.l3_bytes += more.l3_bytes;
    std::vector<SampledFlow> all = std::exchange(sum.sample, {});
    all.insert(all.end(), more.sample.begin(), more.sample.end());
    std::ranges::sort(all, std::greater{}, &SampledFlow::priority);
    for (const SampledFlow& each : all) {
        if (!sum.sample.empty() && sum.sample.back().flow.key == each.flow.key)
            sum.sample.back().flow.tally += each.flow.tally;
        else if (sum.sample.size() < FLOOD_SAMPLES)
            sum.sample.push_back(each);
    }
}

void add_flood(FlowStore& store, const Flood& flood) {
    const auto known = std::ranges::find_if(store.floods, [&](const Flood& old) {
        return std::memcmp(&old.key, &flood.key, sizeof flood.key) == 0;
    });
    if (known != store.floods.end())
        merge_flood(*known, flood);
    else if (store.floods.size() < flood_limit)
        store.floods.push_back(flood);
    else
        store.lost_others = true;
}

} // namespace

std::vector<Network> FlowStore::flood_networks() const {
    std::vector<Network> all;
    std::vector<Network> widest;
    std::ranges::transform(floods, std::back_inserter(all), &Flood::network);
    std::ranges::sort(all); // A network comes right before those within it.
    for (const Network& network : all)
        if (widest.empty() || !widest.back().contains(network.address))
            widest.push_back(network);
    return widest;
}

std::span<const Flow> FlowStore::add_rows(std::span<const Flow> flows, std::size_t limit) {
    // A flow's hash is worked out once, for its two prefetches and its look-up.
    std::array<std::uint32_t, 2 * prefetch_distance> hashes{};
    const auto hash_at = [&](std::size_t i) -> std::uint32_t& { return hashes[i % hashes.size()]; };
    for (std::size_t i = 0; i < std::min(hashes.size(), flows.size()); ++i)
        hash_at(i) = FlowTable::hash_of(flows[i].key);
    for (std::size_t i = 0; i < flows.size(); ++i) {
        if (rows.size() >= limit && rows.find(flows[i].key) == nullptr)
            return flows.subspan(i);
        rows[rows.place(flows[i].key, hash_at(i))].tally += flows[i].tally;
        rows.prefetch_entry(hash_at(i + prefetch_distance));
        if (i + hashes.size() < flows.size())
            rows.prefetch_index(hash_at(i) = FlowTable::hash_of(flows[i + hashes.size()].key));
    }
    return {};
}

void FlowStore::add_folded(const Sample& sample) {
    unattributed += sample.unattributed;
    if (!sample.folded)
        return;
    if (!folded)
        folded.emplace();
    merge_registers(folded->registers, sample.folded->registers);
    for (const host_summary& summary : sample.summaries)
        merge_summary(summaries.entry(SummaryTraits::key(summary)), summary);
    bound_summaries(*this);
    for (const Flood& flood : sample.floods)
        add_flood(*this, flood);
    lost_others |= sample.lost_others;
}

bool FlowStore::isolate(std::span<const Flow> flows, std::size_t most_left) {
    const auto [found, left] = floods_among(rows.entries(), flows);
    if (found.count == 0 || left > most_left)
        return false;
    isolated = found;
    FloodRecords records(isolated);
    Folding folding(*this, flows);
    folding.keep_all_but(isolated);
    folding.finish([&](const Flow& flow) { records.add(flow); });
    bound_summaries(*this);
    for (const FloodRecord& record : records.finish())
        add_flood(*this, record.finish());
    return true;
}

std::vector<Flow> FlowStore::fold_isolated(std::span<const Flow> flows) {
    FloodRecords records(isolated);
    std::vector<Flow> others;
    for (const Flow& flow : flows)
        if (!records.add(flow))
            others.push_back(flow);

    Sample part;
    for (const FloodRecord& record : records.finish())
        part.unattributed += part.add_flood(record).traffic();
    add_folded(part);
    return others;
}

void FlowStore::fold(std::span<const Flow> flows, std::size_t keep) {
    Folding folding(*this, flows);
    folding.keep_heaviest(keep);
    folding.finish([this](const Flow&) { lost_others = true; });
    bound_summaries(*this);
}

} // namespace weir::analysis
