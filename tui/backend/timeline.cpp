#include "tui/backend/timeline.hpp"

#include <algorithm>

#include "user/lists/catalogue.hpp"

namespace weir::tui {
namespace {

constexpr Duration one_second = std::chrono::seconds(1);
constexpr Duration trail_span = std::chrono::minutes(10);
constexpr std::size_t most_total_rows = 200'000;
constexpr std::size_t most_events = 1000;

} // namespace

Tick TickMaker::make(const Report& report, Time start, Duration length) {
    Tick tick{start, std::max(length, Duration(1)), report.totals};
    std::vector<LineName> names;
    for (const bool fixed : {false, true})
        for (const SetReport& set : fixed ? report.fixed : report.sets) {
            for (const LineReport& line : set.lines) {
                names.push_back({fixed, set.name, line.label});
                tick.lines.push_back(line.traffic);
            }
            names.push_back({fixed, set.name, ""});
            tick.lines.push_back(set.other);
        }

    if (!index_ || names != names_) {
        names_ = std::move(names);
        auto index = std::make_shared<LineIndex>();
        for (std::size_t place = 0; place < names_.size(); ++place)
            index->emplace(names_[place], place);
        index_ = std::move(index);
    }
    tick.index = index_;
    return tick;
}

void absorb_last(Tick& tick, Trail& trail) {
    if (trail.empty() || trail.back()->start != tick.start)
        return;
    const Tick& earlier = *trail.back();
    const double stretch = to_seconds(tick.length + earlier.length) / to_seconds(tick.length);
    tick.length += earlier.length;
    tick.totals.all += earlier.totals.all;
    tick.totals.outbound += earlier.totals.outbound;
    for (const auto& [name, place] : *tick.index) {
        Counter& line = tick.lines[place];
        if (const auto before = earlier.line(name))
            line += *before;
        else // A new line keeps the rate that it had in its part of the second.
            line = {static_cast<__u64>(static_cast<double>(line.packets) * stretch),
                    static_cast<__u64>(static_cast<double>(line.bytes) * stretch)};
    }
    trail.pop_back();
}

ReportPtr report_for_view(const analysis::Window& window, const ReportOptions& options) {
    if (window.empty())
        return std::make_shared<const Report>();
    ReportRequest request = lists::request_for(*window.counters.config(), options);
    if (const auto flows = request.rows.find("flows.top"); flows != request.rows.end())
        for (const std::string_view path : {"conversations", "devices"})
            request.rows.emplace(path, flows->second);
    if (const auto sites = request.rows.find("sites"); sites != request.rows.end())
        request.rows.emplace("visits", sites->second);
    return std::make_shared<const Report>(lists::make_report(window, request));
}

Time second_of(const Sample& sample) {
    // Use the middle, since a live sample may begin just before or after the whole second.
    return align_down(sample.start + sample.length / 2, one_second);
}

Time Past::first() const {
    return second_of(*samples.front());
}

Time Past::last() const {
    return second_of(*samples.back());
}

std::optional<Time> Past::before(Time second) const {
    for (auto sample = samples.rbegin(); sample != samples.rend(); ++sample)
        if (second_of(**sample) < second)
            return second_of(**sample);
    return std::nullopt;
}

std::optional<Time> Past::after(Time second) const {
    for (const SamplePtr& sample : samples)
        if (second_of(*sample) > second)
            return second_of(*sample);
    return std::nullopt;
}

std::vector<SamplePtr> Past::ending_with(Time second, Duration length) const {
    std::vector<SamplePtr> chosen;
    for (const SamplePtr& sample : samples)
        if (second_of(*sample) <= second && second_of(*sample) > second - length)
            chosen.push_back(sample);
    return chosen;
}

void Timeline::add(const SamplePtr& sample) {
    analysis::Counters counters;
    counters.add(*sample);
    Tick tick = ticks_.make(counters.sum(), second_of(*sample), sample->length);
    if (!trail_.empty() && tick.start < trail_.back()->start) { // The clock was set back.
        trail_.clear();
        recent_ = analysis::RecentSamples();
    }
    absorb_last(tick, trail_);
    if (sample->replayed)
        tick.length = one_second;

    std::erase_if(trail_, [&](const auto& old) { return old->start <= tick.start - trail_span; });
    trail_.push_back(std::make_shared<const Tick>(std::move(tick)));
    recent_.add(sample);
    total_.add(*sample, sized_for_machine(most_total_rows));
}

void Timeline::add(const Event& event) {
    // An event may come from both the history, which rounds its time, and a replayed sample.
    const auto earlier = [](const Event& a, const Event& b) {
        using std::chrono::milliseconds;
        return std::chrono::floor<milliseconds>(a.time) < std::chrono::floor<milliseconds>(b.time);
    };
    const auto [first, last] = std::equal_range(events_.begin(), events_.end(), event, earlier);
    if (std::none_of(first, last, [&](const Event& known) { return known.text == event.text; }))
        events_.insert(last, event);
    if (events_.size() > most_events)
        events_.erase(events_.begin());
}

const analysis::Window& WindowCache::window_of(std::vector<SamplePtr> samples) {
    const auto [ours, added] =
        std::mismatch(samples_.begin(), samples_.end(), samples.begin(), samples.end());
    const bool extends = ours == samples_.end();
    if (!extends)
        window_.clear();
    for (auto sample = extends ? added : samples.begin(); sample != samples.end(); ++sample)
        window_.add(**sample);
    samples_ = std::move(samples);
    return window_;
}

} // namespace weir::tui
