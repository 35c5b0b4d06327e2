// What `weir report` remembers between runs, in state.db beside the baselines.
#pragma once

#include "user/history/schema.hpp"
#include "user/web/baselines/graphs.hpp"

namespace weir::web {

class State {
public:
    /// Sets a damaged file aside. Throws Error, and so does any write that would take the room
    /// that is kept for the sensor.
    explicit State(const std::string& folder);

    [[nodiscard]] history::Database& database() { return database_; }

    /// A named number. One that was never set is the lowest there is, or Time::min().
    [[nodiscard]] std::int64_t mark(std::string_view name) const;
    [[nodiscard]] Time time(std::string_view name) const {
        return history::time_from_stored(mark(name));
    }
    void set(std::string_view name, std::int64_t value);
    void set(std::string_view name, Time time) { set(name, history::stored_time(time)); }

    /// Notes that these lines were counted in the period that starts at `seen`.
    void add_lines(const std::vector<Graph>& graphs, Time seen);
    /// Every line that has been counted since `since`, also those that `present` no longer has.
    [[nodiscard]] std::vector<Graph> graphs(Time since, Time present) const;

private:
    history::Database database_;
};

} // namespace weir::web
