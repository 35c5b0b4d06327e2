// Counts a frame by table in user space.
#pragma once

#include <cstdint>
#include <span>

#include "filters/compiler.hpp"
#include "filters/table/tables.hpp"

namespace weir::filters {

/// Returns false, having added to nothing, if the frame does not meet the shortcut's conditions.
bool take_shortcut(const Shortcut& shortcut, std::span<const std::uint8_t> tables,
                   const FrameView& frame, std::span<counter> slots, std::uint64_t& marks);

} // namespace weir::filters
