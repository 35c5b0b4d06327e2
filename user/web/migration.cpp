// summaries.db named each row as the pages showed it, so this file has to parse those names.
#include "user/web/migration.hpp"

#include <filesystem>

#include <fmt/format.h>

#include "user/common/entry_of.hpp"
#include "user/common/services.hpp"
#include "user/history/older_sums.hpp"
#include "user/history/salvage.hpp"
#include "user/lists/catalogue.hpp"

namespace weir::web {
namespace {

using history::Database, history::Period, history::Statement;

// The numbers that summaries.db stored.
enum Topic { total, line, flow, host, port, suspect, worm, conversation, pair, site = 10, process };
enum LogType { log_incident, log_trigger, log_drops, log_gap, log_event };

Time time_at(const Statement& row, int column) {
    return history::time_from_stored(1000 * row.integer(column));
}

/// Removes the text up to `separator`, and that too, from the front of `text`, and returns it.
std::string take(std::string& text, std::string_view separator) {
    std::string front = text.substr(0, text.find(separator));
    text.erase(0, front.size() + separator.size());
    return front;
}

std::uint64_t number_in(const std::string& text) {
    return std::strtoull(text.c_str(), nullptr, 10);
}

/// "25.1 kbit/s"
std::uint64_t quantity_in(std::string text) {
    const double number = std::strtod(take(text, " ").c_str(), nullptr);
    return std::llround(number * std::pow(1000, std::string_view("kMGT").find(text[0]) + 1));
}

/// The byte that `name_of` gives that name, or the number that stands for one without a name.
std::uint64_t byte_named(const std::string& name, const auto& name_of) {
    for (std::uint64_t byte = 0; byte < 256 && !name.empty(); ++byte)
        if (name_of(byte) == name)
            return byte;
    return number_in(name);
}

/// "192.0.2.1:443", "[2001:db8::1]:443", or an address alone.
Endpoint endpoint_in(std::string text) {
    if (const std::optional<Address> address = Address::parse(text))
        return {*address};
    const std::string address =
        text.starts_with('[') ? take(text, "]:").substr(1) : take(text, ":");
    return {Address::parse(address).value_or(Address{}),
            static_cast<std::uint16_t>(number_in(text))};
}

/// "curl[5869] in backup.service"
Process process_in(std::string text) {
    std::string name = take(text, " in ");
    const std::size_t bracket = name.rfind('[');
    const std::uint32_t pid = name.ends_with(']') ? number_in(name.substr(bracket + 1)) : 0;
    return {pid, pid != 0 ? name.substr(0, bracket) : name, text};
}

/// "A:40025 → B:443 tcp https news.example curl[5869]", or "A → B icmp unreachable/3"
Row flow_in(std::string text, std::string_view list) {
    Row row = lists::find(list)->blank_row();
    auto& from = std::get<Endpoint>(row.values[1] = endpoint_in(take(text, " → ")));
    auto& to = std::get<Endpoint>(row.values[2] = endpoint_in(take(text, " ")));
    const std::string words = text;
    const std::uint64_t protocol = byte_named(take(text, " "), protocol_name);
    row.at("proto") = protocol;
    if (row.list->is_two_way()) {
        text = words.substr(std::min(words.size(), row.protocol_text().size() + 1));
        if (const std::string word = text.substr(0, text.find(' '));
            word.find('.') != word.npos && !word.ends_with(']'))
            row.at("name") = take(text, " ");
        row.at("process") = process_in(text);
    } else if (is_icmp(protocol)) {
        from.port = byte_named(take(text, "/"), std::bind_front(icmp_name, protocol));
        to.port = number_in(text);
    }
    return row;
}

/// "[139,25][445,75]". The percentages were rounded down, so what they lack is shared among them.
Signature signature_in(std::string text) {
    Signature ports;
    std::uint64_t left = 10'000;
    for (take(text, "["); !text.empty(); left -= std::min(left, ports.back().packets))
        ports.push_back({static_cast<std::uint16_t>(number_in(take(text, ","))),
                         100 * number_in(take(text, "]["))});
    for (SampledPort& each : ports)
        each.packets += left / ports.size();
    return ports;
}

Row suspect_in(std::string_view list, const std::string& name, const std::string& kind) {
    const Network network = Network::parse(name).value_or(Network{});
    Row row = lists::find(list)->blank_row();
    row.at("host") = network.address;
    row.at("network") = network.is_host() ? "" : network.text();
    row.at("kind") = kind;
    return row;
}

/// A row with only the columns that say what it is about.
Row row_named(Topic topic, std::string name) {
    const auto row_with = [](std::string_view list, const std::vector<Value>& keys) {
        Row row = lists::find(list)->blank_row();
        std::ranges::copy(keys, row.values.begin());
        return row;
    };
    const std::string whole = name, first = take(name, " ");
    switch (topic) {
    case flow:
    case conversation:
        return flow_in(whole, topic == flow ? "flows.top" : "conversations");
    case port: // "53/udp domain"
        return row_with(first.ends_with("udp") ? "ports.udp" : "ports.tcp", {number_in(first)});
    case suspect: // "192.0.2.0/24 guessing"
        return suspect_in("suspects", first, name);
    case pair: // "A and B"
        take(name, " ");
        return row_with("pairs", {endpoint_in(first).address, endpoint_in(name).address});
    case site:
        return row_with("sites", {whole});
    case process:
        return row_with("processes", {process_in(whole)});
    default:
        return row_with(topic == worm ? "worm_hosts" : "hosts", {endpoint_in(first).address});
    }
}

/// `sum` is a row of the query in report_of().
Row row_in(const Statement& sum) {
    const auto topic = static_cast<Topic>(sum.integer(0));
    const std::uint64_t packets = sum.integer(2), bytes = sum.integer(3), periods = sum.integer(4);
    std::string note = sum.text(7);
    Row row = row_named(topic, sum.text(1));
    row.error = std::max<std::int64_t>(sum.integer(8), 0);
    row.seen = {periods, time_at(sum, 5), time_at(sum, 6)};
    if (topic == suspect) { // Its count was added up over the periods.
        row.at("count") = packets / std::max<std::uint64_t>(periods, 1);
        row.at("evidence") = note;
    } else if (topic == worm) { // "(WOM) [445,100]"
        row.at("syns") = packets;
        take(note, "(");
        row.at("flags") = take(note, ")");
        row.at("ports") = signature_in(note);
    } else if (topic == port) {
        row.at("bytes") = bytes;
        row.at("as_destination") = packets;
    } else {
        row.at(*row.list->find(Column::Kind::traffic)) = Counter{packets, bytes};
    }
    return row;
}

/// summaries.db kept the 200 busiest rows of a list. `count` is how many there had been.
void note_missing_rows(Ranking& ranking, std::uint64_t count) {
    constexpr std::size_t rows_kept = 200;
    ranking.count = std::max<std::uint64_t>(count, ranking.rows.size());
    if (ranking.count > ranking.rows.size() || ranking.count >= rows_kept)
        for (const Row& row :
             std::span(ranking.rows).first(std::min(ranking.rows.size(), rows_kept)))
            ranking.unkept = row.traffic().bytes + row.error;
}

/// `slot` is a row of the query in add_sums().
Report report_of(const Database& old, const Statement& slot) {
    // A live period may begin a moment before its hour, and summaries.db rounded that down.
    Report report{.start = std::max(time_at(slot, 1), time_at(slot, 2)),
                  .warnings = {"an earlier weir summed this time and kept no directions, so all of "
                               "a row's traffic is given as sent"}};
    std::map<std::string, Counter> totals; // With "rows of TOPIC", the count of each list.
    totals["rows of 5"].packets = slot.integer(5);
    totals["rows of 6"].packets = slot.integer(6);
    std::map<const List*, std::int64_t> topics;
    bool has_errors = true;
    // Topic 9 has the hosts again, chosen by their packets.
    for (Statement sum = old.query(
             fmt::format(
                 "SELECT iif(topic = 9, 3, topic), name, max(packets), max(bytes), periods, "
                 "first, last, note, ifnull({}, -1) FROM sums WHERE length = ? AND "
                 "start = ? GROUP BY 1, 2 ORDER BY 4 DESC",
                 old.version() >= 2 ? "error" : "NULL"),
             slot.integer(0), slot.integer(1));
         sum.next();) {
        const Counter traffic{static_cast<std::uint64_t>(sum.integer(2)),
                              static_cast<std::uint64_t>(sum.integer(3))};
        if (std::string name = sum.text(1); sum.integer(0) == total) {
            totals[name] = traffic;
        } else if (sum.integer(0) == line) {
            SetReport& set = entry_of(report.sets, &SetReport::name, take(name, "."));
            set.lines.push_back({name, "", traffic});
        } else {
            const Row row = row_in(sum);
            entry_of(report.lists, &Ranking::list, row.list).rows.push_back(row);
            topics[row.list] = sum.integer(0);
            has_errors &= sum.integer(8) >= 0 || !row.list->has_traffic();
        }
    }
    for (Ranking& ranking : report.lists) {
        // The count of ports was that of TCP and UDP together. The list that comes first gets it.
        std::uint64_t count =
            std::exchange(totals[fmt::format("rows of {}", topics[ranking.list])], {}).packets;
        if (ranking.list->protocol != 0)
            count -= std::min<std::uint64_t>(
                count,
                report.rows(ranking.list->path == "ports.tcp" ? "ports.udp" : "ports.tcp").size());
        note_missing_rows(ranking, count);
    }
    if (!has_errors)
        report.warnings.emplace_back(lower_bounds_warning);
    report.length = std::chrono::milliseconds(totals["milliseconds"].packets);
    report.totals.all = report.totals.ip = totals["all"];
    report.totals.dropped = totals["dropped"].packets;
    return report;
}

/// The time from `start` to `end` less the logbook's gaps, with each stretch of drops by itself.
std::vector<Period> counted_time(const Database& old, Time start, Time end) {
    std::vector<Period> pieces;
    if (old.version() >= 2)
        for (Statement row =
                 old.query("SELECT start, end, count FROM logbook WHERE type IN (?, ?) "
                           "AND start >= ? AND start < ? ORDER BY start",
                           int{log_drops}, int{log_gap}, unix_seconds(start), unix_seconds(end));
             row.next(); start = std::max(start, time_at(row, 1))) {
            if (time_at(row, 0) > start)
                pieces.push_back({start, time_at(row, 0) - start});
            if (const std::uint64_t dropped = row.integer(2); dropped > 0)
                pieces.push_back({time_at(row, 0), time_at(row, 1) - time_at(row, 0), dropped});
        }
    if (end > start)
        pieces.push_back({start, end - start});
    return pieces;
}

// A sum says when its last period began, but not when that ended. It ended where the next sum or a
// gap begins, or where the pages ended, unless all of those are more than two periods away.
void add_sums(const Database& old, history::OlderSums& older) {
    std::set<Time> ends{Time::max()};
    for (Statement row = old.query(fmt::format(
             "SELECT first FROM sums WHERE topic = 0 AND name = 'all' UNION SELECT time / 1000 "
             "FROM marks WHERE name = 'drawn' {}",
             old.version() >= 2 ? "UNION SELECT start FROM logbook WHERE type = 3" : ""));
         row.next();)
        ends.insert(time_at(row, 0));
    for (
        Statement slot = old.query(
            "SELECT length, start, first, last, periods, suspects, worm_hosts FROM slots JOIN sums "
            "USING (length, start) WHERE topic = 0 AND name = 'all' AND periods > 0 ORDER BY 1, 2");
        slot.next();) {
        const Report report = report_of(old, slot);
        const Duration period =
            std::max<Duration>(report.length / slot.integer(4), std::chrono::seconds(1));
        const Time last = time_at(slot, 3), next = *ends.upper_bound(last);
        older.add(std::chrono::seconds(slot.integer(0)), report,
                  counted_time(old, report.start, next <= last + 2 * period ? next : last + period),
                  slot.integer(4));
    }
}

/// An event's key is its exact time and its whole text. The column `text` has no folders in it.
std::vector<Event> events_in(const Database& old) {
    std::vector<Event> events;
    for (Statement row = old.query("SELECT key, start, kind, subject, text, file FROM logbook "
                                   "WHERE type IN (?, ?) ORDER BY key",
                                   int{log_trigger}, int{log_event});
         row.next();) {
        std::string text = row.text(0);
        const Time time = parse_calendar(take(text, "Z") + "Z").value_or(time_at(row, 1));
        std::string path(std::ranges::mismatch(text, row.bytes(4)).in1, text.end());
        events.push_back({time, row.text(2), text,
                          path.empty() ? row.text(5) : take(path, ".pcap") + ".pcap", row.text(3)});
    }
    return events;
}

/// The text is "EVIDENCE; at up to 58 pps and 25.1 kbit/s; filter: RULE; no filter for syn: WHY".
Row incident_in(const Statement& entry) {
    Row row = suspect_in("incidents", entry.text(4), entry.text(3));
    std::string text = entry.text(5);
    row.at("id") = number_in(entry.text(0));
    row.at("start") = time_at(entry, 1);
    row.at("end") = row.at("latest") = time_at(entry, 2);
    row.at("file") = entry.text(6);
    row.at("evidence") = take(text, "; at up to ");
    std::string figures = take(text, "; no filter for ");
    row.at("peak") =
        Peak{quantity_in(take(figures, " and ")), quantity_in(take(figures, "; filter: "))};
    row.at("filter") = FloodFilter{figures};
    while (!text.empty())
        std::get<std::vector<Unfiltered>>(row.at("unfiltered"))
            .push_back({take(text, ": "), take(text, "; no filter for ")});
    return row;
}

// An incident's key is "ID SUSPECT". So when a flood spread to its network, the row for the host
// stayed behind, open for good. Such rows are left out. All others are stored as ended, since the
// history has any that is really open.
std::vector<Row> incidents_in(const Database& old) {
    std::vector<Row> incidents;
    std::map<std::uint64_t, std::int64_t> starts; // By id.
    std::uint64_t spare_id = UINT32_MAX;
    for (Statement entry =
             old.query("SELECT key, start, end, kind, subject, text, file FROM logbook "
                       "WHERE type = ? ORDER BY end DESC, open",
                       int{log_incident});
         entry.next();) {
        Row row = incident_in(entry);
        const auto [later, is_new] = starts.try_emplace(row.count("id"), entry.integer(1));
        if (!is_new && std::exchange(later->second, entry.integer(1)) <= entry.integer(2))
            continue;
        if (!is_new) // A history that was begun anew has used the id again.
            row.at("id") = ++spare_id;
        incidents.push_back(std::move(row));
    }
    return incidents;
}

void copy_summaries(const Database& old, const history::Reader& history, const std::string& folder,
                    State& state) {
    history::OlderSums older(folder, history);
    add_sums(old, older);
    if (old.version() >= 2) { // Version 1 had no logbook.
        older.add(events_in(old));
        older.add(incidents_in(old));
    }
    older.finish();
    state.database().transaction([&] {
        for (Statement mark = old.query("SELECT name, time FROM marks"); mark.next();)
            state.set(mark.bytes(0), mark.integer(1));
        if (old.version() < 2) // Its pages always ended with the period that it had read last.
            state.set("shown", state.mark("read"));
        Statement copy = state.database().query("REPLACE INTO lines VALUES (?,?,?,?,?,?,?,?)");
        for (Statement known = old.query("SELECT * FROM lines"); known.next();)
            copy.with_row_of(known).run();
    });
    state.database().execute("PRAGMA wal_checkpoint"); // This waits for the disk.
}

} // namespace

void migrate_summaries(const history::Reader& history, const std::string& folder, State& state) {
    static constexpr std::array two_versions{"", ""}; // A reader needs only their number.
    const std::string path = folder + "/summaries.db";
    try {
        if (std::filesystem::exists(path)) {
            const Database old = Database::open_to_read(path, {0x77656962, two_versions});
            old.verify();
            if (!old.is_blank())
                copy_summaries(old, history, folder, state);
        }
    } catch (const history::DamagedError& damage) {
        log_line(fmt::format("{}; it is set aside as {}", damage.what(), history::set_aside(path)));
    }
    for (const char* suffix : {"", "-wal", "-shm"})
        std::filesystem::remove(path + suffix);
}

} // namespace weir::web
