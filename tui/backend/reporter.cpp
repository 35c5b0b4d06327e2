#include "tui/backend/reporter.hpp"

#include <limits>

#include <malloc.h>

#include "tui/backend/saving.hpp"
#include "user/common/machine.hpp"
#include "user/common/time.hpp"

namespace weir::tui {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr int samples_in_flight = 8;

Origin origin_of(const Source* source) {
    if (source == nullptr)
        return Origin::history;
    if (source->kind() == SourceKind::file)
        return Origin::file;
    return source->kind() == SourceKind::sensor ? Origin::sensor : Origin::interface;
}

} // namespace

Reporter::Reporter(const BackendSetup& setup, Outbox& outbox, std::function<void(int)> allow)
    : outbox_(outbox), allow_(std::move(allow)),
      rows_(setup.rows), source_{origin_of(setup.source.get())} {
    if (setup.history_directory)
        open_history(*setup.history_directory);
    if (is_file())
        next_play_ = steady_clock::now();
    if (source_.origin == Origin::history && !position_.step(/*back=*/true))
        throw Error("the history in " + setup.history_directory.value_or("") +
                    " holds no report yet: let the sensor finish a period");
}

void Reporter::work() {
    inbox.wait(next_duty());
    for (const ReporterMail& mail : inbox.take()) {
        try {
            std::visit([this](const auto& each) { take(each); }, mail);
        } catch (const Error& error) {
            outbox_.post(Status{Status::Kind::failure, error.what()});
        }
        // A request is answered at once, but a new sample waits until this thread has rested.
        publish_at_ =
            std::min(publish_at_.value_or(SteadyTime::max()),
                     std::holds_alternative<SourceUpdate>(mail) ? rested_at_ : SteadyTime());
    }
    play_file();
    ask_for_samples();
    if (publish_at_ && *publish_at_ <= steady_clock::now())
        publish();
}

std::optional<SteadyTime> Reporter::next_duty() const {
    if (publish_at_ && next_play_)
        return std::min(publish_at_, next_play_);
    return publish_at_ ? publish_at_ : next_play_;
}

void Reporter::take(const SourceUpdate& update) {
    source_ = {source_.origin, update.state.connected, update.state.finished,
               update.state.progress};
    if (!update.sample)
        return;
    --allowed_;
    wanted_ -= std::min<std::int64_t>(wanted_, 1);
    for (const Event& event : update.sample->events)
        timeline_.add(event);
    if (source_.connected)
        keep(update.sample);
}

void Reporter::keep(const SamplePtr& sample) {
    timeline_.add(sample);
    newest_ = second_of(*sample);

    if (const std::string& directory = sample->config->directory; !stored_ && !directory.empty()) {
        try {
            open_history(directory);
        } catch (const Error&) { // NOLINT(*-empty-catch): a viewer need not be allowed there.
        }
    }
}

void Reporter::open_history(const std::string& directory) {
    constexpr std::size_t earlier_events = 100;
    stored_.emplace(directory, [this](std::string_view damage) {
        outbox_.post(Status{Status::Kind::failure, std::string(damage)});
    });
    for (const Event& event : stored_->reader().events({}, earlier_events))
        timeline_.add(event);
}

void Reporter::take(const request::Window& request) {
    window_ = request.length;
    since_start_ = request.since_start;
}

void Reporter::take(const request::Pause& request) {
    stop_playing();
    position_.go_to(request.time);
}

void Reporter::take(const request::GoTo& request) {
    take(request::Step{0});
    const Time now = is_file() ? newest_ : std::chrono::system_clock::now();
    const auto time = parse_when(
        request.time, is_time_of_day(request.time) ? position_.place().value_or(now) : now);
    if (!time)
        throw Error("cannot read \"" + request.time +
                    "\" as a time: try 2h, 14:30, yesterday or ISO 8601");
    position_.go_to(*time);

    const Time found = position_.place().value_or(*time);
    const Duration reach = position_.period() ? position_.period()->length : Duration();
    if (*time < found - 2s || *time > found + reach + 2s)
        say("Nothing is kept of " + local_text(*time, "%F %T") + ". This is " +
            (found < *time ? "the last before it." : "the first after it."));
}

void Reporter::take(const request::Zoom& request) {
    take(request::Step{0});
    if (request.out && !position_.period() &&
        !position_.go_to_stored(position_.place().value_or(newest_)))
        return say("Only a history can be zoomed out. Give -o the folder of a `weir run -o DIR`.");
    if (!position_.zoom(request.out))
        say(request.out ? "A week is the most. Z zooms in."
                        : "There is nothing shorter. z zooms out.");
}

