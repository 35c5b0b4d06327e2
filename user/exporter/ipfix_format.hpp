// Flows as IPFIX messages (RFC 7011).
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "user/model/flood.hpp"
#include "user/model/report.hpp"

namespace weir::exporter {

struct IpfixRecord;

/// One period's flows, to be taken a message at a time.
class IpfixPeriod {
public:
    /// Leaves out ARP. Each flood becomes one record, with its protocol and its narrow side. Any
    /// other traffic without a flow becomes one from 0.0.0.0 to 0.0.0.0 with protocol 255, so that
    /// a collector's totals stay right.
    IpfixPeriod(const Report& report, std::span<const Flow> flows, std::span<const Flood> floods);

    [[nodiscard]] std::size_t records_left() const { return records_left_; }
    /// Roughly.
    [[nodiscard]] std::size_t messages_left() const;

    /// `sequence` is the number of records in all earlier messages.
    std::string take_message(std::uint32_t sequence, Time now);

private:
    /// The encoded records of one template.
    struct Records {
        std::string bytes;
        std::size_t taken = 0;
    };

    void add(const IpfixRecord& record, const Report& report);
    void take_set(std::size_t shape, std::string& message);

    std::array<Records, 6> records_;
    std::size_t records_left_ = 0;
    std::size_t messages_taken_ = 0;
};

} // namespace weir::exporter
