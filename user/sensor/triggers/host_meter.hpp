#pragma once

#include <deque>

#include "user/analysis/recent.hpp"
#include "user/analysis/window.hpp"
#include "user/detect/scan/scans.hpp"
#include "user/lists/metrics.hpp"
#include "user/sensor/triggers/measurement.hpp"

namespace weir::sensor {

inline constexpr auto host_span = detect::trigger_span;

/// Measures the metrics about hosts, such as `syn` and `scan.ports`, over the last 30 s.
class HostMeter {
public:
    /// Prepares the lists that the triggers need, whether or not `config` shows them.
    void configure(const Config& config);

    void add(SamplePtr sample);
    /// Ranks the hosts anew. The more flows there are, the more often it leaves that for a later
    /// call, so that a flood cannot make it costly.
    void update();

    [[nodiscard]] Measurement read(const Trigger& trigger) const;

private:
    void rebuild(const std::deque<SamplePtr>& samples, Time end);
    [[nodiscard]] Measurement count_hosts(const lists::Metric& metric) const;
    [[nodiscard]] Measurement worst_suspects(const Trigger& trigger) const;
    [[nodiscard]] bool is_target(const Row& row) const;

    ReportRequest request_;
    analysis::RecentSamples recent_{host_span, sized_for_machine(std::size_t{32} << 20, 8 << 20)};
    analysis::Window window_;
    Time window_start_;
    std::size_t unread_ = 0;
    std::size_t updates_to_skip_ = 0;
    Report report_;
};

} // namespace weir::sensor
