// Decides which pages are due, and has them drawn.
#pragma once

#include "user/web/pages/pages.hpp"

namespace weir::web {

/// What has changed since the pages were last drawn.
struct Changes {
    bool everything = false;
    bool lines = false;
    std::int64_t drawn =
        0; ///< Where the history ended then, or an earlier time that has a new period.
    std::vector<LogEntry> incidents;

    [[nodiscard]] bool passed(std::int64_t step, std::int64_t end) const {
        return everything || end / step != drawn / step;
    }
};

/// Writes those that fit on the disk, and then throws DiskFullError if any did not.
void write_pages(const std::string& folder, const history::Reader& history, const PageData& data,
                 const Changes& changes);

} // namespace weir::web
