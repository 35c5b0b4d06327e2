#pragma once

#include <string>

namespace weir::web {

struct SiteOptions {
    std::string history = "/var/lib/weir"; ///< This folder is only read.
    std::string baselines, pages;
    bool redraw = false; ///< Whether to draw the pages that are not due as well.
};

/// Brings the baselines up to date from the history, and draws the pages. Throws Error.
void update_site(const SiteOptions& options);

} // namespace weir::web
