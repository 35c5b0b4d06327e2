// The two ways to count a capture file.
#pragma once

#include <memory>

#include "user/source/file/capture_reader.hpp"
#include "user/source/open.hpp"

namespace weir::source {

class FileEngine {
public:
    virtual ~FileEngine() = default;

    virtual void count(const CapturedPacket& packet) = 0;
    /// Moves the counts so far into `sample`, which already has one entry in `sources`.
    virtual void collect(Sample& sample) = 0;
    /// Call it right after collect(). Changes nothing if it throws.
    virtual void reconfigure(ConfigPtr config) = 0;

    [[nodiscard]] virtual std::shared_ptr<const RecordRing> ring() const = 0;
    [[nodiscard]] virtual std::uint64_t kernel_memory() const { return 0; }
};

/// The C of bpf/, compiled for user space.
std::unique_ptr<FileEngine> make_user_engine(const Options& options, ConfigPtr config);

/// The loaded XDP programs, by test runs.
std::unique_ptr<FileEngine> make_kernel_engine(const Options& options, ConfigPtr config);

} // namespace weir::source