void Reporter::take(const request::Step& request) {
    if (next_play_ || request.ticks <= 0)
        stop_playing();
    if (position_.at_newest() && (!is_file() || request.ticks <= 0))
        position_.go_to(newest_);

    int left = std::abs(request.ticks);
    while (left > 0 && position_.step(request.ticks < 0))
        --left;
    if (request.ticks > 0 && left > 0 && is_file() && !source_.finished && !position_.zoomed()) {
        position_.go_to_newest();
        wanted_ += left;
    } else if (request.ticks < 0 && left == -request.ticks) {
        say(stored_ || is_file() ? "Nothing earlier is kept."
                                 : "Nothing earlier is kept. With -o DIR, stepping goes on "
                                   "into a sensor's history.");
    }
}

void Reporter::take(const request::Play& request) {
    if (!is_file())
        return take(request::Latest{});
    position_.end_zoom();
    wanted_ = 0;
    play_interval_ = Duration(1s) / request.speed;
    next_play_ = steady_clock::now();
}

void Reporter::take(const request::Latest& /*request*/) {
    position_.go_to_newest();
    if (source_.origin == Origin::history)
        position_.step(/*back=*/true);
    if (is_file()) {
        wanted_ = std::numeric_limits<std::int32_t>::max();
        next_play_ = steady_clock::now();
    }
}

void Reporter::take(const request::SaveReport& request) {
    const Event saved = saved_event("the figures as JSON", save_json(*request.report));
    outbox_.post(Status{Status::Kind::done, "Saved " + saved.text + " to " + saved.file});
    timeline_.add(saved);
}

void Reporter::stop_playing() {
    next_play_.reset();
    wanted_ = 0;
}

void Reporter::play_file() {
    const SteadyTime now = steady_clock::now();
    if (!next_play_ || *next_play_ > now)
        return;
    next_play_ = std::max(*next_play_ + play_interval_, now);
    if (!position_.step(/*back=*/false)) {
        position_.go_to_newest();
        wanted_ = std::max<std::int64_t>(wanted_, 1);
        if (source_.finished)
            stop_playing();
    }
    publish_at_ = publish_at_.value_or(rested_at_);
}

void Reporter::ask_for_samples() {
    const auto due =
        is_file() ? std::min<std::int64_t>(wanted_, samples_in_flight) : samples_in_flight;
    if (source_.origin != Origin::history && due > allowed_)
        allow_(static_cast<int>(due) - std::exchange(allowed_, static_cast<int>(due)));
}

void Reporter::publish() {
    const SteadyTime began = steady_clock::now();
    auto snapshot = std::make_shared<Snapshot>();
    snapshot->source = source_;
    snapshot->host = host_;
    snapshot->window = window_;
    try {
        if (position_.period())
            show_stored(*snapshot);
        else
            show_recent(*snapshot);
        outbox_.post(std::move(snapshot), [](const Update& unread) {
            return std::holds_alternative<SnapshotPtr>(unread);
        });
    } catch (const Error& error) {
        outbox_.post(Status{Status::Kind::failure, error.what()});
    }
    publish_at_.reset();
    if (shrinkage_for(usable_memory()) > 1) // A report leaves many gaps in the heap.
        malloc_trim(0);
    // With very many flows, reports come less often, so that they take a quarter of a core at most.
    const SteadyTime ended = steady_clock::now();
    rested_at_ = ended + std::max<Duration>(3 * (ended - began), 50ms);
}

void Reporter::show_stored(Snapshot& snapshot) {
    const auto at_length = [this] { outbox_.post(Status{Status::Kind::busy, "Adding up…"}); };
    if (const std::optional<Zoomed>& span = position_.zoomed())
        stored_->show(*span, *position_.place(), rows_, snapshot, at_length);
    else
        stored_->show(position_.period(), snapshot);
}

/// The total since the start exists only for the newest second, so a pause keeps a copy of it.
const analysis::Window* Reporter::total_at(Time second) {
    if (!since_start_ || position_.at_newest()) {
        held_total_.reset();
        return since_start_ ? &timeline_.total() : nullptr;
    }
    if (!held_total_ &&
        second + 1s >= newest_) // A sample may have come while the key was on its way.
        held_total_.emplace(second, timeline_.total());
    return held_total_ && held_total_->first == second ? &held_total_->second : nullptr;
}

void Reporter::show_recent(Snapshot& snapshot) {
    const Past past = position_.past();
    if (!past.empty()) {
        snapshot.cursor = position_.second().value_or(past.last());
        snapshot.latest = snapshot.cursor == newest_;
        snapshot.trail = past.trail;
        const analysis::Window* window = total_at(snapshot.cursor);
        snapshot.since_start = window != nullptr;
        if (window == nullptr)
            window = &windows_.window_of(past.ending_with(snapshot.cursor, window_));
        snapshot.report = report_for_view(*window, {.top = rows_});
        if (host_)
            snapshot.host_report = report_for_view(*window, {rows_, Network::of(*host_)});
    }
    snapshot.events = timeline_.events();
}

} // namespace weir::tui
