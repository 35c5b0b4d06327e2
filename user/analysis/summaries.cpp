#include "user/analysis/summaries.hpp"

#include <functional>

#include "user/analysis/estimate.hpp"
#include "user/common/counter.hpp"

namespace weir::analysis {

namespace {

/// Adds structs that hold nothing but 64-bit counters.
template <typename Counts>
void add_counts(Counts& sum, const Counts& more) {
    using Words = std::array<std::uint64_t, sizeof(Counts) / sizeof(std::uint64_t)>;
    auto words = std::bit_cast<Words>(sum);
    std::ranges::transform(words, std::bit_cast<Words>(more), words.begin(), std::plus{});
    sum = std::bit_cast<Counts>(words);
}

void merge_ports(port_sample& sum, const port_sample& more) {
    for (int i = 0; i < SAMPLED_PORTS; ++i) {
        const Counter& traffic = more.traffic[i];
        const bool known = std::ranges::count(sum.ids, more.ids[i]) > 0;
        if (known || traffic.packets > std::ranges::min(sum.traffic, {}, &Counter::packets).packets)
            port_sample_add(&sum, more.ids[i], traffic.packets, traffic.bytes);
    }
}

bool gets_few_answers(const host_summary& summary) {
    return summary.sent.attempts > 0 &&
           (mostly_unanswered(estimate(summary.tried_peers), estimate(summary.answered_peers)) ||
            mostly_unanswered(estimate(summary.tried_ports), estimate(summary.answered_ports)));
}

std::uint64_t priority_of(const host_summary& summary) {
    constexpr std::uint64_t scanner_factor = 64;
    return summary.flows * (gets_few_answers(summary) ? scanner_factor : 1);
}

} // namespace

host_summary SummaryTraits::blank(const HostKey& host) {
    host_summary summary{.family = static_cast<std::uint32_t>(host.version)};
    std::memcpy(summary.address, host.address().bytes.data(), sizeof summary.address);
    return summary;
}

void merge_summary(host_summary& sum, const host_summary& more) {
    sum.tried_by |= more.tried_by;
    sum.called_by |= more.called_by;
    sum.flows += more.flows;
    if (more.sent.attempts > 0)
        std::memcpy(sum.target, more.target, sizeof sum.target);
    add_counts(sum.sent, more.sent);
    add_counts(sum.received, more.received);
    merge_ports(sum.sent_ports, more.sent_ports);
    merge_ports(sum.received_ports, more.received_ports);

    constexpr std::size_t first = offsetof(host_summary, peers);
    constexpr std::size_t size = sizeof(host_summary) - first;
    merge_registers({reinterpret_cast<std::uint8_t*>(&sum) + first, size},
                    {reinterpret_cast<const std::uint8_t*>(&more) + first, size});
}

void prune_summaries(SummaryTable& summaries, std::size_t limit) {
    if (summaries.size() <= limit)
        return;
    std::vector<std::pair<std::uint64_t, std::size_t>> priorities;
    for (std::size_t i = 0; i < summaries.size(); ++i)
        priorities.emplace_back(priority_of(summaries[i]), i);
    std::ranges::nth_element(priorities, priorities.begin() + static_cast<std::ptrdiff_t>(limit),
                             std::greater{});

    SummaryTable kept;
    kept.reserve(limit);
    for (const auto& priority : std::span(priorities).first(limit)) {
        const host_summary& summary = summaries[priority.second];
        kept.entry(SummaryTraits::key(summary)) = summary;
    }
    summaries = std::move(kept);
}

} // namespace weir::analysis
