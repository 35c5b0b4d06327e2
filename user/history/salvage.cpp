#include "user/history/salvage.hpp"

#include <set>

#include <fmt/format.h>

#include "user/common/disk.hpp"
#include "user/history/damage.hpp"
#include "user/history/schema.hpp"

namespace weir::history {
namespace {

struct SalvagedTable {
    const char* name;
    const char* key = "start"; ///< The column that has the start of a period.
};

/// The disk may not have room for all tables, so the small and valuable ones come first.
constexpr std::array<SalvagedTable, 7> salvaged_tables{{{"incidents", "period"},
                                                        {"events"},
                                                        {"sums"},
                                                        {"arrivals"},
                                                        {"periods"},
                                                        {"reports"},
                                                        {"digests"}}};

bool has_table(const Database& database, const SalvagedTable& table) {
    return database.integer("SELECT count(*) FROM sqlite_master WHERE name = ?", table.name) > 0;
}

/// The starts of periods and sums that any table still tells of, the latest first.
std::set<std::int64_t, std::greater<>> readable_starts(const Database& source) {
    std::set<std::int64_t, std::greater<>> starts;
    for (const char* table : {"periods", "reports", "arrivals", "sums", "events"})
        try {
            for (Statement rows = source.query(fmt::format("SELECT start FROM {}", table));
                 rows.next();)
                starts.insert(rows.integer(0));
        } catch (const Error&) { // NOLINT(*-empty-catch): the other tables fill in the rest.
        }
    return starts;
}

/// Returns false if it met damage. Throws DiskFullError.
bool copy_rows(Statement rows, Database& target, const SalvagedTable& table) {
    constexpr int rows_in_transaction = 8; // Digests are large, and the log must stay small.
    std::string places = "?";
    for (int column = 1; column < rows.columns(); ++column)
        places += ", ?";
    Statement insert =
        target.query(fmt::format("INSERT OR IGNORE INTO {} VALUES ({})", table.name, places));
    bool has_row = false;
    const auto advance = [&] {
        has_row = false;
        return survives([&] { has_row = rows.next(); });
    };
    bool is_sound = advance();
    while (has_row) {
        require_room(target.path(), DiskUse::report, Disk::block_size);
        target.transaction([&] {
            for (int count = 0; has_row && count < rows_in_transaction; ++count) {
                insert.with_row_of(rows).run();
                is_sound = advance();
            }
        });
    }
    return is_sound;
}

// A scan ends at the first damaged page. The rows beyond it are then asked for one period at a
// time.
void copy_table(const Database& source, Database& target, const SalvagedTable& table) {
    if (copy_rows(source.query(fmt::format("SELECT * FROM {} ORDER BY rowid DESC", table.name)),
                  target, table))
        return;
    const std::string of_period = fmt::format("FROM {} WHERE {} = ?", table.name, table.key);
    for (const std::int64_t start : readable_starts(source))
        if (target.integer("SELECT count(*) " + of_period, start) == 0)
            copy_rows(source.query("SELECT * " + of_period, start), target, table);
}

} // namespace

void salvage(const std::string& damaged, const std::string& path) {
    const Database source = Database::open_to_read(damaged, history_schema);
    if (source.is_blank())
        return;
    // The copy has the same version, and is upgraded when the sensor opens it.
    Database target = Database::open_to_write(
        path, {history_schema.application_id, history_schema.versions.first(source.version())});
    target.execute("PRAGMA wal_autocheckpoint = 64"); // 256 KiB, which even a small disk can spare.
    for (const SalvagedTable& table : salvaged_tables)
        try {
            if (has_table(target, table))
                copy_table(source, target, table);
        } catch (const DiskFullError&) {
            throw;
        } catch (
            const Error&) { // NOLINT(*-empty-catch): the damage may be that this table is gone.
        }
}

} // namespace weir::history
