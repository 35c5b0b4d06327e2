#include "user/web/page_writer.hpp"

#include <filesystem>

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

std::string sensor_name(const Report& report) {
    std::string name = report.sysname;
    for (const SourceCounts& source : report.sources)
        name += (name.empty() ? "" : " · ") + source.name.substr(source.name.rfind('/') + 1);
    return name;
}

} // namespace

PageWriter::PageWriter(std::string folder, const PageData& data)
    : folder_(std::move(folder)), sensor_(sensor_name(data.latest)),
      as_of_(fmt::format("up to {} UTC", utc_text(data.end))) {
    if (data.has_stopped)
        notice_ = html("<p class=\"notice\">The history ends at {} UTC. The sensor has stopped, or "
                       "this copy of its folder is old.</p>\n",
                       utc_text(data.end));
    replace_file(folder_ + "/style.css", style_sheet);
    replace_file(folder_ + "/weir.js", script);
}

bool PageWriter::has(const std::string& file) const {
    return std::filesystem::exists(folder_ + "/" + file);
}

void PageWriter::write(const std::string& file, std::string_view title, bool due, Kind kind,
                       const std::function<Html()>& draw) {
    pages_.insert(file);
    if (!due && has(file))
        return;
    Html links;
    for (const MenuItem& item :
         {menu::overview, menu::top, menu::signatures, menu::summaries, menu::hosts, menu::events})
        links += html(R"(<a href="{}"{}>{}</a>)", item.file,
                      Html{item.file == file ? R"( aria-current="page")" : ""}, item.title);
    replace_file(folder_ + "/" + file,
                 html(frame, Html{kind == Kind::live ? reload : ""}, title, sensor_, sensor_, links,
                      title, kind == Kind::summary ? "UTC" : as_of_, notice_, draw())
                     .markup);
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
