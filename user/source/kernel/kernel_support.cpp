#include "user/source/kernel/kernel_support.hpp"

#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>
#include <string>

#include <bpf/bpf.h>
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

/// CAP_NET_ADMIN is optional, so the message names it only if a required one is missing too.
void require_capabilities() {
    const bool admin = has_capability(CAP_SYS_ADMIN);
    std::string missing;
    if (!admin && !has_capability(CAP_BPF))
        missing += " CAP_BPF";
    if (!admin && !has_capability(CAP_PERFMON))
        missing += " CAP_PERFMON";
    if (!missing.empty())
        throw Error(fmt::format(
            "not permitted to count in the kernel: this process lacks{}{}. Run weir with sudo, or "
            "give it CAP_BPF, CAP_PERFMON and CAP_NET_RAW, and CAP_NET_ADMIN for the faster hooks. "
            "Reading a file with -r "
            "needs none of them",
            missing, has_capability(CAP_NET_ADMIN) ? "" : " CAP_NET_ADMIN"));
}

/// Loads a program that exchanges a word on its stack. An old verifier gives EINVAL for that, and
/// an old arm64 JIT gives ENOTSUPP, which is not in errno.h.
bool lacks_atomic_exchange() {
    constexpr int not_supported = 524;
    constexpr std::array<bpf_insn, 4> program{{
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0},
        {BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_0, -8, 0},
        {BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_10, BPF_REG_0, -8, BPF_XCHG},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    }};
    const int loaded = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "probe", "GPL", program.data(),
                                     program.size(), nullptr);
    const Fd owner(loaded);
    return loaded == -EINVAL || loaded == -not_supported;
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
    return {system.release, system.version, system.machine};
}

// A CPU's frame and tables have no lock, and PREEMPT_RT can let one softirq preempt another.
std::vector<std::string> kernel_warnings(const KernelName& kernel) {
    const bool serialises = strverscmp(kernel.release.c_str(), "6.13") < 0;
    if (serialises || kernel.version.find("PREEMPT_RT") == std::string::npos)
        return {};
    return {"this PREEMPT_RT kernel may interrupt the counting of one packet with that of another, "
            "so a few may be miscounted; for exact figures use a kernel without it"};
}

void require_bpf() {
    require_capabilities();
    constexpr std::string_view cure =
        "Live counting needs the BPF of Linux 6.1, or a vendor's "
        "kernel with the same features. Reading a file with -r works on any kernel";
    const bpf_map_create_opts options{.sz = sizeof options, .map_flags = BPF_F_MMAPABLE};
    const int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "probe", 4, 8, 1, &options);
    const Fd owner(map);
    if (map == -EPERM || map == -EACCES)
        throw Error("not permitted to use BPF, although this process has the capabilities. They do "
                    "not count inside a user namespace, as in a rootless container, and seccomp or "
                    "SELinux can forbid BPF too. Run weir on the host, or in a container that root "
                    "starts and whose seccomp profile allows the system call bpf");
    if (map == -ENOSYS)
        throw Error("this process has no bpf system call. Use a kernel with CONFIG_BPF_SYSCALL, or "
                    "a seccomp profile that allows the call");
    if (map == -EINVAL)
        throw Error(fmt::format("Linux {} cannot share a BPF map's memory with a process. {}",
                                this_kernel().release, cure));
    if (lacks_atomic_exchange())
        throw Error(
            fmt::format("Linux {} lacks BPF's atomic exchange. {}", this_kernel().release, cure));
}

std::string explain_refusal(const VerifierError& refusal, bpf_prog_type type, bool show_log) {
    if (show_log)
        std::fputs(refusal.log().c_str(), stderr);
    if (type != BPF_PROG_TYPE_SOCKET_FILTER && !has_capability(CAP_NET_ADMIN) &&
        !has_capability(CAP_SYS_ADMIN))
        return "XDP and tc need CAP_NET_ADMIN";
    if (type == BPF_PROG_TYPE_XDP &&
        libbpf_probe_bpf_helper(type, BPF_FUNC_xdp_load_bytes, nullptr) == 0)
        return "this kernel lacks multi-buffer XDP, which came with Linux 5.18";
    if (refusal.log().find("non-JITed") != std::string::npos)
        return "the kernel's BPF compiler is off; run: sysctl net.core.bpf_jit_enable=1";
    return fmt::format("{} (Linux {}; {})", refusal.what(), this_kernel().release,
                       show_log ? "the verifier's log is above" : "--verifier-log shows why");
}

} // namespace weir::source
