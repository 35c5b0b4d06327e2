#include "user/detect/flood/change.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "user/detect/vectors.hpp"

namespace weir::detect {
namespace {

/// A flood has changed when it grows tenfold. Rates may be estimates, so a little less counts too.
constexpr double notable_growth = 9.5;

/// In one second, a vector must have this many packets and this share of the flood's packets or
/// bytes. Less than that may be the target's usual noise, or a flood's random ports.
constexpr std::uint64_t least_vector_packets = 200;
constexpr double strong_share = 0.1;

/// The evidence names a vector that has 2% of a flood. This is a little more, as a margin.
constexpr double visible_share = 0.03;

double ratio(std::uint64_t one, std::uint64_t other) {
    return static_cast<double>(one) / static_cast<double>(std::max<std::uint64_t>(other, 1));
}

double share_of(Counter part, Counter whole) {
    return std::max(ratio(part.packets, whole.packets), ratio(part.bytes, whole.bytes));
}

bool has_vector(const Suspect& suspect, const std::string& name) {
    return std::ranges::count(suspect.vectors, name, &Part::name) > 0;
}

} // namespace

std::vector<std::string> changes_between(const Incident& before, const Incident& now) {
    std::vector<std::string> gained, changes;
    for (const Part& vector : now.vectors)
        if (!has_vector(before, vector.name))
            gained.push_back(vector.name);
    if (!gained.empty())
        changes.push_back(fmt::format("has gained {}", fmt::join(gained, ", ")));
    if (now.sender != before.sender)
        changes.push_back("has spread from " + before.sender.short_text());
    const double growth =
        std::max(ratio(now.peak.pps, before.peak.pps), ratio(now.peak.bps, before.peak.bps));
    if (growth >= notable_growth)
        changes.push_back(fmt::format("has grown {:.0f}-fold", growth));
    return changes;
}

bool would_hide_a_vector(const Attack& sum, const Attack& second, const Suspect& known) {
    const Counter in_second = second.traffic(), in_all = sum.traffic() + in_second;
    return std::ranges::any_of(second.vectors, [&](const auto& vector) {
        const auto& [id, traffic] = vector;
        return !has_vector(known, vector_name(id)) && traffic.packets >= least_vector_packets &&
               share_of(traffic, in_second) >= strong_share &&
               share_of(traffic, in_all) < visible_share;
    });
}

} // namespace weir::detect
