#include "tests/tools/pump/lane.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/if_link.h>
#include <sys/mman.h>

#include "pump.skel.h"
#include "user/common/error.hpp"
#include "user/common/fd.hpp"

namespace weir::pump {
namespace {

constexpr std::uint32_t only_slot = 0;
constexpr int most_idle_runs = 3;

std::uint64_t thread_nanoseconds() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

} // namespace

Lane::Lane(const Plan& plan, unsigned number)
    : blank_(plan.blank), length_(std::max(1U, plan.trace_length / plan.lanes)),
      bpf_(pump_bpf__open(), &pump_bpf__destroy) {
    if (!bpf_)
        throw SystemError("cannot open the pump's BPF object");
    bpf_->rodata->trace_length = length_;
    bpf_->rodata->frames = blank_.kind;
    bpf_->rodata->follows = plan.follows;
    std::copy_n(blank_.bytes.begin(), PLAIN_HEADERS, bpf_->bss->plain_headers);
    bpf_map__set_max_entries(bpf_->maps.trace, length_);
    if (const int error = pump_bpf__load(bpf_.get()); error != 0)
        throw SystemError("the kernel refused the pump", -error);
    fill(plan, number);
}

void Lane::fill(const Plan& plan, unsigned number) {
    const std::size_t size = length_ * sizeof(Step);
    void* const memory = mmap(nullptr, size, PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                              bpf_map__fd(bpf_->maps.trace), 0);
    if (memory == MAP_FAILED)
        throw SystemError("cannot map the trace");
    std::uint32_t filled = 0;
    const std::uint64_t most_draws = 1000 + std::uint64_t{16} * plan.lanes * length_;
    for (std::uint64_t packet = 0; filled < length_ && packet < most_draws; ++packet)
        if (const Step step = plan.pattern(packet);
            plan.lanes == 1 || queue_of(step, plan.lanes) == number)
            static_cast<Step*>(memory)[filled++] = step;
    munmap(memory, size);
    if (filled < length_)
        throw UsageError("the pattern has too few flows for that many CPUs");
}

std::uint64_t Lane::played() const {
    return bpf_->bss->laps * length_ + bpf_->bss->position;
}

void Lane::aim_at(int interface_index) {
    std::uint32_t& id = bpf_->bss->target_id;
    Fd program;
    do { // The program may be replaced, and gone, between the two calls.
        if (bpf_xdp_query_id(interface_index, XDP_FLAGS_DRV_MODE, &id) != 0 || id == 0)
            throw Error("the interface has no native XDP program");
        program = Fd(bpf_prog_get_fd_by_id(id));
    } while (!program && errno == ENOENT);
    const int fd = program.get();
    if (!program || bpf_map_update_elem(bpf_map__fd(bpf_->maps.target), &only_slot, &fd, 0) != 0)
        throw SystemError("cannot call the interface's program, which must be for xdp.frags");
    bpf_->bss->link_address = 0;
}

void Lane::test_run(bpf_test_run_opts& options) const {
    options.sz = sizeof options;
    options.data_in = blank_.bytes.data();
    options.data_size_in = blank_.bytes.size();
    if (bpf_prog_test_run_opts(bpf_program__fd(bpf_->progs.pump), &options) != 0)
        throw SystemError("the test run failed");
}

std::uint64_t Lane::play(int interface_index, std::uint32_t packets) {
    const xdp_md context{.data_end = static_cast<__u32>(blank_.bytes.size()),
                         .ingress_ifindex = static_cast<__u32>(interface_index)};
    const std::uint64_t end = played() + packets;
    std::uint64_t nanoseconds = 0;
    // A run falls short only when a followed program is replaced.
    for (int idle_runs = 0; played() < end;) {
        aim_at(interface_index);
        const std::uint64_t before = played(), start = thread_nanoseconds();
        bpf_test_run_opts options{
            .ctx_in = &context,
            .ctx_size_in = sizeof context,
            .repeat = static_cast<int>(std::min<std::uint64_t>(end - before, INT32_MAX))};
        test_run(options);
        nanoseconds += thread_nanoseconds() - start;
        idle_runs = played() == before ? idle_runs + 1 : 0;
        if (idle_runs > most_idle_runs)
            throw Error("--follow needs a program that is attached through a BPF link");
    }
    if (bpf_->bss->failures != 0)
        throw Error("some packets did not reach the program");
    // Or the program and its maps would outlive their owner.
    bpf_map_delete_elem(bpf_map__fd(bpf_->maps.target), &only_slot);
    return nanoseconds;
}

traffic::Frame Lane::next_frame() {
    std::array<std::uint8_t, 2048> bytes{};
    bpf_test_run_opts options{.data_out = bytes.data(), .data_size_out = bytes.size()};
    test_run(options);
    traffic::Frame frame{.size = options.data_size_out};
    std::copy_n(bytes.begin(), frame.head.size(), frame.head.begin());
    return frame;
}

} // namespace weir::pump
