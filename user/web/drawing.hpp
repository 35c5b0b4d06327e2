// Decides which pages are due, has them drawn, and writes their files.
#pragma once

#include "user/web/pages/pages.hpp"

namespace weir::web {

/// What has changed since the pages were last drawn.
struct Changes {
    bool everything = false;
    /// Where the history ended then, or an earlier time that has a new period.
    std::int64_t drawn = 0;
    std::int64_t last_incident = 0; ///< The highest id that there was then.

    [[nodiscard]] bool passed(std::int64_t step, std::int64_t end) const {
        return everything || end / step != drawn / step;
    }
};

/// Writes those that fit on the disk, and then throws DiskFullError if any did not. The pages of
/// hosts are drawn from `host_history`.
void write_pages(const std::string& folder, const history::Reader& host_history,
                 const PageData& data, const Changes& changes);

} // namespace weir::web
