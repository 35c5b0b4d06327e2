#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "bpf/tables.h"
#include "user/common/fd.hpp"
#include "user/model/record_ring.hpp"
#include "user/source/kernel/settings.hpp"

namespace weir::source {

/// Where a table lives: in this process alone, or in a BPF map that is also mapped here.
enum class Memory { user, kernel };

/// A zeroed, page-aligned array. Elements lie at multiples of 8 bytes.
class SharedArray {
public:
    /// An array of no elements gets one, since programs may name a map that they never use.
    SharedArray(Memory memory, const char* name, std::size_t element_size, std::size_t elements);

    template <typename Element>
    [[nodiscard]] Element* as() const {
        return static_cast<Element*>(mapping_.get());
    }
    [[nodiscard]] int fd() const { return map_.get(); }
    [[nodiscard]] std::size_t bytes() const { return bytes_; }

private:
    Fd map_;
    std::size_t bytes_;
    std::shared_ptr<void> mapping_;
};

/// The data path's arrays, the same for the kernel and for user space.
class TableMemory {
public:
    /// Takes over the ring of `previous` if it is of the right size.
    TableMemory(Memory memory, const settings& chosen, Cpus cpus, const TableMemory* previous);

    [[nodiscard]] tables* pointers() { return &pointers_; }
    [[nodiscard]] const settings& constants() const { return pointers_.settings; }
    [[nodiscard]] Cpus cpus() const { return cpus_; }
    [[nodiscard]] std::shared_ptr<const RecordRing> ring() const { return ring_; }
    /// By the names that bpf/tables.h gives them.
    [[nodiscard]] const std::map<std::string, std::shared_ptr<SharedArray>>& arrays() const {
        return arrays_;
    }
    [[nodiscard]] std::uint64_t bytes() const;

    /// What control::stamp_chunks was at the last two drains, the earlier first.
    std::array<std::uint32_t, 2> stamps_read{};

private:
    template <typename Element>
    Element* add(const std::string& name, std::size_t elements, std::size_t size = sizeof(Element));
    void add_ring(const TableMemory* previous);

    Memory memory_;
    Cpus cpus_;
    tables pointers_{};
    std::map<std::string, std::shared_ptr<SharedArray>> arrays_;
    std::shared_ptr<const RecordRing> ring_;
};

} // namespace weir::source
