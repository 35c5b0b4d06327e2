#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "user/source/file/byte_stream.hpp"

namespace weir::source {

struct CapturedPacket {
    Time time;
    std::uint8_t* data = nullptr; ///< May be changed; valid until the next packet is read.
    std::uint32_t captured = 0;
    std::uint32_t length = 0; ///< On the wire, without any frame check sequence.
    std::uint16_t link_type = 0;
    bool outbound = false; ///< As far as the file says.
};

/// Reads pcap and pcapng. Not libpcap's reader, which refuses a pcapng file whose interfaces differ
/// in link type or snap length, and copies every packet.
class CaptureReader {
public:
    /// Throws Error if the file is no capture; for a pipe, next() does.
    explicit CaptureReader(const std::string& path);

    /// False if the file or the wait has ended.
    bool next(CapturedPacket& packet, const Wait& wait);

    [[nodiscard]] bool finished() const { return finished_; }
    /// Why the file was not read to a clean end; empty if it was.
    [[nodiscard]] const std::string& problem() const { return problem_; }
    /// Packets that the capturing interfaces said they lost, so far.
    [[nodiscard]] std::uint64_t dropped() const { return dropped_; }
    [[nodiscard]] std::optional<double> progress() const { return stream_.progress(); }

private:
    enum class Layout { unknown, pcap, pcapng };
    enum class Step { packet, other, stop };

    struct InterfaceDescription {
        std::uint16_t link_type = 0;
        std::uint32_t snaplen = 0;
        std::uint32_t check_bytes = 0;
        std::uint64_t ticks_per_second = 1'000'000;
        std::int64_t offset_seconds = 0;
        std::uint64_t dropped_by_statistics = 0, dropped_by_packets = 0;

        /// A file may report the same losses in both ways, so they are not added up.
        [[nodiscard]] std::uint64_t dropped() const {
            return std::max(dropped_by_statistics, dropped_by_packets);
        }
    };

    template <typename Number>
    [[nodiscard]] Number read(const std::uint8_t* source) const;
    template <typename Visit>
    void for_each_option(const std::uint8_t* option, const std::uint8_t* end, Visit visit) const;

    Step read_file_header(const Wait& wait);
    Step read_pcap_record(CapturedPacket& packet, const Wait& wait);
    Step read_block(CapturedPacket& packet, const Wait& wait);
    Step read_interface(const std::uint8_t* body, std::uint32_t size);
    Step read_statistics(const std::uint8_t* body, std::uint32_t size);
    Step read_timed_packet(CapturedPacket& packet, std::uint32_t type, std::uint8_t* body,
                           std::uint32_t size);
    Step read_simple_packet(CapturedPacket& packet, std::uint8_t* body, std::uint32_t size);
    Step accept(CapturedPacket& packet, const InterfaceDescription& interface,
                std::uint32_t check_bytes);
    void note_drops(InterfaceDescription& interface, std::uint64_t so_far, std::uint64_t more);
    Step out_of_data();
    Step damaged(const std::string& reason);

    ByteStream stream_;
    Layout layout_ = Layout::unknown;
    bool swapped_ = false, finished_ = false;
    std::uint32_t record_header_size_ = 16;
    std::vector<InterfaceDescription> interfaces_;
    std::uint64_t packets_ = 0, dropped_ = 0;
    Time last_time_;
    std::string problem_;
};

} // namespace weir::source
