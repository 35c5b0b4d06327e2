#include "user/analysis/periods.hpp"

#include <algorithm>
#include <utility>

namespace weir {

namespace {

/// A live sample's start and length come from two clocks, which differ a little.
constexpr Duration clock_slack = std::chrono::milliseconds(2);

} // namespace

Periods::Periods(std::optional<Duration> period, ReportOptions options, Sink sink)
    : period_(period), options_(options), sink_(std::move(sink)) {}

void Periods::add(const Sample& sample) {
    if (!period_) {
        earliest_ = std::min(earliest_, sample.earliest.value_or(Time::max()));
        window_.add(sample);
        return;
    }
    if (sample.replayed && !file_start_)
        file_start_ = sample.start;
    const Duration slack = sample.replayed ? Duration{} : clock_slack;
    const Time end = align_down(sample.start + sample.length / 2 + slack, *period_) + *period_;
    if (end != end_)
        close(true);
    end_ = end;
    window_.add(sample);
    if (sample.start + sample.length + slack >= end_)
        close(true);
}

void Periods::finish() {
    close(false);
}

void Periods::close(bool whole) {
    if (window_.empty())
        return;
    const Window window = std::exchange(window_, {});
    Report report = window.report(options_);
    // A file's quiet seconds have no samples, yet they are part of the period and of its rates.
    if (period_ && file_start_) {
        const Time end = whole ? end_ : report.start + report.length;
        report.start = std::min(report.start, std::max(end_ - *period_, *file_start_));
        report.length = end - report.start;
    }
    if (earliest_ < report.start)
        report.length += std::exchange(report.start, earliest_) - earliest_;
    sink_(std::move(report), window);
}

} // namespace weir
