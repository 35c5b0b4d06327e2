// Works out the filter that stops as much of a flood as it can without harm.
#pragma once

#include <set>

#include "user/detect/filter/rule.hpp"
#include "user/model/findings.hpp"

namespace weir::detect {

/// The values of WeightedFlow::vector_id() that matter in the flood, the largest first.
std::vector<std::uint32_t> main_vectors(const Attack& attack);

/// A filter, and the rules that its text was written from.
struct Mitigation {
    FloodFilter filter;
    Scope scope;
    std::vector<Rule> rules; ///< The oldest first.

    // The next filter against the same flood needs these.
    std::set<std::uint32_t> ruled_vectors; ///< Those that have ever had a rule.
    PacketSample suffered;                 ///< Some honest packets that withdrawn rules matched.
};

/// What an incident knows of its flood, beyond the sum of all its seconds.
struct Course {
    const Attack* latest = nullptr; ///< Its latest second.
    PacketSpan recent_honest;       ///< The target's latest honest traffic.
    /// The filter so far. Its rules stay while they are harmless, so that a filter changes only
    /// when it has to, and a flood that comes back to an earlier vector is stopped at once.
    const Mitigation* earlier = nullptr;
    /// The filter from before a restart. The traffic that justified it is forgotten, so its spared
    /// sources stay spared, and the vectors for which it has advice get no rule.
    const FloodFilter* before_restart = nullptr;
};

/// Gives each of the flood's main vectors harmless rules, and advice if those leave much of it.
Mitigation mitigation_for(const Attack& attack, const Config& config, const Course& course = {});

/// A quick look at the latest second: whether `course.earlier` now does harm, or misses a vector
/// for which it has no advice.
bool is_outdated(const Attack& attack, const Course& course);

/// Whether rules that were offered earlier do harm, by what is known of the target now.
bool have_proved_harmful(const Mitigation& offered, const Attack& attack, const Course& course);

} // namespace weir::detect
