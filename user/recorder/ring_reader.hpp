#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "bpf/abi.h"
#include "user/common/address.hpp"
#include "user/recorder/ring_keeper.hpp"

namespace weir::recorder {

/// A packet out of the recorder. Its bytes last as long as the call that it is passed to.
struct RecordedPacket {
    Time time;
    record header{};
    const std::uint8_t* bytes = nullptr;
};

/// Which recorded packets are wanted: those that pass every test that is set.
struct PacketSelection {
    std::optional<unsigned> mark;        ///< An index into Recording::marks.
    std::vector<Network> hosts;          ///< To or from any of these, ARP included.
    std::optional<flow_key> flow;        ///< This flow or its replies.
    std::vector<std::uint8_t> protocols; ///< Any of these IP protocols.

    [[nodiscard]] bool matches(const RecordedPacket& packet) const;
};

/// Records of one CPU that were overwritten before they were read.
struct Gap {
    std::uint32_t cpu = 0;
    Time from, to;       ///< They lie between these; `from` is Time::min() if that is unknown.
    Tally before, after; ///< The counts of records where the gap begins and ends.
    std::vector<BlockPtr> neighbours; ///< The records on either side.

    [[nodiscard]] bool spans(Time time) const { return from < time && time <= to; }
};

/// Follows the recorder from its oldest packet on: each packet once, in time order across CPUs.
class RingReader {
public:
    using Visitor = std::function<void(const RecordedPacket&)>;
    /// Told of each gap before any packet that follows it.
    using GapVisitor = std::function<void(const Gap&)>;

    /// If there is a keeper, its blocks are read too. Only the reading thread may change it.
    explicit RingReader(std::shared_ptr<const RecordRing> ring,
                        std::shared_ptr<const RingKeeper> keeper = nullptr);

    /// A reader of another ring that dates packets as this one does, whatever the clock has done.
    [[nodiscard]] RingReader successor(std::shared_ptr<const RecordRing> ring,
                                       std::shared_ptr<const RingKeeper> keeper) const;

    /// Call it before the first read. Returns the time nearest to `from` after which every record
    /// is either visited or counted in a gap. That is no later than the first wanted packet.
    Time find_start(Time from, const PacketSelection& wanted);

    /// Visits new packets, except the last 100 ms, in which another CPU may still publish one.
    void read(const Visitor& visit, const GapVisitor& lose = {});
    /// Visits what is new and holds nothing back.
    void drain(const Visitor& visit, const GapVisitor& lose = {});
    void visit_neighbours(const Gap& gap, const Visitor& visit) const;

    [[nodiscard]] const std::shared_ptr<const RecordRing>& ring() const { return ring_; }
    /// Packets that were overwritten since reading began.
    [[nodiscard]] std::uint64_t missed() const { return missed_; }

private:
    struct Chunk {
        BlockPtr block;
        std::uint64_t next = 0; ///< The first of its records that is yet to be visited.
    };
    struct Lane {
        Tally fetched; ///< Gaps included.
        BlockPtr latest;
        std::deque<Chunk> chunks;
    };

    void fetch();
    void fetch(std::uint32_t cpu);
    void append(std::uint32_t cpu, const BlockPtr& block);
    void merge(Time until, const Visitor& visit, const GapVisitor& lose);
    [[nodiscard]] Time past_gaps(Time time) const;
    [[nodiscard]] Time first_wanted(Time from, Time until, const PacketSelection& wanted) const;
    [[nodiscard]] RecordedPacket packet_at(const Block& block, std::uint64_t number) const;

    std::shared_ptr<const RecordRing> ring_;
    std::shared_ptr<const RingKeeper> keeper_;
    Duration clock_offset_{}; ///< From a record's time to Unix time.
    std::vector<Lane> lanes_;
    std::vector<Gap> gaps_; ///< Those not yet passed to a GapVisitor.
    Time latest_;
    bool begun_ = false;
    std::uint64_t missed_ = 0;
};

} // namespace weir::recorder
