// Files that the operator asks for. They go to the current directory, and replace nothing.
#pragma once

#include <functional>
#include <string>

#include "tui/backend/backend.hpp"
#include "user/model/report.hpp"
#include "user/recorder/pcap_file.hpp"

namespace weir::tui {

/// Returns the file's name. Throws SystemError, leaving no file.
std::string save_json(const Report& report);

/// For the list of events.
Event saved_event(const std::string& text, const std::string& name);

using PacketTest = std::function<bool(const recorder::RecordedPacket&)>;

/// May compile, and look up names. Throws Error if the subject's packets cannot be told from
/// others.
PacketTest packet_test_for(const RowSubject& subject, bool literal);

/// Gathers a row's packets for a pcap: those that the recorder still holds, then new ones.
class PacketSaver {
public:
    PacketSaver(std::shared_ptr<const RecordRing> ring, std::string name, PacketTest wanted);

    void follow();
    [[nodiscard]] bool full() const;

    /// Writes the file, and returns an event that names it. Throws Error if there is no packet.
    Event finish();

private:
    void consider(const recorder::RecordedPacket& packet);

    std::string name_;
    PacketTest wanted_;
    recorder::RingReader reader_;
    std::uint32_t snaplen_;
    recorder::PcapBatch batch_;
    std::uint16_t link_type_ = 0; ///< Of the first packet: a pcap file has but one.
};

} // namespace weir::tui
