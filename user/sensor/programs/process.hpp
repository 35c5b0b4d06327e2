// Runs one program that a trigger names: without a shell or capabilities, and for a limited time.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "user/common/time.hpp"

namespace weir::sensor {

/// A program, and then its arguments.
using Command = std::vector<std::string>;
/// Environment variables, by name.
using Variables = std::map<std::string, std::string>;

struct TimeLimit {
    Duration length{};
    /// Once this descriptor is readable, the program has no more than `after_stop` left.
    int stop_fd = -1;
    Duration after_stop{};
};

/// Returns when the program has ended or has been killed. The result is a sentence that says what
/// went wrong, or is empty.
std::string run_program(const Command& command, const Variables& variables, const TimeLimit& limit);

} // namespace weir::sensor
