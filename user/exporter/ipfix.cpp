#include "user/exporter/ipfix.hpp"

#include <algorithm>
#include <thread>

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include "user/common/error.hpp"

namespace weir::exporter {
namespace {

// A collector's socket holds about a hundred messages by default: a tenth of a second at this pace.
constexpr Duration gentle_gap = std::chrono::milliseconds(1);
constexpr Duration least_gap = std::chrono::microseconds(20);
constexpr Duration time_to_finish = std::chrono::seconds(4);
constexpr int full_link_milliseconds = 250;
constexpr std::size_t unsent_periods = 3;

} // namespace

IpfixExporter::IpfixExporter(std::string_view collector, bool replay)
    : collector_(HostPort::parse(collector, "--ipfix")), replay_(replay) {
    if (collector_.host.empty())
        throw UsageError("--ipfix needs the collector's host, as in 192.0.2.7:4739");
}

void IpfixExporter::add(const Report& report, std::span<const Flow> flows,
                        std::span<const Flood> floods) {
    Job job{IpfixPeriod(report, flows, floods), report.length};
    const std::size_t records = job.period.records_left();
    if (replay_)
        worker_.wait_until_idle();
    if (worker_.offer(std::move(job), unsent_periods))
        return;
    lost_ += records;
    faults_.fail(fmt::format("flows are being lost: the way to {} is too slow", collector_.text()));
}

void IpfixExporter::finish() {
    finishing_ = true;
    worker_.wait_until_idle();
}

void IpfixExporter::send_period(Job& job) {
    try {
        // An ICMP error for the last period may be pending. Clear it, or it would fail this one.
        const bool was_open = socket_ && take_socket_error() == 0;
        if (socket_ && !was_open)
            faults_.fail(fmt::format("the collector at {} refuses flows", collector_.text()));
        if (!was_open)
            socket_ = collector_.connect_udp();
        send_paced(job);
        if (was_open)
            faults_.recover(fmt::format("flows are going to {} again", collector_.text()));
    } catch (const std::exception& error) {
        // The rest of the period is given up; the sequence number tells the collector how much.
        sequence_ += job.period.records_left();
        lost_ += job.period.records_left();
        socket_ = Fd(); // The collector's name is resolved again for the next period.
        faults_.fail(fmt::format("{}; flows are not exported until it is back", error.what()));
    }
}

void IpfixExporter::send_paced(Job& job) {
    using Clock = std::chrono::steady_clock;
    SteadyTime deadline =
        Clock::now() + std::max<Duration>(job.length / 2, std::chrono::milliseconds(500));
    do {
        send_message(job.period);
        const SteadyTime now = Clock::now();
        if (finishing_)
            deadline = std::min(deadline, now + time_to_finish);
        const Duration even_gap = (deadline - now) / static_cast<int>(job.period.messages_left());
        std::this_thread::sleep_for(replay_ ? gentle_gap
                                            : std::clamp(even_gap, least_gap, gentle_gap));
    } while (job.period.records_left() > 0);
    if (const int code = take_socket_error())
        throw SystemError("cannot send to " + collector_.text(), code);
}

void IpfixExporter::send_message(IpfixPeriod& period) {
    pollfd room{.fd = socket_.get(), .events = POLLOUT};
    poll(&room, 1, full_link_milliseconds);

    const std::size_t before = period.records_left();
    const std::string message = period.take_message(sequence_, std::chrono::system_clock::now());
    const std::size_t records = before - period.records_left();
    sequence_ += records;
    if (send(socket_.get(), message.data(), message.size(), 0) < 0) {
        const int code = errno;
        lost_ += records;
        throw SystemError("cannot send to " + collector_.text(), code);
    }
    sent_ += records;
}

int IpfixExporter::take_socket_error() const {
    int code = 0;
    socklen_t size = sizeof code;
    getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &code, &size);
    return code;
}

} // namespace weir::exporter
