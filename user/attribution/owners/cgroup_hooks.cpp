#include "user/attribution/owners/cgroup_hooks.hpp"

#include <filesystem>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "owners.skel.h"
#include "user/common/text.hpp"
#include "user/source/kernel/drain.hpp"
#include "user/source/kernel/kernel_support.hpp"

namespace weir::attribution {
namespace {

/// Takes the last mount, since a container may inherit another before it mounts its own.
std::string cgroup2_mount() {
    const std::unique_ptr<FILE, int (*)(FILE*)> mounts(setmntent("/proc/self/mounts", "re"),
                                                       endmntent);
    std::string found;
    mntent entry{};
    std::vector<char> line(1 << 16);
    while (mounts && getmntent_r(mounts.get(), &entry, line.data(), 1 << 16) != nullptr)
        if (struct statfs about{}; std::string_view(entry.mnt_type) == "cgroup2" &&
                                   statfs(entry.mnt_dir, &about) == 0 &&
                                   about.f_type == CGROUP2_SUPER_MAGIC)
            found = entry.mnt_dir;
    if (found.empty())
        throw Error("no cgroup2 is mounted");
    return found;
}

std::unique_ptr<owners_bpf, void (*)(owners_bpf*)> load_programs(bool watches_loopback) {
    if (inode_of("/sys/kernel/btf/vmlinux") == 0)
        throw Error("this kernel has no BTF");
    source::libbpf_messages().clear();
    std::unique_ptr<owners_bpf, void (*)(owners_bpf*)> skeleton(owners_bpf__open(),
                                                                owners_bpf__destroy);
    if (!skeleton)
        throw SystemError("cannot open the built-in BPF object");
    skeleton->rodata->own_pid_namespace = inode_of("/proc/self/ns/pid");
    skeleton->rodata->watches_loopback = watches_loopback;
    if (const int error = owners_bpf__load(skeleton.get()); error != 0)
        throw source::VerifierError(
            SystemError("the kernel refused the cgroup programs", -error).what(),
            source::libbpf_messages());
    return skeleton;
}

std::string text_of(std::span<const char> padded) {
    return {padded.data(), strnlen(padded.data(), padded.size())};
}

/// Runtimes name a container's cgroup "RUNTIME-ID.scope", or just "ID" under a folder of theirs.
std::string container_in(std::string_view name, std::string_view parent) {
    constexpr std::size_t whole_id = 64, shown_id = 12;
    if (constexpr std::string_view lxc = "lxc.payload."; name.starts_with(lxc))
        return "lxc-" + std::string(name.substr(lxc.size()));
    if (parent == "lxc" && !name.empty()) // Proxmox's layout is /lxc/101/ns/...
        return "lxc-" + std::string(name);
    if (name.starts_with("systemd-nspawn@") || name.starts_with("machine-"))
        return std::string(name);
    name = name.substr(0, name.rfind(".scope"));
    const std::size_t id = name.find_last_not_of("0123456789abcdef") + 1;
    if (name.size() - id != whole_id)
        return "";
    const std::string start(name.substr(0, id + shown_id));
    return id > 0 ? start : (parent == "docker" ? "docker-" : "container-") + start;
}

} // namespace

std::string unit_of(std::string_view path) {
    std::string unit, parent;
    for (const std::filesystem::path& part : std::filesystem::path(path)) {
        if (const std::string container = container_in(part.native(), parent); !container.empty())
            return printable(container);
        if (part.extension() == ".service" || part.extension() == ".scope")
            unit = part;
        parent = part;
    }
    return printable(unit);
}

std::uint64_t inode_of(const std::string& path) {
    struct stat about {};
    return stat(path.c_str(), &about) == 0 ? about.st_ino : 0;
}

void CgroupHooks::check_support() {
    cgroup2_mount();
    load_programs(false);
}

CgroupHooks::CgroupHooks(bool watches_loopback)
    : mount_(cgroup2_mount()), sees_all_(inode_of(mount_ + "/cgroup.type") == 0),
      root_(inode_of(mount_)), skeleton_(load_programs(watches_loopback)) {
    const Fd root(open(mount_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    const bpf_object_skeleton& parts = *skeleton_->skeleton;
    for (const bpf_prog_skeleton& program : std::span(parts.progs, parts.prog_cnt))
        if ((*program.link = bpf_program__attach_cgroup(*program.prog, root.get())) == nullptr)
            throw SystemError("cannot attach to " + mount_);
}

bool CgroupHooks::drain(std::vector<Use>& uses) const {
    bool is_whole = true;
    for (const bpf_map* map : {skeleton_->maps.uses, skeleton_->maps.receptions}) {
        const std::size_t before = uses.size();
        source::drain_map<use_key, use>(bpf_map__fd(map), uses);
        is_whole &= uses.size() - before < bpf_map__max_entries(map);
    }
    return is_whole;
}

Process CgroupHooks::process_of(const use& entry) {
    const std::string* unit = units_.find(entry.cgroup);
    if (unit == nullptr) {
        std::string path;
        cgroup_name step{entry.cgroup};
        for (int level = 0; level < CGROUP_DEPTH && step.parent != root_; ++level) {
            const __u64 id = step.parent;
            if (bpf_map_lookup_elem(bpf_map__fd(skeleton_->maps.cgroup_names), &id, &step) != 0)
                break;
            path.insert(0, '/' + text_of(step.name));
        }
        unit = &units_.set(entry.cgroup, unit_of(path));
    }
    return {entry.pid, printable(text_of(entry.name)), *unit};
}

} // namespace weir::attribution
