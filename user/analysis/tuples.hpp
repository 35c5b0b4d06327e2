// Ourmon's formulas for SYN tuples and error rows.
#pragma once

#include <string>

#include "user/analysis/profile.hpp"

namespace weir::analysis {

/// The share of a host's TCP packets that are SYNs sent, or FINs or resets received, as a whole
/// number of parts in `scale`.
std::uint64_t work_weight(const Profile& profile, std::uint64_t scale = 100);

bool is_worm(const Profile& profile, const WormTest& test);

std::uint64_t error_score(const Profile& profile);
std::uint64_t udp_weight(const Profile& profile);

/// Both leave `ports` empty.
SynRow syn_row(const Address& host, const Profile& profile);
ErrorRow error_row(const Address& host, const Profile& profile);

} // namespace weir::analysis
