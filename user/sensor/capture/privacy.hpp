// An incident's capture also holds packets of people who have nothing to do with the attack, and
// even 128 bytes of those can have a password in them. So it keeps only their headers.
#pragma once

#include <optional>

#include "user/recorder/expression_matcher.hpp"
#include "user/sensor/triggers/firing.hpp"

namespace weir::sensor {

/// Decides how many bytes of each packet a capture keeps.
class Snapper {
public:
    explicit Snapper(const Firing& firing);

    std::uint32_t snaplen_for(const recorder::RecordedPacket& packet);

private:
    std::uint32_t snaplen_;
    bool hides_payloads_;
    Time attack_start_;
    /// A flood's filter has been checked to spare honest traffic, so what it matches is the attack.
    /// Without a filter the two cannot be told apart, and no packet keeps its payload.
    std::optional<recorder::ExpressionMatcher> is_attack_;
};

} // namespace weir::sensor
