#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "bpf/abi.h"
#include "user/common/address.hpp"
#include "user/model/record_ring.hpp"

namespace weir::recorder {

/// A packet out of the recorder. Its bytes last as long as the call that it is passed to.
struct RecordedPacket {
    Time time;
    record header{};
    const std::uint8_t* bytes = nullptr;
};

/// Follows the recorder from its oldest packet on: each packet once, in time order across CPUs.
class RingReader {
public:
    using Visitor = std::function<void(const RecordedPacket&)>;

    explicit RingReader(std::shared_ptr<const RecordRing> ring);

    /// A reader of another ring that dates packets as this one does, whatever the clock has done.
    [[nodiscard]] RingReader successor(std::shared_ptr<const RecordRing> ring) const;

    /// Visits what is new, but holds back the last moment, for which a CPU may yet add a packet.
    void read(const Visitor& visit);
    /// Visits what is new and holds nothing back.
    void drain(const Visitor& visit);

    [[nodiscard]] const std::shared_ptr<const RecordRing>& ring() const { return ring_; }
    /// Packets that were overwritten between two that were read.
    [[nodiscard]] std::uint64_t missed() const { return missed_; }
    /// If packets were overwritten before reading began: the time from which none was.
    [[nodiscard]] std::optional<Time> complete_since() const { return complete_since_; }

private:
    /// Consecutive slots, copied out of the writer's reach.
    struct Chunk {
        std::vector<std::byte> slots;
        std::size_t offset = 0;
    };
    struct Lane {
        std::uint64_t next = 0;
        bool begun = false;
        std::deque<Chunk> chunks;
    };

    void fetch(std::uint32_t cpu);
    void merge(Time until, const Visitor& visit);
    [[nodiscard]] RecordedPacket front(const Lane& lane) const;

    std::shared_ptr<const RecordRing> ring_;
    Duration clock_offset_{}; ///< From a record's time to Unix time.
    std::vector<Lane> lanes_;
    Time latest_;
    std::uint64_t missed_ = 0;
    std::optional<Time> complete_since_;
};

/// Which recorded packets are wanted: those that pass every test that is set.
struct PacketSelection {
    std::optional<unsigned> mark;        ///< An index into Recording::marks.
    std::vector<Address> hosts;          ///< To or from any of these, ARP included.
    std::optional<flow_key> flow;        ///< This flow or its replies.
    std::vector<std::uint8_t> protocols; ///< Any of these IP protocols.

    [[nodiscard]] bool matches(const RecordedPacket& packet) const;
};

} // namespace weir::recorder
