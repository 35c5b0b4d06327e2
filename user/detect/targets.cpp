#include "user/detect/targets.hpp"

#include <cmath>

namespace weir::detect {

void Targets::add(Target target) {
    std::erase_if(all_, [&](const Target& old) {
        if (!old.prefix.contains(target.prefix) && !target.prefix.contains(old.prefix))
            return false;
        target.prefix = old.prefix.length < target.prefix.length ? old.prefix : target.prefix;
        target.least = std::min(target.least, old.least);
        target.peak += old.peak;
        target.vectors |= old.vectors;
        return true;
    });
    if (all_.size() >= tuning::most_targets)
        all_.erase(std::ranges::min_element(all_, {}, &Target::peak));
    all_.insert(std::ranges::upper_bound(all_, target.prefix, {}, &Target::prefix), target);

    if (const std::optional<Prefix> whole = filled_around(target.prefix))
        add({*whole, target.least, target.since, target.strong_at});
}

/// The next wider network, if targets fill more than half of it.
std::optional<Prefix> Targets::filled_around(const Prefix& part) const {
    const unsigned wider = part.host_bits() < tuning::least_network_bits
                               ? tuning::least_network_bits - part.host_bits()
                               : 1;
    if (part.length < wider)
        return std::nullopt;
    const Prefix whole = Prefix::of(part.first, part.length - wider);
    double share = 0;
    for (const Target& target : all_)
        if (whole.contains(target.prefix))
            share += std::ldexp(1, static_cast<int>(whole.length - target.prefix.length));
    return share > 0.5 ? std::optional(whole) : std::nullopt;
}

} // namespace weir::detect
