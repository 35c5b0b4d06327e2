#pragma once

#include <string>
#include <string_view>

#include <sys/types.h>

namespace weir {

/// Writes all of `data`; throws SystemError, naming the file as `name`.
void write_all(int fd, std::string_view data, std::string_view name);

/// Whether `path` is a device, a pipe or a name for a descriptor, such as /dev/stdout.
bool is_stream(const std::string& path);

/// Writes beside `path`, then renames, so that a reader never sees half a file. A stream
/// is written in place. Throws SystemError, leaving any old file as it was.
void replace_file(const std::string& path, std::string_view data, mode_t mode = 0644);

} // namespace weir
