#pragma once

#include <memory>
#include <optional>

#include "user/model/findings.hpp"
#include "user/model/list.hpp"

namespace weir {

/// An offence, or else an attack, whose `sender` is then its target.
struct Suspect : Offence {
    Counter traffic{};
    Breakdown vectors, sources;
    FloodFilter filter;
};

/// Each has limits of its own, so that the internet's scans crowd out no flood and no worm.
enum class Concern : std::uint8_t {
    flood,
    home,      ///< The suspect is one of our hosts.
    port_scan, ///< An outside host scans many ports of one of ours.
    guessing,  ///< An outside host guesses passwords.
    sweep,     ///< Any other scan from outside. Every network gets these all day.
};
inline constexpr std::size_t concerns = 5;

/// Whether it is the internet's usual noise, which notices mostly just sum up.
constexpr bool is_background(Concern concern) {
    return concern == Concern::sweep || concern == Concern::guessing;
}

/// One suspect, from its first sign to its end. All figures are since `start`.
struct Incident : Suspect {
    std::uint64_t id = 0;
    Time start, latest; ///< Its first sign, and its last so far.
    bool is_over = false;
    Peak peak;
    std::string file;                  ///< Its first capture.
    std::vector<std::string> triggers; ///< Those that have fired for it.
    Concern concern = Concern::flood;

    /// "incident 7, flood at 192.0.2.10"
    [[nodiscard]] std::string title() const {
        return "incident " + std::to_string(id) + ", " +
               (concern == Concern::flood ? "flood at " : kind + " from ") + sender.short_text();
    }
};

using IncidentPtr = std::shared_ptr<const Incident>;

} // namespace weir
