#include "user/web/drawing.hpp"

#include "user/common/disk.hpp"
#include "user/web/page_writer.hpp"

namespace weir::web {
namespace {

/// The hours of the hosts' graphs: those that have pages, and at least a day.
Steps host_hours(const PageData& data) {
    const std::int64_t end = (data.end + hour_seconds - 1) / hour_seconds * hour_seconds;
    const std::int64_t start =
        std::clamp(data.slots.empty() ? end : data.slots.begin()->first.start,
                   end - history::hours_kept, end - day_seconds);
    return {start, hour_seconds, static_cast<std::size_t>((end - start) / hour_seconds)};
}

// These take a reading of the whole history, so a large one has them drawn less often. The page of
// a new suspect does not wait.
void write_host_pages(PageWriter& pages, const history::Reader& history, const PageData& data,
                      const Changes& changes) {
    const bool all = changes.passed(day_span.step, data.end) || data.current.step == 1 ||
                     (is_replayed(data.latest) && changes.drawn != data.end);
    HostQuery query{.hours = host_hours(data)};
    for (std::size_t file = 0; file < host_files; ++file)
        query.files[file] = all || !pages.has(host_file(file));
    for (const LogEntry& incident : changes.incidents)
        if (const std::optional<Network> suspect = incident.suspect())
            query.files[host_file_of(suspect->address)] = true;
    if (query.files.none())
        return;

    std::vector<HostIncident> incidents;
    for (auto entry = data.week.rbegin(); entry != data.week.rend(); ++entry)
        if (const std::optional<Network> suspect = entry->suspect()) {
            incidents.push_back({*suspect, &*entry});
            query.suspects.push_back(suspect->address);
        }
    const std::vector<HostFile> files = read_hosts(history, query);
    for (std::size_t file = 0; file < host_files; ++file)
        pages.write(host_file(file), fmt::format("Hosts whose address ends in {}", file),
                    query.files[file], PageWriter::Kind::hosts,
                    [&] { return host_page(data, query.hours, files[file], incidents); });
}

void write_slot_pages(PageWriter& pages, const PageData& data, const Changes& changes) {
    std::int64_t since = changes.drawn;
    for (const LogEntry& incident : changes.incidents)
        since = std::min(since, incident.start);
    // Hours come and go, and so must the links to them: from their neighbours, and from their days.
    if (changes.passed(hour_seconds, data.end))
        since = std::min(since, changes.drawn - history::hours_kept - day_seconds);
    const auto first_day = data.slots.lower_bound({day_seconds, INT64_MIN});
    for (auto slot = data.slots.begin(); slot != data.slots.end(); ++slot) {
        const history::Interval own = slot->first;
        const auto next = std::next(slot);
        const bool is_followed = next != data.slots.end() && next->first.length == own.length;
        const bool due = changes.everything ||
                         (is_followed ? next->first.start : own.end()) >= since ||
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
void write_pages(const std::string& folder, const history::Reader& history, const PageData& data,
                 const Changes& changes) {
    PageWriter pages(folder, data, room_to_grow(history, folder));
    write_slot_pages(pages, data, changes);
    const bool graphs_due =
        changes.lines || data.current.step == 1 || changes.passed(day_span.step, data.end);
    for (const Graph& graph : data.graphs)
        pages.write(graph.page(), graph.title(), graphs_due, PageWriter::Kind::graph,
                    [&] { return graph_page(data, graph); });
    write_host_pages(pages, history, data, changes);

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
