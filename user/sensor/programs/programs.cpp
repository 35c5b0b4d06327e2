#include "user/sensor/programs/programs.hpp"

#include <algorithm>
#include <filesystem>
#include <thread>

#include <sys/eventfd.h>

#include <fmt/format.h>

#include "user/common/error.hpp"
#include "user/lists/suspects.hpp"
#include "user/output/output.hpp"

namespace weir::sensor {
namespace {

/// The variables that describe the present moment, and so differ between exec= and exec_end=.
Variables state_variables(const Firing& firing, const std::string& file) {
    Variables variables{{"WEIR_TIME", iso_time(firing.time)},
                        {"WEIR_VALUE", fmt::format("{:.0f}", firing.value)},
                        {"WEIR_UNIT", std::string(unit_of(firing.trigger))}};
    if (firing.incident) {
        Incident incident = *firing.incident;
        incident.file = incident.file.empty() ? file : incident.file;
        variables["WEIR_INCIDENT"] = output::format_json_row(lists::row_of(incident));
    }
    return variables;
}

Action action_for(const Firing& firing, const std::string& file, RunMode mode) {
    const Trigger& trigger = firing.trigger;
    Action action{.trigger = trigger.name,
                  .incident = firing.excursion().second,
                  .replayed = mode == RunMode::replay,
                  .exec = trigger.exec,
                  .exec_end = trigger.exec_end,
                  .variables = state_variables(firing, file)};
    if (action.incident != 0)
        action.suspect = firing.incident->network;
    action.variables.insert({{"WEIR_EVENT", "trigger"},
                             {"WEIR_TRIGGER", trigger.name},
                             {"WEIR_RULE", trigger.rule},
                             {"WEIR_FILTER", firing.incident ? firing.incident->filter.pcap : ""},
                             {"WEIR_INCIDENT", ""},
                             {"WEIR_SYSNAME", firing.sysname},
                             {"WEIR_REPLAY", action.replayed ? "1" : "0"}});
    return action;
}

/// Whether the programs of the two may work on the same thing, and so must keep their order.
bool conflict(const Action& one, const Action& other) {
    return one.trigger == other.trigger &&
           (!one.suspect || !other.suspect || one.suspect->overlaps(*other.suspect));
}

} // namespace

Programs::Programs(ProgramPlan plan, EventQueue& events)
    : plan_(std::move(plan)), events_(events), stop_fd_(eventfd(0, EFD_CLOEXEC)) {
    if (plan_.journal)
        read_journal();
}

void Programs::read_journal() {
    const Lock lock(mutex_);
    std::error_code error;
    found_journal_ = std::filesystem::exists(*plan_.journal, error);
    Journal::Contents contents = journal_.emplace(*plan_.journal).read();
    last_number_ = contents.last_number;
    for (std::string& fault : contents.faults)
        events_.raise("exec", std::move(fault));
    for (Action& action : contents.actions) {
        // A trial with a file must not undo what a live sensor has done.
        if (plan_.mode == RunMode::replay && !action.replayed)
            continue;
        const auto entry = std::make_shared<Entry>(Entry{std::move(action), true, true});
        if (!entry->exec.empty())
            steps_.push_back({entry});
        if (entry->end_number != 0)
            steps_.push_back({entry, true});
        else if (!entry->exec_end.empty())
            open_.push_back(entry);
    }
    steps_.sort([](const Step& one, const Step& other) { return one.number() < other.number(); });
    dispatch();
}

Programs::Ticket Programs::enqueue(const Firing& firing, const std::string& file) {
    if (firing.trigger.exec.empty() && firing.trigger.exec_end.empty())
        return 0;
    const auto entry = std::make_shared<Entry>(Entry{action_for(firing, file, plan_.mode), false});
    Lock lock(mutex_);
    if (!make_room(firing, lock))
        return 0;
    steps_.push_back({entry});
    if (!entry->exec_end.empty())
        open_.push_back(entry);
    return entry->number = ++last_number_;
}

// A firing is refused whole or not at all: once its exec= is queued, its exec_end= needs no room.
bool Programs::make_room(const Firing& firing, Lock& lock) {
    const std::string& name = firing.trigger.name;
    const auto is_its = [&](const EntryPtr& entry) { return entry->trigger == name; };
    const auto is_full = [&](std::size_t count) { return count >= plan_.limits.backlog; };
    const auto has_room = [&] {
        return !is_full(std::ranges::count_if(steps_, is_its, &Step::entry));
    };
    if (plan_.mode == RunMode::replay)
        step_done_.wait(lock, [&] { return has_room() || running_ == 0; });
    if (!has_room()) {
        events_.raise({.time = firing.time,
                       .kind = KnownKind("exec"),
                       .text = fmt::format("this firing of {} runs neither of its programs, since "
                                           "{} of that trigger's are still waiting to run",
                                           name, plan_.limits.backlog),
                       .trigger = name});
        return false;
    }
    // A trigger that fires for each new host may never re-arm, so its open firings would pile up.
    // At the limit, the oldest one is undone early.
    if (is_full(std::ranges::count_if(open_, is_its))) {
        const Entry* oldest = std::ranges::find_if(open_, is_its)->get();
        end_if([&](const Entry& entry) { return &entry == oldest; });
    }
    return true;
}

void Programs::start(Ticket ticket, const Blame& blame, const std::string& file) {
    const Lock lock(mutex_);
    const auto step = std::ranges::find(steps_, ticket, &Step::number);
    if (step == steps_.end())
        return;
    step->entry->variables.insert({{"WEIR_CULPRITS", spaced(blame.culprits)},
                                   {"WEIR_VICTIMS", spaced(blame.victims)},
                                   {"WEIR_CAPTURE", file}});
    step->entry->is_ready = true;
    dispatch();
}

void Programs::end(const Firing& ending) {
    const Lock lock(mutex_);
    end_if(
        [&](const Entry& entry) {
            return Excursion(entry.trigger, entry.incident) == ending.excursion();
        },
        state_variables(ending, ""));
}

void Programs::end_unless(const std::function<bool(const Excursion&)>& continues) {
    const Lock lock(mutex_);
    end_if([&](const Entry& entry) { return !continues({entry.trigger, entry.incident}); });
}

void Programs::end_if(const std::function<bool(const Entry&)>& is_over, const Variables& ending) {
    for (EntryPtr& entry : std::exchange(open_, {})) {
        if (!is_over(*entry)) {
            open_.push_back(std::move(entry));
            continue;
        }
        entry->end_number = ++last_number_;
        entry->end_variables = ending;
        entry->end_variables.insert(
            {{"WEIR_EVENT", "rearm"}, {"WEIR_TIME", iso_time(events_.now())}});
        steps_.push_back({std::move(entry), true});
    }
    dispatch();
}

/// The first step that is ready and conflicts with none before it, or else the end of the queue.
Programs::Steps::iterator Programs::next_step() {
    for (auto step = steps_.begin(); step != steps_.end(); ++step)
        if (!step->is_running && step->entry->is_ready &&
            std::none_of(steps_.begin(), step, [&](const Step& earlier) {
                return conflict(*earlier.entry, *step->entry);
            }))
            return step;
    return steps_.end();
}

void Programs::dispatch() {
    threads_.remove_if([](const std::future<void>& thread) {
        return thread.wait_for(Duration::zero()) == std::future_status::ready;
    });
    while (running_ < plan_.limits.running && std::chrono::steady_clock::now() < last_start_) {
        const auto step = next_step();
        if (step == steps_.end())
            return;
        try {
            threads_.push_back(std::async(std::launch::async, &Programs::work, this, step));
        } catch (const std::system_error& error) {
            // The step keeps its place, and the next call tries again.
            events_.raise("exec", fmt::format("a program of {} must wait: {}", step->entry->trigger,
                                              error.what()));
            return;
        }
        step->is_running = true;
        ++running_;
    }
}

void Programs::work(Steps::iterator step) {
    leave_signals_to_others();
    Lock lock(mutex_);
    const Entry entry = *step->entry;
    const bool undoes = step->undoes;
    lock.unlock();

    bool is_saved = false;
    if (undoes)
        run_exec_end(entry);
    else
        is_saved = run_exec(entry);

    lock.lock();
    step->entry->exec.clear();
    step->entry->is_saved = is_saved;
    steps_.erase(step);
    --running_;
    dispatch();
    step_done_.notify_all();
}

/// Returns whether the journal has the action now.
bool Programs::run_exec(const Entry& entry) {
    const ProgramLimits& limits = plan_.limits;
    const bool is_undone_later = !entry.exec_end.empty();
    Action record = static_cast<const Action&>(entry);
    record.exec.clear();
    record.busy_until = std::chrono::system_clock::now() + limits.time;
    // The record comes first, so that no crash can leave the work done and the undo forgotten.
    const bool is_saved = is_undone_later && save(record);
    if (entry.is_saved && !is_undone_later)
        journal_->remove(record);

    if (!entry.exec.empty())
        report(run_program(entry.exec, entry.variables,
                           {limits.time, stop_fd_.get(), limits.exec_after_stop}));
    record.busy_until = {};
    if (is_saved)
        save(record);
    return is_saved;
}

void Programs::run_exec_end(const Entry& entry) {
    const Duration time = plan_.limits.time;
    std::this_thread::sleep_for(
        std::min(entry.busy_until - std::chrono::system_clock::now(), time));
    Variables variables = entry.end_variables;
    variables.insert(entry.variables.begin(), entry.variables.end());
    report(run_program(entry.exec_end, variables, {time}));
    if (journal_)
        journal_->remove(entry);
}

void Programs::report(std::string fault) {
    if (!fault.empty())
        events_.raise("exec", std::move(fault));
}

bool Programs::save(const Action& action) {
    try {
        if (journal_)
            journal_->save(action);
        return journal_.has_value();
    } catch (const SystemError& error) {
        events_.raise("disk", fmt::format("{}; if the sensor is killed, an exec_end= of {} is lost",
                                          error.what(), action.trigger));
        return false;
    }
}

void Programs::stop() {
    eventfd_write(stop_fd_.get(), 1);
    {
        const Lock lock(mutex_);
        last_start_ = std::min(last_start_, std::chrono::steady_clock::now() + plan_.limits.stop);
    }
    finish();
}

void Programs::finish() {
    Lock lock(mutex_);
    const auto is_idle = [this] { return running_ == 0; };
    end_if([this](const Entry& entry) { return entry.incident == 0 || !plan_.resumes_incidents; });
    step_done_.wait(lock, is_idle);
    // The next sensor cannot undo a firing whose record was not saved, so this one must. Which
    // records those are is known only once the programs above have ended.
    end_if([](const Entry& entry) { return !entry.is_saved; });
    step_done_.wait(lock, is_idle);

    // If time has run out, the next sensor runs the rest. Without a journal, this one must.
    const std::size_t steps = steps_.size();
    if (std::ranges::all_of(steps_, [this](const Step& step) { return save(*step.entry); })) {
        if (steps + open_.size() > 0)
            events_.print(fmt::format("programs left in {} for the next start: {}",
                                      journal_->folder(), steps + open_.size()));
    } else {
        last_start_ = SteadyTime::max();
        dispatch();
        step_done_.wait(lock, is_idle);
    }
    steps_.clear();
    open_.clear();
}

} // namespace weir::sensor
