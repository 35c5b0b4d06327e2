#pragma once

#include <string>

namespace weir::web {

struct SiteFolders {
    std::string history; ///< Only read.
    std::string baselines;
    std::string pages;
};

/// Brings the baselines up to date from the history, and draws the pages that are due, or with
/// `redraw` all. Throws Error.
void update_site(const SiteFolders& folders, bool redraw);

} // namespace weir::web
