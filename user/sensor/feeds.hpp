#pragma once

#include <optional>

#include "user/analysis/window.hpp"
#include "user/export/ipfix.hpp"
#include "user/export/metrics_server.hpp"
#include "user/history/writer.hpp"
#include "user/sensor/event_log.hpp"

namespace weir {

struct OutputPlan;

/// The history, the metrics and the flow export, each if it was asked for.
class Feeds {
public:
    /// Throws Error.
    Feeds(const OutputPlan& plan, Pace pace, EventLog& events);

    /// Raises what their threads have met since the last call.
    void raise_faults();
    void add(const Sample& sample, std::uint64_t kernel_memory);
    void add(const Report& report, const Window& window, const Config& config);

    /// Waits for the disk and the export, and returns whether the history has every period.
    bool finish();

private:
    EventLog& events_;
    std::optional<IpfixExporter> ipfix_;
    std::optional<MetricsServer> metrics_;
    std::optional<HistoryWriter> history_;
};

} // namespace weir
