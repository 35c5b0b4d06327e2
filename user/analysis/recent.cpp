#include "user/analysis/recent.hpp"

#include "user/analysis/attribution_store.hpp"
#include "user/analysis/findings.hpp"
#include "user/analysis/flow_store.hpp"
#include "user/analysis/service_store.hpp"

namespace weir::analysis {

namespace {

// These rows fill any screen, and 120 such samples fit the limit on memory, or 80 on a small
// machine.
std::size_t thinned_rows() {
    return sized_for_machine(std::size_t{1024}, 256);
}

std::size_t thinned_summaries() {
    return sized_for_machine(std::size_t{512});
}

constexpr std::size_t dense_rows = 65536;

using analysis::memory_of;

std::size_t memory_of(const Sample& sample) {
    std::size_t bytes = sizeof sample + sample.flows.size() * sizeof(Flow) + sample.packed.bytes() +
                        sample.summaries.capacity() * sizeof(host_summary) +
                        memory_of(sample.services) + memory_of(sample.findings) +
                        sample.incidents.size() * sizeof(Incident) +
                        sample.networks.size() * sizeof(Exchange);
    constexpr std::size_t usual_text = 128;
    const auto& [sites, processes, attributed] = sample.attributions;
    bytes +=
        attributed.size() * sizeof(Attribution) + (sites.size() + processes.size()) * usual_text;
    for (const SetSample& set : sample.sets)
        bytes += sizeof set + set.lines.size() * sizeof(Counter);
    for (const Flood& flood : sample.floods)
        bytes += sizeof flood + flood.sample.size() * sizeof(SampledFlow);
    return bytes;
}

/// Whether thinning would free enough to be worth the loss.
bool is_thick(const Sample& sample) {
    return sample.rows() > 2 * thinned_rows() || sample.summaries.size() > thinned_summaries();
}

bool is_dense(const Sample& sample) {
    return sample.rows() > dense_rows;
}

/// A copy of all that viewers need, but for the flows and what goes with them.
std::shared_ptr<Sample> without_flows(const Sample& sample) {
    return std::make_shared<Sample>(Sample{.config = sample.config,
                                           .start = sample.start,
                                           .length = sample.length,
                                           .replayed = sample.replayed,
                                           .clock_steps = sample.clock_steps,
                                           .sources = sample.sources,
                                           .local_networks = sample.local_networks,
                                           .totals = sample.totals,
                                           .sets = sample.sets,
                                           .fixed = sample.fixed,
                                           .irc = sample.irc,
                                           .devices = sample.devices,
                                           .networks = sample.networks,
                                           .services = sample.services,
                                           .findings = sample.findings,
                                           .incidents = sample.incidents,
                                           .faults = sample.faults,
                                           .events = sample.events,
                                           .warnings = sample.warnings});
}

/// For a sample of which nothing was folded.
SamplePtr packed(const Sample& sample) {
    const std::shared_ptr<Sample> copy = without_flows(sample);
    copy->flows = copy->packed.add(sample.flows);
    copy->unattributed = sample.unattributed;
    copy->attributions = sample.attributions;
    return copy;
}

/// In a dense sample it folds only the flood's flows, if that leaves few enough rows.
std::shared_ptr<Sample> thinned(const Sample& sample) {
    std::vector<Flow> unpacked;
    if (sample.packed.size() > 0)
        sample.packed.unpack(unpacked = sample.flows);
    const std::span<const Flow> flows = unpacked.empty() ? sample.flows : unpacked;

    FlowStore store{.summary_limit = thinned_summaries()};
    store.add_folded(sample);
    // The estimate of the rows that are left is rough, so it gets a margin.
    if (sample.lost_others || !is_dense(sample) || !store.isolate(flows, 2 * dense_rows))
        store.fold(flows, thinned_rows());
    else if (store.rows.size() > dense_rows)
        store.fold({}, thinned_rows());
    prune_summaries(store.summaries, thinned_summaries());

    std::shared_ptr<Sample> copy = without_flows(sample);
    copy->attributions =
        analysis::thinned(sample.attributions, std::max(store.rows.size(), thinned_rows()));
    copy->flows = store.rows.release();
    copy->unattributed = store.unattributed;
    copy->folded = store.folded;
    copy->summaries.assign(store.summaries.entries().begin(), store.summaries.entries().end());
    copy->floods = std::move(store.floods);
    copy->lost_others = store.lost_others;
    return copy;
}

} // namespace

std::shared_ptr<Sample> thinned_if_flooded(const Sample& sample) {
    return sample.lost_others && is_thick(sample) ? thinned(sample) : nullptr;
}

SamplePtr thinned_if_dense(SamplePtr sample) {
    return is_dense(*sample) ? thinned(*sample) : std::move(sample);
}

RecentSamples::RecentSamples()
    : span_(std::chrono::seconds(120)), whole_span_(std::chrono::seconds(10)),
      memory_limit_(sized_for_machine(std::size_t{128} << 20)) {}

RecentSamples::RecentSamples(Duration span, std::size_t memory_limit)
    : span_(span), memory_limit_(memory_limit) {}

void RecentSamples::add(SamplePtr sample) {
    if (SamplePtr thin = thinned_if_flooded(*sample))
        sample = std::move(thin);
    else if (!sample->folded && sample->packed.size() == 0 && is_thick(*sample))
        sample = packed(*sample);
    const Time end = sample->steady_end();
    samples_.push_back(std::move(sample));

    // Samples from the future are those of an earlier sensor, whose clock was ahead.
    const auto is_stale = [&](const Sample& old) {
        return old.steady_start() + old.length / 2 < end - span_ || old.steady_start() > end;
    };
    while (samples_.size() > 1 && is_stale(*samples_.front()))
        samples_.pop_front();
    thin_to_fit(is_dense);
    thin_to_fit(is_thick);
    while (samples_.size() > 1 && limited_memory() > memory_limit_)
        samples_.pop_front();
}

bool RecentSamples::stays_whole(const Sample& sample) const {
    return !sample.folded &&
           sample.steady_start() + sample.length / 2 > samples_.back()->steady_end() - whole_span_;
}

std::size_t RecentSamples::limited_memory() const {
    std::size_t memory = 0;
    for (const SamplePtr& sample : samples_)
        memory += stays_whole(*sample) ? 0 : memory_of(*sample);
    return memory;
}

void RecentSamples::thin_to_fit(bool (*may_thin)(const Sample&)) {
    std::size_t memory = limited_memory();
    for (SamplePtr& sample : samples_) {
        if (memory <= memory_limit_)
            return;
        if (!may_thin(*sample) || stays_whole(*sample))
            continue;
        memory -= memory_of(*sample);
        sample = thinned(*sample);
        memory += memory_of(*sample);
    }
}

} // namespace weir::analysis
