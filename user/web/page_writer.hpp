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
        dated, ///< Says up to when it goes.
        live,  ///< Also reloads itself.
    };

    /// Writes the style sheet and the script.
    PageWriter(std::string folder, const PageData& data);

    [[nodiscard]] bool has(const std::string& file) const;
    /// `draw` is called if the page is due or missing.
    void write(const std::string& file, std::string_view title, bool due, Kind kind,
               const std::function<Html()>& draw);
    /// Removes the pages of hours, days and sets that have passed out of the baselines.
    void remove_stale() const;

private:
    std::string folder_, sensor_, as_of_;
    Html notice_;
    std::set<std::string> pages_;
};

} // namespace weir::web
