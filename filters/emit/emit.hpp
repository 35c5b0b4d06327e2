// A plan to eBPF.
#pragma once

#include "filters/emit/assembler.hpp"
#include "filters/plan/plan.hpp"

namespace weir::filters {

/// Translates a rule one instruction at a time.
void emit_program(Assembler& out, const Program& program, Label if_match, Label otherwise);

/// Jumps along the edge that takes machine::value; `labels` has one for each step.
void emit_search(Assembler& out, const Test& test, const Terms& terms,
                 std::span<const Label> labels);

/// Falls through once it has counted the frame.
void emit_shortcut(Assembler& out, const Shortcut& shortcut, Label otherwise);

/// Packs the sections into pieces that the verifier can take. Throws ExpressionError past
/// MAX_FILTER_PIECES.
std::vector<Piece> emit_pieces(const Plan& plan, Ending ending);

} // namespace weir::filters
