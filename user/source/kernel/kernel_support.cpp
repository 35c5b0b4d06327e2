#include "user/source/kernel/kernel_support.hpp"

#include <cstdarg>
#include <cstdio>
#include <memory>
#include <string>

#include <bpf/libbpf.h>
#include <fmt/format.h>
#include <sys/capability.h>
#include <sys/utsname.h>

namespace weir::source {
namespace {

thread_local std::string kept_messages;

int keep_message(libbpf_print_level level, const char* format, va_list arguments) {
    char* text = nullptr;
    if (level == LIBBPF_WARN && vasprintf(&text, format, arguments) >= 0) {
        const std::unique_ptr<char, decltype(&std::free)> owner(text, &std::free);
        kept_messages += text;
    }
    return 0;
}

} // namespace

bool has_capability(int capability) {
    const std::unique_ptr<_cap_struct, decltype(&cap_free)> held(cap_get_proc(), &cap_free);
    cap_flag_value_t value = CAP_CLEAR;
    return held && cap_get_flag(held.get(), capability, CAP_EFFECTIVE, &value) == 0 &&
           value == CAP_SET;
}

std::string& libbpf_messages() {
    libbpf_set_print(keep_message);
    return kept_messages;
}

KernelName this_kernel() {
    utsname system{};
    uname(&system);
    return {system.release, system.version};
}

// A CPU's frame and tables have no lock, and PREEMPT_RT can let one softirq preempt another.
std::vector<std::string> kernel_warnings(const KernelName& kernel) {
    const bool serialises = strverscmp(kernel.release.c_str(), "6.13") < 0;
    if (serialises || kernel.version.find("PREEMPT_RT") == std::string::npos)
        return {};
    return {"this PREEMPT_RT kernel may interrupt the counting of one packet with that of another, "
            "so a few may be miscounted; for exact figures use a kernel without it"};
}

void require_bpf_privileges() {
    const bool admin = has_capability(CAP_SYS_ADMIN);
    std::string missing;
    if (!admin && !has_capability(CAP_BPF))
        missing += " CAP_BPF";
    if (!admin && !has_capability(CAP_PERFMON))
        missing += " CAP_PERFMON";
    if (!has_capability(CAP_NET_ADMIN))
        missing += " CAP_NET_ADMIN";
    if (!missing.empty())
        throw Error(fmt::format(
            "not permitted to count in the kernel: this process lacks{}. Run weir with sudo, or "
            "give it CAP_BPF, CAP_PERFMON, CAP_NET_ADMIN and CAP_NET_RAW. Reading a file with -r "
            "needs none of them",
            missing));
}

void explain_refusal(const VerifierError& refusal, bool show_log) {
    if (show_log)
        std::fputs(refusal.log().c_str(), stderr);
    if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_XDP, BPF_FUNC_xdp_load_bytes, nullptr) == 0)
        throw Error(fmt::format("Linux {} is too old: it lacks multi-buffer XDP and the helper "
                                "bpf_xdp_load_bytes. Live counting needs Linux 6.1 or later; -r "
                                "works on any",
                                this_kernel().release));
    throw Error(fmt::format("{} (Linux {}). {}", refusal.what(), this_kernel().release,
                            show_log ? "The verifier's log is above"
                                     : "Run again with --verifier-log to see why"));
}

} // namespace weir::source
