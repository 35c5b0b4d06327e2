// What libpcap, nft and BIRD make of a flood filter.
#pragma once

#include "tests/tools/scenes/wire.hpp"

namespace weir::scenes {

/// Those that libpcap accepts. Throws Error if it cannot compile the expression.
Packets matching(const Packets& packets, const std::string& expression);

/// The share of the target's conversations that the expression breaks, or of the bytes to the
/// target that it matches, whichever is larger.
double collateral_of(const std::string& expression, const Network& target, const Packets& honest);

/// Even to check rules, nft asks the kernel. So it needs the right to make a network namespace.
bool can_ask_nft();

// These give the program's complaint, or nothing if it accepts the text.
std::string nft_complaint(const std::string& rules);
std::string bird_complaint(const std::string& routes, int ip_version);

} // namespace weir::scenes
