// Incidents, events, drops and gaps as the rows of one log, and the choice of the rows to show.
#pragma once

#include "user/history/reader.hpp"

namespace weir::web {

struct LogEntry {
    /// Entries of the same second are shown in this order.
    enum class Type { incident, trigger, drops, gap, event };

    Type type = Type::event;
    std::int64_t start = 0, end = 0; ///< In Unix seconds. An open incident ends with its last sign.
    bool is_open = false;
    std::string kind;
    std::string subject;    ///< Entries with the same kind and subject count as repeats.
    std::string text, file; ///< The text ends where the name of the capture would stand.
    std::uint64_t incident_id = 0;
    std::vector<Network> hosts; ///< An incident's suspect, or a trigger's culprits and victims.
    std::uint64_t packets = 0;  ///< Those of an incident, or those that were dropped.
    std::size_t repeats = 0;    ///< How many repeats a page shows as this one entry.

    [[nodiscard]] bool is_about(const Network& network) const {
        return std::ranges::any_of(hosts, [&](auto& host) { return host.overlaps(network); });
    }
};

using Log = std::vector<LogEntry>;

/// A class of the style sheet.
inline const char* mark_of(LogEntry::Type type) {
    constexpr std::array marks{"alarm", "trigger", "drops", "gap", ""};
    return marks.at(static_cast<std::size_t>(type));
}

LogEntry entry_for(const Row& incident);
LogEntry entry_for(const Event& event);

/// Reads the log of any hour, day or week from the history.
class LogReader {
public:
    /// Reads the drops and gaps in `range`. `since_then` is the gap that a stopped sensor leaves.
    LogReader(const history::Reader& history, history::TimeRange range,
              std::optional<Gap> since_then);

    /// The entries that reach into that time, oldest first. Drops in adjacent periods are one
    /// entry.
    [[nodiscard]] Log between(std::int64_t since, std::int64_t until) const;

private:
    const history::Reader& history_;
    Log losses_; ///< The drops and gaps.
};

/// Lets the largest entry about each suspect or trigger stand for the others. An incident that is
/// still open keeps its own row.
Log without_repeats(const Log& log);

/// Chooses up to `most` entries of each type, so that a night of scans hides no trigger and no gap.
/// The kinds of a type take turns, and each gets a row even if that makes more than `most`. Within
/// a kind, suspects at `home` come first, and then the largest. The result is oldest first.
Log most_notable(const Log& log, std::size_t most, const std::vector<Network>& home);

} // namespace weir::web
