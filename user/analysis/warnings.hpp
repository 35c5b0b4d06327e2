// Adds up warnings, so that a report does not tell of a fault that is over as if it went on.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "user/common/time.hpp"

namespace weir::analysis {

/// Rewords the warning of a fault of the feed: "no packets came on eth0 from TIME until TIME".
/// Any other warning is returned as it is.
std::string in_the_past(const std::string& warning, std::optional<Time> since, Time until);

/// Adds the warnings of a later time to those of a sum that ends at `end`. A fault that is not
/// among the later warnings is over, so its warning is put in the past tense. A fault that comes
/// and goes several times gets one warning.
void add_warnings(std::vector<std::string>& sum, Time end, const std::vector<std::string>& later);

} // namespace weir::analysis
