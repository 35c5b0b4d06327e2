// One CPU's pump.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "tests/tools/packet.hpp"
#include "tests/tools/pump/frames.hpp"
#include "tests/tools/pump/patterns.hpp"
#include "user/common/fd.hpp"

struct pump_bpf;
struct bpf_test_run_opts;

namespace weir::pump {

struct Plan {
    Pattern pattern;
    Blank blank;
    std::uint32_t trace_length = 1U << 23; ///< Of all the lanes together.
    unsigned lanes = 1;
    bool follows = false;
    bool at_tc = false; ///< The program under test is at tc's ingress, and not in native XDP.
};

/// Has a program, a trace and a position of its own, so that CPUs share nothing of the pump's.
class Lane {
public:
    Lane(const Plan& plan, unsigned number);

    /// Gives the trace's next packets to the program of that interface. Returns the CPU nanoseconds
    /// that this took.
    std::uint64_t play(int interface_index, std::uint32_t packets);

    /// The same for a program that does nothing. The trace stays where it was.
    std::uint64_t play_to_empty(int interface_index, std::uint32_t packets);

    /// The trace's next frame, as the program under test would see it.
    traffic::Frame next_frame();

    /// The packets taken from the trace so far.
    [[nodiscard]] std::uint64_t played() const;

private:
    void fill(const Plan& plan, unsigned number);
    [[nodiscard]] std::uint32_t attached_program(int interface_index) const;
    void aim_at_attached(int interface_index);
    void aim_at_empty();
    void aim_at(int program);
    std::uint64_t timed_run(int interface_index, std::uint64_t packets) const;
    void test_run(bpf_test_run_opts& options) const;

    Blank blank_;
    std::uint32_t length_;
    bool at_tc_;
    std::shared_ptr<pump_bpf> bpf_;
    std::array<Fd, 2> dispatcher_place_;
};

} // namespace weir::pump
