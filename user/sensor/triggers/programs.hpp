#pragma once

#include <map>
#include <mutex>

#include "user/sensor/triggers/exec_runner.hpp"
#include "user/sensor/triggers/firing.hpp"

namespace weir::sensor {

/// Starts exec= and exec_end=. The second is told the same hosts and filter as the first, so that
/// it can undo what that one did. For any thread.
class Programs {
public:
    Programs(RunMode mode, EventQueue& events) : mode_(mode), runner_(mode, events) {}

    void begin(const Firing& firing, const std::string& file);
    void end(const Firing& ending);
    /// Kills those that still run once `patience` is spent.
    void finish(Duration patience) { runner_.finish(patience); }

private:
    struct Told {
        Blame blame;
        std::string filter, file;
    };

    [[nodiscard]] std::vector<std::string> variables(const char* event, const Firing& firing,
                                                     const Told& told) const;

    RunMode mode_;
    ExecRunner runner_;
    std::mutex mutex_;
    std::map<std::pair<std::string, std::uint64_t>, Told> open_; ///< By Firing::excursion().
};

} // namespace weir::sensor
