#pragma once

#include <memory>

#include "user/model/flow.hpp"

struct nfct_handle;

namespace weir::attribution {

/// Asks connection tracking what becomes of a container's flow on its way out.
class Nat {
public:
    Nat();

    /// The flow itself, if it is not translated or not tracked.
    flow_key translated(const flow_key& flow);

private:
    std::unique_ptr<nfct_handle, int (*)(nfct_handle*)> handle_;
};

} // namespace weir::attribution
