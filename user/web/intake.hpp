// Brings a history's new periods into the baselines and the summaries.
#pragma once

#include "user/history/reader.hpp"
#include "user/history/summaries.hpp"
#include "user/web/baselines/known_lines.hpp"

namespace weir::web {

struct Intake {
    Time present;  ///< The start of the period at which the pages end.
    Time earliest; ///< Of the periods that were new; Time::max() if none was.
};

Intake take_in(const history::Reader& history, const std::string& baseline_folder,
               history::SumStore& sums, KnownLines& lines);

} // namespace weir::web
