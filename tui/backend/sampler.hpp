#pragma once

#include <atomic>
#include <deque>

#include "tui/backend/saving.hpp"
#include "tui/backend/threads.hpp"
#include "user/common/background_task.hpp"

namespace weir::tui {

/// Owns the source. It does little else, so that samples are taken on time however long a report
/// or an expression takes.
class Sampler {
public:
    using Order = std::variant<request::AddLine, request::RemoveLine, request::SavePackets>;

    Sampler(BackendSetup setup, Mailbox<ReporterMail>& reporter, Outbox& outbox);
    Sampler(const Sampler&) = delete;
    Sampler& operator=(const Sampler&) = delete;
    /// Writes a pcap that is still being gathered.
    ~Sampler();

    [[nodiscard]] Mailbox<Order>& inbox() const { return *inbox_; }

    /// Lets it read that many more samples. This paces a file, and bounds what waits in memory.
    /// For any thread.
    void allow(int samples);

    /// Waits for a sample or an order, and deals with it.
    void work();

private:
    void read();
    void advance_orders();
    void begin(const request::AddLine& order);
    void begin(const request::RemoveLine& order);
    void begin(const request::SavePackets& order);
    /// `edit` runs on the other thread. It changes the configuration, and words the answer.
    void begin_edit(std::function<Status(Config&)> edit);
    void start_saving(PacketSaver saver, const std::string& subject);
    void finish_saving();

    BackendSetup setup_;
    std::shared_ptr<Source> source_;
    Mailbox<ReporterMail>& reporter_;
    Outbox& outbox_;
    std::shared_ptr<Mailbox<Order>> inbox_ = std::make_shared<Mailbox<Order>>();
    std::deque<Order> orders_; ///< The first is under way while `task_` is busy.
    BackgroundTask task_{[inbox = inbox_] { inbox->ring(); }};
    std::atomic<int> credit_ = 0; ///< The samples that it may still read; see allow().
    std::optional<PacketSaver> saver_;
    SteadyTime saving_ends_;
};

} // namespace weir::tui
