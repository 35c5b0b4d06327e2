#include "user/analysis/periods.hpp"

#include <algorithm>
#include <utility>

#include "user/common/clock.hpp"

namespace weir::analysis {

namespace {

/// A live sample's start and length come from two clocks, which differ a little.
constexpr Duration clock_slack = std::chrono::milliseconds(2);

/// The rows of all periods that are held back, about 16 MiB. A flood's period has more, and so is
/// reported at once.
constexpr std::size_t most_rows_held = 100'000;

Duration slack_of(const Sample& sample) {
    return sample.replayed ? Duration{} : clock_slack;
}

bool reaches(const Sample& sample, Time time) {
    return sample.start + sample.length + slack_of(sample) >= time;
}

std::size_t weight_of(const Window& window, const Config& config) {
    constexpr std::size_t empty_window = 20;
    std::size_t weight = empty_window + window.flows().size() + window.attributions().size();
    for (const FilterSet& set : config.sets)
        weight += set.lines.size();
    return weight;
}

} // namespace

Periods::Periods(std::optional<Duration> period, Sink sink, bool hold_back)
    : period_(period), sink_(std::move(sink)), most_weight_(hold_back ? most_rows_held : 0) {}

void Periods::add(const Sample& sample) {
    adding_.wait();
    add_now(sample);
}

void Periods::add(SamplePtr sample) {
    adding_.wait();
    const Time end = end_of_period_with(*sample);
    const bool ends_no_period = open_.size() == 1 && open_.front().end == end &&
                                !reaches(*sample, end) && sample->clock_steps == clock_steps_;
    if (ends_no_period)
        adding_.start(std::move(sample), [this](const SamplePtr& own) { add_now(*own); });
    else
        add_now(*sample);
}

Time Periods::end_of_period_with(const Sample& sample) const {
    return period_ ? align_down(sample.start + sample.length / 2 + slack_of(sample), *period_) +
                         *period_
                   : Time::max();
}

void Periods::add_now(const Sample& sample) {
    if (sample.replayed)
        follow_file(sample);
    clock_steps_ = sample.clock_steps;
    const Time end = end_of_period_with(sample);
    Period& period = period_ending(end);
    period.window.add(sample);
    weight_ -= std::exchange(period.weight, weight_of(period.window, *sample.config));
    weight_ += period.weight;

    const std::size_t unfinished = reaches(sample, end) ? 0 : 1;
    while (weight_ > most_weight_ && open_.size() > unfinished)
        close_oldest();
}

void Periods::finish() {
    adding_.wait();
    close_all();
}

void Periods::close_all() {
    std::ranges::sort(open_, {}, &Period::end);
    while (!open_.empty())
        close_oldest();
}

void Periods::follow_file(const Sample& sample) {
    // What lies days apart stays in the file's order, so that the last report is of the file's end
    // and not of a time in which its clock was wrong.
    const Duration step = sample.clock_steps - clock_steps_;
    if (period_ && std::chrono::abs(step) > PacketClock::longest_silence) {
        close_all();
        file_.reset();
    }
    const Extent own{period_ ? sample.start : sample.earliest.value_or(sample.start),
                     sample.start + sample.length};
    const Extent old = file_.value_or(own);
    file_ = {std::min(old.start, own.start), std::max(old.end, own.end)};
}

Periods::Period& Periods::period_ending(Time end) {
    const auto found = std::find_if(open_.rbegin(), open_.rend(),
                                    [&](const Period& period) { return period.end == end; });
    if (found == open_.rend())
        return open_.emplace_back(Period{end});
    std::rotate(open_.rbegin(), found, found + 1);
    return open_.back();
}

void Periods::close_oldest() {
    Period period = std::move(open_.front());
    open_.pop_front();
    weight_ -= period.weight;

    // A file's quiet seconds have no samples, yet they are part of the period and of its rates.
    if (file_) {
        const Time start = period_ ? std::max(period.end - *period_, file_->start) : file_->start;
        period.window.counters.set_span(start, std::min(period.end, file_->end) - start);
    }
    sink_(period.window);
}

} // namespace weir::analysis
