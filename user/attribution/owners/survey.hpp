// What /proc and sock_diag say of the sockets that are open now.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "user/model/flow.hpp"
#include "user/model/process.hpp"

namespace weir::attribution {

using ProcessPtr = std::shared_ptr<const Process>;

/// By a socket's inode. Null if several processes hold it, since any of them may be its user.
using Holders = std::unordered_map<std::uint64_t, ProcessPtr>;

/// Of the processes that this one may look into.
Holders survey_holders();

struct OpenSocket {
    flow_key flow; ///< As it would send it. The far end is zero if it is not connected.
    std::uint64_t inode;
};

/// TCP's connections and UDP's sockets in this network namespace. One that is bound to every
/// address is there once for each. Throws SystemError.
std::vector<OpenSocket> survey_sockets();

} // namespace weir::attribution
