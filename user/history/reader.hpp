// Reads a sensor's history, while it runs or from a copy of its folder, and writes nothing there.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "user/history/damage.hpp"
#include "user/history/packing.hpp"
#include "user/history/period.hpp"

namespace weir::history {

/// Some periods of the same five minutes. It lasts for one visit, and unpacks only what is asked
/// for.
struct StoredDigest {
    Period period;                         ///< From the start of the first to the end of the last.
    std::function<const Report&()> report; ///< It may lack the rows of lists with traffic.
    std::function<std::string_view()> tables; ///< To be called once.
};

/// To be used by one thread at a time. Every call sees what the sensor has stored by then.
/// It passes over what is damaged, and throws Error if the file is out of reach.
class Reader {
public:
    using Visitor = std::function<void(const Report&)>;

    /// Opens DIRECTORY/history.db. Throws Error if it is missing, unreadable or too new.
    /// `warn` is told once of each damaged row that a call meets.
    explicit Reader(const std::string& directory, Warn warn = {});

    [[nodiscard]] const std::string& path() const { return database_.path(); }
    /// Whether a period starts then, even if it cannot be read.
    [[nodiscard]] bool has(Time start) const;

    /// From the start of the first period to the end of the last; nothing while there is none.
    [[nodiscard]] std::optional<TimeRange> span() const;

    /// The last period that starts before `time`.
    [[nodiscard]] std::optional<Report> before(Time time) const;
    /// The first period that starts after `time`.
    [[nodiscard]] std::optional<Report> after(Time time) const;

    /// Those that are in `range` by more than their slack, oldest first.
    [[nodiscard]] std::vector<Period> periods(TimeRange range) const;

    /// The period that starts at `start`; nothing if it is gone or damaged.
    [[nodiscard]] std::optional<Report> at(Time start, Rows rows = Rows::all) const;
    /// The starts of the periods that were stored after the one that starts at `start`, in the
    /// order of their storing. If that one is gone, of those that start later.
    [[nodiscard]] std::vector<Time> stored_after(Time start) const;

    /// Visits each period that overlaps `range`, oldest first.
    void each_report(TimeRange range, const Visitor& visit, Rows rows = Rows::all) const;

    /// As each_report, for the periods whose lists name one of `hosts`. Each report holds its time,
    /// its totals and the rows about those hosts.
    void each_host_report(TimeRange range, const Network& hosts, const Visitor& visit) const;
    /// As each_report, with only the time and the totals of each.
    void each_heading(TimeRange range, const Visitor& visit) const;

    /// Visits the digests of `periods`, oldest first. Where none has only such periods, each period
    /// stands for itself, as it does after a warning if `visit` throws DamagedError.
    void each_digest(std::span<const Period> periods,
                     const std::function<void(const StoredDigest&)>& visit) const;
    /// What the digests' tables take.
    [[nodiscard]] std::uint64_t digest_bytes() const;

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
    bool read(std::string_view part, std::int64_t time, const auto& work) const;
    void warn(const std::string& damage) const;
    [[nodiscard]] std::vector<std::int64_t> starts_in(TimeRange range) const;
    [[nodiscard]] std::optional<Report> first_readable(std::string_view condition,
                                                       std::int64_t time) const;
    void each_part(TimeRange range, const std::optional<Network>& hosts,
                   const Visitor& visit) const;
    std::optional<Report> part_at(std::int64_t start, Statement& query,
                                  const std::optional<Network>& hosts) const;
    bool visit_digest(std::int64_t start, std::span<const Period> periods,
                      const std::function<void(const StoredDigest&)>& visit) const;
    std::vector<Row> incidents_where(std::string_view condition, const auto&... values) const;
    std::vector<Event> events_where(std::string_view condition, const auto&... values) const;

    Database database_;
    Warn warn_;
    mutable std::set<std::string> warned_;
};

} // namespace weir::history
