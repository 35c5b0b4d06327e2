// Classic BPF to a Program.
#include <algorithm>
#include <map>

#include <linux/if_ether.h>
#include <linux/if_packet.h>

#include "bpf/abi.h"
#include "filters/front/program.hpp"

namespace weir::filters {
namespace {

constexpr std::uint32_t mac_address_bytes = 12;
constexpr std::size_t max_unrolled = 100'000;

[[noreturn]] void refuse_classic(const char* cause) {
    throw ExpressionError(std::string("its classic BPF ") + cause);
}

Operand constant_operand(std::uint32_t value) {
    return {Operand::Kind::constant, value};
}

Operand register_operand(Register reg) {
    return {Operand::Kind::reg, reg};
}

Operand property_operand(Property property) {
    return {Operand::Kind::property, static_cast<std::uint32_t>(property)};
}

Operand source_operand(const sock_filter& insn) {
    return BPF_SRC(insn.code) == BPF_X ? register_operand(index_register)
                                       : constant_operand(insn.k);
}

Register memory_word(const sock_filter& insn) {
    if (insn.k >= BPF_MEMWORDS)
        refuse_classic("uses scratch memory that does not exist");
    return static_cast<Register>(insn.k);
}

std::uint8_t load_size(const sock_filter& insn) {
    if (BPF_SIZE(insn.code) == BPF_W)
        return 4;
    return BPF_SIZE(insn.code) == BPF_H ? 2 : 1;
}

Operator alu_operator(const sock_filter& insn) {
    static const std::map<int, Operator> operators = {
        {BPF_ADD, Operator::add},        {BPF_SUB, Operator::subtract},
        {BPF_MUL, Operator::multiply},   {BPF_DIV, Operator::divide},
        {BPF_MOD, Operator::modulo},     {BPF_AND, Operator::bit_and},
        {BPF_OR, Operator::bit_or},      {BPF_XOR, Operator::bit_xor},
        {BPF_LSH, Operator::shift_left}, {BPF_RSH, Operator::shift_right}};
    const auto found = operators.find(BPF_OP(insn.code));
    if (found == operators.end())
        refuse_classic("has an unknown operator");
    return found->second;
}

Comparison jump_comparison(const sock_filter& insn) {
    switch (BPF_OP(insn.code)) {
    case BPF_JEQ:
        return Comparison::equal;
    case BPF_JGT:
        return Comparison::greater;
    case BPF_JGE:
        return Comparison::at_least;
    case BPF_JSET:
        return Comparison::any_bit;
    default:
        refuse_classic("has an unknown comparison");
    }
}

class Decoder {
public:
    Decoder(std::span<const sock_filter> classic, View view) : classic_(classic), view_(view) {}

    Program run() {
        for (std::uint32_t first = 0; first < classic_.size();) {
            const std::uint32_t end = loop_end(first);
            const unsigned rounds = end == first ? 0 : max_rounds;
            const std::uint32_t last = std::max(end, first + 1) - 1;
            for (unsigned round = 0; round <= rounds; ++round)
                copy({first, last}, round);
            first = last + 1;
        }
        link();
        return std::move(program_);
    }

private:
    /// A classic instruction, in one copy of the loop around it.
    using Place = std::pair<std::uint32_t, unsigned>;

    struct Link {
        std::size_t from;
        Place yes;
        Place no;
    };

    /// The offset of `ja` is signed: that is how `protochain` loops.
    [[nodiscard]] std::uint32_t jump_target(std::uint32_t pc) const {
        return pc + 1 + classic_[pc].k;
    }

    /// One past the last jump back to `head`, or `head` if there is none.
    std::uint32_t loop_end(std::uint32_t head) {
        if (head == 0)
            for (std::uint32_t pc = 0; pc < classic_.size(); ++pc)
                if (classic_[pc].code == (BPF_JMP | BPF_JA) && jump_target(pc) <= pc)
                    loop_ends_[jump_target(pc)] = pc + 1;
        const auto found = loop_ends_.find(head);
        return found == loop_ends_.end() ? head : found->second;
    }

