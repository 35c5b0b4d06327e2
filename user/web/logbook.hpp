// What an operator must not miss, copied from the history so that it lasts as long as the pages.
#pragma once

#include "user/history/reader.hpp"
#include "user/history/summaries.hpp"

namespace weir::web {

struct LogEntry {
    /// The numbers are stored.
    enum class Type { incident = 0, trigger = 1, drops = 2, gap = 3, event = 4 };

    Type type = Type::event;
    std::int64_t start = 0, end = 0; ///< In Unix seconds. An open incident ends with its last sign.
    bool is_open = false;
    std::string kind;
    std::string subject;     ///< An incident's host or network, or a trigger's name.
    std::string text, file;  ///< The text ends where the name of the capture would stand.
    std::uint64_t count = 0; ///< The packets that were dropped.
    std::size_t repeats = 0; ///< How many earlier entries a page lets it stand for.

    [[nodiscard]] std::optional<Network> suspect() const {
        return type == Type::incident ? Network::parse(subject) : std::nullopt;
    }
};

/// A class of the style sheet.
inline const char* mark_of(LogEntry::Type type) {
    constexpr std::array marks{"alarm", "trigger", "drops", "gap", ""};
    return marks.at(static_cast<std::size_t>(type));
}

LogEntry entry_for(const Event& event);

class Logbook {
public:
    explicit Logbook(history::SumStore& sums) : sums_(sums) {}

    /// `earliest` is the first of the periods that are new since the last call, and `present` the
    /// one at which the pages end. Returns the incidents that have begun or ended.
    std::vector<LogEntry> update(const history::Reader& history, Time earliest, Time present);

    /// Those that reach into that time, oldest first. Drops in adjacent periods are one entry.
    [[nodiscard]] std::vector<LogEntry> between(std::int64_t since, std::int64_t until) const;

private:
    void copy_periods(const history::Reader& history, history::TimeRange range);
    std::vector<LogEntry> copy_incidents(const history::Reader& history, Time since);
    void forget_old();
    void put(const std::string& key, const LogEntry& entry);

    history::SumStore& sums_;
};

} // namespace weir::web
