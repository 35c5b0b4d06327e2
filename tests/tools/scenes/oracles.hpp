// What libpcap, nft and BIRD make of a flood filter.
#pragma once

#include "tests/tools/scenes/wire.hpp"
#include "user/common/counter.hpp"

namespace weir::scenes {

/// Those that libpcap accepts. Throws Error if it cannot compile the expression.
Packets matching(const Packets& packets, const std::string& expression);

/// The share of the target's conversations that the expression breaks, or of the bytes to the
/// target that it matches, whichever is larger.
double collateral_of(const std::string& expression, const Network& target, const Packets& honest);

/// Whether this process may make a network namespace, which nft needs.
bool can_ask_nft();

/// What the kernel drops of these packets to the target, once nft has loaded `script`. They are
/// sent without their tags, over a veth pair in a new namespace that owns the target. The bytes are
/// those of the IP packets. Throws Error if nft refuses the script.
Counter dropped_by_nft(const std::string& script, const Network& target, const Packets& packets);

/// BIRD's complaint about a configuration that includes this text, or nothing if it accepts it.
std::string bird_complaint(const std::string& included);

} // namespace weir::scenes
