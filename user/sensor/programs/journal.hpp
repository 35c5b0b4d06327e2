// Keeps on the disk what exec_end= still has to undo, so that the next sensor can do it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "user/common/address.hpp"
#include "user/sensor/programs/process.hpp"

namespace weir::sensor {

/// The two programs of one firing, and what they are told.
struct Action {
    /// These give the places of exec= and exec_end= in the order of all programs. The second is 0
    /// until exec_end= is due.
    std::uint64_t number = 0, end_number = 0;
    std::string trigger;
    std::uint64_t incident = 0;     ///< These two are set if the trigger is one on incidents.
    std::optional<Network> suspect; ///< The flood's target, or the scanner.
    bool replayed = false;

    Command exec;     ///< Empty if there is none, or it has been started.
    Command exec_end; ///< Empty if there is none.
    Variables variables;
    Variables end_variables; ///< Those that differ for exec_end=.
    /// While exec= runs, this is the end of its time limit. A program outlives a sensor that is
    /// killed, so the next sensor waits until then before it undoes the program's work.
    Time busy_until;
};

/// A folder with one JSON file for each action. Different threads may handle different actions.
class Journal {
public:
    struct Contents {
        std::vector<Action> actions;     ///< In the order of their numbers.
        std::vector<std::string> faults; ///< One sentence for each file that cannot be used.
        std::uint64_t last_number = 0;   ///< The highest in use, also by a faulty file.
    };

    explicit Journal(std::string folder) : folder_(std::move(folder)) {}

    [[nodiscard]] const std::string& folder() const { return folder_; }
    [[nodiscard]] Contents read() const;
    /// Makes the folder if need be, and returns once the file is on the disk. Throws SystemError.
    void save(const Action& action) const;
    void remove(const Action& action) const;

private:
    [[nodiscard]] std::string path_of(const Action& action) const;

    std::string folder_;
};

} // namespace weir::sensor
