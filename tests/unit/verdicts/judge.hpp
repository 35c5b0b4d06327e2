#pragma once

#include "tests/tools/scenes/plots.hpp"
#include "tests/unit/cases.hpp"

namespace weir::scenes {

struct Judging {
    std::string directives;
    double tolerance = 0.02; ///< Of the flood's packets and bytes.
};

/// Checks all that weir says of floods amid the office's packets. Their targets must be the only
/// suspects, with the right vectors and figures. Each filter must stop its flood, spare the rest,
/// do the same in the kernel's nftables, and be accepted by BIRD.
Report judge(const Office& office, const std::vector<Flood>& floods, const Judging& how = {});

/// Checks that these are all the suspects.
void check_verdicts(const Packets& packets, const Texts& verdicts);
/// Checks that the plot's is the only suspect, and is named in time. Returns its row.
Row check_plot(const Packets& packets, const Plot& plot);

/// As named() has it.
inline std::string verdict_on(const Flood& flood) {
    return "flood-target " + flood.target.short_text();
}

/// The second at which the first report with a suspect starts. There must be one.
inline double first_named(const Reports& reports) {
    const auto first =
        std::ranges::find_if(reports, [](const Report& each) { return !named(each).empty(); });
    return second_of(reports.at(first - reports.begin()).start);
}

} // namespace weir::scenes
