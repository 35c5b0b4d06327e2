// SQLite, with exceptions. Values reach a statement only as parameters.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

#include "user/common/error.hpp"
#include "user/common/time.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace weir::history {

/// The file's content is wrong. A file that is out of reach, or a statement that SQLite refuses, is
/// no damage, and gives a plain Error.
class DamagedError : public Error {
public:
    using Error::Error;
};

/// Runs `work`, and returns false if it throws DamagedError. It gives no warning.
bool survives(const std::invocable auto& work) {
    try {
        work();
        return true;
    } catch (const DamagedError&) {
        return false;
    }
}

/// The file was written by a later release.
class TooNewError : public Error {
public:
    using Error::Error;
};

// Times and lengths are stored as milliseconds.
inline std::int64_t stored_length(Duration length) {
    return length / std::chrono::milliseconds(1);
}

inline std::int64_t stored_time(Time time) {
    return stored_length(time.time_since_epoch());
}

/// A damaged row can hold any number, so this clamps it to the range of Time.
inline Time time_from_stored(std::int64_t stored) {
    return Time(std::chrono::milliseconds(
        std::clamp(stored, stored_time(Time::min()), stored_time(Time::max()))));
}

inline Duration length_from_stored(std::int64_t stored) {
    constexpr std::chrono::years longest(10); // Keeps a damaged length from overflowing a Time.
    return std::chrono::milliseconds(std::clamp<std::int64_t>(stored, 0, stored_length(longest)));
}

struct Blob {
    std::string_view bytes;
};

class Statement {
public:
    Statement(sqlite3* connection, std::string_view sql);

    /// Starts again with these parameters, which are copied.
    Statement& with(const auto&... values) {
        reset();
        [[maybe_unused]] int index = 0;
        (bind(++index, values), ...);
        return *this;
    }

    /// Starts again, with the columns of another statement's row as the parameters.
    Statement& with_row_of(const Statement& source);

    /// Moves to the next row, if there is one.
    bool next();
    void run();

    [[nodiscard]] int columns() const;
    [[nodiscard]] std::int64_t integer(int column) const;
    [[nodiscard]] Time time(int column) const { return time_from_stored(integer(column)); }
    [[nodiscard]] Duration length(int column) const { return length_from_stored(integer(column)); }
    /// Text or a blob, valid until the next row.
    [[nodiscard]] std::string_view bytes(int column) const;
    [[nodiscard]] std::string text(int column) const { return std::string(bytes(column)); }

private:
    void reset();
    void bind(int index, std::int64_t value);
    void bind(int index, std::string_view text);
    void bind(int index, Blob blob);
    void bind(int index, Time value) { bind(index, stored_time(value)); }
    void bind(int index, Duration value) { bind(index, stored_length(value)); }
    void bind(int index, std::integral auto value) {
        bind(index, static_cast<std::int64_t>(value));
    }

    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

/// A kind of database.
struct Schema {
    std::int32_t application_id = 0;
    /// The SQL that leads to each version from the one before. Once released, none is changed.
    std::span<const char* const> versions;
};

class Database {
public:
    /// Needs no right to write, to the file or its folder. An empty file is accepted.
    static Database open_to_read(const std::string& path, const Schema& schema);
    /// Creates the file if need be, for its owner and group, and brings it to the latest version.
    static Database open_to_write(const std::string& path, const Schema& schema);

    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] bool is_blank() const;
    [[nodiscard]] std::int64_t version() const;

    /// Whether the path still leads to the files that were opened to write.
    [[nodiscard]] bool is_in_place() const;

    /// Reads the whole file; throws DamagedError.
    void verify() const;

    /// From now on, a write that would make the file grow by more than that throws DiskFullError.
    void limit_growth(std::uint64_t bytes);

    /// Runs any number of statements, which have no parameters.
    void execute(const std::string& sql);
    void run(std::string_view sql, const auto&... values) { query(sql, values...).run(); }

    [[nodiscard]] Statement query(std::string_view sql, const auto&... values) const {
        Statement statement(connection_.get(), sql);
        statement.with(values...);
        return statement;
    }

    /// The first column of the first row, or 0.
    [[nodiscard]] std::int64_t integer(std::string_view sql, const auto&... values) const {
        Statement statement = query(sql, values...);
        return statement.next() ? statement.integer(0) : 0;
    }

    /// The first column of every row.
    [[nodiscard]] std::vector<std::int64_t> integers(std::string_view sql,
                                                     const auto&... values) const {
        std::vector<std::int64_t> all;
        for (Statement rows = query(sql, values...); rows.next();)
            all.push_back(rows.integer(0));
        return all;
    }

    /// Does all of `work` or, if it throws, none of it.
    void transaction(const std::invocable auto& work) {
        execute("BEGIN IMMEDIATE");
        try {
            work();
            execute("COMMIT");
        } catch (...) {
            roll_back();
            throw;
        }
    }

    /// Nothing that another connection writes is seen during `work`.
    void snapshot(const std::invocable auto& work) const {
        Statement held = query("SELECT 1 FROM sqlite_master");
        held.next();
        work();
    }

private:
    Database(std::string path, std::string_view uri_query, int flags);
    void check(const Schema& schema) const;
    void check_columns(const Schema& schema) const;
    void roll_back() noexcept;

    std::string path_;
    std::array<ino_t, 3> inodes_{}; ///< Of the file, its log and the log's index.
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

} // namespace weir::history
