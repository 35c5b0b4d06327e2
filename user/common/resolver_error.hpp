#pragma once

#include "user/common/error.hpp"

namespace weir {

/// A configuration names a host, and no name server answered. Unlike other faults of a
/// configuration, this one may pass by itself.
class ResolverError : public UsageError {
public:
    using UsageError::UsageError;
};

} // namespace weir
