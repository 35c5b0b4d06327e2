// Brings a history's new periods into the baselines.
#pragma once

#include "user/history/reader.hpp"
#include "user/web/state.hpp"

namespace weir::web {

struct Intake {
    Time present;  ///< The start of the period at which the pages end.
    Time earliest; ///< Of the periods that were new; Time::max() if none was.
};

Intake take_in(const history::Reader& history, const std::string& baseline_folder, State& state);

} // namespace weir::web
