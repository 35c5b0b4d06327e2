// Runs Programs and works out terms in user space.
#pragma once

#include <algorithm>
#include <array>

#include "filters/compiler.hpp"
#include "filters/plan/term.hpp"
#include "filters/table/tables.hpp"

namespace weir::filters {

/// A 32-bit value, or `absent`.
using Value = std::uint64_t;
inline constexpr Value absent = Value{1} << 32;

class FrameReader {
public:
    explicit FrameReader(const FrameView& frame) : frame_(frame) {
        const std::span raw(frame.data, frame.captured);
        views_ = {raw.subspan(std::min(frame.tag_bytes, frame.captured)), raw};
    }

    [[nodiscard]] const FrameView& frame() const { return frame_; }

    [[nodiscard]] std::span<const std::uint8_t> bytes(View view) const {
        return views_[static_cast<std::size_t>(view)];
    }

    [[nodiscard]] std::uint32_t property(Property which) const {
        if (which == Property::length)
            return frame_.length;
        return which == Property::outbound ? frame_.outbound : frame_.ifindex;
    }

    /// An absent index gives an absent value, since no frame is that long.
    [[nodiscard]] Value load(const Access& access, Value index) const;

private:
    const FrameView& frame_;
    std::array<std::span<const std::uint8_t>, 2> views_;
};

bool interpret(const Program& program, const FrameReader& frame);

Value evaluate(const Terms& terms, TermId id, const FrameReader& frame, std::uint32_t matched);

/// Returns false, having added to nothing, if the frame does not meet the shortcut's conditions.
bool take_shortcut(const Shortcut& shortcut, std::span<const std::uint8_t> tables,
                   const FrameView& frame, std::span<counter> slots, std::uint64_t& marks);

} // namespace weir::filters
