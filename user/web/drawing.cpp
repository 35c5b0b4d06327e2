#include "user/web/drawing.hpp"

#include <filesystem>
#include <fstream>

#include "user/common/disk.hpp"
#include "user/common/file.hpp"

namespace weir::web {
namespace {

constexpr std::string_view style_sheet =
#include "style.css.inc"
    ;
constexpr std::string_view script =
#include "weir.js.inc"
    ;

constexpr const char* frame = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="script-src 'self'">{}
<title>{} · {} · weir</title><link rel="icon" href="data:,"><link rel="stylesheet" href="style.css">
<script src="weir.js" defer></script>
</head><body><header><a class="name" href="index.html">weir <span>{}</span></a><nav>{}</nav></header>
<main><div class="title"><h1>{}</h1><span>{}</span></div>
{}{}</main></body></html>
)";

// This is for browsers without the script, which reloads a page only when its reader is not busy.
constexpr const char* reload =
    R"(<noscript id="reload"><meta http-equiv="refresh" content="60"></noscript>)";

constexpr const char* shortage =
    "<p class=\"notice\">The disk is nearly full, and the rest of it is kept for the sensor. "
    "So some pages are missing or out of date.</p>\n";

std::string sensor_name(const Report& report) {
    std::string name = report.sysname;
    for (const SourceCounts& source : report.sources)
        name += (name.empty() ? "" : " · ") + source.name.substr(source.name.rfind('/') + 1);
    return name;
}

bool has_text(const std::string& path, std::string_view text) {
    std::string stored(text.size() + 1, '\0');
    std::ifstream file(path, std::ios::binary);
    stored.resize(file.read(stored.data(), std::ssize(stored)).gcount());
    return stored == text;
}

struct MenuItem {
    const char *file, *title;
};

namespace menu {
constexpr MenuItem overview{"index.html", "Overview"}, top{"top.html", "Top lists"},
    signatures{"signatures.html", "Signatures"}, summaries{"summaries.html", "Summaries"},
    hosts{"hosts.html", "Hosts"}, events{"events.html", "Events"};
} // namespace menu

/// Frames the pages, and keeps their folder tidy.
class PageWriter {
public:
    enum class Kind {
        summary,
        hosts, ///< Is removed when the disk is short.
        graph, ///< Shows the time of its latest data, and reloads itself.
        menu,  ///< Like a graph, and is the last to be left out when the disk is short.
    };

    /// Writes the style sheet and the script. The pages of hosts leave `history_room` bytes for the
    /// history to grow into.
    PageWriter(std::string folder, const PageData& data, std::uint64_t history_room)
        : folder_(std::move(folder)), sensor_(sensor_name(data.latest)),
          as_of_(fmt::format("up to {} UTC", utc_text(data.end))), history_room_(history_room) {
        if (data.has_stopped)
            notice_ =
                html("<p class=\"notice\">The history ends at {} UTC. The sensor has stopped, or "
                     "this copy of its folder is old.</p>\n",
                     utc_text(data.end));
        store("style.css", Kind::menu, style_sheet);
        store("weir.js", Kind::menu, script);
    }

    /// `draw` is called if the page is due or missing. A file that would not change is not written.
    void write(const std::string& file, std::string_view title, bool due, Kind kind,
               const std::function<Html()>& draw) {
        pages_.insert(file);
        if (!due && std::filesystem::exists(folder_ + "/" + file))
            return;
        Html links;
        for (const MenuItem& item : {menu::overview, menu::top, menu::signatures, menu::summaries,
                                     menu::hosts, menu::events})
            links += html(R"(<a href="{}"{}>{}</a>)", item.file,
                          Html{item.file == file ? R"( aria-current="page")" : ""}, item.title);
        const Html notices{notice_.markup + (kind == Kind::menu && left_out_ > 0 ? shortage : "")};
        const bool is_live = kind == Kind::graph || kind == Kind::menu;
        store(file, kind,
              html(frame, Html{is_live ? reload : ""}, title, sensor_, sensor_, links, title,
                   is_live ? as_of_ : "UTC", notices, draw())
                  .markup);
    }

    /// Removes the pages of hours, days and sets that have passed out of the baselines.
    void remove_stale() const {
        for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
            const std::string file = entry.path().filename();
            const bool ours = file.starts_with("hour-") || file.starts_with("day-") ||
                              file.starts_with("set-") || file.starts_with("fixed-");
            if (ours && file.ends_with(".html") && !pages_.contains(file))
                std::filesystem::remove(entry.path());
        }
    }

    /// How many files were due, and were not written because the disk is short.
    [[nodiscard]] std::size_t left_out() const { return left_out_; }

private:
    // The pages of hosts can be large, and can be drawn again from the history. So one that no
    // longer fits is removed. Any other page keeps its room, and only cannot grow.
    void store(const std::string& file, Kind kind, std::string_view text) {
        const std::string path = folder_ + "/" + file;
        const Disk disk(folder_);
        const std::uint64_t old_size = size_on_disk(path), size = in_blocks(text.size());
        const bool fits = kind == Kind::hosts
                              ? size + history_room_ + disk.kept_from(DiskUse::retention) <=
                                    old_size + disk.available()
                              : size <= old_size + disk.spare(kind == Kind::menu ? DiskUse::overview
                                                                                 : DiskUse::report);
        if (fits && !has_text(path, text))
            replace_file(path, text);
        if (fits)
            return;
        ++left_out_;
        if (kind == Kind::hosts)
            std::filesystem::remove(path);
    }

    std::string folder_, sensor_, as_of_;
    Html notice_;
    std::set<std::string> pages_;
    std::uint64_t history_room_;
    std::size_t left_out_ = 0;
};

/// The start of the earliest incident that has begun or ended since the pages were drawn.
std::optional<std::int64_t> incident_news(const PageData& data, const Changes& changes) {
    const Time drawn{std::chrono::seconds(changes.drawn)};
    for (const Row& row : data.history.incidents_since(drawn - history::period_slack))
        if (const LogEntry entry = entry_for(row);
            !entry.is_open || std::cmp_greater(entry.incident_id, changes.last_incident))
            return entry.start;
    return std::nullopt;
}

/// Drawing the pages of hosts takes a reading of the whole week, at about a second for each 300 MiB
/// of history. So a large history has them drawn less often than every five minutes.
bool hosts_are_due(const PageData& data, const Changes& changes) {
    constexpr std::uint64_t bytes_for_each_step = 96 << 20;
    const auto steps =
        static_cast<std::int64_t>(size_on_disk(data.history.path()) / bytes_for_each_step + 1);
    return changes.passed(std::min(steps * day_span.step, hour_seconds), data.end) ||
           data.current.step == 1 || (is_replayed(data.latest) && changes.drawn != data.end);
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
    write_host_pages(pages, host_history, data, news || hosts_are_due(data, changes));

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
