#include "user/history/store.hpp"

#include <algorithm>
#include <filesystem>
#include <vector>

#include <fmt/format.h>
#include <zlib.h>

#include "user/common/file.hpp"
#include "user/history/host_index.hpp"
#include "user/history/schema.hpp"
#include "user/output/output.hpp"

namespace weir::history {
namespace {

constexpr std::uint64_t page_bytes = 4096;
constexpr std::uint64_t largest_log = 8 << 20;
constexpr std::uint64_t room_for_monlite = 1 << 20;
constexpr auto checkpoint_interval = std::chrono::seconds(10);

/// Measured lengths do not add up to round numbers.
constexpr auto length_slack = std::chrono::milliseconds(100);

std::string deflated(const std::string& text) {
    constexpr int level = 4; // Within a tenth of the best size, several times as fast.
    uLongf size = compressBound(text.size());
    std::string packed(size, '\0');
    if (compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                  reinterpret_cast<const Bytef*>(text.data()), text.size(), level) != Z_OK)
        throw Error("cannot compress a report: out of memory");
    packed.resize(size);
    return packed;
}

/// The log counts towards the limit.
std::uint64_t log_share(std::uint64_t bytes) {
    return std::min(bytes / 4, largest_log);
}

} // namespace

Store::Store(const std::string& path, bool replay)
    : database_(Database::open_to_write(path, history_schema)), replay_(replay) {}

void Store::checkpoint() {
    database_.execute("PRAGMA wal_checkpoint(TRUNCATE)");
}

bool Store::has(Time start) const {
    return database_.integer("SELECT count(*) FROM periods WHERE start = ?", stored_time(start)) >
           0;
}

std::uint64_t Store::room(const Retention& retention) const {
    const std::optional<DiskSpace> disk = disk_space(database_.path());
    if (!disk)
        return retention.bytes;
    std::error_code error;
    std::uint64_t reachable = disk->available;
    for (const char* suffix : {"", "-wal"})
        if (const auto size = std::filesystem::file_size(database_.path() + suffix, error); !error)
            reachable += size;
    // Twice what captures leave free, so that they too have room.
    const std::uint64_t spare = reachable - std::min(reachable / 2, 2 * disk->reserve());
    // When something else fills the disk the history stops growing, but does not make way.
    const std::uint64_t file = std::min(bytes_of("PRAGMA page_count"), disk->size / 2);
    return std::min(retention.bytes, std::max(spare, file + std::min((file + 2) / 3, largest_log)));
}

void Store::add(const Report& report) {
    const std::optional<DiskSpace> disk = disk_space(database_.path());
    if (disk && disk->available < std::min(disk->reserve() / 4, room_for_monlite))
        throw SystemError("cannot write " + database_.path(), ENOSPC);

    const std::int64_t start = stored_time(report.start);
    const std::string json = output::format_report(report, {.format = output::Format::json});
    database_.transaction([&] {
        erase(start);
        database_
            .query("INSERT OR IGNORE INTO arrivals SELECT ifnull(max(elapsed), 0) + max(?, 1), ? "
                   "FROM arrivals",
                   stored_length(report.length), start)
            .run();
        database_
            .query("INSERT INTO periods VALUES (?, ?, ?, ?)", start, stored_length(report.length),
                   Blob{encode_heading(report)}, static_cast<int>(Layout::tagged))
            .run();
        database_
            .query("INSERT INTO reports VALUES (?, ?, ?)", start, json.size(), Blob{deflated(json)})
            .run();
        Statement add_host = database_.query("INSERT INTO hosts VALUES (?, ?, ?)");
        for (const auto& [host, rows] : encode_host_rows(report))
            add_host.with(start, stored_host(host), Blob{rows}).run();
        Statement add_event = database_.query("INSERT INTO events VALUES (?, ?, ?, ?, ?)");
        for (const Event& event : report.events)
            add_event.with(start, stored_time(event.time), event.kind, event.text, event.file)
                .run();
        keep_incidents(report.rows("incidents"), start);
    });

    // This syncs, and lets a copy of history.db without its log be up to date.
    if (const auto now = std::chrono::steady_clock::now();
        now - checkpointed_ > checkpoint_interval) {
        database_.execute("PRAGMA wal_checkpoint(PASSIVE)");
        checkpointed_ = now;
    }
}

