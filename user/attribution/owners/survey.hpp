// What /proc and sock_diag say of the sockets that are open now.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "user/common/worker.hpp"
#include "user/model/flow.hpp"
#include "user/model/process.hpp"

namespace weir::attribution {

using ProcessPtr = std::shared_ptr<const Process>;

/// By a socket's inode. Null if several processes hold it, since any of them may be its user. When
/// weir polls, it is also null if several held it at the previous survey, since the one that used
/// it may have just exited.
using Holders = std::unordered_map<std::uint64_t, ProcessPtr>;

struct OpenSocket {
    flow_key flow; ///< As it would send it. The far end is zero if it is not connected.
    std::uint64_t inode;
};

struct Survey {
    Holders holders;
    std::vector<OpenSocket> sockets;
    std::string failure; ///< Why there are no sockets.
    SteadyTime began;
};

/// Makes surveys on a thread of its own. A host may have a million descriptors, so the thread rests
/// between surveys and works for at most a fiftieth of the time.
class Surveyor {
public:
    /// Begins one, unless it is too soon, and gives it a moment to end.
    void ask(bool with_sockets);
    /// The one that has ended since the last call, if any.
    std::optional<Survey> take();

private:
    void make(bool with_sockets);
    void doubt_recently_shared(Holders& holders);

    std::vector<std::uint64_t>
        shared_; ///< The sockets that had several holders at the last survey.

    std::mutex mutex_;
    std::optional<Survey> made_;
    SteadyTime rested_;
    Worker<bool> worker_{[this](bool with_sockets) { make(with_sockets); }};
};

} // namespace weir::attribution