    void copy(Range region, unsigned round) {
        region_ = region;
        round_ = round;
        for (pc_ = region.low; pc_ <= region.high; ++pc_) {
            starts_[{pc_, round}] = static_cast<std::uint32_t>(program_.size());
            decode(classic_[pc_]);
        }
        if (program_.size() > max_unrolled)
            refuse_classic("is too long");
    }

    void decode(const sock_filter& insn) {
        switch (insn.code) {
        case BPF_LD | BPF_IMM:
            return assign(accumulator, constant_operand(insn.k));
        case BPF_LDX | BPF_IMM:
            return assign(index_register, constant_operand(insn.k));
        case BPF_LD | BPF_LEN:
            return assign(accumulator, property_operand(Property::length));
        case BPF_LDX | BPF_LEN:
            return assign(index_register, property_operand(Property::length));
        case BPF_LD | BPF_MEM:
            return assign(accumulator, register_operand(memory_word(insn)));
        case BPF_LDX | BPF_MEM:
            return assign(index_register, register_operand(memory_word(insn)));
        case BPF_ST:
            return assign(memory_word(insn), register_operand(accumulator));
        case BPF_STX:
            return assign(memory_word(insn), register_operand(index_register));
        case BPF_MISC | BPF_TAX:
            return assign(index_register, register_operand(accumulator));
        case BPF_MISC | BPF_TXA:
            return assign(accumulator, register_operand(index_register));
        case BPF_ABS | BPF_W:
        case BPF_ABS | BPF_H:
        case BPF_ABS | BPF_B:
            return load_absolute(load_size(insn), insn.k);
        case BPF_IND | BPF_W:
        case BPF_IND | BPF_H:
        case BPF_IND | BPF_B:
            return load_indexed(load_size(insn), insn.k);
        case BPF_LDX | BPF_MSH | BPF_B:
            return load_header_length(insn.k);
        case BPF_ALU | BPF_NEG:
            return compute(accumulator, Operator::multiply, constant_operand(max_word));
        case BPF_JMP | BPF_JA:
            return jump(jump_target(pc_));
        case BPF_RET | BPF_K:
            return end(insn.k != 0);
        case BPF_RET | BPF_A:
            return return_accumulator();
        default:
            return decode_with_source(insn);
        }
    }

    void decode_with_source(const sock_filter& insn) {
        if (insn.code <= 0xff && BPF_CLASS(insn.code) == BPF_ALU)
            return compute(accumulator, alu_operator(insn), source_operand(insn));
        if (insn.code > 0xff || BPF_CLASS(insn.code) != BPF_JMP)
            refuse_classic("has an unknown instruction");
        links_.push_back({program_.size(), place(pc_ + 1 + insn.jt), place(pc_ + 1 + insn.jf)});
        append({.kind = Instruction::Kind::branch,
                .comparison = jump_comparison(insn),
                .operand = source_operand(insn)});
    }

    void append(Instruction instruction) {
        instruction.yes = instruction.no = static_cast<std::uint32_t>(program_.size() + 1);
        program_.push_back(instruction);
    }

    void compute(Register target, Operator op, Operand operand) {
        append(
            {.kind = Instruction::Kind::compute, .target = target, .op = op, .operand = operand});
    }

    void assign(Register target, Operand operand) { compute(target, Operator::assign, operand); }

    void load(Register target, std::uint8_t size, std::uint32_t offset) {
        const View view = offset < mac_address_bytes ? View::raw : view_;
        append({.kind = Instruction::Kind::load, .target = target, .access = {view, size, offset}});
    }

    /// `inbound`, `outbound` and `ifindex` compile to loads from Linux's ancillary offsets.
    void load_absolute(std::uint8_t size, std::uint32_t offset) {
        if (size == 2 && offset == static_cast<std::uint32_t>(SKF_AD_OFF + SKF_AD_PKTTYPE)) {
            assign(accumulator, property_operand(Property::outbound));
            compute(accumulator, Operator::multiply, constant_operand(PACKET_OUTGOING));
        } else if (size == 4 && offset == static_cast<std::uint32_t>(SKF_AD_OFF + SKF_AD_IFINDEX)) {
            assign(accumulator, property_operand(Property::ifindex));
        } else {
            load(accumulator, size, offset);
        }
    }

