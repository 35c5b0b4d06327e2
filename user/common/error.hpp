#pragma once

#include <cerrno>
#include <stdexcept>
#include <string_view>

namespace weir {

/// A failure at run time: exit status 1. The text says what failed, why, and what to do.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A bad command line or configuration: exit status 2.
class UsageError : public Error {
public:
    using Error::Error;
};

/// A configuration names a host, and no name server answered. Unlike other faults of a
/// configuration, this one may pass by itself.
class ResolverError : public UsageError {
public:
    using UsageError::UsageError;
};

/// A failed system call, as "ACTION: REASON".
class SystemError : public Error {
public:
    explicit SystemError(std::string_view action, int code = errno);
    [[nodiscard]] int code() const { return code_; }

private:
    int code_;
};

/// what(), but in plain words when memory ran out.
const char* reason_of(const std::exception& error);

/// Prints "weir: TEXT" on standard error, as one write and safe for a terminal.
void log_line(std::string_view text);

} // namespace weir
