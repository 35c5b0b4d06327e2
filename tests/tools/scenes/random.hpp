#pragma once

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <random>
#include <string>
#include <vector>

namespace weir::scenes {

/// Both ends are included.
struct Range {
    int least = 0, most = 0;
};

/// All the chance in a scene. It depends only on the scene's name and on WEIR_SEED.
class Random {
public:
    explicit Random(const std::string& name) {
        const char* chosen = std::getenv("WEIR_SEED");
        const std::string text = (chosen != nullptr ? chosen : "1") + (" " + name);
        std::seed_seq seed(text.begin(), text.end());
        engine_.seed(seed);
    }

    /// Up to 64 of them.
    std::uint64_t bits(int count) { return count == 0 ? 0 : engine_() >> (64 - count); }
    double uniform(double least = 0, double most = 1) {
        return least + (most - least) * static_cast<double>(bits(53)) * 0x1p-53;
    }
    int between(int least, int most) { return least + int(uniform() * (most - least + 1)); }
    int between(Range range) { return between(range.least, range.most); }
    bool chance(double probability) { return uniform() < probability; }
    double log_normal(double sigma) { return std::lognormal_distribution(0.0, sigma)(engine_); }

    template <typename T = int>
    T one_of(const std::vector<T>& choices) {
        return choices.at(engine_() % choices.size());
    }

    /// The first choices come far more often than the last.
    template <typename T = int>
    T popular(const std::vector<T>& choices) {
        const double rank = uniform();
        return choices.at(std::size_t(choices.size() * rank * rank * rank));
    }

    /// That many different numbers, in no order.
    std::vector<int> some(int count, Range range) {
        std::vector<int> all(range.most - range.least + 1);
        std::iota(all.begin(), all.end(), range.least);
        std::shuffle(all.begin(), all.end(), engine_);
        all.resize(count);
        return all;
    }

    /// Times from `start` until `end`, `rate` a second on average.
    std::vector<double> moments(double rate, double end, double start = 0) {
        std::vector<double> times;
        while ((start += std::exponential_distribution(rate)(engine_)) < end)
            times.push_back(start);
        return times;
    }

private:
    std::mt19937_64 engine_;
};

} // namespace weir::scenes
