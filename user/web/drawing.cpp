#include "user/web/drawing.hpp"

#include "user/common/disk.hpp"
#include "user/web/page_writer.hpp"

namespace weir::web {
namespace {

/// The start of the earliest incident that has begun or ended since the pages were drawn.
std::optional<std::int64_t> incident_news(const PageData& data, const Changes& changes) {
    const Time drawn{std::chrono::seconds(changes.drawn)};
    for (const Row& row : data.history.incidents_since(drawn - history::period_slack))
        if (const LogEntry entry = entry_for(row);
            !entry.is_open || std::cmp_greater(entry.incident_id, changes.last_incident))
            return entry.start;
    return std::nullopt;
}

using HostFiles = std::array<std::map<Network, Html>, host_files>;

HostFiles draw_hosts(const history::Reader& history, const PageData& data) {
    Log alarms, of_networks; // Most hosts are named by none, and need only the few of networks.
    std::set<Network> named(data.home.begin(), data.home.end());
    for (const LogEntry& entry : data.week) {
        if (!entry.hosts.empty())
            alarms.push_back(entry);
        if (!std::ranges::all_of(entry.hosts, &Network::is_host))
            of_networks.push_back(entry);
        named.insert(entry.hosts.begin(), entry.hosts.end());
    }
    HostFiles files;
    const auto card_of = [&](const Network& host) -> Html& {
        const auto [card, is_new] = files[host_file_of(host.address)].try_emplace(host);
        if (is_new)
            card->second = host_incidents(
                data, host, host.is_host() && !named.contains(host) ? of_networks : alarms);
        return card->second;
    };
    for (const LogEntry& alarm : alarms)
        std::ranges::for_each(alarm.hosts, card_of);
    for (Interval day = data.today(); day.start >= data.week_start(); day.start -= day_seconds)
        if (data.slots.contains(day))
            for (const auto& [host, its_day] : hosts_of_day(history, day, data.home, named))
                card_of(host) += host_day(data, host, day, its_day);
    return files;
}

void write_host_pages(PageWriter& pages, const history::Reader& history, const PageData& data,
                      bool due) {
    std::optional<HostFiles> files; // The week is read only if a page needs it.
    for (std::size_t file = 0; file < host_files; ++file)
        pages.write(host_file(file), fmt::format("Hosts whose address ends in {}", file), due,
                    PageWriter::Kind::hosts, [&] {
                        if (!files)
                            files = draw_hosts(history, data);
                        return host_page((*files)[file]);
                    });
}

/// Draws the hours and days that reach `since`, and once an hour those that have grown out of date.
void write_slot_pages(PageWriter& pages, const PageData& data, const Changes& changes,
                      std::int64_t since) {
    // The oldest hours have lost their pages. Links to them must go from their days, from the next
    // hour, and from the hours into which one of their incidents or gaps lasted.
    const bool is_hourly = changes.passed(hour_seconds, data.end);
    const std::int64_t lost_since = changes.drawn - hours_shown - hour_seconds,
                       first_hour = data.slots.empty() ? 0 : data.slots.begin()->first.start;
    std::int64_t lost_until = first_hour;
    for (const LogEntry& entry : is_hourly ? data.log.between(lost_since, data.end) : Log()) {
        if (entry.start < first_hour)
            lost_until = std::max(lost_until, entry.end);
        if (entry.is_open) // Its row says how long it has lasted.
            since = std::min(since, entry.start);
    }
    const auto first_day = data.slots.lower_bound({day_seconds, INT64_MIN});
    for (auto slot = data.slots.begin(); slot != data.slots.end(); ++slot) {
        const Interval own = slot->first;
        const auto next = std::next(slot);
        const bool is_followed = next != data.slots.end() && next->first.length == own.length;
        const bool due = changes.everything ||
                         (is_followed ? next->first.start : own.end()) >= since ||
                         (is_hourly && own.end() > lost_since && own.start <= lost_until) ||
                         (slot == first_day && changes.passed(day_seconds, data.end));
        pages.write(slot_file(own), slot_title(own), due, PageWriter::Kind::summary,
                    [&] { return slot_page(data, own); });
    }
}

/// The room that the pages of hosts leave for the history to grow into. It need only last until
/// they are drawn again, within an hour, since they are then removed if the disk is short. It is
/// enough for a young history to double, together with SQLite's log.
std::uint64_t room_to_grow(const history::Reader& history, const std::string& folder) {
    // A history of 1 GiB a week grows by about a tenth of this in an hour.
    constexpr std::uint64_t most = 64 << 20;
    return on_same_disk(folder, history.path()) ? std::min(2 * size_on_disk(history.path()), most)
                                                : 0;
}

} // namespace

// The pages of hosts get the room that the others leave. The menu comes last, since it links to all
// of them and says whether any was left out.
void write_pages(const std::string& folder, const history::Reader& host_history,
                 const PageData& data, const Changes& changes) {
    PageWriter pages(folder, data, room_to_grow(data.history, folder));
    const std::optional<std::int64_t> news = incident_news(data, changes);
    write_slot_pages(pages, data, changes, std::min(changes.drawn, news.value_or(changes.drawn)));
    const bool is_due = data.current.step == 1 || changes.passed(day_span.step, data.end);
    for (const Graph& graph : data.graphs)
        pages.write(graph.page(), graph.title(), is_due, PageWriter::Kind::graph,
                    [&] { return graph_page(data, graph); });
    write_host_pages(pages, host_history, data,
                     is_due || news || (is_replayed(data.latest) && changes.drawn != data.end));

    const auto write = [&](const MenuItem& item, Html body) {
        pages.write(item.file, item.title, true, PageWriter::Kind::menu,
                    [&] { return std::move(body); });
    };
    write(menu::events, events_page(data));
    write(menu::hosts, host_index_page(data));
    write(menu::summaries, summaries_page(data));
    write(menu::signatures, signatures_page(data));
    write(menu::top, top_page(data.recent));
    write(menu::overview, front_page(data));
    pages.remove_stale();
    if (pages.left_out() > 0)
        throw DiskFullError(
            fmt::format("there is no room for {} of the pages in {}", pages.left_out(), folder));
}

} // namespace weir::web
