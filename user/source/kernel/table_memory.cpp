#include "user/source/kernel/table_memory.hpp"

#include <algorithm>
#include <array>

#include <bpf/bpf.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include "user/common/error.hpp"

namespace weir::source {

SharedArray::SharedArray(Memory memory, const char* name, std::size_t element_size,
                         std::size_t elements) {
    element_size = std::max<std::size_t>((element_size + 7) / 8 * 8, 8);
    elements = std::max<std::size_t>(elements, 1);
    bytes_ = element_size * elements;
    const std::string action = fmt::format("cannot allocate {} KiB for {}", bytes_ / 1024, name);

    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    if (memory == Memory::kernel) {
        const bpf_map_create_opts options{.sz = sizeof options, .map_flags = BPF_F_MMAPABLE};
        map_ = Fd(bpf_map_create(BPF_MAP_TYPE_ARRAY, name, sizeof(std::uint32_t), element_size,
                                 elements, &options));
        if (!map_)
            throw SystemError(action);
        flags = MAP_SHARED;
    }
    void* start = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, flags, map_.get(), 0);
    if (start == MAP_FAILED)
        throw SystemError(action);
    if (memory == Memory::user) // Flows are found at random, so small pages would miss the TLB.
        madvise(start, bytes_, MADV_HUGEPAGE);
    mapping_.reset(start, [size = bytes_](void* address) { munmap(address, size); });
}

template <typename Element>
Element* TableMemory::add(const std::string& name, std::size_t elements, std::size_t size) {
    std::shared_ptr<SharedArray>& array = arrays_[name];
    if (!array)
        array = std::make_shared<SharedArray>(memory_, name.c_str(), size, elements);
    return array->as<Element>();
}

TableMemory::TableMemory(Memory memory, const settings& chosen, Cpus cpus,
                         const TableMemory* previous)
    : memory_(memory), cpus_(cpus) {
    const std::size_t shards = std::size_t{cpus.present} * GENERATIONS;
    add<frame>("frames", cpus.possible);
    pointers_.settings = chosen;
    pointers_.control = add<control>(".data.control", 1);
    pointers_.shards = add<shard>("shards", std::size_t{cpus.possible} * GENERATIONS);
    pointers_.generations = add<generation>("generations", GENERATIONS);
    pointers_.narrow_slots = add<__u8>("narrow_slots", shards, chosen.slots[0] * slot_size(false));
    pointers_.wide_slots = add<__u8>("wide_slots", shards, chosen.slots[1] * slot_size(true));
    pointers_.eviction_log =
        add<chunk>("eviction_log", std::size_t{GENERATIONS} * chosen.log_chunks);
    pointers_.floods = add<__u8>("floods", chosen.flood_samples != 0 ? shards * MAX_FLOODS : 0,
                                 flood_size(chosen.flood_samples));
    pointers_.sightings = add<__u64>("sightings", shards * chosen.sightings);
    pointers_.host_buckets = add<host_bucket>("host_buckets", shards * chosen.host_buckets);
    pointers_.summaries = add<host_summary>("summaries", shards * chosen.host_buckets * WAYS);
    pointers_.clues =
        add<__u8>("clues", GENERATIONS * std::max<std::size_t>(chosen.features.clue_logs, 1),
                  clue_log_size(chosen.clue_bytes));
    pointers_.traces = add<trace_state>("traces", GENERATIONS);
    pointers_.trace_log =
        add<trace_record>("trace_log", chosen.trace_unit * LOG_UNITS * GENERATIONS);
    pointers_.stamps = add<stamp_chunk>("stamps", chosen.trace_unit * STAMP_CHUNK_UNITS);
    add_ring(previous);
}

void TableMemory::add_ring(const TableMemory* previous) {
    const std::uint32_t slots = pointers_.settings.ring_slots;
    const std::uint32_t slot_size = record_size(pointers_.settings.features.snaplen);
    if (previous != nullptr && previous->ring_ && previous->ring_->cpus == cpus_.present &&
        previous->ring_->slots == slots && previous->ring_->slot_size == slot_size) {
        ring_ = previous->ring_;
        for (const char* name : {"ring_heads", "records"})
            arrays_[name] = previous->arrays_.at(name);
    }
    pointers_.ring_heads = add<ring_head>("ring_heads", cpus_.present);
    pointers_.records = add<__u8>("records", std::size_t{cpus_.present} * slots, slot_size);
    if (ring_ || slots == 0)
        return;

    ring_ = std::make_shared<RecordRing>(RecordRing{
        .owner = std::make_shared<std::array<std::shared_ptr<SharedArray>, 2>>(
            std::array{arrays_["ring_heads"], arrays_["records"]}),
        .heads = pointers_.ring_heads,
        .memory = arrays_["records"]->as<std::byte>(),
        .cpus = cpus_.present,
        .slots = slots,
        .slot_size = slot_size,
        .replayed = pointers_.settings.features.replay != 0,
    });
}

std::uint64_t TableMemory::bytes() const {
    std::uint64_t sum = 0;
    for (const auto& [name, array] : arrays_)
        sum += array->bytes();
    return sum;
}

} // namespace weir::source
