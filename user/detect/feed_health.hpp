// Tells when the packets that weir is given are not what a monitor needs.
#pragma once

#include <memory>

#include "user/detect/conversations.hpp"

namespace weir::detect {

/// What the operator has asked for, and is therefore no fault.
struct FeedUse {
    bool one_direction = false;
    bool may_idle = false; ///< Any of the interfaces may, if not all of them.
    bool is_mirror = false;
};

/// Fills Sample::faults, repeats them as warnings, and raises an event when one comes or goes.
/// The first sample after a fault has a warning in the past tense, with the fault's times.
std::unique_ptr<Source> with_feed_health(std::unique_ptr<Source> source,
                                         std::shared_ptr<Conversations> conversations, FeedUse use);

} // namespace weir::detect
