// Runs exec= and exec_end= by one rule: each exec= that is due runs, and once it has ended, it is
// followed by exactly one exec_end= with the same hosts and filter.
//
// Both programs of a firing are steps in one queue. A step waits for all earlier steps of the same
// trigger that are about the same suspect, so an undo can neither overtake what it undoes nor come
// after the next firing. A journal carries unfinished firings over to the next sensor.
#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <list>
#include <memory>
#include <mutex>

#include "user/common/fd.hpp"
#include "user/sensor/event_queue.hpp"
#include "user/sensor/programs/journal.hpp"
#include "user/sensor/triggers/firing.hpp"

namespace weir::sensor {

struct ProgramLimits {
    /// How many programs run at once. With this many, a few that hang hold nothing up, and a small
    /// router can still bear the load.
    std::size_t running = 16;
    /// For each trigger, this bounds the steps in the queue, and also the firings that await their
    /// end. It is more than the incidents that can be open at once.
    std::size_t backlog = 1000;
    Duration time = std::chrono::seconds(30);
    /// The time that an exec= has left when the sensor stops. An exec_end= keeps all of its time,
    /// since work that is half undone would stay so.
    Duration exec_after_stop = std::chrono::seconds(2);
    /// For how long a stopping sensor starts more programs. Together with `time`, this is less than
    /// the 90 s that systemd by default allows a service to stop.
    Duration stop = std::chrono::seconds(45);
};

struct ProgramPlan {
    RunMode mode = RunMode::live;
    std::optional<std::string> journal; ///< Its folder, if the sensor has a place for one.
    /// Whether the next sensor goes on with open incidents, as it does if there is a history.
    bool resumes_incidents = false;
    ProgramLimits limits;
};

/// Any thread may call start(). The other calls are for the sensor's main thread, and when live
/// only finish() and stop() wait.
class Programs {
public:
    /// Names a firing. It is 0 if the firing has no program to run.
    using Ticket = std::uint64_t;

    /// Reads the journal, and runs what the last sensor left due.
    Programs(ProgramPlan plan, EventQueue& events);
    Programs(const Programs&) = delete;
    Programs& operator=(const Programs&) = delete;
    ~Programs() { stop(); }

    /// Gives the firing's exec= its place in the queue, where it waits for start(). `file` is the
    /// name that its capture is to have.
    Ticket enqueue(const Firing& firing, const std::string& file);
    /// The firing's hosts and capture are known, so its exec= may run.
    void start(Ticket ticket, const Blame& blame, const std::string& file);
    /// The trigger has re-armed. This queues an exec_end= for each firing since it was last armed.
    void end(const Firing& ending);
    /// Queues the exec_end= of each firing in the journal, unless `continues` says that its trigger
    /// is still on.
    void end_unless(const std::function<bool(const Excursion&)>& continues);
    /// Whether an earlier sensor has kept a journal here.
    [[nodiscard]] bool found_journal() const { return found_journal_; }

    /// Runs all programs that are due, and also each exec_end= that cannot be left to the next
    /// sensor.
    void finish();
    /// The same, but within the time limits of a sensor that has been told to stop.
    void stop();

private:
    /// An action, with what only this run of the sensor needs to know of it.
    struct Entry : Action {
        bool is_ready = true;  ///< False between enqueue() and start().
        bool is_saved = false; ///< The journal has it.
    };
    using EntryPtr = std::shared_ptr<Entry>;

    struct Step {
        EntryPtr entry;
        bool undoes = false; ///< It is the exec_end=, and not the exec=.
        bool is_running = false;

        [[nodiscard]] std::uint64_t number() const {
            return undoes ? entry->end_number : entry->number;
        }
    };
    using Steps = std::list<Step>;
    using Lock = std::unique_lock<std::mutex>;

    void read_journal();
    bool make_room(const Firing& firing, Lock& lock);
    void end_if(const std::function<bool(const Entry&)>& is_over, const Variables& ending = {});
    [[nodiscard]] Steps::iterator next_step();
    void dispatch();
    void work(Steps::iterator step);
    bool run_exec(const Entry& entry);
    void run_exec_end(const Entry& entry);
    void report(std::string fault);
    bool save(const Action& action);

    ProgramPlan plan_;
    EventQueue& events_;
    std::optional<Journal> journal_;
    bool found_journal_ = false;
    Fd stop_fd_;

    std::mutex mutex_;
    std::condition_variable step_done_;
    std::uint64_t last_number_ = 0;
    Steps steps_;
    std::vector<EntryPtr> open_; ///< The firings whose exec_end= is not yet due, oldest first.
    std::size_t running_ = 0;
    SteadyTime last_start_ = SteadyTime::max(); ///< No program starts after this.
    std::list<std::future<void>> threads_;
};

} // namespace weir::sensor
