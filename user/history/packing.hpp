// A report as the history holds it. The rows of lists that name hosts are most of it, and are kept
// in a form that can be searched without being read. The rest is JSON.
//
// Each row is checked as it is read. Damage costs only the row that it is in, because the history
// holds most things twice: a period's heading and its digest can both be made again from its
// report.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "user/history/blob.hpp"

namespace weir::history {

/// Which rows a reader needs. It may be given more.
enum class Rows { all, without_traffic, verdicts };

/// Adds a checksum, since SQLite has none and any bytes would pass for counts.
std::string sealed(std::string bytes);
/// Checks it and takes it off. Throws DamagedError.
std::string_view unsealed(std::string_view bytes);

struct PackedReport {
    std::int64_t size = 0; ///< Of the JSON, before zlib.
    std::string json, rows;
};

PackedReport pack_report(Report report);
/// Throws DamagedError.
Report unpack_report(std::int64_t size, std::string_view json, std::string_view rows,
                     Rows wanted = Rows::all);

/// What a report about some hosts needs besides their rows: the sources, the totals, and which
/// lists are on.
std::string pack_heading(const Report& report);

/// The report about `hosts`, but for its time. Throws DamagedError.
Report unpack_host_report(std::string_view heading, const Network& hosts, std::string_view rows);

/// Adds a checksum to a heading, which also covers the period's time. It is one more tagged value,
/// so a heading without it is still valid.
std::string sealed_heading(const Period& period, std::string heading);

/// From the columns start, length, heading and layout. Throws DamagedError.
Period checked_period(const Statement& row);

/// From the columns start, size, json and rows, of a report or a digest. Throws DamagedError.
Report checked_report(const Statement& row, Rows rows = Rows::all);

/// The report of the period that starts at `start`, if there is one. Throws DamagedError.
std::optional<Report> stored_report(const Database& database, std::int64_t start,
                                    Rows rows = Rows::all);

/// From the JSON in the table `incidents`. Throws DamagedError.
Row checked_incident(std::string_view json);

/// The number of periods in the digest that begins at `start`. Throws DamagedError if that digest
/// is missing, or if another number of periods name it.
std::size_t periods_in_digest(const Database& database, std::int64_t start);

/// Is told of damage, in a sentence that names the file and the time.
using Warn = std::function<void(std::string_view)>;

/// "PATH is damaged: the PART of TIME cannot be read"
std::string damage_text(const Database& database, std::string_view part, std::int64_t time);

} // namespace weir::history
