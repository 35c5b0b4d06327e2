// Reads a sensor's history, while it runs or from a copy of its folder, and writes nothing there.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "user/history/packing.hpp"
#include "user/history/period.hpp"
#include "user/history/sums.hpp"

namespace weir::history {

/// The sum of some periods of the same five minutes, hour or day. Valid only during a visit.
struct StoredDigest {
    Period period; ///< From the start of the first to the end of the last.
    std::uint64_t periods = 0;
    const Report& report; ///< It may lack the rows of lists with traffic.
    std::string_view tables;
    std::optional<std::string_view> means; ///< Only for an hour or a day; see PackedSum.
};

/// Has `decode` read the row that `query` gives for `start`. Throws DamagedError if there is none.
/// It leaves no query open: a reader that waits on a pager would make the sensor's log grow for
/// ever.
void read_one(Statement& query, std::int64_t start, const auto& decode) {
    const std::unique_ptr<Statement, void (*)(Statement*)> closer(
        &query, [](Statement* open) { open->with(); });
    BlobReader::expect(query.with(start).next());
    decode(query);
}

/// To be used by one thread at a time. Every call sees what the sensor has stored by then.
/// It passes over what is damaged, and throws Error if the file is out of reach.
class Reader {
public:
    using Visitor = std::function<void(const Report&)>;
    using DigestVisitor = std::function<void(const StoredDigest&)>;

    /// Opens DIRECTORY/history.db. Throws Error if it is missing, unreadable or too new.
    /// `warn` is told once of each damaged row that a call meets.
    /// It also reads any OlderSums in the folder `older`: DIRECTORY/rrd by default, and none if "".
    explicit Reader(const std::string& directory, Warn warn = {},
                    const std::optional<std::string>& older = {});
    Reader(Database database, Warn warn) : database_(std::move(database)), warn_(std::move(warn)) {}

    [[nodiscard]] const std::string& path() const { return database_.path(); }
    /// Whether a period starts then, even if it cannot be read.
    [[nodiscard]] bool has(Time start) const;

    /// From the start of the first stored period to the end of the last, if there is any.
    [[nodiscard]] std::optional<TimeRange> span() const;
    /// The start of the first period, even if only a sum has it. Time::max() if there is none.
    [[nodiscard]] Time beginning() const;

    /// The last period that starts before `time`.
    [[nodiscard]] std::optional<Report> before(Time time) const;
    /// The first period that starts after `time`.
    [[nodiscard]] std::optional<Report> after(Time time) const;

    /// The periods that are in `range` (see Period::is_in), oldest first, with any expired ones
    /// that a sum still has. For a period stored in schema 1, finding `dropped` means reading its
    /// whole report, so that is done only `with_drops`.
    [[nodiscard]] std::vector<Period> periods(TimeRange range, bool with_drops = false) const;
    /// Each hour or day that begins in `range` and has any period. Its Overview is absent unless
    /// one stored sum has all of its periods.
    [[nodiscard]] std::map<Time, std::optional<Overview>> overviews(Duration length,
                                                                    TimeRange range) const;

    /// The period that starts at `start`; nothing if it is gone or damaged.
    [[nodiscard]] std::optional<Report> at(Time start, Rows rows = Rows::all) const;
    /// The starts of the periods that were stored after the one that starts at `start`, in the
    /// order of their storing. If that period is gone, it gives the periods that start later.
    [[nodiscard]] std::vector<Time> stored_after(Time start) const;

    /// Visits each period that overlaps `range`, oldest first.
    void each_report(TimeRange range, const Visitor& visit, Rows rows = Rows::all) const;

    /// As each_report, for the periods whose lists name one of `hosts`. Each report holds its time,
    /// its totals and the rows about those hosts.
    void each_host_report(TimeRange range, const Network& hosts, const Visitor& visit) const;
    /// As each_report, with only the time and the totals of each, and any rows about `hosts`.
    void each_heading(TimeRange range, const Visitor& visit,
                      const std::optional<Network>& hosts = {}) const;

    /// Visits, day by day, digests that together hold exactly `periods`. It takes the longest that
    /// fit, but none longer than `grain` unless the shorter ones have expired. For a period that is
    /// in no such digest, it visits the period's own report. It returns the periods that it had to
    /// leave out because their reports have expired.
    std::vector<Period> each_digest(std::span<const Period> periods, Duration grain,
                                    const DigestVisitor& visit) const;

    /// As each_report, for the periods that have events.
    void each_eventful_report(TimeRange range, const Visitor& visit) const;

    /// One report of the periods that overlap `range`, with only their totals and the incidents of
    /// that time. Nothing if there is neither.
    [[nodiscard]] std::optional<Report> incident_report(TimeRange range) const;
    [[nodiscard]] std::vector<Row> incidents(TimeRange range) const;
    /// Those that the periods from `start` on have reported.
    [[nodiscard]] std::vector<Row> incidents_since(Time start) const;
    [[nodiscard]] std::vector<Row> incidents(bool ended_too) const;
    [[nodiscard]] std::uint64_t last_incident_id() const;

    /// The latest `limit` events in `range`, oldest first.
    [[nodiscard]] std::vector<Event> events(TimeRange range, std::size_t limit) const;
    /// The same, of those that the periods which start from `first` to `last` reported.
    [[nodiscard]] std::vector<Event> events_of(Time first, Time last, std::size_t limit) const;

private:
    /// Does `work`, which reads one part of the history. Returns false if that part is damaged.
    bool read(std::string_view part, std::int64_t time, const auto& work) const {
        const bool is_sound = survives(work);
        if (!is_sound)
            warn(damage_text(database_, part, time));
        return is_sound;
    }

    void warn(const std::string& damage) const;
    [[nodiscard]] std::vector<Period> stored_periods(TimeRange range,
                                                     bool with_drops = false) const;
    void each_sum_heading(Duration length, TimeRange range,
                          const std::function<void(SumHeading)>& visit) const;
    [[nodiscard]] std::vector<Period> summed_periods(TimeRange range) const;
    std::vector<Period> visit_sums(std::span<const Period> periods, Duration length, Duration grain,
                                   const DigestVisitor& visit) const;
    void visit_slot(std::span<const Period> periods, const DigestVisitor& visit) const;
    [[nodiscard]] std::vector<std::int64_t> starts_in(TimeRange range) const;
    [[nodiscard]] std::optional<Report> first_readable(std::string_view condition,
                                                       std::int64_t time) const;
    std::optional<Report> part_at(std::int64_t start, Statement& query,
                                  const std::optional<Network>& hosts) const;
    bool visit_digest(std::int64_t start, std::span<const Period> periods,
                      const DigestVisitor& visit) const;
    std::vector<Row> incidents_where(std::string_view condition, const auto&... values) const;
    [[nodiscard]] std::vector<Event> events_where(std::string_view column, TimeRange range,
                                                  std::size_t limit) const;

    Database database_;
    Warn warn_;
    std::unique_ptr<const Reader> older_;
    mutable std::set<std::string> warned_;
};

} // namespace weir::history
