// How generated code uses the registers and struct frame, and the sequences common to all of it.
//
// The verifier does not track the contents of map memory. So a value that outlives a test is kept
// there and not in a register: paths that join then have equal states, and are checked only once.
#pragma once

#include <cstddef>

#include "filters/compiler.hpp"
#include "filters/emit/assembler.hpp"
#include "filters/front/program.hpp"

namespace weir::filters::machine {

inline constexpr Reg value = Reg::r0; ///< The accumulator, or the term under test.
inline constexpr Reg operand = Reg::r1;
inline constexpr Reg staging = Reg::r2; ///< A Program's other registers, or a field to reuse.
inline constexpr Reg spare = Reg::r3;
inline constexpr Reg weight_packets = Reg::r4;
inline constexpr Reg weight_bytes = Reg::r5;
inline constexpr Reg frame_base = Reg::r6;
inline constexpr Reg counters = Reg::r7;
inline constexpr Reg raw_bytes = Reg::r8;
inline constexpr Reg untagged_bytes = Reg::r9;

constexpr Reg bytes_of(View view) {
    return view == View::raw ? raw_bytes : untagged_bytes;
}

constexpr Location frame_field(std::size_t offset, unsigned size = 4) {
    return {frame_base, static_cast<std::int16_t>(offset), size};
}

constexpr Location scratch_word(std::size_t number) {
    return frame_field(offsetof(frame, scratch) + 4 * number);
}

inline constexpr Location marks = frame_field(offsetof(frame, marks), 8);
inline constexpr Location untagged_captured = scratch_word(0);
inline constexpr Location matched = scratch_word(1);

/// Words for a Program's registers, or for the parts of a term.
inline constexpr std::size_t temporaries = sizeof(frame::scratch) / 4 - 2;
constexpr Location temporary(std::size_t number) {
    return scratch_word(2 + number);
}
static_assert(register_count <= temporaries);

/// Room on the stack, below what enter() keeps there.
constexpr Location stack_word(std::size_t number) {
    return {Reg::r10, static_cast<std::int16_t>(-24 - 8 * static_cast<int>(number)), 8};
}

Location property(std::uint32_t number);

/// Sets up the registers above, at the start of a piece.
void enter(Assembler& out, std::int32_t exit_code);

/// Ends a piece, and goes on to that stage.
void leave(Assembler& out, std::uint32_t stage, Ending ending);

/// Jumps unless the frame has the bytes of this access. Changes `spare`.
void guard(Assembler& out, const Access& access, Label if_absent);

/// Reads bytes that guard() has vouched for.
void read(Assembler& out, Reg target, const Access& access);

/// Replaces `value` by the bytes that lie that much beyond the access. Changes `spare`.
void read_indexed(Assembler& out, const Access& access, Label if_absent);

/// target = target `op` source, as calculate() defines it. Changes `spare`.
void compute(Assembler& out, Operator op, Reg target, RegOrImm source, Label if_absent);

/// Adds the frame's weight to a counter. Changes `operand` and `spare`, as does add_to().
void count(Assembler& out, std::uint32_t slot);

/// As count(), for the counter at `field`. Changes `operand`.
void count_at(Assembler& out, Location field);

void add_to(Assembler& out, Location sum, std::uint64_t amount);

} // namespace weir::filters::machine
