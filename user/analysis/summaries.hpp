#pragma once

#include "user/analysis/keys.hpp"

namespace weir::analysis {

struct SummaryTraits {
    using Key = HostKey;
    using Entry = host_summary;
    static std::uint32_t hash(const Key& host) { return host.hash(); }
    static Key key(const Entry& summary) { return HostKey::of(summary.family, summary.address); }
    static Entry blank(const Key& host);
};

using SummaryTable = FlatTable<SummaryTraits>;

void merge_summary(host_summary& sum, const host_summary& more);

/// Keeps `limit` summaries at most: those with most flows. Hosts that get few answers may be
/// scanners, so their flows count many times.
void prune_summaries(SummaryTable& summaries, std::size_t limit);

/// Whether so few of the things tried were answered that lost rows cannot explain it.
inline bool mostly_unanswered(std::uint64_t tried, std::uint64_t answered) {
    return tried > 0 && tried >= 3 * answered;
}

} // namespace weir::analysis
