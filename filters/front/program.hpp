// One rule as a loop-free program: classic BPF with its special cases decoded away.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <linux/filter.h>

#include "filters/front/arithmetic.hpp"
#include "filters/rules.hpp"

namespace weir::filters {

/// Registers 0 to 15 are classic BPF's scratch memory. All start at zero.
using Register = std::uint8_t;
inline constexpr Register accumulator = 16;
inline constexpr Register index_register = 17;
inline constexpr Register register_count = 18;

/// What a rule can know of a frame apart from its bytes.
enum class Property : std::uint8_t { length, outbound, ifindex };

/// Offsets in the `raw` view count from the frame's start. The `untagged` view skips its tags.
enum class View : std::uint8_t { untagged, raw };

struct Operand {
    enum class Kind : std::uint8_t { constant, reg, property };

    Kind kind = Kind::constant;
    std::uint32_t value = 0;

    bool operator==(const Operand&) const = default;
};

/// A big-endian read. One that passes the captured bytes rejects the packet.
struct Access {
    View view = View::raw;
    std::uint8_t size = 0;
    std::uint32_t offset = 0;

    bool operator==(const Access&) const = default;
};

struct Instruction {
    enum class Kind : std::uint8_t {
        compute,      ///< target = target `op` operand
        load,         ///< target = the bytes at `access`
        load_indexed, ///< The same, further on by the index register.
        branch,       ///< To `yes` if the accumulator compares so with operand, else to `no`.
        jump,         ///< To `yes`.
        accept,
        reject,
    };

    Kind kind = Kind::reject;
    Register target = accumulator;
    Operator op = Operator::assign;
    Comparison comparison = Comparison::equal;
    Operand operand;
    Access access;
    std::uint32_t yes = 0; ///< The next instruction, but for accept and reject.
    std::uint32_t no = 0;  ///< Equal to `yes`, but for a branch.

    [[nodiscard]] bool ends() const { return kind == Kind::accept || kind == Kind::reject; }
    bool operator==(const Instruction&) const = default;
};

/// Runs from its first instruction, and only forwards.
using Program = std::vector<Instruction>;

/// Rules, parsed one by one. An empty program stands for no selector or an unused mark.
struct ParsedRules {
    Program selector;
    std::vector<std::vector<Program>> sets;
    std::vector<Program> marks;

    bool operator==(const ParsedRules&) const = default;
};

/// How often a loop, which only `protochain` makes, may go round before the packet is rejected.
inline constexpr unsigned max_rounds = 8;

/// Decodes classic BPF and unrolls its loops. Throws ExpressionError if it is invalid.
Program decode_classic(std::span<const sock_filter> classic, View view);

/// A program on the raw view, made to pass over up to three VLAN tags and no other.
Program behind_vlan_tags(const Program& raw);

/// For each instruction, a bit for every register whose value on arrival may still be read.
std::vector<std::uint32_t> live_registers(const Program& program);

/// How many leading bytes the program may read of a frame whose tags are within TAG_BYTES_IN_REACH.
/// At most FRAME_REACH_MAX.
std::uint32_t reach_of(const Program& program);

} // namespace weir::filters
