// Says plainly what keeps weir from using this kernel.
#pragma once

#include <string>
#include <vector>

#include "user/source/kernel/filter_chain.hpp"

namespace weir::source {

/// As `uname -r`, `uname -v` and `uname -m` print them.
struct KernelName {
    std::string release, version, machine;
};

KernelName this_kernel();

/// libbpf's warnings and verifier logs on this thread. The first call stops libbpf printing them.
std::string& libbpf_messages();

/// What may make a kernel's counts wrong.
std::vector<std::string> kernel_warnings(const KernelName& kernel);

bool has_capability(int capability);

/// Throws Error unless this process may use BPF, and the kernel has what every hook needs. It tries
/// each feature, since the version of a vendor's kernel says little about what that kernel has.
void require_bpf();

/// Why the kernel refused the programs of one type, in the operator's terms. With `show_log`, it
/// also prints the verifier's log.
std::string explain_refusal(const VerifierError& refusal, bpf_prog_type type, bool show_log);

} // namespace weir::source
