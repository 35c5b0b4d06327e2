#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "filters/front/program.hpp"
#include "user/common/fd.hpp"
#include "user/source/kernel/block_chain.hpp"
#include "user/source/kernel/settings.hpp"
#include "user/source/kernel/table_memory.hpp"
#include "user/source/open.hpp"

namespace weir::source {

enum class ProgramType { xdp, tc, socket };

/// One configuration in the kernel: its maps, and its programs for whichever hooks are used. A
/// reload that changes what is counted builds a second one and moves the hooks across.
class Datapath {
public:
    /// Loads the types of program that `previous` has, and keeps its recorder's ring if it can.
    /// Another thread may be using `previous` meanwhile.
    Datapath(ConfigPtr config, Options options, std::optional<std::uint32_t> netmask,
             const Datapath* previous);

    /// Whether a data path built now for `config` would be the same as this one. May wait for DNS.
    /// Another thread may be collecting meanwhile. Throws Error.
    [[nodiscard]] bool can_serve(const Config& config) const;

    /// Makes later samples carry a configuration that it can serve. Call it right after collect().
    void serve(ConfigPtr config);

    /// The program to attach, which is loaded the first time. Only tc has one for each direction.
    /// Throws VerifierError if the kernel refuses that type of program.
    int entry(ProgramType type, bool outbound);

    /// Sends packets to the other generation, and moves this one's counts into `sample`, which
    /// already has an entry in `sources` for each interface.
    void collect(Sample& sample);

    /// As Source::block(). It does nothing unless the configuration has `block`.
    void block(const Blocks& blocks);

    /// Returns once every program that was running has ended.
    void wait_for_programs() const;

    [[nodiscard]] const ConfigPtr& config() const { return config_; }
    [[nodiscard]] control& shared() { return *memory_.pointers()->control; }
    [[nodiscard]] std::shared_ptr<const RecordRing> ring() const { return memory_.ring(); }
    [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
    [[nodiscard]] const Sizes& sizes() const { return sizes_; }

private:
    /// All the stages for one type of hook, loaded and chained.
    struct Programs {
        Fd inbound, outbound;
        Fd stages; ///< A program array is emptied when its last descriptor closes.
        std::optional<BlockChain> blocks;
    };

    [[nodiscard]] Programs load(ProgramType type) const;

    ConfigPtr config_;
    Options options_;
    filters::Dialect dialect_;
    filters::ParsedRules rules_;
    Cpus cpus_;
    FilterChain filters_;
    TableMemory memory_;
    std::array<Fd, GENERATIONS> overflow_;
    Fd barrier_value_, barrier_;
    std::array<Programs, 3> programs_;          ///< By ProgramType.
    std::array<std::atomic<bool>, 3> loaded_{}; ///< The thread of a reload reads these.
    std::uint64_t bytes_;
    Sizes sizes_;
    bool has_new_cpu_ = false;
};

} // namespace weir::source
