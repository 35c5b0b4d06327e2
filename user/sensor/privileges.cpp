#include "user/sensor/privileges.hpp"

#include <memory>
#include <type_traits>
#include <vector>

#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "user/common/error.hpp"

namespace weir::sensor {
namespace {

using Capabilities = std::unique_ptr<std::remove_pointer_t<cap_t>, decltype(&cap_free)>;

bool is_held(cap_value_t capability) {
    const Capabilities held(cap_get_proc(), cap_free);
    cap_flag_value_t value = CAP_CLEAR;
    cap_get_flag(held.get(), capability, CAP_PERMITTED, &value);
    return value == CAP_SET;
}

/// Emptying the inheritable set empties the ambient one too.
void restrict_to(const std::vector<cap_value_t>& wanted) {
    const Capabilities kept(cap_init(), cap_free);
    for (const cap_value_t capability : wanted)
        if (is_held(capability))
            for (const cap_flag_t set : {CAP_PERMITTED, CAP_EFFECTIVE})
                cap_set_flag(kept.get(), set, 1, &capability, CAP_SET);
    if (cap_set_proc(kept.get()) != 0)
        throw SystemError("cannot drop capabilities");
}

} // namespace

void keep_only(NeededPrivileges needed) {
    // Under sudo, the output folder is often the user's own.
    std::vector<cap_value_t> wanted{CAP_DAC_OVERRIDE};
    if (needed.bpf) {
        wanted.insert(wanted.end(), {CAP_BPF, CAP_PERFMON, CAP_NET_ADMIN, CAP_NET_RAW});
        if (!is_held(CAP_BPF) || !is_held(CAP_PERFMON))
            wanted.push_back(CAP_SYS_ADMIN); // It stands in for both.
    }
    if (needed.low_ports)
        wanted.push_back(CAP_NET_BIND_SERVICE);
    if (needed.descriptors)
        wanted.push_back(CAP_SYS_PTRACE);
    restrict_to(wanted);
}

void drop_all_privileges() {
    restrict_to({});
    // Root would get every capability back from exec.
    if ((getuid() == 0 || geteuid() == 0) && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        throw SystemError("cannot drop capabilities");
}

} // namespace weir::sensor
