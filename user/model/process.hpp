#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace weir {

/// An empty name means that the process is not known.
struct Process {
    std::uint32_t pid = 0; ///< 0 if it is outside weir's namespace, or stands for several.
    std::string name;
    std::string unit; ///< A systemd unit or a container; may be empty.

    [[nodiscard]] bool empty() const { return name.empty(); }
    /// "curl[5869]"
    [[nodiscard]] std::string short_text() const {
        return pid != 0 ? name + '[' + std::to_string(pid) + ']' : name;
    }
    /// "curl[5869] in backup.service"
    [[nodiscard]] std::string text() const {
        return unit.empty() ? short_text() : short_text() + " in " + unit;
    }

    auto operator<=>(const Process&) const = default;
};

} // namespace weir
