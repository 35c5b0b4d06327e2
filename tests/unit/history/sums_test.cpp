// The sums of hours and days, against the periods that they were made from.
#include <random>

#include "tests/unit/history/scratch_folder.hpp"
#include "tests/unit/rows.hpp"
#include "user/common/disk.hpp"
#include "user/history/older_sums.hpp"
#include "user/history/span.hpp"
#include "user/history/writer.hpp"
#include "user/output/output.hpp"

using namespace weir;
using namespace weir::history;
using namespace weir::test;
using namespace std::chrono_literals;

namespace {

const Time first_midnight(std::chrono::days(20'833));
const Retention for_ever{.keep = 24h * 999, .bytes = 1 << 30, .keep_sums = 24h * 400},
    briefly{.keep = 7min, .bytes = 1 << 30, .keep_sums = 24h * 400};

/// The same for the same `since`. Every seventh has drops, a trigger, a suspect and an incident.
Report period_at(Duration since) {
    const std::uint64_t number = since / 150s;
    const Counter traffic{1 + number % 13, 1000 + 37 * (number % 101)};
    const Address sender = at("192.0.2." + std::to_string(number % 5));
    Report report{
        .start = first_midnight + since,
        .length = 150s,
        .sources = {{"a.pcap", "file", traffic.packets}},
        .totals = {.all = traffic, .ip = traffic},
        .sets = {{"set", Unit::bytes, {{"line", "tcp", {1, traffic.bytes / 3}}}}},
        .lists = {ranking("hosts", 1, {{sender, traffic, Counter{}}}), ranking("suspects", 0, {})}};
    if (number % 7 != 0)
        return report;
    report.totals.dropped = 1 + number;
    report.lists.back() = ranking("suspects", 1, {{sender, "port-scan", "evidence", int(number)}});
    Row& incident =
        report.lists.emplace_back(ranking("incidents", 1, {{sender, "port-scan"}})).rows.front();
    incident.at("id") = number + 1;
    for (const char* key : {"start", "end", "latest"})
        incident.at(key) = Moment(report.start + 1s);
    report.events = {{report.start + 1s, "trigger", "it fired", "a.pcap", "busy", number + 1,
                      Blame{{Network::of(sender), Network::parse("2001:db8::/32").value()}, {}}}};
    return report;
}

/// Two and a half days, with six periods around each third hour's start.
std::vector<Duration> sparse_days() {
    std::vector<Duration> times;
    for (Duration hour = 3h; hour < 60h; hour += 3h)
        for (int step = -3; step < 3; ++step)
            times.push_back(hour + step * 150s);
    return times;
}

void store_at(const ScratchFolder& folder, std::span<const Duration> times, Retention retention) {
    Writer writer(folder.name(), true);
    for (const Duration since : times) {
        const Report report = period_at(since);
        writer.add({report, tables_of(report)}, retention);
    }
    writer.finish();
    for (const Event& event : writer.take_events())
        FAIL(event.text);
}

TimeRange hours(Duration since, Duration until) {
    return {first_midnight + since, first_midnight + until};
}

std::string json_of(const Reader& history, TimeRange range, const SpanQuery& query = {}) {
    const std::optional<Report> sum = sum_of(history, range, query);
    std::string text = sum ? output::format_report(*sum, {.format = output::Format::json}) : "";
    for (const Row& row : sum ? sum->rows("suspects") : std::span<const Row>())
        text +=
            std::to_string(row.seen.periods) + iso_time(row.seen.first) + iso_time(row.seen.last);
    for (const Period& period : history.periods(range, true))
        if (period.dropped > 0)
            text += iso_time(period.start) + std::to_string(period.dropped);
    return text;
}

std::int64_t count_in(const ScratchFolder& folder, const std::string& rows) {
    return Database::open_to_read(folder.file(), history_schema)
        .integer("SELECT count(*) FROM " + rows);
}

void change(const ScratchFolder& folder, const std::string& sql) {
    Database::open_to_write(folder.file(), history_schema).execute(sql);
}

/// The periods of `times` without any sum of an hour or a day.
struct PeriodsOnly : ScratchFolder {
    explicit PeriodsOnly(std::span<const Duration> times) {
        store_at(*this, times, for_ever);
        change(*this, "DELETE FROM sums; UPDATE periods SET summed = 0");
    }
};

void check_same(const Reader& history, const Reader& truth) {
    for (const TimeRange range : {hours(0h, 72h), hours(24h, 48h), hours(3h, 51h), hours(5h, 6h)})
        CHECK(json_of(history, range) == json_of(truth, range));
    const SpanQuery one_host{.scope = {.host = Network::parse("192.0.2.2")}};
    CHECK(json_of(history, {}, one_host) == json_of(truth, {}, one_host));
    for (const Duration length : {hour_length, day_length}) {
        const auto figures = [&](const Reader& reader) {
            std::vector<std::array<std::uint64_t, 5>> all;
            for (const auto& [start, each] : overviews(reader, length, {}))
                all.push_back({std::uint64_t(unix_seconds(start)), each.traffic.bytes, each.dropped,
                               each.suspects, each.periods});
            return all;
        };
        CHECK(figures(history) == figures(truth));
    }
}

} // namespace

TEST_CASE("hours and days give all that their periods gave, however those came") {
    std::vector<Duration> times = sparse_days();
    const PeriodsOnly truth(times);
    const ScratchFolder folder;
    SECTION("in order, and still there") {
        store_at(folder, times, for_ever);
    }
    SECTION("in order, and expired") {
        store_at(folder, times, briefly);
        CHECK(count_in(folder, "periods") == 3);
    }
    SECTION("twice") {
        const Retention retention = GENERATE(for_ever, briefly);
        store_at(folder, times, retention);
        store_at(folder, times, retention);
    }
    SECTION("as overlapping files, in any order") {
        std::mt19937 chance(GENERATE(1, 2));
        std::vector<std::span<const Duration>> files;
        for (std::size_t first = 0; first < times.size(); first += 7)
            files.push_back(
                std::span(times).subspan(first, std::min<std::size_t>(10, times.size() - first)));
        std::ranges::shuffle(files, chance);
        for (const auto file : files)
            store_at(folder, file, briefly);
    }
    check_same(Reader(folder.name()), Reader(truth.name()));
}

TEST_CASE("a sum takes the longest digests that fit") {
    const ScratchFolder folder;
    store_at(folder, sparse_days(), for_ever);
    const auto digests_in = [&](TimeRange range) {
        std::vector<std::uint64_t> periods;
        const Reader history(folder.name());
        history.each_digest(history.periods(range), day_length,
                            [&](const StoredDigest& digest) { periods.push_back(digest.periods); });
        return periods;
    };
    CHECK(digests_in(hours(21h + 150s, 49h)) == std::vector<std::uint64_t>{1, 1, 3, 48, 3});
}

TEST_CASE("an event keeps its facts") {
    const ScratchFolder folder;
    store_at(folder, sparse_days(), briefly);
    const Event event = Reader(folder.name()).events({}, 99).at(0),
                stored = period_at(event.time - 1s - first_midnight).events.at(0);
    CHECK(event.trigger == "busy");
    CHECK(event.incident_id == stored.incident_id);
    CHECK(event.blame.culprits == stored.blame.culprits);
    CHECK(event.blame.victims.empty());
}

TEST_CASE("a period that is read again with other figures changes its sums at once") {
    const ScratchFolder folder;
    store_at(folder, sparse_days(), for_ever);
    const auto bytes = [&] {
        return sum_of(Reader(folder.name()), hours(0h, 24h), {})->totals.all.bytes;
    };
    const std::uint64_t before = bytes();
    Report changed = period_at(6h);
    changed.totals.all.bytes += 5;
    Store(folder.file(), true, {}).add({changed, tables_of(changed)});
    CHECK(bytes() == before + 5);
    store_at(folder, std::vector<Duration>{70h, 70h + 150s, 70h + 300s}, briefly);
    CHECK(bytes() == before + 5);
}

TEST_CASE("a span that cuts through an expired hour or day says what it leaves out") {
    const PeriodsOnly truth(sparse_days());
    const ScratchFolder folder;
    store_at(folder, sparse_days(), briefly);
    const auto check = [&](TimeRange asked, TimeRange kept, const std::string& warning) {
        const Report sum = sum_of(Reader(folder.name()), asked, {}).value();
        CHECK(sum.totals.all == sum_of(Reader(truth.name()), kept, {})->totals.all);
        CHECK_THAT(sum.warnings.at(0), ContainsSubstring(warning));
    };
    check(hours(3h + 150s, 12h), hours(4h, 12h), "5 min of this span is left out");
    change(folder, "DELETE FROM sums WHERE length = 3600000");
    check(hours(12h, 48h), hours(24h, 48h), "whole day");
    CHECK_FALSE(sum_of(Reader(folder.name()), hours(3h, 4h), {}));
}

TEST_CASE("a damaged day gives way to its hours, and a damaged hour to its day") {
    const PeriodsOnly truth(sparse_days());
    const ScratchFolder folder;
    store_at(folder, sparse_days(), briefly);
    const std::string column = GENERATE("heading", "json", "rows", "tables", "means");
    const bool of_day = GENERATE(false, true);
    change(folder, "UPDATE sums SET " + column + " = x'01' || " + column +
                       " WHERE length = " + (of_day ? "86400000" : "3600000"));
    std::string said;
    const Reader history(folder.name(), [&](std::string_view damage) { said += damage; });
    CHECK(json_of(history, hours(0h, 48h)) == json_of(Reader(truth.name()), hours(0h, 48h)));
    CHECK((!of_day || said.find("the sum of 2027-01-15T00:00:00") != std::string::npos));
}

TEST_CASE("sums go after summary_keep with their events and incidents, but not for a wrong date") {
    const ScratchFolder folder;
    Retention retention = briefly;
    retention.keep_sums = 48h;
    std::vector<Duration> times = sparse_days();
    store_at(folder, times, retention);
    CHECK(Reader(folder.name()).beginning() == first_midnight + times.front());

    store_at(folder, std::vector<Duration>{24h * 900, 24h * 900 + 1h}, retention);
    const Reader history(folder.name());
    const Time beginning = history.beginning();
    CHECK(beginning > first_midnight + 23h);
    CHECK(beginning <= first_midnight + 48h);
    CHECK(history.events({}, 99).at(0).time >= beginning);
    CHECK(history.incidents(TimeRange{}).at(0).get<Moment>("start") >= beginning);
}

TEST_CASE("a full history gives up old hours before days, and keeps periods too") {
    const ScratchFolder folder;
    std::vector<Duration> times;
    for (Duration since = 0h; since < 400h; since += 1h)
        times.push_back(since);
    const Retention small{.keep = for_ever.keep, .bytes = 512 << 10, .keep_sums = 24h * 400};
    store_at(folder, times, small);
    CHECK(size_on_disk(folder.file()) + size_on_disk(folder.file() + "-wal") <= small.bytes);
    CHECK(count_in(folder, "periods") > 24);
    CHECK(count_in(folder, "sums WHERE length = 3600000") < 300);
    CHECK(sum_of(Reader(folder.name()), TimeRange{}, {})->sum->periods == times.size());
}

TEST_CASE("older sums fill in what the history lacks, and no time counts twice") {
    const std::vector<Duration> times = sparse_days();
    const PeriodsOnly all(times);
    const Reader truth(all.name());
    // The history begins within an hour, and the older sums end later, also within an hour.
    const std::size_t seam = GENERATE(52, 53), end = GENERATE(53, 82);
    const ScratchFolder folder;
    store_at(folder, std::span(times).subspan(seam, 83 - seam), for_ever);
    {
        const Reader history(folder.name());
        OlderSums older(folder.name(), history);
        const std::vector<Period> known = truth.periods(hours(0h, times[end] + 1s));
        for (const Duration length : {hour_length, day_length})
            for (const std::span<const Period> run : runs_of(known, length)) {
                Report sum = sum_of(truth, run, {});
                sum.length = 150s * run.size();
                older.add(length, sum, run, run.size());
            }
        older.add(truth.events(hours(0h, times[end] + 2s), 99));
        older.add(truth.incidents(hours(0h, times[end] + 2s)));
        older.finish();
    }
    store_at(folder, std::span(times).subspan(83), GENERATE(for_ever, briefly));

    const Reader history(folder.name(), {}, folder.name());
    for (const TimeRange range :
         {hours(0h, 72h), hours(24h, 48h), hours(27h, 28h), hours(3h, 9h), hours(11h, 12h)}) {
        const Report sum = sum_of(history, range, {}).value(),
                     whole = sum_of(truth, range, {}).value();
        CHECK(sum.totals.all == whole.totals.all);
        CHECK(sum.totals.dropped == whole.totals.dropped);
        CHECK(sum.sets.at(0).lines.at(0).traffic == whole.sets[0].lines[0].traffic);
        CHECK(sum.sum->periods == whole.sum->periods);
        CHECK(sum.sum->gaps.size() == whole.sum->gaps.size());
        CHECK(sum.events.size() == whole.events.size());
        CHECK(sum.rows("incidents").size() == whole.rows("incidents").size());
        CHECK(std::ranges::equal(sum.rows("hosts"), whole.rows("hosts"), {}, &Row::values,
                                 &Row::values));
    }
    CHECK(overviews(history, day_length, {}).at(first_midnight + 24h).traffic ==
          sum_of(truth, hours(24h, 48h), {})->totals.all);
}
