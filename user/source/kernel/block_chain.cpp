#include "user/source/kernel/block_chain.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <bpf/bpf.h>

#include "user/source/kernel/settings.hpp"

namespace weir::source {
namespace {

Fd create_stages() {
    Fd map(bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "block_stages", sizeof(std::uint32_t),
                          sizeof(std::uint32_t), STAGE_FIRST_PIECE + MAX_FILTER_PIECES, nullptr));
    if (!map)
        throw SystemError("cannot create the map block_stages");
    return map;
}

void test_run(const Fd& program) {
    const std::array<std::uint8_t, ETH_HLEN> frame{}; // A test run takes nothing shorter.
    bpf_test_run_opts run{.sz = sizeof run, .data_in = frame.data(), .data_size_in = frame.size()};
    if (bpf_prog_test_run_opts(program.get(), &run) != 0)
        throw SystemError("cannot renew the rules");
}

} // namespace

void BlockChain::enforce(const Blocks& blocks) {
    if (blocks == Blocks{})
        return lift();
    try {
        if (blocks != blocks_)
            replace(blocks);
        test_run(programs_.renew);
    } catch (const filters::ExpressionError& error) {
        lift();
        throw Error(error.what());
    } catch (const Error&) {
        lift();
        throw;
    }
}

void BlockChain::replace(const Blocks& blocks) {
    const filters::Rules rules{.marks = {blocks.begin(), blocks.end()}};
    Loaded next{{{rules, {}}, Memory::kernel, this_machines_cpus().possible * GENERATIONS},
                create_stages()};
    ChainTarget own = target_;
    own.stages_fd = next.stages.get();
    const Fd first = next.rules.load(own);
    set_stage(own.stages_fd, STAGE_COUNT, programs_.block.get());

    set_stage(target_.stages_fd, slot_, first.get());
    replaced_ = std::exchange(current_, std::move(next));
    blocks_ = blocks;
}

void BlockChain::lift() {
    if (!current_)
        return;
    bpf_map_delete_elem(target_.stages_fd, &slot_);
    current_.reset();
    replaced_.reset();
    blocks_ = {};
}

} // namespace weir::source
