#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "user/common/worker.hpp"
#include "user/exporter/host_port.hpp"
#include "user/exporter/ipfix_format.hpp"
#include "user/model/fault_log.hpp"

namespace weir::exporter {

/// Sends each period's flows over UDP, paced, from a thread of its own. Faults become events.
class IpfixExporter {
public:
    /// Throws UsageError. With `replay`, add() waits for the period before instead of dropping any.
    IpfixExporter(std::string_view collector, bool replay);

    void add(const Report& report, std::span<const Flow> flows, std::span<const Flood> floods);
    /// Sends what is left, within a few seconds.
    void finish();

    std::vector<Event> take_events() { return faults_.take(); }
    [[nodiscard]] std::uint64_t sent_records() const { return sent_; }
    [[nodiscard]] std::uint64_t lost_records() const { return lost_; }

private:
    struct Job {
        IpfixPeriod period;
        Duration length;
    };

    void send_period(Job& job);
    void send_paced(Job& job);
    void send_message(IpfixPeriod& period);
    [[nodiscard]] int take_socket_error() const;

    HostPort collector_;
    bool replay_;
    Fd socket_;
    std::uint32_t sequence_ = 0;
    FaultLog faults_{"ipfix"};
    std::atomic<bool> finishing_ = false;
    std::atomic<std::uint64_t> sent_ = 0;
    std::atomic<std::uint64_t> lost_ = 0;
    Worker<Job> worker_{[this](Job& job) { send_period(job); }};
};

} // namespace weir::exporter
