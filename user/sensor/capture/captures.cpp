#include "user/sensor/capture/captures.hpp"

#include <algorithm>
#include <future>
#include <set>
#include <utility>

#include "user/detect/kinds.hpp"
#include "user/sensor/triggers/host_meter.hpp"

namespace weir::sensor {
namespace {

constexpr std::size_t most_unwritten_bytes = std::size_t{64} << 20;

/// Opening a capture counts as this many bytes of the disk's backlog, which so bounds their number.
constexpr std::size_t weight_of_opening = std::size_t{64} << 10;

/// The ring is read this often, as the default one fills in that time at 16 million packets a
/// second.
constexpr auto follow_interval = std::chrono::milliseconds(2);

/// How often the keeper is served. A CPU cannot hold a second onset until the first is taken.
constexpr auto keeping_interval = std::chrono::milliseconds(100);

/// If the disk takes longer to choose a name, the event gives the name that is expected.
constexpr auto naming_time_limit = std::chrono::milliseconds(20);

/// A trigger on incidents may have this many captures open, one for each incident.
constexpr std::size_t most_captures_at_once = 8;

/// A lead-in counts from the start of a second, which may be before the jump.
constexpr auto lead_up_margin = std::chrono::seconds(2);

/// A verdict may come some seconds after its cause, and a sample may be late.
constexpr auto firing_delay = std::chrono::seconds(10);

/// How much of the traffic before a jump in the rate some trigger could want.
Duration longest_lead_up(const Config& config) {
    Duration longest{};
    for (const Trigger& trigger : config.triggers) {
        // A culprit's capture reaches back as far as the attempts that convicted it.
        const bool of_culprits =
            trigger.meter == Meter::hosts ||
            std::ranges::any_of(detect::all_kinds, [&](auto* kind) {
                return kind->fires(trigger) && kind->role == AlarmKind::Role::culprit;
            });
        longest =
            std::max({longest, trigger.before + (trigger.of_usual ? Usual::short_span : Duration{}),
                      of_culprits ? host_span : Duration{}});
    }
    return longest + lead_up_margin;
}

/// For how long after such a jump some trigger could fire and want it.
Duration onset_retention(const Config& config) {
    Duration sustain{};
    for (const Trigger& trigger : config.triggers)
        sustain = std::max(sustain, trigger.sustain);
    return longest_lead_up(config) + sustain + firing_delay;
}

} // namespace

std::string capture_expression(const Trigger& trigger) {
    return trigger.filter.empty() ? trigger.line.expression : trigger.filter;
}

std::optional<unsigned> mark_of(const std::string& expression, const Recording& recording) {
    const auto found = std::ranges::find(recording.marks, expression);
    if (expression.empty() || found == recording.marks.end())
        return std::nullopt;
    return found - recording.marks.begin();
}

Recording plan_recording(const Config& config, const Recording& previous) {
    std::set<std::string> wanted;
    std::uint32_t snaplen = 0;
    for (const Trigger& trigger : config.triggers)
        if (trigger.captures) {
            wanted.insert(capture_expression(trigger));
            snaplen = std::max(snaplen, trigger.snaplen);
        }
    if (wanted.empty())
        return {};

    Recording plan{.everything = wanted.erase("") > 0, .marks = previous.marks, .snaplen = snaplen};
    for (std::string& mark : plan.marks)
        if (wanted.erase(mark) == 0)
            mark.clear();
    for (const std::string& expression : wanted)
        if (const auto unused = std::ranges::find(plan.marks, ""); unused != plan.marks.end())
            *unused = expression;
        else
            plan.marks.push_back(expression);
    while (!plan.marks.empty() && plan.marks.back().empty())
        plan.marks.pop_back();
    return plan;
}

Captures::Captures(RunMode mode, std::string directory, Programs& programs, EventQueue& events)
    : mode_(mode), directory_(std::move(directory)), events_(events), programs_(programs),
      disk_(mode, most_unwritten_bytes) {
    if (mode == RunMode::live)
        follower_ = std::jthread(std::bind_front(&Captures::follow_live, this));
}

void Captures::configure(const Config& config, std::shared_ptr<const RecordRing> ring) {
    std::set<std::string> directories;
    for (const Trigger& trigger : config.triggers)
        if (trigger.captures)
            directories.insert(directory_of(trigger));
    const auto configure_store = [this, limit = config.capture_limit, directories] {
        if (const std::uint64_t removed = store_.configure(limit, directories))
            events_.raise(removal_event(events_.now(), removed));
    };
    if (!disk_.offer(configure_store, weight_of_opening))
        events_.raise("disk", "the disk does not answer, so capture_limit stays as it was");

    const std::lock_guard lock(mutex_);
    const bool ring_changed = ring != ring_;
    ring_ = std::move(ring);
    if (ring_changed)
        keeper_ = ring_ ? std::make_shared<recorder::RingKeeper>(ring_) : nullptr;
    if (keeper_)
        keeper_->configure(longest_lead_up(config), onset_retention(config));
    recording_ = config.recording;
    end_if(
        [&](const Firing& firing) {
            return !is_recorded(firing) ||
                   std::ranges::count(config.triggers, firing.trigger.name, &Trigger::name) == 0;
        },
        "reload");
    if (ring_changed)
        for (Capture& capture : open_)
            capture.move_to(ring_, keeper_);
    changed_.notify_one();
}

std::string Captures::begin(Firing firing) {
    if (!firing.trigger.captures) {
        begin_without_capture(firing);
        return "";
    }
    make_way_for(firing);
    const std::string plain =
        CaptureStore::plain_stem(directory_of(firing.trigger), firing.trigger.name, firing.time);
    const auto writer = std::make_shared<CaptureWriter>(firing, store_, events_);
    const auto chosen = std::make_shared<std::promise<std::string>>();
    std::future<std::string> name = chosen->get_future();

    std::unique_lock lock(mutex_);
    const bool recorded = is_recorded(firing);
    if (!recorded ||
        !disk_.offer([=] { chosen->set_value(writer->open(plain)); }, weight_of_opening)) {
        lock.unlock();
        begin_without_capture(firing);
        events_.raise("disk", describe_failure(firing.trigger,
                                               recorded ? "the disk is too slow for another capture"
                                                        : "its packets are no longer recorded"));
        return "";
    }
    const bool named = name.wait_for(naming_time_limit) == std::future_status::ready;
    std::string file = named ? name.get() : plain + ".pcap";

    const auto start_exec = [&programs = programs_, ticket = programs_.enqueue(firing, file),
                             writer](const Blame& blame) {
        programs.start(ticket, blame, writer->pcap_path());
    };
    Capture& capture = open_.emplace_back(firing, recorder::RingReader(ring_, keeper_), writer,
                                          mode_, disk_, start_exec);
    if (firing.blames_packets) // The event is to name the hosts, which only the packets can tell.
        capture.catch_up();
    firing.blame = capture.firing().blame;
    lock.unlock();
    changed_.notify_one();
    events_.raise(firing_event(firing, file));
    return file;
}

void Captures::begin_without_capture(const Firing& firing) {
    events_.raise(firing_event(firing, ""));
    programs_.start(programs_.enqueue(firing, ""), firing.blame, "");
}

void Captures::make_way_for(const Firing& firing) {
    const std::lock_guard lock(mutex_);
    const auto is_rival = [&](const Firing& other) {
        return other.trigger.name == firing.trigger.name;
    };
    const std::size_t most = firing.trigger.meter == Meter::incidents ? most_captures_at_once : 1;
    std::size_t rivals = std::ranges::count_if(open_, is_rival, &Capture::firing);
    end_if([&](const Firing& other) { return is_rival(other) && rivals-- >= most; }, "fired again");
}

void Captures::conclude(const Firing& ending) {
    const std::lock_guard lock(mutex_);
    if (!ending.trigger.after)
        end_if([&](const Firing& each) { return each.excursion() == ending.excursion(); },
               "rearmed");
    programs_.end(ending);
}

void Captures::follow() {
    const std::lock_guard lock(mutex_);
    if (keeper_)
        keeper_->take_onsets();
    for (Capture& capture : open_)
        capture.follow(replay_time_);
    open_.remove_if([](const Capture& capture) { return capture.has_ended(); });
}

void Captures::advance_to(Time time) {
    replay_time_ = time;
    follow();
    note_time(time.time_since_epoch());
}

void Captures::note_time(Duration now) {
    const std::lock_guard lock(mutex_);
    if (keeper_)
        keeper_->note_time(now);
}

void Captures::finish() {
    {
        const std::lock_guard lock(mutex_);
        end_if([](const Firing&) { return true; }, "stopped");
    }
    disk_.wait_until_idle();
}

std::string Captures::directory_of(const Trigger& trigger) const {
    return trigger.directory.empty() ? directory_ : trigger.directory;
}

bool Captures::is_recorded(const Firing& firing) const {
    return ring_ && (firing.expression.empty()
                         ? recording_.everything
                         : mark_of(firing.expression, recording_) == firing.selection.mark);
}

void Captures::end_if(const std::function<bool(const Firing&)>& is_over,
                      const std::string& reason) {
    for (Capture& capture : open_)
        if (is_over(capture.firing()))
            capture.end(reason);
    open_.remove_if([](const Capture& capture) { return capture.has_ended(); });
}

void Captures::follow_live(const std::stop_token& stop) {
    for (Duration noted{}; !stop.stop_requested();) {
        std::this_thread::sleep_for(follow_interval);
        std::unique_lock lock(mutex_);
        changed_.wait(lock, stop, [this] { return keeper_ != nullptr; });
        changed_.wait_for(lock, stop, keeping_interval, [this] { return !open_.empty(); });
        lock.unlock();
        follow();
        if (const Duration now = recorder::monotonic_now(); now - noted >= keeping_interval)
            note_time(noted = now);
    }
}

} // namespace weir::sensor
