#pragma once

#include <functional>
#include <string>

#include "user/model/config.hpp"
#include "user/model/event.hpp"

namespace weir::sensor {

/// An event on its way to a receiver.
struct Notice {
    Event event;
    std::string sysname; ///< Empty: the host's name.
    bool replayed = false;
    std::uint64_t lost_before = 0; ///< Earlier notices that this receiver never got.
};

struct Failure {
    std::string reason;    ///< It never holds the URL.
    bool may_pass = false; ///< Whether another attempt is worth making.
};

/// One attempt. It blocks for some seconds at most, and gives up soon after `is_cancelled`.
std::optional<Failure> send(const Receiver& receiver, const Notice& notice,
                            const std::function<bool()>& is_cancelled = {});

} // namespace weir::sensor
