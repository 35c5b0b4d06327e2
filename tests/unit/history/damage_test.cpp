// Flips one bit of a history at a time. Period N has 2^N packets, so the bits of any total say
// which periods are in it.
#include <filesystem>
#include <fstream>
#include <random>

#include <fmt/format.h>

#include "tests/unit/catch.hpp"
#include "tests/unit/history/scratch_folder.hpp"
#include "tests/unit/rows.hpp"
#include "user/history/schema.hpp"
#include "user/history/span.hpp"
#include "user/history/writer.hpp"
#include "user/output/output.hpp"

using namespace weir;
using namespace weir::history;
using namespace weir::test;
using namespace std::chrono_literals;

namespace {

namespace fs = std::filesystem;
using PeriodBits = std::uint64_t;

/// The first ten periods have merged digests. The digests of the last three are merged when
/// `next_period` is stored.
constexpr int stored_periods = 13, next_period = 20;
constexpr PeriodBits all_stored = (1U << stored_periods) - 1;
const Address talker = at("192.0.2.1");

/// A month's pause follows the first period. Only its place in `arrivals` then keeps that period
/// from expiring.
Time start_of_period(int number) {
    return Time(1'800'000'000s) + (number == 0 ? -720h : 30s * number);
}

DigestedReport numbered_period(int number) {
    const Counter traffic{1ULL << number, 100ULL << number};
    Report report{.start = start_of_period(number),
                  .length = 30s,
                  .sources = {{"eth0", "xdp", traffic.packets}},
                  .totals = {.all = traffic, .ip = traffic},
                  .lists = {ranking("hosts", 1, {{talker, traffic, Counter{}}}),
                            ranking("incidents", 1, {{talker, "port-scan"}})}};
    report.events = {{report.start, "start", "weir started"}};
    Row& incident = report.lists.back().rows.front();
    for (const Column& column : incident.list->columns)
        if (column.key == "id")
            incident.at(column) = static_cast<std::uint64_t>(number + 1);
        else if (column.key == "start" || column.key == "end")
            incident.at(column) = Moment(report.start + 1s);
    return {report, tables_of(report)};
}

class HistoryFolder : public ScratchFolder {
public:
    /// Runs a sensor's writer for those periods, and returns the text of its events.
    std::string store(int first, int end) const {
        Writer writer(name(), true);
        for (int number = first; number < end; ++number)
            writer.add(numbered_period(number),
                       {.keep = 24h, .bytes = 1 << 30, .keep_sums = 24h * 400});
        writer.finish();
        std::string said;
        for (const Event& event : writer.take_events())
            said += event.text + "\n";
        INFO(said);
        CHECK(writer.lost_periods() == 0);
        return said;
    }

    /// A period's row of `reports`, as SQLite alone gives it.
    [[nodiscard]] std::string raw_report(int number) const {
        const Database database = Database::open_to_read(file(), history_schema);
        std::string values;
        survives([&] {
            Statement row = database.query("SELECT size, json, rows FROM reports WHERE start = ?",
                                           stored_time(start_of_period(number)));
            if (row.next())
                values = row.text(0) + row.text(1) + row.text(2);
        });
        return values;
    }
};

/// Takes each column of each table in turn, and leaves SQLite's own structure sound.
std::string flip_in_value(const HistoryFolder& folder, int round, std::mt19937& random) {
    Database database = Database::open_to_write(folder.file(), history_schema);
    std::vector<std::pair<std::string, std::string>> columns;
    for (Statement rows = database.query(
             "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
             "WHERE t.type = 'table'");
         rows.next();)
        columns.emplace_back(rows.text(0), rows.text(1));
    const auto [table, column] = columns[round % columns.size()];

    Statement row = database.query(
        fmt::format(
            "SELECT rowid, typeof({0}), {0} FROM {1} LIMIT 1 OFFSET ? % (SELECT count(*) FROM {1})",
            column, table),
        random());
    REQUIRE(row.next());
    const std::int64_t rowid = row.integer(0);
    const std::string type = row.text(1);
    const std::int64_t number = row.integer(2);
    std::string bytes = row.text(2);
    row.with(0);
    const std::size_t bit =
        random() % (type == "integer" ? 64 : std::max<std::size_t>(8 * bytes.size(), 1));
    Statement update = database.query(
        fmt::format("UPDATE {} SET {} = CAST(? AS {}) WHERE rowid = ?", table, column, type));
    bytes.resize(std::max(bytes.size(), bit / 8 + 1));
    bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ 1 << bit % 8);
    if (type == "integer")
        update.with(number ^ (1ULL << bit), rowid).run();
    else
        update.with(Blob{bytes}, rowid).run();
    return fmt::format("bit {} of {}.{} in row {}", bit, table, column, rowid);
}

/// Any byte in use but those of the first page, which says what the file is. Every other flip is
/// at the head of a page, where SQLite's structure is densest.
std::string flip_in_file(const HistoryFolder& folder, int round, std::mt19937& random) {
    constexpr std::size_t page = 4096, head = 32;
    std::fstream file(folder.file(), std::ios::in | std::ios::out | std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    std::size_t at = 0;
    while (at < page || bytes[at] == 0 || (round % 2 == 0 && at % page >= head))
        at = random() % bytes.size();
    const unsigned bit = random() % 8;
    file.seekp(static_cast<std::streamoff>(at)).put(static_cast<char>(bytes[at] ^ 1 << bit));
    return fmt::format("bit {} of byte {} in page {}", bit, at % page, at / page + 1);
}

/// Every way of reading gives each of the `sound` periods once, and no others but the `hit` ones.
void check_readers(const HistoryFolder& folder, PeriodBits sound, PeriodBits hit,
                   std::string& said) {
    const Reader history(folder.name(), [&](std::string_view damage) { (said += damage) += '\n'; });
    PeriodBits reports = 0, of_host = 0;
    history.each_report({}, [&](const Report& report) { reports += report.totals.all.packets; });
    history.each_host_report({}, Network::of(talker), [&](const Report& report) {
        of_host += report.rows("hosts")[0].traffic().packets;
    });
    const Report sum = sum_of(history, history.periods({}), {});
    const Report incidents = history.incident_report({}).value();
    INFO(said);
    CHECK((reports & ~hit) == sound);
    CHECK((of_host & ~hit) == sound);
    CHECK((sum.totals.all.packets & ~hit) == sound);
    CHECK((sum.rows("hosts")[0].traffic().packets & ~hit) == sound);
    CHECK((incidents.totals.all.packets & ~hit) == sound);
    CHECK_NOTHROW(output::format_report(sum, {.format = output::Format::json}));
    CHECK_NOTHROW(output::format_report(sum, {.format = output::Format::table}));
    for (int number = 0; number < stored_periods; ++number)
        if ((reports >> number & 1) == 0)
            CHECK_THAT(said, ContainsSubstring(iso_time(start_of_period(number))) ||
                                 ContainsSubstring("set aside"));
}

/// Returns in how many rounds the file had to be set aside.
int check_flips(const auto& flip) {
    const HistoryFolder original;
    REQUIRE(original.store(0, stored_periods).empty());
    std::vector<std::string> reports;
    for (int number = 0; number < stored_periods; ++number)
        reports.push_back(original.raw_report(number));

    std::mt19937 random(1);
    int set_aside = 0;
    for (int round = 0; round < (std::getenv("WEIR_BRIEF") != nullptr ? 20 : 200); ++round) {
        const HistoryFolder folder;
        fs::copy_file(original.file(), folder.file());
        INFO(flip(folder, round, random));
        PeriodBits hit = 0;
        for (int number = 0; number < stored_periods; ++number)
            hit |= PeriodBits{folder.raw_report(number) != reports[number]} << number;

        std::string said;
        check_readers(folder, all_stored & ~hit, hit, said);
        said += folder.store(next_period, next_period + 1);
        check_readers(folder, (all_stored & ~hit) | 1U << next_period, hit, said);
        set_aside += said.find("set aside") != std::string::npos ? 1 : 0;
    }
    return set_aside;
}

} // namespace

TEST_CASE("a flipped bit in a stored value costs no period but its own") {
    CHECK(check_flips(flip_in_value) == 0);
}

TEST_CASE("a flipped bit in SQLite's structure costs no period that SQLite can still find") {
    CHECK(check_flips(flip_in_file) > 0);
}
