// One CPU's pump.
#pragma once

#include <cstdint>
#include <memory>

#include "tests/tools/packet.hpp"
#include "tests/tools/pump/frames.hpp"
#include "tests/tools/pump/patterns.hpp"

struct pump_bpf;
struct bpf_test_run_opts;

namespace weir::pump {

struct Plan {
    Pattern pattern;
    Blank blank;
    std::uint32_t trace_length = 1U << 23; ///< Of all the lanes together.
    unsigned lanes = 1;
    bool follows = false;
};

/// Has a program, a trace and a position of its own, so that CPUs share nothing of the pump's.
class Lane {
public:
    Lane(const Plan& plan, unsigned number);

    /// Gives the trace's next packets to the native XDP program of that interface. Returns the
    /// CPU nanoseconds that this took.
    std::uint64_t play(int interface_index, std::uint32_t packets);

    /// The trace's next frame, as the program under test would see it.
    traffic::Frame next_frame();

    /// The packets taken from the trace so far.
    [[nodiscard]] std::uint64_t played() const;

private:
    void fill(const Plan& plan, unsigned number);
    void aim_at(int interface_index);
    void test_run(bpf_test_run_opts& options) const;

    Blank blank_;
    std::uint32_t length_;
    std::shared_ptr<pump_bpf> bpf_;
};

} // namespace weir::pump
