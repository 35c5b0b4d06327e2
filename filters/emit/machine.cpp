#include "filters/emit/machine.hpp"

#include <limits>

namespace weir::filters::machine {
namespace {

constexpr Location saved_context{Reg::r10, -8, 8};
constexpr Location cpu_key{Reg::r10, -12, 4};

void point_at(Assembler& out, Reg target, Reg base, std::int32_t offset) {
    out.alu64(BPF_MOV, target, base);
    out.alu64(BPF_ADD, target, static_cast<std::uint32_t>(offset));
}

/// An instruction's own offset has 16 bits; beyond them, `spare` carries it.
Location memory_at(Assembler& out, Reg base, std::uint32_t offset, unsigned size) {
    if (offset + size <= std::numeric_limits<std::int16_t>::max())
        return {base, static_cast<std::int16_t>(offset), size};
    point_at(out, spare, base, static_cast<std::int32_t>(offset));
    return {spare, 0, size};
}

/// The verifier inlines look-ups in an array, so this is no call.
void look_up(Assembler& out, Reg target, MapIndex map, Location key, Label if_missing) {
    out.load_map(Reg::r1, map);
    point_at(out, Reg::r2, key.base, key.offset);
    out.call(BPF_FUNC_map_lookup_elem);
    out.jump64(BPF_JEQ, Reg::r0, 0U, if_missing);
    out.alu64(BPF_MOV, target, Reg::r0);
}

void find_bytes(Assembler& out) {
    out.load(operand, frame_field(offsetof(frame, start)));
    out.alu64(BPF_AND, operand, std::uint32_t{FRAME_START_MASK});
    point_at(out, raw_bytes, frame_base, offsetof(frame, bytes));
    out.alu64(BPF_ADD, raw_bytes, operand);

    out.load(operand, frame_field(offsetof(frame, tag_bytes)));
    out.alu64(BPF_AND, operand, std::uint32_t{FRAME_TAG_BYTES_MASK});
    out.alu64(BPF_MOV, untagged_bytes, raw_bytes);
    out.alu64(BPF_ADD, untagged_bytes, operand);
    out.load(spare, frame_field(offsetof(frame, captured)));
    out.alu32(BPF_SUB, spare, operand);
    out.store(untagged_captured, spare);
}

Location captured_of(View view) {
    return view == View::raw ? frame_field(offsetof(frame, captured)) : untagged_captured;
}

bool within_reach(const Access& access) {
    return access.offset <= FRAME_REACH_MAX - std::uint32_t{access.size};
}

int alu_code(Operator op) {
    constexpr int codes[] = {BPF_MOV, BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_MOD,
                             BPF_AND, BPF_OR,  BPF_XOR, BPF_LSH, BPF_RSH};
    return codes[static_cast<std::size_t>(op)];
}

void divide(Assembler& out, Operator op, Reg target, RegOrImm source, Label if_absent) {
    out.alu32(BPF_MOV, spare, source);
    out.jump32(BPF_JEQ, spare, 0U, if_absent);
    out.alu32(alu_code(op), target, spare);
}

/// eBPF would take the count modulo 32, where libpcap shifts everything out.
void shift(Assembler& out, Operator op, Reg target, RegOrImm source) {
    if (const auto count = source.immediate())
        return *count < 32 ? out.alu32(alu_code(op), target, source)
                           : out.alu32(BPF_MOV, target, 0U);
    // With no branch, the verifier has no second path to follow.
    out.alu32(alu_code(op), target, source);
    out.alu32(BPF_MOV, spare, source);
    out.alu64(BPF_SUB, spare, 32U);
    out.alu64(BPF_RSH, spare, 32U); // All ones if the count is below 32.
    out.alu32(BPF_AND, target, spare);
}

void compare_greater(Assembler& out, Reg target, RegOrImm source) {
    out.alu32(BPF_MOV, spare, source);
    out.alu64(BPF_SUB, spare, target);
    out.alu64(BPF_RSH, spare, 63U);
    out.alu32(BPF_MOV, target, spare);
}

} // namespace

Location property(std::uint32_t number) {
    constexpr std::size_t offsets[] = {offsetof(frame, length), offsetof(frame, outbound),
                                       offsetof(frame, ifindex)};
    return frame_field(offsets[number]);
}

void enter(Assembler& out, std::int32_t exit_code) {
    const Label missing = out.label();
    const Label found = out.label();
    out.store(saved_context, Reg::r1);
    out.call(BPF_FUNC_get_smp_processor_id);
    out.store(cpu_key, Reg::r0);
    look_up(out, frame_base, frames_map, cpu_key, missing);
    look_up(out, counters, counters_map, frame_field(offsetof(frame, shard)), missing);
    out.jump(found);
    out.bind(missing);
    out.exit(exit_code);
    out.bind(found);
    find_bytes(out);
    out.load(weight_packets, frame_field(offsetof(frame, weight.packets), 8));
    out.load(weight_bytes, frame_field(offsetof(frame, weight.bytes), 8));
}

void leave(Assembler& out, std::uint32_t stage, Ending ending) {
    if (stage != STAGE_COUNT || ending.calls_on) {
        out.load(Reg::r1, saved_context);
        out.load_map(Reg::r2, stages_map);
        out.alu64(BPF_MOV, Reg::r3, stage);
        out.call(BPF_FUNC_tail_call);
    }
    out.exit(ending.exit_code);
}

void guard(Assembler& out, const Access& access, Label if_absent) {
    if (!within_reach(access))
        return out.jump(if_absent);
    out.load(spare, captured_of(access.view));
    out.jump32(BPF_JLT, spare, access.offset + access.size, if_absent);
}

void read(Assembler& out, Reg target, const Access& access) {
    out.load(target, memory_at(out, bytes_of(access.view), access.offset, access.size));
    out.from_big_endian(target, access.size);
}

void read_indexed(Assembler& out, const Access& access, Label if_absent) {
    if (!within_reach(access))
        return out.jump(if_absent);
    // In 64 bits, since libpcap does not let the sum wrap.
    out.alu64(BPF_ADD, value, access.offset + access.size);
    out.load(spare, captured_of(access.view));
    out.jump64(BPF_JGT, value, spare, if_absent);
    out.jump64(BPF_JGT, value, std::uint32_t{FRAME_REACH_MAX}, if_absent); // For the verifier.
    out.alu64(BPF_ADD, value, bytes_of(access.view));
    out.load(value, {value, static_cast<std::int16_t>(-access.size), access.size});
    out.from_big_endian(value, access.size);
}

void compute(Assembler& out, Operator op, Reg target, RegOrImm source, Label if_absent) {
    if (divides(op) && source.immediate().value_or(0) == 0)
        divide(out, op, target, source, if_absent);
    else if (op == Operator::shift_left || op == Operator::shift_right)
        shift(out, op, target, source);
    else if (op == Operator::greater)
        compare_greater(out, target, source);
    else
        out.alu32(alu_code(op), target, source);
}

void add_to(Assembler& out, Location sum, std::uint64_t amount) {
    if (amount == 0)
        return;
    out.load(operand, sum);
    out.load_wide(spare, amount);
    out.alu64(BPF_ADD, operand, spare);
    out.store(sum, operand);
}

void count(Assembler& out, std::uint32_t slot) {
    count_at(out, memory_at(out, counters, slot * sizeof(counter), sizeof(counter)));
}

void count_at(Assembler& out, Location field) {
    field.size = 8;
    for (const Reg weight : {weight_packets, weight_bytes}) {
        out.load(operand, field);
        out.alu64(BPF_ADD, operand, weight);
        out.store(field, operand);
        field.offset += 8;
    }
}

} // namespace weir::filters::machine
