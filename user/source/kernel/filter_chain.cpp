#include "user/source/kernel/filter_chain.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <thread>
#include <utility>

#include <bpf/bpf.h>

#include "user/common/counter.hpp"

namespace weir::source {
namespace {

constexpr std::size_t most_loading_threads = 4;

/// Rounds up to whole cache lines, so that CPUs share none.
std::size_t counter_stride(std::size_t slots) {
    constexpr std::size_t per_line = 64 / sizeof(counter);
    return (slots / per_line + 1) * per_line;
}

Fd try_to_load(const filters::Piece& piece, const ChainTarget& target, const int* maps,
               std::span<char> log = {}) {
    bpf_prog_load_opts options{.sz = sizeof options};
    options.expected_attach_type = target.attach_type;
    options.prog_flags = target.flags;
    options.fd_array = maps;
    options.log_level = log.empty() ? 0 : 1;
    options.log_buf = log.data();
    options.log_size = log.size();
    return Fd(bpf_prog_load(target.type, "weir_filters", "Dual MIT/GPL", piece.data(), piece.size(),
                            &options));
}

Fd load_piece(const filters::Piece& piece, const ChainTarget& target, const int* maps) {
    if (Fd program = try_to_load(piece, target, maps))
        return program;
    const SystemError refusal("the kernel refused the compiled filters");
    std::string log(std::size_t{16} << 20, '\0');
    try_to_load(piece, target, maps, log);
    log.resize(std::strlen(log.c_str()));
    throw VerifierError(refusal.what(), std::move(log));
}

/// Loads in parallel, since verifying a piece can take a second. A refused piece gets an empty Fd.
std::vector<Fd> load_side_by_side(const std::vector<filters::Piece>& pieces,
                                  const ChainTarget& target, const int* maps) {
    std::vector<Fd> programs(pieces.size());
    std::atomic<std::size_t> next = 0;
    const auto load_some = [&] {
        for (std::size_t i = next++; i < pieces.size(); i = next++)
            programs[i] = try_to_load(pieces[i], target, maps);
    };
    const std::size_t threads = std::min<std::size_t>(
        {std::thread::hardware_concurrency(), most_loading_threads, pieces.size()});
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < threads)
        helpers.emplace_back(load_some);
    load_some();
    helpers.clear();
    return programs;
}

} // namespace

void set_stage(int stages_fd, std::uint32_t stage, int program_fd) {
    if (bpf_map_update_elem(stages_fd, &stage, &program_fd, BPF_ANY) != 0)
        throw SystemError("cannot chain the programs");
}

FilterChain::FilterChain(filters::Classifier classifier, Memory memory, std::uint32_t shards)
    : classifier_(std::move(classifier)), slots_(classifier_.counter_slots()),
      stride_(counter_stride(slots_)),
      counters_(memory, "weir_counters", stride_ * sizeof(counter), shards) {
    if (memory == Memory::user)
        return;
    const std::span<const std::uint8_t> tables = classifier_.tables();
    tables_.emplace(memory, "weir_tables", tables.size(), 1);
    std::ranges::copy(tables, tables_->as<std::uint8_t>());
}

std::size_t FilterChain::bytes() const {
    return counters_.bytes() + (tables_ ? tables_->bytes() : 0);
}

Fd FilterChain::load(const ChainTarget& target) const {
    std::array<int, filters::map_count> maps{};
    maps[filters::frames_map] = target.frames_fd;
    maps[filters::counters_map] = counters_.fd();
    maps[filters::stages_map] = target.stages_fd;
    maps[filters::tables_map] = tables_ ? tables_->fd() : -1;

    const std::vector<filters::Piece> pieces = classifier_.emit(target.ending);
    std::vector<Fd> programs = load_side_by_side(pieces, target, maps.data());
    for (std::uint32_t i = 0; i < pieces.size(); ++i) {
        if (!programs[i])
            programs[i] = load_piece(pieces[i], target, maps.data()); // Again, for the log.
        set_stage(target.stages_fd, STAGE_FIRST_PIECE + i, programs[i].get());
    }
    return programs.empty() ? Fd() : std::move(programs.front());
}

std::vector<filters::SetCounts> FilterChain::drain(std::span<const std::uint32_t> shards,
                                                   counter total) {
    std::vector<counter> sum(slots_);
    for (const std::uint32_t shard : shards) {
        const std::span<counter> slots = counters(shard);
        for (std::size_t slot = 0; slot < slots.size(); ++slot)
            sum[slot] += std::exchange(slots[slot], {});
    }
    return classifier_.decode(sum, total);
}

} // namespace weir::source
