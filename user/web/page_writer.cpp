#include "user/web/page_writer.hpp"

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

// The script does it where it can, since it knows when the reader is in the middle of something.
constexpr const char* reload =
    R"(<noscript id="reload"><meta http-equiv="refresh" content="60"></noscript>)";

constexpr const char* shortage = "<p class=\"notice\">The disk is nearly full, and the rest of it "
                                 "is kept for the sensor. So some "
                                 "pages are missing or out of date.</p>\n";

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

} // namespace

PageWriter::PageWriter(std::string folder, const PageData& data, std::uint64_t history_room)
    : folder_(std::move(folder)), sensor_(sensor_name(data.latest)),
      as_of_(fmt::format("up to {} UTC", utc_text(data.end))), history_room_(history_room) {
    if (data.has_stopped)
        notice_ = html("<p class=\"notice\">The history ends at {} UTC. The sensor has stopped, or "
                       "this copy of its folder is old.</p>\n",
                       utc_text(data.end));
    store("style.css", Kind::menu, style_sheet);
    store("weir.js", Kind::menu, script);
}

void PageWriter::write(const std::string& file, std::string_view title, bool due, Kind kind,
                       const std::function<Html()>& draw) {
    pages_.insert(file);
    if (!due && std::filesystem::exists(folder_ + "/" + file))
        return;
    Html links;
    for (const MenuItem& item :
         {menu::overview, menu::top, menu::signatures, menu::summaries, menu::hosts, menu::events})
        links += html(R"(<a href="{}"{}>{}</a>)", item.file,
                      Html{item.file == file ? R"( aria-current="page")" : ""}, item.title);
    const Html notices{notice_.markup + (kind == Kind::menu && left_out_ > 0 ? shortage : "")};
    const bool is_live = kind == Kind::graph || kind == Kind::menu;
    store(file, kind,
          html(frame, Html{is_live ? reload : ""}, title, sensor_, sensor_, links, title,
               is_live ? as_of_ : "UTC", notices, draw())
              .markup);
}

// The pages of hosts can be many times the size of the history, and can be drawn again from it. So
// one that no longer fits is removed. Any other page keeps its room, and only cannot grow.
void PageWriter::store(const std::string& file, Kind kind, std::string_view text) {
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

void PageWriter::remove_stale() const {
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
        const std::string file = entry.path().filename();
        const bool ours = file.starts_with("hour-") || file.starts_with("day-") ||
                          file.starts_with("set-") || file.starts_with("fixed-");
        if (ours && file.ends_with(".html") && !pages_.contains(file))
            std::filesystem::remove(entry.path());
    }
}

} // namespace weir::web
