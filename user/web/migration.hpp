#pragma once

#include "user/history/reader.hpp"
#include "user/web/state.hpp"

namespace weir::web {

/// A migrated sum has this warning if summaries.db did not know how far its figures may be short.
inline constexpr std::string_view lower_bounds_warning =
    "an earlier weir added up only the leading rows of this time, so lists are lower bounds";

/// Release 0.1.0 kept the sums of hours and days in FOLDER/summaries.db. If that file is there,
/// this turns it into the history's older sums, copies its progress marks and its list of graphed
/// lines to `state`, and removes the file. After a kill or an Error, the next call finishes the
/// job.
void migrate_summaries(const history::Reader& history, const std::string& folder, State& state);

} // namespace weir::web