    void load_indexed(std::uint8_t size, std::uint32_t offset) {
        append({.kind = Instruction::Kind::load_indexed, .access = {view_, size, offset}});
    }

    void load_header_length(std::uint32_t offset) {
        load(index_register, 1, offset);
        compute(index_register, Operator::bit_and, constant_operand(0xf));
        compute(index_register, Operator::shift_left, constant_operand(2));
    }

    void end(bool accepted) {
        append({.kind = accepted ? Instruction::Kind::accept : Instruction::Kind::reject});
    }

    void return_accumulator() {
        append({.kind = Instruction::Kind::branch, .operand = constant_operand(0)});
        ++program_.back().no;
        end(false);
        end(true);
    }

    void jump(std::uint32_t target) {
        if (target <= pc_ && target != region_.low)
            refuse_classic("has loops that overlap");
        if (target <= pc_ && round_ == max_rounds)
            return end(false);
        const Place to = target <= pc_ ? Place{target, round_ + 1} : place(target);
        links_.push_back({program_.size(), to, to});
        append({.kind = Instruction::Kind::jump});
    }

    [[nodiscard]] Place place(std::uint32_t target) const {
        if (target >= classic_.size())
            refuse_classic("jumps past its end");
        return {target, target <= region_.high ? round_ : 0};
    }

    void link() {
        if (classic_.empty() || BPF_CLASS(classic_.back().code) != BPF_RET)
            refuse_classic("runs past its end");
        for (const Link& link : links_) {
            program_[link.from].yes = starts_.at(link.yes);
            program_[link.from].no = starts_.at(link.no);
        }
    }

    std::span<const sock_filter> classic_;
    View view_;
    Program program_;
    std::map<std::uint32_t, std::uint32_t> loop_ends_;
    std::map<Place, std::uint32_t> starts_;
    std::vector<Link> links_;
    Range region_;
    unsigned round_ = 0;
    std::uint32_t pc_ = 0;
};

} // namespace

Program behind_vlan_tags(const Program& raw) {
    using Kind = Instruction::Kind;
    constexpr std::array<std::uint32_t, 3> vlan_types{ETH_P_8021Q, ETH_P_8021AD, ETH_P_QINQ1};
    constexpr std::uint32_t tag_size = 4;
    // The result has a copy of `raw` for each number of tags, and tests that choose among them.
    Program program;
    const auto here = [&] { return static_cast<std::uint32_t>(program.size()); };
    const auto append = [&](Instruction insn) {
        insn.yes = insn.no = here() + 1;
        program.push_back(insn);
    };
    for (std::uint32_t tags = 0; tags <= TAG_BYTES_IN_REACH; tags += tag_size) {
        append({.kind = Kind::load, .access = {View::raw, 2, mac_address_bytes + tags}});
        if (tags < TAG_BYTES_IN_REACH) {
            const std::uint32_t next_copy = here() + vlan_types.size() + 1 + raw.size();
            for (const std::uint32_t type : vlan_types) {
                append({.kind = Kind::branch, .operand = constant_operand(type)});
                program.back().yes = next_copy;
            }
        }
        append({.kind = Kind::compute, .operand = constant_operand(0)});
        const std::uint32_t start = here();
        for (Instruction insn : raw) {
            if (!insn.ends()) {
                insn.yes += start;
                insn.no += start;
            }
            const bool moves = insn.kind == Kind::load_indexed ||
                               (insn.kind == Kind::load && insn.access.offset >= mac_address_bytes);
            if (moves && insn.access.offset < FRAME_REACH_MAX)
                insn.access.offset += tags;
            program.push_back(insn);
        }
    }
    return program;
}

Program decode_classic(std::span<const sock_filter> classic, View view) {
    return Decoder(classic, view).run();
}

} // namespace weir::filters
