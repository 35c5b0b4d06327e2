// Puts the filters of floods to work in the kernel. bpf/block.h shows the chain of programs.
#pragma once

#include <optional>

#include "user/model/source.hpp"
#include "user/source/kernel/filter_chain.hpp"

namespace weir::source {

/// The rules that follow one type of program, XDP's or tc's.
class BlockChain {
public:
    /// The programs of bpf/block.h.
    struct Programs {
        Fd block, renew;
    };

    /// `target` describes the data path's programs. `slot` is the place in their program array that
    /// a packet tail-calls after it has been counted.
    BlockChain(const ChainTarget& target, std::uint32_t slot, Programs programs)
        : target_(target), slot_(slot), programs_(std::move(programs)) {}

    /// As Source::block(). If it throws, no rule is left in force.
    void enforce(const Blocks& blocks);

private:
    /// One compiled set of rules, with the program array that holds its chain.
    struct Loaded {
        FilterChain rules;
        Fd stages;
    };

    void replace(const Blocks& blocks);
    void lift();

    ChainTarget target_;
    std::uint32_t slot_;
    Programs programs_;
    Blocks blocks_;
    /// A program array is emptied when it is closed, so the replaced one is kept for the packets
    /// that are still on their way through it.
    std::optional<Loaded> current_, replaced_;
};

} // namespace weir::source
