#pragma once

#include <memory>
#include <optional>

#include "user/model/flow.hpp"

struct nl_sock;

namespace weir::attribution {

/// Asks the kernel's connection tracking. Each question takes about ten microseconds.
class Conntrack {
public:
    /// What becomes of a flow on its way through this host. Gives the flow itself if it is not
    /// translated or not tracked.
    flow_key after_nat(const flow_key& flow);

private:
    /// It is opened for the first question, and is null if that has failed.
    std::optional<std::shared_ptr<nl_sock>> socket_;
};

} // namespace weir::attribution
