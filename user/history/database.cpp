#include "user/history/database.hpp"

#include <cctype>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/stat.h>

#include "user/common/disk.hpp"
#include "user/common/fd.hpp"

namespace weir::history {
namespace {

constexpr int busy_milliseconds = 5000;

[[noreturn]] void throw_last_error(sqlite3* connection) {
    const int code = sqlite3_errcode(connection);
    std::string reason = sqlite3_errmsg(connection);
    const char* const name = sqlite3_db_filename(connection, "main");
    const std::string_view path = name != nullptr ? name : "the database";
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        throw DamagedError(fmt::format("{} is damaged: {}", path, reason));
    if (code == SQLITE_FULL)
        throw DiskFullError(fmt::format("there is no room for {} to grow", path));
    if (const int cause = sqlite3_system_errno(connection); cause != 0 && code != SQLITE_BUSY)
        reason += fmt::format(" ({})", std::generic_category().message(cause));
    throw Error(fmt::format("cannot use {}: {}", path, reason));
}

bool file_exists(const std::string& path) {
    struct stat status {};
    return lstat(path.c_str(), &status) == 0;
}

std::array<ino_t, 3> inodes_at(const std::string& path) {
    const auto inode = [&](const char* suffix) {
        struct stat status {};
        return stat((path + suffix).c_str(), &status) == 0 ? status.st_ino : 0;
    };
    return {inode(""), inode("-wal"), inode("-shm")};
}

std::string file_uri(std::string_view path, std::string_view query) {
    std::string uri = path.starts_with('/') ? "file://" : "file:./";
    for (const unsigned char byte : path)
        if (std::isalnum(byte) != 0 || byte == '/')
            uri += static_cast<char>(byte);
        else
            uri += fmt::format("%{:02X}", byte);
    return fmt::format("{}?{}", uri, query);
}

} // namespace

Statement::Statement(sqlite3* connection, std::string_view sql)
    : statement_(nullptr, sqlite3_finalize) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(connection, sql.data(), static_cast<int>(sql.size()), &prepared,
                           nullptr) != SQLITE_OK)
        throw_last_error(connection);
    statement_.reset(prepared);
}

Statement& Statement::with_row_of(const Statement& source) {
    reset();
    for (int column = 0; column < source.columns(); ++column)
        sqlite3_bind_value(statement_.get(), column + 1,
                           sqlite3_column_value(source.statement_.get(), column));
    return *this;
}

bool Statement::next() {
    const int result = sqlite3_step(statement_.get());
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        throw_last_error(sqlite3_db_handle(statement_.get()));
    return result == SQLITE_ROW;
}

void Statement::run() {
    while (next()) {
    }
}

int Statement::columns() const {
    return sqlite3_column_count(statement_.get());
}

std::int64_t Statement::integer(int column) const {
    return sqlite3_column_int64(statement_.get(), column);
}

