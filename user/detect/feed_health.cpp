#include "user/detect/feed_health.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "user/analysis/warnings.hpp"
#include "user/detect/feed_signs.hpp"

namespace weir::detect {
namespace {

struct Check {
    Fault fault;
    Signs (FeedSigns::*signs)() const;
    tuning::FaultLimit limit;
};

constexpr std::array checks = std::to_array<Check>({
    {Fault::undecoded, &FeedSigns::undecoded, tuning::undecoded_fault},
    {Fault::tunnelled, &FeedSigns::tunnelled, tuning::tunnelled_fault},
    {Fault::truncated, &FeedSigns::truncated, tuning::truncated_fault},
    {Fault::doubled, &FeedSigns::doubled, tuning::doubled_fault},
    {Fault::one_way, &FeedSigns::one_way, tuning::one_way_fault},
});

/// Follows one check from one interval to the next.
class FaultState {
public:
    explicit FaultState(const Check& check) : check_(check), fault_{check.fault} {}

    /// Its text is empty while all is well.
    [[nodiscard]] const FeedFault& fault() const { return fault_; }

    void add_interval(const FeedSigns& all, Time start, Time end) {
        const Signs signs = (all.*check_.signs)();
        if (gathered_ == 0)
            recent_start_ = start;
        recent_ += signs;
        whole_ += signs;
        if (recent_.all < check_.limit.least && ++gathered_ < tuning::most_gathered_intervals)
            return;
        const auto [least, percent] = check_.limit;
        std::string& text = fault_.text;
        if (holds(recent_, least,
                  text.empty() ? percent : percent * tuning::fault_hysteresis_percent / 100)) {
            if ((text.empty() || std::exchange(may_differ_, false)) && text != recent_.text) {
                text = recent_.text;
                fault_.since = recent_start_;
            }
            fault_.until = end;
            sound_intervals_ = 0;
        } else if (!text.empty() && ++sound_intervals_ >= intervals_to_clear_) {
            text.clear();
            intervals_to_clear_ = std::min(2 * intervals_to_clear_, tuning::most_sound_intervals);
        }
        recent_ = {};
        gathered_ = 0;
    }

    /// A short run or a small file is judged by what there is.
    void finish() {
        if (fault_.text.empty() && intervals_to_clear_ == 1 &&
            holds(whole_, tuning::least_fault_count, check_.limit.percent))
            fault_.text = whole_.text;
    }

    /// After a reload the warning may change, since the cure for one cause may uncover another.
    void reconsider() { may_differ_ = true; }

private:
    static bool holds(const Signs& signs, std::uint64_t least, std::uint64_t percent) {
        return signs.distinct() >= least && 100 * signs.faulty >= percent * signs.all;
    }

    const Check& check_;
    FeedFault fault_;
    Signs recent_, whole_;
    int gathered_ = 0, sound_intervals_ = 0, intervals_to_clear_ = 1;
    bool may_differ_ = false;
    Time recent_start_;
};

/// Pauses are normal on some links, so one that has paused before must pause longer to be silent.
class Silence {
public:
    bool add(std::uint64_t packets, Duration length, bool is_last) {
        if (packets > 0) {
            wait_ = std::clamp<Duration>(tuning::silence_factor * std::exchange(pause_, {}), wait_,
                                         tuning::most_silence);
            has_heard_ = true;
            return false;
        }
        pause_ += length;
        return pause_ >= (is_last && !has_heard_ ? tuning::least_silent_run : wait_);
    }

    [[nodiscard]] Duration pause() const { return pause_; }

private:
    Duration pause_{}, wait_ = tuning::least_silence;
    bool has_heard_ = false;
};

class CheckedSource final : public RelayedSource {
public:
    CheckedSource(std::unique_ptr<Source> source, std::shared_ptr<Conversations> conversations,
                  FeedUse use)
        : RelayedSource(std::move(source)), conversations_(std::move(conversations)), use_(use) {}

private:
    void amend(Sample& sample, const Wait& wait) override {
        const bool is_last = wait.is_last || finished();
        sample.from_mirror = use_.is_mirror;
        add_faults(sample, is_last);
        if (!sample.replayed)
            add_silences(sample, is_last);
        std::erase_if(sample.faults, [&](const FeedFault& fault) {
            return is_intended(fault.kind, *sample.config);
        });
        announce(sample);
    }

    [[nodiscard]] bool is_intended(Fault fault, const Config& config) const {
        const bool selects = !config.selector.empty();
        return std::ranges::count(config.ignored_faults, fault) > 0 ||
               (fault == Fault::one_way && (selects || use_.one_direction)) ||
               (fault == Fault::silent && selects);
    }

    void add_faults(Sample& sample, bool is_last) {
        if (std::exchange(config_, sample.config) != sample.config)
            std::ranges::for_each(states_, &FaultState::reconsider);
        signs_.add(sample, is_intended(Fault::one_way, *config_) ? nullptr : conversations_.get());
        if (interval_ == Duration{})
            interval_start_ = sample.start;
        interval_ += sample.length;
        const bool closes =
            is_last || interval_ >= tuning::feed_interval - tuning::feed_interval_slack;
        for (FaultState& state : states_) {
            if (closes)
                state.add_interval(signs_, interval_start_, sample.start + sample.length);
            if (is_last)
                state.finish();
            if (!state.fault().text.empty())
                sample.faults.push_back(state.fault());
        }
        if (closes) {
            signs_ = {};
            interval_ = {};
        }
    }

    void add_silences(Sample& sample, bool is_last) {
        const std::vector<SourceCounts> together{
            {.name = "any interface", .packets = sample.totals.all.packets}};
        const Time end = sample.start + sample.length;
        for (const SourceCounts& source : use_.may_idle ? together : sample.sources) {
            Silence& silence = silences_[source.name];
            if (!source.is_up) // That has a warning of its own.
                silence = {};
            else if (silence.add(source.packets, sample.length, is_last))
                sample.faults.push_back(
                    {Fault::silent,
                     fmt::format(
                         "no packets come on {}; check its name, its cable and the mirror session",
                         source.name),
                     end - silence.pause(), end, source.name});
        }
    }

    void announce(Sample& sample) {
        const auto raise = [&](std::string text) {
            sample.events.push_back(
                {sample.start + sample.length, KnownKind("feed"), std::move(text)});
        };
        for (const FeedFault& old : announced_) {
            if (std::ranges::count(sample.faults, old.text, &FeedFault::text) > 0)
                continue;
            raise("no longer so: " + old.text.substr(0, old.text.find_first_of(",;")));
            sample.warnings.push_back(analysis::in_the_past(old.text, old.since, old.until));
        }
        for (const FeedFault& fault : sample.faults) {
            sample.warnings.push_back(fault.text);
            if (std::ranges::count(announced_, fault.text, &FeedFault::text) == 0)
                raise(fault.text);
        }
        announced_ = sample.faults;
    }

    std::shared_ptr<Conversations> conversations_;
    FeedUse use_;
    ConfigPtr config_;
    FeedSigns signs_;
    Time interval_start_;
    Duration interval_{};
    std::vector<FaultState> states_{checks.begin(), checks.end()};
    std::map<std::string, Silence> silences_;
    std::vector<FeedFault> announced_;
};

} // namespace

std::unique_ptr<Source> with_feed_health(std::unique_ptr<Source> source,
                                         std::shared_ptr<Conversations> conversations,
                                         FeedUse use) {
    return std::make_unique<CheckedSource>(std::move(source), std::move(conversations), use);
}

} // namespace weir::detect
