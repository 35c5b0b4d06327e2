#pragma once

#include <map>
#include <tuple>

#include "user/history/database.hpp"
#include "user/web/baselines/graphs.hpp"

namespace weir::web {

/// Every line that has a baseline, also those that are no longer counted. They are kept in the
/// database of the sums, which forgets a line along with its last day.
class KnownLines {
public:
    explicit KnownLines(history::Database& database) : database_(database) {}

    void add(Time start, const std::vector<Graph>& graphs);
    void save();

    [[nodiscard]] bool has_new() const { return has_new_; }
    [[nodiscard]] std::vector<Graph> graphs(Time present) const;

private:
    struct Sighting {
        Measure measure = Measure::bits;
        std::string expression;
        int graph_place = 0, place = 0;
        Time time;
    };

    history::Database& database_;
    std::map<std::tuple<GraphGroup, std::string, std::string>, Sighting> sightings_;
    bool has_new_ = false;
};

} // namespace weir::web
