#pragma once

#include <array>

#include "user/detect/failures.hpp"
#include "user/model/request.hpp"

namespace weir::detect {

struct SuspectKind {
    std::string_view name;
    std::uint64_t Failures::*count;      ///< What a suspect has too many of,
    std::uint64_t SuspectLimits::*limit; ///< and how many that is.
    std::string (*evidence)(const Failures& failures);
};

extern const std::array<SuspectKind, 3> suspect_kinds;

struct Suspect {
    Address host;
    std::string_view kind;
    std::string evidence;
    std::uint64_t count = 0;
    std::string network; ///< If it is one; `host` is then its first address.
};

/// The `most` largest scanners and flood targets, in that order.
std::vector<Suspect> find_suspects(const HostGraph& graph, const ReportRequest& request,
                                   const std::vector<Network>& home, std::size_t most);

} // namespace weir::detect
