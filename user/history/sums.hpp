// The table `sums`, which has a digest for each hour and each day, and outlasts the periods.
//
// A sum lists its periods. So a reader knows exactly which time it stands for, and no period counts
// twice, even if it is read from a file again after it has expired.
#pragma once

#include "user/history/database.hpp"
#include "user/history/digest.hpp"

namespace weir::history {

/// What a list of hours or days shows of each.
struct Overview {
    Counter traffic{};
    std::uint64_t dropped = 0, suspects = 0, worm_hosts = 0, periods = 0;
    Duration counted{};
};

Overview overview_of(const Report& sum, std::uint64_t periods);

struct SumHeading {
    Overview overview;
    std::vector<Period> periods; ///< In order, and at least one.
};

struct PackedSum {
    Duration length{};
    SumHeading heading;
    DigestedReport digest;
    std::string means; ///< From FiveMinuteMeans. Empty if it comes from summaries.db.
};

/// Replaces any sum of the same hour or day. Throws DiskFullError if it would use reserved room.
void write_sum(Database& database, PackedSum sum);

std::string pack_sum_heading(Duration length, Time start, const SumHeading& heading);
/// Throws DamagedError.
SumHeading unpack_sum_heading(Duration length, Time start, std::string_view packed);
/// The heading of the hour or day that begins at `start`, if it has a sum. Throws DamagedError.
std::optional<SumHeading> sum_heading(const Database& database, Duration length, Time start);

/// `period` is the start of the period that reported the events or incidents.
void write_events(Database& database, std::span<const Event> events, std::int64_t period);
void write_incidents(Database& database, std::span<const Row> incidents, std::int64_t period);

} // namespace weir::history
