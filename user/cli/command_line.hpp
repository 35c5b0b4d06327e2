#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "user/cli/options.hpp"

namespace weir::cli {

enum class Command { top, dump, run, check };

/// The options that were typed, each by its first name: "-i", "--hook", "an expression".
using Given = std::set<std::string>;

/// Reads the words after the command's name. Gives nothing if they asked for help, which is then
/// printed. Throws UsageError.
std::optional<Options> parse_options(Command command, std::vector<std::string> words);

/// Throws UsageError for options that make no sense together.
void refuse_conflicts(Command command, const Given& given, const Options& options);

/// Whether any of them asks for counting that a running sensor cannot do for a viewer.
bool needs_own_source(const Given& given);

} // namespace weir::cli
