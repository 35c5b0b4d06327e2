#pragma once

#include <mutex>
#include <optional>

#include "user/attribution/owners/survey.hpp"
#include "user/common/worker.hpp"

namespace weir::attribution {

struct Survey {
    Holders holders;
    std::vector<OpenSocket> sockets;
    std::string failure; ///< Why there are no sockets.
    SteadyTime began;
};

/// Makes surveys on a thread of its own, in at most a fiftieth of the time: a host may have a
/// million descriptors.
class Surveyor {
public:
    /// Begins one, unless it is too soon, and gives it a moment to end.
    void ask(bool with_sockets);
    /// The one that has ended since the last call, if any.
    std::optional<Survey> take();

private:
    void make(bool with_sockets);

    std::mutex mutex_;
    std::optional<Survey> made_;
    SteadyTime rested_;
    Worker<bool> worker_{[this](bool with_sockets) { make(with_sockets); }};
};

} // namespace weir::attribution
