// A flood may come from more addresses than a digest has rows. The history marks the rows of those
// sources, so that they do not take the places of other hosts.
#pragma once

#include "user/analysis/window.hpp"

namespace weir::history {

/// The hosts that had traffic only with the target of a flood, and made no connection with it.
class FloodSources {
public:
    FloodSources(const analysis::Window& window, const Report& report);

    [[nodiscard]] bool contains(const Address& host) const;
    [[nodiscard]] bool are_in(const Row& row) const;

private:
    /// Whether each host did anything else. It is empty if there was no flood.
    analysis::Map<analysis::HostKey, bool> is_bystander_;
};

} // namespace weir::history