void Store::add(std::span<const Row> incidents) {
    database_.transaction([&] {
        keep_incidents(incidents, database_.integer(
                                      "SELECT start FROM arrivals ORDER BY elapsed DESC LIMIT 1"));
    });
}

// A period that had to wait for the disk must not open again what has ended since.
void Store::keep_incidents(std::span<const Row> incidents, std::int64_t period) {
    Statement keep = database_.query(
        "INSERT INTO incidents VALUES (?1, ?2, nullif(?3, -1), ?4, ?5) ON CONFLICT (id) DO UPDATE "
        "SET start = ?2, end = excluded.end, period = ?4, json = ?5 WHERE end IS NULL OR ?3 != -1");
    for (const Row& row : incidents) {
        const Moment& end = row.get<Moment>("end");
        keep.with(row.count("id"), stored_time(row.get<Moment>("start").value_or(Time())),
                  end ? stored_time(*end) : -1, period, output::format_json_row(row))
            .run();
    }
}

// A file's date may be that of any day, so what it finds stored for later days is not old for that.
void Store::remove_expired(const Report& latest, Duration keep) {
    const std::int64_t start = stored_time(latest.start);
    const std::int64_t end = start + stored_length(latest.length);
    while (erase_each(database_.query(
        "SELECT start FROM arrivals WHERE elapsed <= (SELECT max(elapsed) FROM arrivals) - ?1 AND "
        "(+start < ?2 OR (+start > ?3 AND NOT ?4)) ORDER BY elapsed LIMIT 16",
        stored_length(keep - length_slack), std::min(end - stored_length(keep), start), start,
        replay_))) {
    }
}

bool Store::shrink_to(std::uint64_t bytes, const Report& latest) {
    const std::uint64_t file_bytes = bytes - log_share(bytes);
    // The log overshoots its own limit by one transaction.
    const std::uint64_t available =
        disk_space(database_.path()).value_or(DiskSpace{0, bytes}).available;
    const std::uint64_t log_pages = std::min(log_share(bytes), available) / 2 / page_bytes + 1;
    database_.execute(fmt::format("PRAGMA wal_autocheckpoint = {}", log_pages));

    bool removed = false;
    while (bytes_of("PRAGMA page_count") - bytes_of("PRAGMA freelist_count") > file_bytes &&
           erase_each(database_.query(
               "SELECT start FROM arrivals WHERE start != ? ORDER BY elapsed LIMIT 1",
               stored_time(latest.start))))
        removed = true;
    // In steps, since every page that moves passes through the log.
    while (bytes_of("PRAGMA page_count") > file_bytes && bytes_of("PRAGMA freelist_count") > 0 &&
           database_.integer("PRAGMA auto_vacuum") != 0) {
        const std::uint64_t surplus =
            (bytes_of("PRAGMA page_count") - file_bytes - 1) / page_bytes + 1;
        database_.execute(
            fmt::format("PRAGMA incremental_vacuum({})", std::min(surplus, log_pages / 4 + 1)));
    }
    return removed;
}

void Store::erase(std::int64_t start) {
    for (const char* table : {"periods", "reports", "hosts", "events"})
        database_.query(fmt::format("DELETE FROM {} WHERE start = ?", table), start).run();
    database_.query("DELETE FROM incidents WHERE period = ?", start).run();
}

/// Returns whether there was any.
bool Store::erase_each(Statement starts) {
    std::vector<std::int64_t> doomed;
    while (starts.next())
        doomed.push_back(starts.integer(0));
    if (doomed.empty())
        return false;
    database_.transaction([&] {
        for (const std::int64_t start : doomed) {
            erase(start);
            database_.query("DELETE FROM arrivals WHERE start = ?", start).run();
        }
    });
    return true;
}

std::uint64_t Store::bytes_of(const char* pragma) const {
    return database_.integer(pragma) * page_bytes;
}

} // namespace weir::history
