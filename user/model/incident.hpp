#pragma once

#include <memory>

#include "user/model/findings.hpp"

namespace weir {

/// One suspect or outage, from its first sign to its end. Its finding covers all of that time.
struct Incident : Finding {
    std::uint64_t id = 0;
    Time start, latest; ///< Its first sign, and its last so far.
    bool is_over = false;
    Peak peak;
    std::string file;                  ///< Its first capture.
    std::vector<std::string> triggers; ///< Those that have fired for it.
    std::uint64_t blocked = 0;         ///< The packets that `block floods` has dropped for it.

    /// The configuration under which its filter was worked out. It stays within the sensor, and is
    /// null while the filter is that of an earlier run.
    ConfigPtr filtered_under;

    /// "incident 7, flood at 192.0.2.10"
    [[nodiscard]] std::string title() const {
        return "incident " + std::to_string(id) + ", " + std::string(kind->title) + " " +
               network.short_text();
    }
};

using IncidentPtr = std::shared_ptr<const Incident>;

} // namespace weir
