#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "user/analysis/counters.hpp"
#include "user/lists/metrics.hpp"

namespace weir::exporter {

/// What the sensor knows about itself. Counts are since it started.
struct Health {
    std::uint64_t kernel_memory = 0;
    std::uint64_t history_lost_periods = 0;
    std::uint64_t ipfix_sent_records = 0;
    std::uint64_t ipfix_lost_records = 0;
    std::uint64_t omitted_incidents = 0;
    std::uint64_t sent_notices = 0, lost_notices = 0, omitted_notices = 0;
};

/// The figures that Prometheus gets. Every label comes from the configuration or the command line,
/// never from a packet, so traffic cannot add a series.
class Metrics {
public:
    Metrics();

    void add(const Sample& sample);
    void add(const Report& report);
    void set_health(const Health& health) { health_ = health; }

    /// In Prometheus's text format.
    [[nodiscard]] std::string text() const;

private:
    class Text;

    void adopt(const Config& config);
    void write_traffic(Text& text) const;
    void write_services(Text& text) const;
    void write_alarms(Text& text) const;
    void write_health(Text& text) const;

    analysis::Counters counters_;
    Counter unattributed_{};
    Qualities services_;
    bool measures_services_ = false;
    std::map<std::string, std::uint64_t> firings_, events_, incidents_, open_incidents_;
    std::vector<FeedFault> faults_;
    std::map<const lists::Metric*, double> levels_; ///< In the latest period.

    Time started_ = std::chrono::system_clock::now();
    Time last_sample_, last_report_;
    Health health_;
};

} // namespace weir::exporter
