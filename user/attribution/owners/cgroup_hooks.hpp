#pragma once

#include <memory>
#include <vector>

#include "bpf/owner.h"
#include "user/analysis/memory.hpp"
#include "user/model/process.hpp"

struct owners_bpf;

namespace weir::attribution {

struct Use {
    use_key key;
    use value;
};

/// bpf/owners.bpf.c, attached to the root of the cgroup2 mount that this process sees.
class CgroupHooks {
public:
    /// Throws Error, which says what is lacking.
    explicit CgroupHooks(bool watches_loopback);

    /// Throws as the constructor would, but attaches nothing.
    static void check_support();

    /// False in a container, whose root is only a branch of the host's.
    [[nodiscard]] bool sees_all() const { return sees_all_; }
    [[nodiscard]] const std::string& mount() const { return mount_; }

    /// Adds the entries since the last call: those of senders first. False if some had no room.
    bool drain(std::vector<Use>& uses) const;
    /// The entry's evidence must not be EVIDENCE_NONE.
    Process process_of(const use& entry);

private:
    std::string mount_;
    bool sees_all_;
    std::uint64_t root_;
    std::unique_ptr<owners_bpf, void (*)(owners_bpf*)> skeleton_;
    analysis::Memory<std::uint64_t, std::string> units_{MAX_CGROUPS, std::chrono::hours(1)};
};

/// The outermost container in a cgroup's path, as in "docker-0123456789ab", or else the innermost
/// systemd unit. Empty if it has neither.
std::string unit_of(std::string_view path);

/// The kernel knows a namespace or a cgroup by this number. 0 if there is no such file.
std::uint64_t inode_of(const std::string& path);

} // namespace weir::attribution
