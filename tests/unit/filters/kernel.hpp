#pragma once

#include "tests/unit/filters/oracle.hpp"

namespace weir::filters::testing {

/// Loads the classifier's eBPF, and runs it on each frame by BPF_PROG_TEST_RUN. Throws if the
/// verifier refuses it.
Engine kernel_engine(const Classifier& classifier, bpf_prog_type type = BPF_PROG_TYPE_XDP);

/// Under QEMU, or with WEIR_BRIEF set, tests run a part of their rounds.
std::uint32_t rounds(std::uint32_t natively);

} // namespace weir::filters::testing
