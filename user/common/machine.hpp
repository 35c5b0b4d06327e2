// What this process may use of the machine. The default sizes of weir's tables follow from it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace weir {

/// The machine's memory, or the limit of this process's cgroup if that is lower.
std::uint64_t usable_memory();

/// The CPUs that this process may run on.
unsigned usable_cpus();

/// How many times smaller than their full sizes the tables are on a machine with that much memory.
/// It is a power of two.
unsigned shrinkage_for(std::uint64_t memory);

/// A table's size on this machine, but not below `least` unless `full_size` is.
template <typename Size>
Size sized_for_machine(Size full_size, std::uint64_t least = 1) {
    return static_cast<Size>(std::max<std::uint64_t>(full_size / shrinkage_for(usable_memory()),
                                                     std::min<std::uint64_t>(least, full_size)));
}

/// On a small machine, tells malloc() to return freed blocks to the system at once. Call it before
/// any thread starts.
void fit_allocator_to_machine();

/// Asks for huge pages, if the block is large enough to gain by them.
void prefer_huge_pages(void* block, std::size_t bytes);

/// As reserve(). A large table then takes few page faults to fill, and few TLB misses to search.
template <typename Element>
void reserve_table(std::vector<Element>& table, std::size_t size) {
    if (size <= table.capacity())
        return;
    std::vector<Element> larger;
    larger.reserve(size);
    prefer_huge_pages(larger.data(), size * sizeof(Element));
    larger.assign(std::move_iterator(table.begin()), std::move_iterator(table.end()));
    table = std::move(larger);
}

} // namespace weir
