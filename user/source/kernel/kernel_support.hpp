// Says plainly what keeps weir from using this kernel.
#pragma once

#include <string>
#include <vector>

#include "user/source/kernel/filter_chain.hpp"

namespace weir::source {

/// As `uname -r` and `uname -v` print them.
struct KernelName {
    std::string release, version;
};

KernelName this_kernel();

/// libbpf's warnings and verifier logs on this thread. The first call stops libbpf printing them.
std::string& libbpf_messages();

/// What may make a kernel's counts wrong.
std::vector<std::string> kernel_warnings(const KernelName& kernel);

bool has_capability(int capability);

/// Throws Error, naming the capabilities that loading programs needs and this process lacks.
void require_bpf_privileges();

/// Throws the Error that a user should see: the missing feature if the kernel is too old, and the
/// verifier's log only if it was asked for.
[[noreturn]] void explain_refusal(const VerifierError& refusal, bool show_log);

} // namespace weir::source
