// Files that the operator asks for. They go to the current directory, and replace nothing.
#pragma once

#include <functional>
#include <string>

#include "user/model/report.hpp"

namespace weir::viewer {

/// Calls `create` with weir-SUBJECT-TIME.EXTENSION, and with further names while it throws
/// SystemError for EEXIST. Returns the name that it took.
std::string create_new_file(const std::string& subject, Time time, const std::string& extension,
                            const std::function<void(const std::string&)>& create);

/// Returns the file's name. Throws SystemError, leaving no file.
std::string save_json(const Report& report);

/// For the list of events.
Event saved_event(const std::string& text, const std::string& name);

} // namespace weir::viewer
