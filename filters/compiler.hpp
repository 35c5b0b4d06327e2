// Compiles many tcpdump expressions into one classifier, which runs as eBPF or in user space.
//
// front/   libpcap compiles each expression, or *rule*, and its classic BPF becomes a Program.
// plan/    Each Program becomes a decision diagram. The diagrams are merged into one Plan, so that
//          a field is tested about once, however many rules ask about it.
// table/   For the common shapes of frame, a *shortcut* replaces those tests by table look-ups.
// emit/    Writes the Plan as eBPF, in *pieces* that tail-call each other. host/ interprets it.
//
// A frame adds to a few counters, or *slots*, and not to one for each line that it matches.
// decode() works out the lines from the slots. docs/internals/compiler.md has an example.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <linux/bpf.h>

#include "bpf/abi.h"
#include "filters/rules.hpp"

namespace weir::filters {

enum class Strategy { merged, plain };

/// The maps that generated code names, by BPF_PSEUDO_MAP_IDX, in the loader's fd_array.
enum MapIndex : int {
    frames_map,   ///< ARRAY of struct frame; the key is the CPU.
    counters_map, ///< ARRAY of counter_slots() counters; the key is frame.shard.
    stages_map,   ///< PROG_ARRAY; see enum stage.
    tables_map,   ///< ARRAY of one element, which holds tables().
    map_count,
};

using Piece = std::vector<bpf_insn>;

/// What the eBPF does when it is finished with a frame.
struct Ending {
    std::int32_t exit_code = 0;
    bool calls_on = true; ///< It first tries a tail call to STAGE_COUNT, if the frame is selected.
};

/// A frame in user space; the fields mean what they do in struct frame.
struct FrameView {
    const std::uint8_t* data = nullptr;
    std::uint32_t captured = 0;
    std::uint32_t length = 0;
    std::uint32_t tag_bytes = 0;
    std::uint32_t outbound = 0;
    std::uint32_t ifindex = 0;
    counter weight{};
};

struct Verdict {
    bool selected = true;
    std::uint64_t marks = 0;
    bool by_table = false; ///< A shortcut counted the frame. Only the tests read this.
};

struct SetCounts {
    std::vector<counter> lines;
    counter other{};
};

struct ParsedRules;

class Classifier {
public:
    /// Throws ExpressionError. An expression that can never match is valid, and counts nothing.
    Classifier(const Rules& rules, const Dialect& dialect, Strategy strategy = Strategy::merged);

    /// The same, for rules that are classic BPF already.
    Classifier(const ParsedRules& rules, Strategy strategy);

    /// How many leading bytes of a frame, tags included, can affect a verdict; at most
    /// FRAME_REACH_MAX. A frame cut there gets the verdicts of the whole one.
    [[nodiscard]] std::uint32_t reach() const;

    /// The size of the counter array. What each slot means is known only to decode().
    [[nodiscard]] std::size_t counter_slots() const;

    /// The bytes that the eBPF expects in tables_map.
    [[nodiscard]] std::span<const std::uint8_t> tables() const;

    /// Turns the sum of any number of counter arrays into each set's lines; `total` is the
    /// selected traffic that they saw.
    [[nodiscard]] std::vector<SetCounts> decode(std::span<const counter> slots,
                                                counter total) const;

    /// Adds a selected frame to `slots`, to the same effect on decode() as the eBPF.
    Verdict classify(const FrameView& frame, std::span<counter> slots) const;

    /// Programs for stages STAGE_FIRST_PIECE onwards; none if there are no rules. They suit any
    /// program type, since they use the context only to tail-call the next piece or STAGE_COUNT.
    /// frame.marks is zero on entry.
    [[nodiscard]] std::vector<Piece> emit(Ending ending) const;

private:
    struct Compiled;
    std::shared_ptr<const Compiled> compiled_;
};

/// One instruction a line, in the verifier's notation.
std::string disassemble(const Piece& piece);

} // namespace weir::filters
