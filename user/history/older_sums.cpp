#include "user/history/older_sums.hpp"

#include <filesystem>

#include "user/analysis/profile.hpp"
#include "user/common/disk.hpp"
#include "user/history/span.hpp"

namespace weir::history {
namespace {

using analysis::excess;

std::string unfinished(const std::string& path) {
    return path + ".new";
}

void take_out(Counter& whole, const Counter& part) {
    whole = {excess(whole.packets, part.packets), excess(whole.bytes, part.bytes)};
}

/// What `part` may lack of the row is taken out too, and goes into the row's error.
void take_out(Row& row, const Row& part) {
    Counter owed = part.traffic() + Counter{0, part.error};
    const auto pay = [](auto& value, auto& debt) {
        debt = excess(debt, std::exchange(value, excess(value, debt)));
    };
    for (const Column& column : row.list->columns) {
        auto* count = std::get_if<std::uint64_t>(&row.at(column));
        if (auto* both = std::get_if<Counter>(&row.at(column))) {
            pay(both->packets, owed.packets);
            pay(both->bytes, owed.bytes);
        } else if (column.is_traffic()) {
            pay(*count, column.kind == Column::Kind::bytes ? owed.bytes : owed.packets);
        } else if (count != nullptr && column.adds == Column::Adds::sum) {
            *count = excess(*count, part.count(column));
        }
    }
    row.error += part.error;
    row.seen.periods = excess(row.seen.periods, part.seen.periods);
}

void take_out(Ranking& ranking, const Ranking& part) {
    std::map<std::string, const Row*> by_name;
    for (const Row& row : part.rows)
        by_name[row.name()] = &row;
    Row unlisted = part.list->blank_row();
    unlisted.error = part.unkept;
    for (Row& row : ranking.rows)
        take_out(row, *by_name.try_emplace(row.name(), &unlisted).first->second);
    std::erase_if(ranking.rows, [](const Row& row) {
        return row.traffic().bytes + row.error + row.seen.periods == 0;
    });
}

void take_out(Report& sum, const Report& part) {
    take_out(sum.totals.all, part.totals.all);
    take_out(sum.totals.ip, part.totals.all);
    sum.totals.dropped = excess(sum.totals.dropped, part.totals.dropped);
    for (SetReport& set : sum.sets)
        for (const SetReport& other : part.sets)
            for (LineReport& line : set.lines)
                if (const auto same =
                        std::ranges::find(other.lines, line.label, &LineReport::label);
                    set.name == other.name && same != other.lines.end())
                    take_out(line.traffic, same->traffic);
    for (Ranking& ranking : sum.lists)
        if (const Ranking* other = part.list(ranking.list->path))
            take_out(ranking, *other);
}

} // namespace

OlderSums::OlderSums(const std::string& folder, const Reader& history)
    : path_(older_sums_path(folder)), history_(history) {
    for (const char* suffix : {"", "-wal", "-shm"})
        std::filesystem::remove(unfinished(path_) + suffix);
    if (std::filesystem::exists(path_)) { // An operator has gone back to 0.1.0, and returned.
        require_room(path_, DiskUse::report, std::filesystem::file_size(path_));
        std::filesystem::copy_file(path_, unfinished(path_));
    }
    database_ = Database::open_to_write(unfinished(path_), history_schema);
    database_->limit_growth(Disk(path_).spare(DiskUse::report));
    // Without a log the file stands alone, and the commit syncs it.
    database_->execute("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = FULL; BEGIN");
}

/// The parts of `covered` that are not in `own`, cut at each hour. A day reuses the pieces of its
/// hours' sums, since that is how a reader knows that both stand for the same time.
///
/// Every piece must begin in the sum's own hour or day, or it would be taken for part of the next.
/// So where the last period runs over the end, its piece is not cut there.
std::vector<Period> OlderSums::lacking(Duration length, std::span<const Period> covered,
                                       std::span<const Period> own) {
    const Time end_of_sum = covered.front().step_of(length) + length;
    std::map<Time, std::vector<Period>> pieces;
    for (Period rest : covered)
        while (rest.length > period_slack && rest.step_of(length) < end_of_sum) {
            const Time hour = rest.step_of(hour_length), next_hour = hour + hour_length,
                       end = next_hour < end_of_sum ? std::min(rest.end(), next_hour) : rest.end();
            std::vector<Period> bounded{{rest.start}};
            std::ranges::copy_if(own, std::back_inserter(bounded), [&](const Period& each) {
                return each.is_in({rest.start, end});
            });
            bounded.push_back({end});
            std::vector<Period>& its = pieces[hour];
            if (bounded.size() == 2)
                its.push_back({rest.start, end - rest.start, std::exchange(rest.dropped, 0)});
            else
                for (const Gap& gap : gaps_between(bounded))
                    if (gap.start + period_slack < end_of_sum)
                        its.push_back({gap.start, gap.length, std::exchange(rest.dropped, 0)});
            rest = {end, rest.end() - end, rest.dropped};
        }
    std::vector<Period> all;
    for (auto& [hour, its] : pieces)
        std::ranges::copy(hours_.try_emplace(hour, std::move(its)).first->second,
                          std::back_inserter(all));
    return all;
}

void OlderSums::add(Duration length, const Report& sum, std::span<const Period> covered,
                    std::uint64_t periods) {
    if (covered.empty())
        return;
    std::vector<Period> own = history_.periods({covered.front().start, covered.back().end()});
    std::erase_if(own, [&](const Period& period) { // A file may have filled a gap since.
        return std::ranges::none_of(covered, [&](const Period& piece) {
            return period.is_in({piece.start, piece.end()});
        });
    });
    std::vector<Period> pieces = lacking(length, covered, own);
    if (pieces.empty() || own.size() >= periods)
        return;
    Report rest = sum;
    if (!own.empty()) {
        const Report part = sum_of(history_, own, {.top = SIZE_MAX});
        take_out(rest, part);
        // Some have expired already, and their hour goes on beyond `covered`.
        if (part.sum.value_or(Summed{}).periods < own.size())
            rest.warnings.push_back(
                "part of the hour before " + iso_time(covered.back().end()) +
                " counts twice, since summaries.db and the history both had it");
    }
    for (const Period& period : own)
        rest.length -= std::min(rest.length, period.length);
    SumHeading heading{overview_of(rest, periods - own.size()), std::move(pieces)};
    std::string tables = tables_of(rest);
    write_sum(*database_, {length, std::move(heading), {std::move(rest), std::move(tables)}});
}

void OlderSums::add(std::span<const Event> events) {
    for (const Event& event : events) {
        const std::vector<Event> own =
            history_.events({event.time, event.time + std::chrono::milliseconds(1)}, INT64_MAX);
        // A sum finds its events by the starts of its periods. One may come as its period ends.
        Time start = event.time;
        for (const Time near : {event.time - period_slack, event.time})
            for (const Period& piece : hours_[align_down(near, hour_length)])
                if (piece.start <= event.time && event.time <= piece.end() + period_slack)
                    start = piece.start;
        database_->run("DELETE FROM events WHERE time = ? AND text = ?", event.time, event.text);
        if (std::ranges::count(own, event.text, &Event::text) == 0)
            write_events(*database_, {&event, 1}, stored_time(start));
    }
}

void OlderSums::add(std::span<const Row> incidents) {
    std::map<std::uint64_t, Moment> starts; // Of the history's own, by id.
    for (const Row& own : history_.incidents(true))
        starts[own.count("id")] = own.get<Moment>("start");
    for (const Row& row : incidents)
        // A history that was begun anew has used the same id for a later incident.
        if (const Moment start = starts[row.count("id")];
            !start || *start > row.get<Moment>("latest").value_or(Time()) + std::chrono::seconds(1))
            write_incidents(*database_, {&row, 1}, 0);
}

void OlderSums::finish() {
    database_->execute("COMMIT");
    database_.reset();
    for (const char* suffix : {"-wal", "-shm"})
        std::filesystem::remove(unfinished(path_) + suffix);
    std::filesystem::rename(unfinished(path_), path_);
}

} // namespace weir::history
