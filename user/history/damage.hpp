// Reads stored rows and checks them. Damage is told with its time, and costs only the row that it
// is in, because the history holds most things twice: a period's heading and its digest can both be
// made again from its report.
#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "user/history/blob.hpp"
#include "user/history/packing.hpp"
#include "user/history/period.hpp"

namespace weir::history {

/// Is told of damage, in a sentence that names the file and the time.
using Warn = std::function<void(std::string_view)>;

/// "PATH is damaged: the PART of TIME cannot be read"
std::string damage_text(const Database& database, std::string_view part, std::int64_t time);

/// Runs `work`, and returns false if it throws DamagedError. It gives no warning.
bool survives(const std::invocable auto& work) {
    try {
        work();
        return true;
    } catch (const DamagedError&) {
        return false;
    }
}

/// Has `decode` read the row that `query` gives for `start`. Throws DamagedError if there is none.
/// It leaves no query open: a reader that waits on a pager would make the sensor's log grow for
/// ever.
void read_one(Statement& query, std::int64_t start, const auto& decode) {
    const std::unique_ptr<Statement, void (*)(Statement*)> closer(
        &query, [](Statement* open) { open->with(); });
    BlobReader::expect(query.with(start).next());
    decode(query);
}

/// Adds a checksum to a heading, which also covers the period's time. It is one more tagged value,
/// so a heading without it is still valid.
std::string sealed_heading(const Period& period, std::string heading);

/// From the columns start, length, heading and layout. Throws DamagedError.
Period checked_period(const Statement& row);

/// From the columns start, size, json and rows, of a report or a digest. Throws DamagedError.
Report checked_report(const Statement& row, Rows rows = Rows::all);

/// From the JSON in the table `incidents`. Throws DamagedError.
Row checked_incident(std::string_view json);

/// The number of periods in the digest that begins at `start`. Throws DamagedError if that digest
/// is missing, or if another number of periods name it.
std::size_t periods_in_digest(const Database& database, std::int64_t start);

} // namespace weir::history
