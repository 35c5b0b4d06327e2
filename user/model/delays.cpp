#include "user/model/delays.hpp"

#include <algorithm>
#include <cmath>

namespace weir {
namespace {

void add_bucket(std::vector<Delays::Bucket>& buckets, const Delays::Bucket& more) {
    const auto place = std::ranges::lower_bound(buckets, more.number, {}, &Delays::Bucket::number);
    if (place != buckets.end() && place->number == more.number)
        place->weight += more.weight;
    else
        buckets.insert(place, more);
}

} // namespace

double Delays::Bucket::milliseconds() const {
    return std::exp2((number + 0.5) / buckets_per_octave) / 1000;
}

void Delays::add(Duration delay, std::uint64_t weight) {
    const double microseconds = std::max(1e6 * to_seconds(delay), 1.0);
    add_bucket(buckets,
               {static_cast<std::uint16_t>(buckets_per_octave * std::log2(microseconds)), weight});
    ++count;
}

Delays& Delays::operator+=(const Delays& more) {
    for (const Bucket& bucket : more.buckets)
        add_bucket(buckets, bucket);
    count += more.count;
    return *this;
}

bool Delays::is_sound() const {
    constexpr int octaves = 54; // No Duration has more microseconds than 2 to this power.
    return std::ranges::adjacent_find(buckets, std::greater_equal{}, &Bucket::number) ==
               buckets.end() &&
           (buckets.empty() || buckets.back().number < octaves * buckets_per_octave);
}

double Delays::quantile(double share) const {
    double left = 0;
    for (const Bucket& bucket : buckets)
        left += static_cast<double>(bucket.weight);
    left *= share;
    for (const Bucket& bucket : buckets) {
        left -= static_cast<double>(bucket.weight);
        if (left <= 0)
            return bucket.milliseconds();
    }
    return buckets.empty() ? 0 : buckets.back().milliseconds();
}

} // namespace weir
