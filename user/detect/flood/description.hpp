// Works out from a flood's flows what people read of it: its vectors, its sources and a sentence.
#pragma once

#include "user/model/findings.hpp"

namespace weir::detect {

/// The values of WeightedFlow::vector_id() that matter in the flood, the largest first.
std::vector<std::uint32_t> main_vectors(const Attack& attack);

/// The finding has no filter yet. `earlier` is what is known of the same flood from before
/// `attack`.
Finding describe_attack(const Attack& attack, const std::vector<Network>& home,
                        const Finding& earlier = {});

} // namespace weir::detect
