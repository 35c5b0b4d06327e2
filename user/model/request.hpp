#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "user/model/config.hpp"

namespace weir {

/// What the operator asks of a report, beyond the configuration.
struct ReportOptions {
    std::optional<std::size_t> top; ///< Rows in each list that is on.
    std::optional<Network> host;    ///< Lists only the flows, ports, rows and verdicts of these.
};

/// All that decides which lists a report has, and what is in them.
struct ReportRequest {
    std::map<std::string_view, std::size_t>
        rows; ///< By the list's path; one that is absent is off.
    std::optional<Network> host;
    bool syn_by_work_weight = false;
    WormTest worms;
    SuspectLimits suspects;
    bool of_bursts = false; ///< Whether the scans are to be Findings::bursts.
    std::vector<Network> trusted;
    /// If set, the hosts for which it holds get no row of their own and no pair.
    std::function<bool(const Address&)> leaves_out;
};

} // namespace weir
