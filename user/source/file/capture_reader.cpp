#include "user/source/file/capture_reader.hpp"

#include <algorithm>
#include <cstring>
#include <functional>

#include <fmt/format.h>

#include "user/common/error.hpp"

namespace weir::source {
namespace {

constexpr std::uint32_t pcap_microseconds = 0xa1b2c3d4;
constexpr std::uint32_t pcap_nanoseconds = 0xa1b23c4d;
constexpr std::uint32_t pcap_modified = 0xa1b2cd34; // With 8 more bytes for each record.
constexpr std::uint32_t pcapng_byte_order = 0x1a2b3c4d;
constexpr std::uint32_t largest_record = 16 << 20;
constexpr std::size_t most_interfaces = 65536;
constexpr std::uint64_t giga = 1'000'000'000;

enum BlockType : std::uint32_t {
    interface_block = 1,
    old_packet_block = 2,
    simple_packet_block = 3,
    statistics_block = 5,
    packet_block = 6,
    section_block = 0x0a0d0d0a,
};

enum OptionCode : std::uint16_t {
    option_packet_flags = 2,
    option_packet_drops = 4,
    option_interface_drops = 5,
    option_system_drops = 7,
    option_resolution = 9,
    option_check_length = 13,
    option_time_offset = 14,
};

bool is_pcap_magic(std::uint32_t magic) {
    return magic == pcap_microseconds || magic == pcap_nanoseconds || magic == pcap_modified;
}

/// `cat` leaves the second file's header where a record should be.
bool begins_file(const std::uint8_t* bytes) {
    std::uint32_t magic = 0;
    std::memcpy(&magic, bytes, sizeof magic);
    return magic == section_block || is_pcap_magic(magic) ||
           is_pcap_magic(__builtin_bswap32(magic));
}

std::uint64_t ticks_of_resolution(std::uint8_t resolution) {
    if ((resolution & 0x80) != 0)
        return std::uint64_t{1} << std::min(resolution & 0x7f, 63);
    std::uint64_t ticks = 1;
    for (int digits = std::min<int>(resolution, 19); digits > 0; --digits)
        ticks *= 10;
    return ticks;
}

/// Absurd times are held to the years 1970 to 2106, so that no arithmetic on them overflows.
Time time_of_ticks(std::uint64_t ticks, std::uint64_t per_second, std::int64_t offset_seconds) {
    __extension__ using Wide = __int128;
    const Wide nanoseconds = giga % per_second == 0 ? Wide{ticks} * (giga / per_second)
                                                    : Wide{ticks} * giga / per_second;
    return Time(Duration(static_cast<std::int64_t>(
        std::clamp<Wide>(nanoseconds + Wide{offset_seconds} * giga, 0, Wide{giga} << 32))));
}

} // namespace

template <typename Number>
Number CaptureReader::read(const std::uint8_t* source) const {
    Number number{};
    std::memcpy(&number, source, sizeof number);
    return swapped_ ? __builtin_bswap64(number) >> (64 - 8 * sizeof number) : number;
}

template <typename Visit>
void CaptureReader::for_each_option(const std::uint8_t* option, const std::uint8_t* end,
                                    Visit visit) const {
    while (end - option >= 4) {
        const std::ptrdiff_t size = read<std::uint16_t>(option + 2);
        const std::ptrdiff_t padded = 4 + (size + 3) / 4 * 4;
        if (padded > end - option)
            return;
        visit(read<std::uint16_t>(option), option + 4, size);
        option += padded;
    }
}

CaptureReader::CaptureReader(const std::string& path) : stream_(path) {
    while (stream_.progress() && layout_ == Layout::unknown && !finished_)
        read_file_header({});
}

bool CaptureReader::next(CapturedPacket& packet, const Wait& wait) {
    Step step = finished_ ? Step::stop : Step::other;
    while (step == Step::other) {
        if (layout_ == Layout::pcap)
            step = read_pcap_record(packet, wait);
        else
            step = layout_ == Layout::pcapng ? read_block(packet, wait) : read_file_header(wait);
    }
    return step == Step::packet;
}

CaptureReader::Step CaptureReader::read_file_header(const Wait& wait) {
    constexpr std::size_t header_size = 24;
    const std::uint8_t* header = stream_.peek(header_size, wait);
    if (header == nullptr &&
        (!stream_.ended() || stream_.failed_to_decompress() || !interfaces_.empty()))
        return out_of_data();
    if (header == nullptr)
        throw Error(fmt::format("{} is {}; expected a pcap or pcapng capture", stream_.name(),
                                stream_.ended_early() ? "too short" : "empty"));
    for (const bool swapped : {false, true}) {
        swapped_ = swapped;
        const auto magic = read<std::uint32_t>(header);
        if (magic == section_block) {
            layout_ = Layout::pcapng;
            return Step::other;
        }
        if (!is_pcap_magic(magic))
            continue;
        const auto link = read<std::uint32_t>(header + 20);
        const bool tells_check_length = (link & 0x04000000) != 0;
        interfaces_ = {{.link_type = static_cast<std::uint16_t>(link),
                        .check_bytes = tells_check_length ? 2 * (link >> 28) : 0,
                        .ticks_per_second = magic == pcap_nanoseconds ? giga : 1'000'000}};
        record_header_size_ = magic == pcap_modified ? 24 : 16;
        layout_ = Layout::pcap;
        stream_.skip(header_size);
        return Step::other;
    }
    if (stream_.decompress())
        return Step::other;
    throw Error(stream_.name() + " is not a pcap or pcapng capture, plain or compressed; " +
                "convert it first (editcap reads most formats)");
}

CaptureReader::Step CaptureReader::read_pcap_record(CapturedPacket& packet, const Wait& wait) {
    std::uint8_t* header = stream_.peek(record_header_size_, wait);
    if (header == nullptr)
        return out_of_data();
    packet.captured = read<std::uint32_t>(header + 8);
    if ((packet.captured == 0 || packet.captured > largest_record) && begins_file(header)) {
        layout_ = Layout::unknown;
        return Step::other;
    }
    // A crash or a preallocated file leaves zeros, which would read as empty packets from 1970.
    if (packet.captured == 0 &&
        std::all_of(header, header + record_header_size_, std::logical_not{}))
        return damaged("zeros stand where a packet should be");
    if (packet.captured > largest_record)
        return damaged(fmt::format("a packet claims {} bytes", packet.captured));
    header = stream_.peek(record_header_size_ + packet.captured, wait);
    if (header == nullptr)
        return out_of_data();
    stream_.skip(record_header_size_ + packet.captured);

    const InterfaceDescription& interface = interfaces_.front();
    const std::int64_t fraction = read<std::uint32_t>(header + 4);
    packet.time = Time(std::chrono::seconds(read<std::uint32_t>(header)) +
                       Duration(interface.ticks_per_second == giga ? fraction : fraction * 1000));
    packet.length = read<std::uint32_t>(header + 12);
    packet.data = header + record_header_size_;
    packet.outbound = false;
    return accept(packet, interface, interface.check_bytes);
}

CaptureReader::Step CaptureReader::read_block(CapturedPacket& packet, const Wait& wait) {
    constexpr std::uint32_t framing = 12; // The type, and the size before and after the body.
    std::uint8_t* block = stream_.peek(framing, wait);
    if (block == nullptr)
        return out_of_data();
    const auto type = read<std::uint32_t>(block);
    if (type != section_block && begins_file(block)) {
        layout_ = Layout::unknown;
        return Step::other;
    }
    if (type == section_block) {
        swapped_ = swapped_ != (read<std::uint32_t>(block + 8) != pcapng_byte_order);
        if (read<std::uint32_t>(block + 8) != pcapng_byte_order)
            return damaged("a section has no byte-order mark");
        interfaces_.clear();
    }
    const auto size = read<std::uint32_t>(block + 4);
    if (size < framing || size % 4 != 0 || size > largest_record)
        return damaged(fmt::format("a block claims {} bytes", size));
    block = stream_.peek(size, wait);
    if (block == nullptr)
        return out_of_data();
    if (read<std::uint32_t>(block + size - 4) != size)
        return damaged("a block's two lengths differ");
    stream_.skip(size);

    switch (type) {
    case packet_block:
    case old_packet_block:
        return read_timed_packet(packet, type, block + 8, size - framing);
    case simple_packet_block:
        return read_simple_packet(packet, block + 8, size - framing);
    case interface_block:
        return read_interface(block + 8, size - framing);
    case statistics_block:
        return read_statistics(block + 8, size - framing);
    default:
        return Step::other;
    }
}

CaptureReader::Step CaptureReader::read_interface(const std::uint8_t* body, std::uint32_t size) {
    if (size < 8 || interfaces_.size() == most_interfaces)
        return damaged("a bad interface block");
    InterfaceDescription interface { read<std::uint16_t>(body), read<std::uint32_t>(body + 4) };
    for_each_option(body + 8, body + size, [&](int code, const std::uint8_t* value, auto length) {
        if (code == option_resolution && length == 1)
            interface.ticks_per_second = ticks_of_resolution(*value);
        else if (code == option_check_length && length == 1) // Writers give bits or bytes.
            interface.check_bytes = *value < 8 ? *value : *value / 8;
        else if (code == option_time_offset && length == 8)
            interface.offset_seconds = static_cast<std::int64_t>(read<std::uint64_t>(value));
    });
    interfaces_.push_back(interface);
    return Step::other;
}

CaptureReader::Step CaptureReader::read_statistics(const std::uint8_t* body, std::uint32_t size) {
    if (size < 12 || read<std::uint32_t>(body) >= interfaces_.size())
        return Step::other;
    std::uint64_t so_far = 0;
    for_each_option(body + 12, body + size, [&](int code, const std::uint8_t* value, auto length) {
        if ((code == option_interface_drops || code == option_system_drops) && length == 8)
            so_far += read<std::uint64_t>(value);
    });
    note_drops(interfaces_[read<std::uint32_t>(body)], so_far, 0);
    return Step::other;
}

void CaptureReader::note_drops(InterfaceDescription& interface, std::uint64_t so_far,
                               std::uint64_t more) {
    const std::uint64_t before = interface.dropped();
    interface.dropped_by_statistics = std::max(interface.dropped_by_statistics, so_far);
    interface.dropped_by_packets += std::min(more, UINT64_MAX - interface.dropped_by_packets);
    dropped_ += interface.dropped() - before;
}

CaptureReader::Step CaptureReader::read_timed_packet(CapturedPacket& packet, std::uint32_t type,
                                                     std::uint8_t* body, std::uint32_t size) {
    constexpr std::uint32_t header_size = 20;
    if (size < header_size || read<std::uint32_t>(body + 12) > size - header_size)
        return damaged("a packet is longer than its block");
    const std::uint32_t index =
        type == packet_block ? read<std::uint32_t>(body) : read<std::uint16_t>(body);
    if (index >= interfaces_.size())
        return damaged("a packet names an interface that was never described");
    InterfaceDescription& interface = interfaces_[index];
    const std::uint64_t ticks =
        std::uint64_t{read<std::uint32_t>(body + 4)} << 32 | read<std::uint32_t>(body + 8);
    packet.time = time_of_ticks(ticks, interface.ticks_per_second, interface.offset_seconds);
    packet.captured = read<std::uint32_t>(body + 12);
    packet.length = read<std::uint32_t>(body + 16);
    packet.data = body + header_size;
    last_time_ = packet.time;

    std::uint32_t flags = 0;
    const std::uint32_t options = std::min(size, header_size + (packet.captured + 3) / 4 * 4);
    for_each_option(body + options, body + size,
                    [&](int code, const std::uint8_t* value, auto length) {
                        if (code == option_packet_flags && length == 4)
                            flags = read<std::uint32_t>(value);
                        else if (code == option_packet_drops && length == 8)
                            note_drops(interface, 0, read<std::uint64_t>(value));
                    });
    packet.outbound = (flags & 3) == 2;
    const std::uint32_t check_bytes = flags >> 5 & 15;
    return accept(packet, interface, check_bytes != 0 ? check_bytes : interface.check_bytes);
}

CaptureReader::Step CaptureReader::read_simple_packet(CapturedPacket& packet, std::uint8_t* body,
                                                      std::uint32_t size) {
    if (size < 4 || interfaces_.empty())
        return damaged("a bad simple packet block");
    const InterfaceDescription& interface = interfaces_.front();
    packet.time = last_time_;
    packet.length = read<std::uint32_t>(body);
    packet.captured = std::min(packet.length, size - 4);
    if (interface.snaplen != 0)
        packet.captured = std::min(packet.captured, interface.snaplen);
    packet.data = body + 4;
    packet.outbound = false;
    return accept(packet, interface, interface.check_bytes);
}

CaptureReader::Step CaptureReader::accept(CapturedPacket& packet,
                                          const InterfaceDescription& interface,
                                          std::uint32_t check_bytes) {
    packet.length = std::max(packet.length, packet.captured);
    packet.length -= std::min(packet.length, check_bytes);
    packet.captured = std::min(packet.captured, packet.length);
    packet.link_type = interface.link_type;
    ++packets_;
    return Step::packet;
}

CaptureReader::Step CaptureReader::out_of_data() {
    if (!stream_.damage().empty())
        return damaged(stream_.damage());
    finished_ = stream_.ended();
    if (finished_ && stream_.ended_early())
        problem_ = fmt::format("{} is cut short after packet {}; it may still be being written",
                               stream_.name(), packets_);
    return Step::stop;
}

CaptureReader::Step CaptureReader::damaged(const std::string& reason) {
    finished_ = true;
    problem_ = fmt::format("{} is damaged after packet {} ({}); the rest is not counted",
                           stream_.name(), packets_, reason);
    return Step::stop;
}

} // namespace weir::source
