// Frames the pages, and keeps their folder tidy.
#pragma once

#include <functional>
#include <set>

#include "user/web/pages/pages.hpp"

namespace weir::web {

struct MenuItem {
    const char *file, *title;
};

namespace menu {
inline constexpr MenuItem overview{"index.html", "Overview"}, top{"top.html", "Top lists"},
    signatures{"signatures.html", "Signatures"}, summaries{"summaries.html", "Summaries"},
    hosts{"hosts.html", "Hosts"}, events{"events.html", "Events"};
} // namespace menu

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
    PageWriter(std::string folder, const PageData& data, std::uint64_t history_room);

    /// `draw` is called if the page is due or missing. A file that would not change is not written.
    void write(const std::string& file, std::string_view title, bool due, Kind kind,
               const std::function<Html()>& draw);
    /// Removes the pages of hours, days and sets that have passed out of the baselines.
    void remove_stale() const;
    /// How many files were due, and were not written because the disk is short.
    [[nodiscard]] std::size_t left_out() const { return left_out_; }

private:
    void store(const std::string& file, Kind kind, std::string_view text);

    std::string folder_, sensor_, as_of_;
    Html notice_;
    std::set<std::string> pages_;
    std::uint64_t history_room_;
    std::size_t left_out_ = 0;
};

} // namespace weir::web
