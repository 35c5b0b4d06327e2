#include "user/analysis/keys.hpp"

#include <random>

namespace weir::analysis {

namespace {

std::array<std::uint64_t, 4> draw_seeds() noexcept {
    std::random_device device;
    std::array<std::uint64_t, 4> seeds{};
    for (std::uint64_t& seed : seeds)
        seed = std::uint64_t{device()} << 32 | device();
    return seeds;
}

} // namespace

const std::array<std::uint64_t, 4> hash_seeds = draw_seeds();

} // namespace weir::analysis
