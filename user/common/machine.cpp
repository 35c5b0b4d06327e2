#include "user/common/machine.hpp"

#include <filesystem>
#include <fstream>
#include <string>

#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

namespace weir {
namespace {

/// The lowest memory.max of this process's cgroup and those above it. "max" reads as no number.
std::uint64_t cgroup_limit() {
    std::uint64_t lowest = UINT64_MAX;
    std::ifstream memberships("/proc/self/cgroup");
    for (std::string line; std::getline(memberships, line);) {
        if (!line.starts_with("0::/"))
            continue;
        for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
            if (std::uint64_t limit = 0;
                std::ifstream("/sys/fs/cgroup" / group / "memory.max") >> limit)
                lowest = std::min(lowest, limit);
            if (group.empty())
                break;
        }
    }
    return lowest;
}

} // namespace

std::uint64_t usable_memory() {
    static const std::uint64_t memory =
        std::min(static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE),
                 cgroup_limit());
    return memory;
}

unsigned usable_cpus() {
    cpu_set_t allowed{};
    // The call fails only if there are more CPUs than the set can hold.
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
}

// The system and weir's own code take a fixed amount, so the tables shrink faster than the memory.
// The thresholds lie between common sizes, because Linux reports less memory than is installed.
unsigned shrinkage_for(std::uint64_t memory) {
    const std::uint64_t mebibytes = memory >> 20;
    if (mebibytes >= 1536)
        return 1;
    return mebibytes >= 768 ? 8 : 32;
}

void fit_allocator_to_machine() {
    if (shrinkage_for(usable_memory()) == 1)
        return;
    // By default glibc has an arena for each thread, and each keeps freed blocks of up to 32 MiB.
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
}

void prefer_huge_pages(void* block, std::size_t bytes) {
    // The last huge page is partly wasted, so the block must have a few of the usual 2 MiB.
    constexpr std::size_t least_bytes = 4 << 20;
    if (bytes < least_bytes || shrinkage_for(usable_memory()) > 1)
        return;
    const std::size_t into_page = reinterpret_cast<std::uintptr_t>(block) % sysconf(_SC_PAGESIZE);
    madvise(static_cast<char*>(block) - into_page, bytes + into_page, MADV_HUGEPAGE);
}

} // namespace weir
