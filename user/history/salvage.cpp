#include "user/history/salvage.hpp"

#include <cstdio>
#include <filesystem>
#include <set>

#include <fmt/format.h>
#include <fnmatch.h>

#include "user/common/disk.hpp"
#include "user/history/schema.hpp"

namespace weir::history {
namespace {

namespace fs = std::filesystem;

/// A failing disk may damage each new file in turn, and the copies must not pile up.
constexpr std::size_t most_set_aside = 3;

/// The log comes first: left behind by a kill, it would be replayed into the new file.
constexpr std::array side_files{"-wal", "-shm", "-journal", ""};

std::string set_aside_prefix(const std::string& path) {
    constexpr std::size_t longest_stem = 200; // Leaves room for the suffixes within NAME_MAX.
    return path.substr(0, path.rfind('/') + 1 + longest_stem) + ".damaged-";
}

/// Oldest first. A file that an operator has given another name is not among them.
std::vector<std::string> set_aside_from(const std::string& path) {
    const fs::path prefix = fs::absolute(set_aside_prefix(path));
    const std::string stem = prefix.filename();
    std::vector<std::string> found;
    std::error_code error;
    for (fs::directory_iterator entry(prefix.parent_path(), error), end; !error && entry != end;
         entry.increment(error))
        if (const std::string name = entry->path().filename();
            name.starts_with(stem) &&
            fnmatch("+([0-9])T+([0-9])Z?(-+([0-9]))", &name[stem.size()], FNM_EXTMATCH) == 0)
            found.push_back(set_aside_prefix(path) + name.substr(stem.size()));
    std::ranges::sort(found);
    return found;
}

bool remove_with_side_files(const std::string& name) {
    bool removed = false;
    for (const char* suffix : side_files)
        removed = std::remove((name + suffix).c_str()) == 0;
    return removed;
}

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

std::string set_aside(const std::string& path) {
    const std::vector<std::string> earlier = set_aside_from(path);
    const std::string usual = set_aside_prefix(path) + file_stamp(std::chrono::system_clock::now());
    std::string name = usual;
    for (int serial = 2; std::ranges::count(earlier, name) > 0; ++serial)
        name = fmt::format("{}-{}", usual, serial);

    for (const char* suffix : side_files)
        if (std::rename((path + suffix).c_str(), (name + suffix).c_str()) != 0 && errno != ENOENT &&
            errno != ENAMETOOLONG)
            throw SystemError("cannot set aside the damaged " + path);
    for (std::size_t oldest = 0; oldest + most_set_aside <= earlier.size(); ++oldest)
        remove_with_side_files(earlier[oldest]);
    return name;
}

std::optional<std::string> remove_oldest_set_aside(const std::string& path) {
    for (const std::string& name : set_aside_from(path))
        if (remove_with_side_files(name))
            return name;
    return std::nullopt;
}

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
            if (target.integer("SELECT count(*) FROM sqlite_master WHERE name = ?", table.name) > 0)
                copy_table(source, target, table);
        } catch (const DiskFullError&) {
            throw;
        } catch (const Error&) { // NOLINT(*-empty-catch): damage may have taken the table away.
        }
}

} // namespace weir::history
