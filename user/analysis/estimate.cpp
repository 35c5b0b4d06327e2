#include "user/analysis/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace weir::analysis {

// Flajolet, Fusy, Gandouet and Meunier, "HyperLogLog" (2007), with its rule for small sets.
std::uint64_t estimate(Registers registers) {
    constexpr int highest_rank = 32;
    std::uint64_t scaled_sum = 0;
    std::size_t empty = 0;
    for (const int rank : registers) {
        scaled_sum += std::uint64_t{1} << (highest_rank - std::min(rank, highest_rank));
        empty += rank == 0 ? 1 : 0;
    }
    const auto size = static_cast<double>(registers.size());
    const double bias = 0.7213 / (1 + 1.079 / size);
    const double raw =
        std::ldexp(bias * size * size, highest_rank) / static_cast<double>(scaled_sum);
    if (raw <= 2.5 * size && empty > 0)
        return std::llround(size * std::log(size / static_cast<double>(empty)));
    return std::llround(raw);
}

std::uint64_t estimate_above(std::uint64_t known, std::uint64_t unknown, Registers registers) {
    if (unknown == 0)
        return known;
    return known + std::min(unknown, std::max(known, estimate(registers)) - known);
}

std::uint64_t estimate_subset(Registers part, Registers whole) {
    std::vector<std::uint8_t> coarse(part.size());
    const std::size_t group = whole.size() / part.size();
    for (std::size_t i = 0; i < coarse.size(); ++i)
        coarse[i] = std::ranges::max(whole.subspan(i * group, group));
    const auto share = static_cast<double>(estimate(part)) /
                       static_cast<double>(std::max<std::uint64_t>(estimate(coarse), 1));
    return std::llround(std::min(share, 1.0) * static_cast<double>(estimate(whole)));
}

void merge_registers(std::span<std::uint8_t> sum, Registers more) {
    for (std::size_t i = 0; i < sum.size(); ++i)
        sum[i] = std::max(sum[i], more[i]);
}

} // namespace weir::analysis
