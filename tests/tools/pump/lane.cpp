#include "tests/tools/pump/lane.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <future>
#include <tuple>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/if_link.h>
#include <sched.h>
#include <sys/mman.h>

#include "pump.skel.h"
#include "user/common/error.hpp"

namespace weir::pump {
namespace {

constexpr std::uint32_t only_slot = 0;
constexpr int most_idle_runs = 3;
constexpr auto tcx_ingress = static_cast<bpf_attach_type>(46); // Debian 12's headers lack it.

std::uint64_t thread_nanoseconds() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

/// A test run adds its program to the kernel's XDP dispatcher and then removes it, and each of
/// those waits for an RCU grace period, which is longer than most runs. A program that is attached
/// somewhere stays in the dispatcher. So this attaches it to the loopback device of a new network
/// namespace, which is down and never has a packet. The result keeps both alive.
std::array<Fd, 2> keep_in_dispatcher(int program) {
    return std::async(std::launch::async,
                      [program] {
                          constexpr int loopback = 1;
                          if (unshare(CLONE_NEWNET) != 0)
                              throw SystemError("cannot make a network namespace");
                          std::array held{
                              Fd(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC)),
                              Fd(bpf_link_create(program, loopback, BPF_XDP, nullptr))};
                          if (!held[0] || !held[1])
                              throw SystemError("cannot attach the pump in a namespace of its own");
                          return held;
                      })
        .get();
}

} // namespace

Lane::Lane(const Plan& plan, unsigned number)
    : blank_(plan.blank), length_(std::max(1U, plan.trace_length / plan.lanes)), at_tc_(plan.at_tc),
      bpf_(pump_bpf__open(), &pump_bpf__destroy) {
    if (!bpf_)
        throw SystemError("cannot open the pump's BPF object");
    bpf_->rodata->trace_length = length_;
    bpf_->rodata->frames = blank_.kind;
    bpf_->rodata->follows = plan.follows;
    std::copy_n(blank_.bytes.begin(), PLAIN_HEADERS, bpf_->bss->plain_headers);
    bpf_program__set_autoload(at_tc_ ? bpf_->progs.pump_xdp : bpf_->progs.pump_tc, false);
    bpf_map__set_max_entries(bpf_->maps.trace, length_);
    if (const int error = pump_bpf__load(bpf_.get()); error != 0)
        throw SystemError("the kernel refused the pump", -error);
    if (!at_tc_)
        dispatcher_place_ = keep_in_dispatcher(bpf_program__fd(bpf_->progs.pump_xdp));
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

std::uint32_t Lane::attached_program(int interface_index) const {
    std::uint32_t id = 0, count = 1;
    if (at_tc_)
        bpf_prog_query(interface_index, tcx_ingress, 0, nullptr, &id, &count);
    else
        bpf_xdp_query_id(interface_index, XDP_FLAGS_DRV_MODE, &id);
    if (id == 0)
        throw Error(at_tc_ ? "the interface has no program at tc's ingress"
                           : "the interface has no native XDP program");
    return id;
}

void Lane::aim_at_attached(int interface_index) {
    Fd program;
    do { // The program may be replaced, and gone, between the two calls.
        bpf_->bss->target_id = attached_program(interface_index);
        program = Fd(bpf_prog_get_fd_by_id(bpf_->bss->target_id));
    } while (!program && errno == ENOENT);
    aim_at(program.get());
    bpf_->bss->link_address = 0;
}

void Lane::aim_at_empty() {
    aim_at(bpf_program__fd(at_tc_ ? bpf_->progs.empty_tc : bpf_->progs.empty_xdp));
}

void Lane::aim_at(int program) {
    if (bpf_map_update_elem(bpf_map__fd(bpf_->maps.target), &only_slot, &program, 0) != 0)
        throw SystemError(
            "cannot call the interface's program; under XDP it must be for xdp.frags");
}

void Lane::test_run(bpf_test_run_opts& options) const {
    options.sz = sizeof options;
    options.data_in = blank_.bytes.data();
    options.data_size_in = blank_.bytes.size();
    const bpf_program* pump = at_tc_ ? bpf_->progs.pump_tc : bpf_->progs.pump_xdp;
    if (bpf_prog_test_run_opts(bpf_program__fd(pump), &options) != 0)
        throw SystemError("the test run failed");
}

std::uint64_t Lane::timed_run(int interface_index, std::uint64_t packets) const {
    const auto index = static_cast<__u32>(interface_index);
    const xdp_md frame{.data_end = static_cast<__u32>(blank_.bytes.size()),
                       .ingress_ifindex = index};
    const __sk_buff skb{.ifindex = index};
    bpf_test_run_opts options{.ctx_in = at_tc_ ? static_cast<const void*>(&skb) : &frame,
                              .ctx_size_in = static_cast<__u32>(at_tc_ ? sizeof skb : sizeof frame),
                              .repeat =
                                  static_cast<int>(std::min<std::uint64_t>(packets, INT32_MAX))};
    const std::uint64_t start = thread_nanoseconds();
    test_run(options);
    return thread_nanoseconds() - start;
}

std::uint64_t Lane::play_to_empty(int interface_index, std::uint32_t packets) {
    const std::pair place(bpf_->bss->laps, bpf_->bss->position);
    aim_at_empty();
    const std::uint64_t nanoseconds = timed_run(interface_index, packets);
    std::tie(bpf_->bss->laps, bpf_->bss->position) = place;
    return nanoseconds;
}

std::uint64_t Lane::play(int interface_index, std::uint32_t packets) {
    const std::uint64_t end = played() + packets;
    std::uint64_t nanoseconds = 0;
    // A run falls short only when a followed program is replaced.
    for (int idle_runs = 0; played() < end;) {
        aim_at_attached(interface_index);
        const std::uint64_t before = played();
        nanoseconds += timed_run(interface_index, end - before);
        idle_runs = played() == before ? idle_runs + 1 : 0;
        if (idle_runs > most_idle_runs)
            throw Error("--follow needs a program that is attached through a BPF link");
    }
    if (bpf_->bss->failures != 0)
        throw Error("some packets did not reach the program");
    // Aim away from the program, or the slot would keep it and its maps alive. Emptying the slot
    // would do too, but the kernel then waits for an RCU grace period, which is longer than most
    // runs.
    aim_at_empty();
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
