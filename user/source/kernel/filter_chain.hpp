#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "filters/compiler.hpp"
#include "user/common/error.hpp"
#include "user/source/kernel/table_memory.hpp"

namespace weir::source {

/// The verifier refused a program. what() is for people; log() is the verifier's own account.
class VerifierError : public Error {
public:
    VerifierError(const std::string& text, std::string log) : Error(text), log_(std::move(log)) {}
    [[nodiscard]] const std::string& log() const { return log_; }

private:
    std::string log_;
};

/// The programs that a tail call reaches must agree with their caller in all of this.
struct ChainTarget {
    bpf_prog_type type = BPF_PROG_TYPE_XDP;
    bpf_attach_type attach_type{};
    std::uint32_t flags = 0;
    filters::Ending ending;
    int frames_fd = -1;
    int stages_fd = -1;
};

void set_stage(int stages_fd, std::uint32_t stage, int program_fd);

/// A classifier with its counters, which any number of program types can share.
class FilterChain {
public:
    FilterChain(filters::Classifier classifier, Memory memory, std::uint32_t shards);

    [[nodiscard]] const filters::Classifier& classifier() const { return classifier_; }
    [[nodiscard]] std::span<counter> counters(std::uint32_t shard) const {
        return {counters_.as<counter>() + shard * stride_, slots_};
    }
    [[nodiscard]] std::size_t bytes() const;

    /// Loads the pieces into the target's program array, which keeps them alive. Returns the
    /// first piece, if there is any.
    Fd load(const ChainTarget& target) const;

    /// Reads and clears the given shards, which no program may be writing.
    std::vector<filters::SetCounts> drain(std::span<const std::uint32_t> shards, counter total);

private:
    filters::Classifier classifier_;
    std::size_t slots_, stride_;
    SharedArray counters_;
    std::optional<SharedArray> tables_; ///< The kernel's copy; user space reads the classifier's.
};

} // namespace weir::source
