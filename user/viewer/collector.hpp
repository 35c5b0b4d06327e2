#pragma once

#include <atomic>

#include "user/viewer/messages.hpp"
#include "user/viewer/packet_saver.hpp"
#include "user/viewer/viewer.hpp"

namespace weir::viewer {

/// Owns the source. It does little else, so that samples are taken on time however long a report
/// takes to make.
class Collector {
public:
    using Order =
        std::variant<tui::request::AddLine, tui::request::RemoveLine, tui::request::SavePackets>;

    Mailbox<Order> inbox;

    Collector(Setup setup, Mailbox<ReporterMail>& reporter, Outbox& outbox);
    Collector(const Collector&) = delete;
    Collector& operator=(const Collector&) = delete;
    /// Writes a pcap that is still being gathered.
    ~Collector();

    /// Lets it read that many more samples. This paces a file, and bounds what waits in memory.
    /// For any thread.
    void allow(int samples);

    /// Waits for a sample or an order, and deals with it.
    void work();

private:
    void read();
    void obey(const tui::request::AddLine& order);
    void obey(const tui::request::RemoveLine& order);
    void obey(const tui::request::SavePackets& order);
    void count_by(Config config);
    void finish_saving();

    Setup setup_;
    Mailbox<ReporterMail>& reporter_;
    Outbox& outbox_;
    std::atomic<int> allowance_ = 0;
    std::optional<PacketSaver> saver_;
    SteadyTime saving_ends_;
};

} // namespace weir::viewer