std::string_view Statement::bytes(int column) const {
    const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
    return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

void Statement::reset() {
    sqlite3_reset(statement_.get());
}

void Statement::bind(int index, std::int64_t value) {
    sqlite3_bind_int64(statement_.get(), index, value);
}

void Statement::bind(int index, std::string_view text) {
    // A null pointer would bind NULL.
    sqlite3_bind_text64(statement_.get(), index, text.empty() ? "" : text.data(), text.size(),
                        SQLITE_TRANSIENT, SQLITE_UTF8);
}

void Statement::bind(int index, Blob blob) {
    sqlite3_bind_blob64(statement_.get(), index, blob.bytes.empty() ? "" : blob.bytes.data(),
                        blob.bytes.size(), SQLITE_TRANSIENT);
}

Database::Database(std::string path, std::string_view uri_query, int flags)
    : path_(std::move(path)), connection_(nullptr, sqlite3_close_v2) {
    sqlite3* opened = nullptr;
    const int result = sqlite3_open_v2(file_uri(path_, uri_query).c_str(), &opened,
                                       flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
    connection_.reset(opened);
    if (result == SQLITE_CANTOPEN)
        throw SystemError("cannot open " + path_, sqlite3_system_errno(opened));
    if (result != SQLITE_OK)
        throw_last_error(opened);
    sqlite3_busy_timeout(opened, busy_milliseconds);
}

// SQLite wants to create whichever of its two side files is missing. A writer always has both, so
// without them there is nobody to lock against.
Database Database::open_to_read(const std::string& path, const Schema& schema) {
    const bool has_log = file_exists(path + "-wal");
    const bool has_index = file_exists(path + "-shm");
    const char* const alone = has_log ? "vfs=unix-none" : "immutable=1";
    Database database(path, has_log && has_index ? "" : alone, SQLITE_OPEN_READONLY);
    if (has_log && !has_index)
        database.execute("PRAGMA locking_mode = EXCLUSIVE"); // Keeps the index in memory.
    database.check(schema);
    return database;
}

Database Database::open_to_write(const std::string& path, const Schema& schema) {
    if (file_exists(path)) { // Even opening to write could alter a file that we refuse.
        const Database found = open_to_read(path, schema);
        found.check_columns(schema);
        // An upgrade copies rows, and a damaged one could break a constraint. That would look like
        // an error of SQL and not like damage, so the file is checked first.
        if (found.version() < std::ssize(schema.versions))
            found.verify();
    } else if (!Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640))) {
        throw SystemError("cannot create " + path);
    }

    // Without the right to write, SQLite would silently open the file read-only.
    if (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0)
        throw SystemError("cannot write " + path);
    Database database(path, "", SQLITE_OPEN_READWRITE);
    int persist = 1;
    sqlite3_file_control(database.connection_.get(), "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    const bool blank = database.is_blank();
    if (blank)
        database.execute("PRAGMA auto_vacuum = INCREMENTAL");
    database.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                     "PRAGMA journal_size_limit = 0; PRAGMA secure_delete = FAST");
    if (blank || database.version() < std::ssize(schema.versions))
        database.transaction([&] {
            for (const char* step : schema.versions.subspan(blank ? 0 : database.version()))
                database.execute(step);
            database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                         schema.application_id, schema.versions.size()));
        });
    database.inodes_ = inodes_at(path);
    return database;
}

bool Database::is_in_place() const {
    return inodes_at(path_) == inodes_;
}

bool Database::is_blank() const {
    return integer("SELECT count(*) FROM sqlite_master") == 0;
}

std::int64_t Database::version() const {
    return integer("PRAGMA user_version");
}

void Database::verify() const {
    Statement verdict = query("PRAGMA quick_check(1)");
    if (!verdict.next() || verdict.bytes(0) != "ok")
        throw DamagedError(path_ + " is damaged: it fails SQLite's integrity check");
}

void Database::check(const Schema& schema) const {
    if (version() > std::ssize(schema.versions))
        throw TooNewError(fmt::format(
            "{} is from a newer weir (schema version {}; this one knows {}) and was left "
            "untouched; upgrade weir, or use another folder",
            path_, version(), schema.versions.size()));
    if (!is_blank() && (version() < 1 || integer("PRAGMA application_id") != schema.application_id))
        throw DamagedError(path_ + " is damaged: it does not have weir's tables");
}

// A table or column that has gone shows only as an error of SQL, which could have other causes. So
// the file is compared with an empty database of its version.
void Database::check_columns(const Schema& schema) const {
    if (is_blank())
        return;
    Database model("model", "mode=memory", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    for (const char* step : schema.versions.first(version()))
        model.execute(step);
    for (Statement wanted = model.query("SELECT t.name, c.name FROM sqlite_master t, "
                                        "pragma_table_info(t.name) c WHERE t.type = 'table'");
         wanted.next();)
        if (integer("SELECT count(*) FROM pragma_table_info(?) WHERE name = ?", wanted.bytes(0),
                    wanted.bytes(1)) == 0)
            throw DamagedError(fmt::format("{} is damaged: it lacks the column {}.{}", path_,
                                           wanted.bytes(0), wanted.bytes(1)));
}

void Database::limit_growth(std::uint64_t bytes) {
    // A new page is also in SQLite's log for a while, so it needs twice its size.
    const std::uint64_t pages = bytes / 2 / integer("PRAGMA page_size");
    execute(fmt::format("PRAGMA max_page_count = {}",
                        std::min<std::uint64_t>(integer("PRAGMA page_count") + pages, INT32_MAX)));
}

void Database::execute(const std::string& sql) {
    if (sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
        throw_last_error(connection_.get());
}

void Database::roll_back() noexcept {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

} // namespace weir::history
