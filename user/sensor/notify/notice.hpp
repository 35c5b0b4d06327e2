#pragma once

#include <functional>
#include <optional>
#include <string>

#include "user/model/config.hpp"
#include "user/model/event.hpp"

namespace weir::sensor {

/// An event on its way to a receiver.
struct Notice {
    Event event;
    std::string sysname; ///< Empty: the host's name.
    bool replayed = false;
    /// The incident, trigger or fault that it is about. The latest notice of each gives its state.
    std::string subject;
    Phase phase = Phase::single;
    AboutMap about; ///< Of the hosts that the event names.

    // These differ from one receiver to the next.
    bool is_late = false;
    std::optional<Event> missed;   ///< The subject's beginning, if this receiver never got it.
    std::uint64_t lost_before = 0; ///< Earlier notices that this receiver never got.
};

struct Failure {
    std::string reason;     ///< It never holds the URL.
    bool may_pass = false;  ///< Whether another attempt is worth making.
    Duration retry_after{}; ///< How long the receiver asks to be left alone.
};

/// One attempt. It blocks for some seconds at most, and gives up soon after `is_cancelled`.
std::optional<Failure> send(const Receiver& receiver, const Notice& notice,
                            const std::function<bool()>& is_cancelled = {});

/// The file in which this distribution keeps the certificate authorities that it trusts.
std::optional<std::string> system_authorities();

} // namespace weir::sensor
