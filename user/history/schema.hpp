// The layout of history.db. Every later release must go on reading it.
#pragma once

#include <array>
#include <string>

#include "user/history/database.hpp"
#include "user/history/period.hpp"

namespace weir::history {

// Every table is in order of time, so that storing appends and pruning cuts off the front.
inline constexpr std::array history_versions{
    R"(
CREATE TABLE periods (
    start INTEGER PRIMARY KEY, -- Milliseconds since 1970, as are all times here.
    length INTEGER NOT NULL,
    heading BLOB NOT NULL
);
CREATE TABLE reports (
    start INTEGER PRIMARY KEY,
    size INTEGER NOT NULL,     -- Before compression.
    json BLOB NOT NULL         -- zlib.
);
CREATE TABLE hosts (
    start INTEGER NOT NULL,
    host BLOB NOT NULL,        -- 4 or 16 bytes.
    rows BLOB NOT NULL,
    PRIMARY KEY (start, host)
) WITHOUT ROWID;
CREATE TABLE events (
    start INTEGER NOT NULL,    -- Of the period that reported it.
    time INTEGER NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    file TEXT NOT NULL
);
CREATE INDEX events_by_start ON events (start);
CREATE INDEX events_by_time ON events (time);
)",
    // Version 2 tags the values in `heading` and `rows`. Rewriting the old ones could take an hour
    // and twice the disk, so each period says which layout it has. Ages go by `arrivals` and not by
    // dates, which a wrong clock can make anything.
    R"(
ALTER TABLE periods ADD COLUMN layout INTEGER NOT NULL DEFAULT 1;
CREATE TABLE arrivals (
    elapsed INTEGER PRIMARY KEY, -- The length of this period and of all that were stored before it.
    start INTEGER NOT NULL UNIQUE
);
INSERT INTO arrivals SELECT sum(max(length, 1)) OVER (ORDER BY start), start FROM periods;
)",
    R"(
CREATE TABLE incidents (
    id INTEGER PRIMARY KEY AUTOINCREMENT, -- So that the highest is known after it is removed.
    start INTEGER NOT NULL,
    end INTEGER,                          -- NULL while it is open.
    period INTEGER NOT NULL,              -- The latest that reported it, with which it is removed.
    json TEXT NOT NULL
);
CREATE INDEX incidents_by_period ON incidents (period);
)",
    // Version 4 keeps each row once, which makes room for the digests. A sensor converts the
    // earlier periods a few at a time.
    R"(
ALTER TABLE reports ADD COLUMN rows BLOB;
ALTER TABLE periods ADD COLUMN digest INTEGER; -- The start of the one that has it, if any does.
CREATE TABLE digests (
    start INTEGER PRIMARY KEY, -- Of its first period.
    periods INTEGER NOT NULL,
    size INTEGER NOT NULL,     -- These three are as in `reports`.
    json BLOB NOT NULL,
    rows BLOB NOT NULL,
    tables BLOB NOT NULL
);
)",
    // Version 5 adds the sums of hours and days, which the sensor makes a day at a time, and the
    // facts of events, which stay NULL in earlier rows.
    R"(
DROP TABLE hosts;
ALTER TABLE periods ADD COLUMN summed INTEGER NOT NULL DEFAULT 0;
CREATE INDEX unsummed_periods ON periods (start) WHERE summed = 0;
CREATE TABLE sums (
    serial INTEGER PRIMARY KEY, -- The order of storing.
    length INTEGER NOT NULL,    -- An hour or a day.
    start INTEGER NOT NULL,
    bytes INTEGER NOT NULL,     -- What it takes, with a day's events and incidents.
    heading BLOB NOT NULL,      -- Its totals, and the list of its periods.
    size INTEGER NOT NULL,      -- These four are as in `digests`.
    json BLOB NOT NULL,
    rows BLOB NOT NULL,
    tables BLOB NOT NULL,
    means BLOB NOT NULL,        -- The bytes of each line in each five minutes.
    UNIQUE (length, start)
);
CREATE INDEX sums_by_age ON sums (length, serial, start, bytes);
ALTER TABLE events ADD COLUMN trigger TEXT;
ALTER TABLE events ADD COLUMN incident INTEGER;
ALTER TABLE events ADD COLUMN culprits TEXT; -- Hosts and networks, with commas between them.
ALTER TABLE events ADD COLUMN victims TEXT;
)"};

inline constexpr Schema history_schema{.application_id = 0x77656972, .versions = history_versions};

/// A column that came with that version of the schema, or what stands for it in an earlier one.
inline const char* column_since(const Database& database, int version, const char* name,
                                const char* before = "NULL") {
    return database.version() >= version ? name : before;
}

inline std::string history_path(const std::string& directory) {
    return directory + (directory.ends_with('/') ? "history.db" : "/history.db");
}

/// The value of `periods.layout` today. A period with a lower one is read from its JSON alone.
inline constexpr int present_layout = 3;

/// From a row that begins with a period's start and length.
inline Period period_in(const Statement& row) {
    return {row.time(0), row.length(1)};
}

} // namespace weir::history
