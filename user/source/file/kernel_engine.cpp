#include <algorithm>
#include <array>
#include <cstring>

#include <bpf/bpf.h>
#include <fmt/format.h>
#include <sched.h>

#include "user/source/file/engine.hpp"
#include "user/source/file/link_type.hpp"
#include "user/source/kernel/datapath.hpp"

namespace weir::source {
namespace {

/// Keeps this thread on one CPU, so that one shard sees the packets, as in the user engine.
class CpuPin {
public:
    explicit CpuPin(int cpu) {
        sched_getaffinity(0, sizeof allowed_, &allowed_);
        cpu_set_t one{};
        CPU_SET(cpu, &one);
        sched_setaffinity(0, sizeof one, &one);
    }
    CpuPin(const CpuPin&) = delete;
    CpuPin& operator=(const CpuPin&) = delete;
    ~CpuPin() { sched_setaffinity(0, sizeof allowed_, &allowed_); }

private:
    cpu_set_t allowed_{};
};

class KernelEngine final : public FileEngine {
public:
    KernelEngine(Options options, ConfigPtr config) : options_(std::move(options)) {
        reconfigure(std::move(config));
    }

    void count(const CapturedPacket& packet) override {
        if (packet.link_type != link_ethernet)
            throw Error(
                fmt::format("--engine kernel takes only Ethernet, and a packet has link type {}; "
                            "leave that option out",
                            link_type_name(packet.link_type)));
        if (!pin_)
            pin_.emplace(cpu_);

        control& shared = datapath_->shared();
        shared.replay_captured = std::min<std::uint32_t>(packet.captured, FRAME_REACH_MAX);
        shared.replay_size = packet.length;
        shared.replay_outbound = packet.outbound ? 1 : 0;
        shared.replay_time = packet.time.time_since_epoch().count();

        // A test run takes nothing shorter than an Ethernet header.
        std::array<std::uint8_t, ETH_HLEN> padded{};
        const bool runt = packet.captured < padded.size();
        if (runt)
            std::memcpy(padded.data(), packet.data, packet.captured);
        bpf_test_run_opts run{.sz = sizeof run};
        run.data_in = runt ? padded.data() : packet.data;
        run.data_size_in = runt ? padded.size() : shared.replay_captured;
        if (bpf_prog_test_run_opts(program_, &run) != 0)
            throw SystemError("the kernel cannot test-run a packet");
    }

    void collect(Sample& sample) override {
        pin_.reset();
        datapath_->collect(sample);
    }

    void reconfigure(ConfigPtr config) override {
        if (datapath_ && datapath_->can_serve(*config))
            return datapath_->serve(std::move(config));
        auto next =
            std::make_unique<Datapath>(std::move(config), options_, std::nullopt, datapath_.get());
        program_ = next->entry(ProgramType::xdp, false);
        datapath_ = std::move(next);
    }

    [[nodiscard]] std::shared_ptr<const RecordRing> ring() const override {
        return datapath_->ring();
    }
    [[nodiscard]] std::uint64_t kernel_memory() const override { return datapath_->bytes(); }

private:
    Options options_;
    std::unique_ptr<Datapath> datapath_;
    int program_ = -1;
    int cpu_ = sched_getcpu();
    std::optional<CpuPin> pin_;
};

} // namespace

std::unique_ptr<FileEngine> make_kernel_engine(const Options& options, ConfigPtr config) {
    return std::make_unique<KernelEngine>(options, std::move(config));
}

} // namespace weir::source
