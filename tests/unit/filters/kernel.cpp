#include "tests/unit/filters/kernel.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sched.h>

#include "filters/emit/assembler.hpp"
#include "user/source/kernel/filter_chain.hpp"

namespace weir::filters::testing {
namespace {

enum ExitCode : std::int32_t { not_selected = 0, counted = 2 };

/// Stands in for the C side: its entry program only calls the first piece, on a frame that is
/// written from here, and its counting stage only returns.
class Rig {
public:
    Rig(const Classifier& classifier, bpf_prog_type type)
        : type_(type), chain_(classifier, source::Memory::kernel, 2),
          frames_(source::Memory::kernel, "frames", sizeof(frame),
                  static_cast<std::size_t>(libbpf_num_possible_cpus())),
          stages_(bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "stages", 4, 4,
                                 STAGE_FIRST_PIECE + MAX_FILTER_PIECES, nullptr)),
          entry_(load_stub(true)) {
        const Fd count = load_stub(false);
        const int stage = STAGE_COUNT;
        const int fd = count.get();
        if (bpf_map_update_elem(stages_.get(), &stage, &fd, BPF_ANY) != 0)
            throw SystemError("cannot chain the counting stage");
        try {
            chain_.load({.type = type,
                         .ending = {not_selected},
                         .frames_fd = frames_.fd(),
                         .stages_fd = stages_.get()});
        } catch (const source::VerifierError& refusal) {
            const std::string& log = refusal.log();
            throw Error(refusal.what() +
                        log.substr(log.size() - std::min<std::size_t>(log.size(), 2000)));
        }
    }

    Judgement judge(const TestFrame& given) {
        frame& shared = frames_.as<frame>()[cpu_];
        write(given, shared);
        const std::array<std::uint8_t, 64> packet{};
        bpf_test_run_opts run{
            .sz = sizeof run, .data_in = packet.data(), .data_size_in = packet.size()};
        if (bpf_prog_test_run_opts(entry_.get(), &run) != 0)
            throw SystemError("cannot run the filters");
        const bool selected = run.retval == counted;
        return {{selected, shared.marks, went_by_table(given, shared.shard)},
                chain_.drain({&shared.shard, 1}, selected ? given.weight : counter{})};
    }

private:
    /// The searches have slots of their own, so equal counters show that both took the same way.
    [[nodiscard]] bool went_by_table(const TestFrame& given, std::uint32_t shard) const {
        std::vector<counter> slots(chain_.classifier().counter_slots());
        const Verdict verdict = chain_.classifier().classify(
            {given.bytes.data(), static_cast<std::uint32_t>(given.bytes.size()), given.length,
             given.tag_bytes(), given.outbound, given.ifindex, given.weight},
            slots);
        return verdict.by_table && std::memcmp(slots.data(), chain_.counters(shard).data(),
                                               slots.size() * sizeof(counter)) == 0;
    }

    static int stay_on_this_cpu() {
        const int cpu = sched_getcpu();
        cpu_set_t only{};
        CPU_SET(cpu, &only);
        if (sched_setaffinity(0, sizeof only, &only) != 0)
            throw SystemError("cannot stay on one CPU");
        return cpu;
    }

    [[nodiscard]] Fd load_stub(bool calls_filters) const {
        Assembler out;
        if (calls_filters) {
            out.load_map(Reg::r2, MapIndex{});
            out.alu64(BPF_MOV, Reg::r3, std::uint32_t{STAGE_FIRST_PIECE});
            out.call(BPF_FUNC_tail_call);
        }
        out.exit(counted);
        const Piece code = out.finish().code;
        const int stages = stages_.get();
        bpf_prog_load_opts options{.sz = sizeof options};
        options.fd_array = &stages;
        Fd program(
            bpf_prog_load(type_, "stub", "Dual MIT/GPL", code.data(), code.size(), &options));
        if (!program)
            throw SystemError("cannot load a BPF program");
        return program;
    }

    /// Only reach() bytes are copied; after them, and in the scratch words, lie stale ones.
    void write(const TestFrame& given, frame& shared) {
        const auto size = std::min<std::size_t>(given.bytes.size(), chain_.classifier().reach());
        shared.weight = given.weight;
        shared.marks = 0;
        shared.shard = dice_.below(2);
        shared.start = dice_.pick({0, 2, 50, FRAME_START_MASK});
        shared.captured = static_cast<std::uint32_t>(size);
        shared.length = given.length;
        shared.tag_bytes = given.tag_bytes();
        shared.outbound = given.outbound;
        shared.ifindex = given.ifindex;
        std::fill(std::begin(shared.scratch), std::end(shared.scratch), dice_.word());
        std::copy_n(given.bytes.begin(), size, shared.bytes + shared.start);
    }

    int cpu_ = stay_on_this_cpu();
    Dice dice_{1};
    bpf_prog_type type_;
    source::FilterChain chain_;
    source::SharedArray frames_;
    Fd stages_;
    Fd entry_;
};

} // namespace

Engine kernel_engine(const Classifier& classifier, bpf_prog_type type) {
    return [rig = std::make_shared<Rig>(classifier, type)](const TestFrame& frame) {
        return rig->judge(frame);
    };
}

std::uint32_t rounds(std::uint32_t natively) {
    const bool is_slow = std::getenv("WEIR_VM") != nullptr || std::getenv("WEIR_BRIEF") != nullptr;
    return is_slow ? natively / 10 : natively;
}

} // namespace weir::filters::testing
