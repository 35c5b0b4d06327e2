#pragma once

#include <cstdint>
#include <string>

#include "user/history/database.hpp"
#include "user/history/digest.hpp"
#include "user/history/packing.hpp"
#include "user/history/sums.hpp"

namespace weir::history {

struct Retention {
    Duration keep{};
    std::uint64_t bytes = 0;
    Duration keep_sums{};
};

/// The writing end of history.db. Every call may wait for the disk, and may throw Error.
/// DamagedError means that SQLite's own structure is damaged; `warn` is told of a damaged row.
class Store {
public:
    /// With `replay`, the periods come from a file.
    Store(const std::string& path, bool replay, Warn warn);

    /// Reads the whole file, to find damage now rather than when someone needs the history.
    void verify() const { database_.verify(); }
    /// Makes the tables agree with each other, where damage has changed a row or taken one away.
    void repair();
    /// False if the file was removed or replaced.
    [[nodiscard]] bool is_in_place() const { return database_.is_in_place(); }
    /// Moves the log into the file, wherever that now is.
    void checkpoint();

    /// Whether a period with that start is stored, or is in a sum.
    [[nodiscard]] bool has(const Period& period) const;
    /// How many bytes the history may take, judged before a period is added.
    [[nodiscard]] std::uint64_t room(const Retention& retention) const;
    /// Replaces any period with the same start.
    void add(const DigestedReport& period);
    /// Ahead of their period, so that a sensor that is killed does not announce them again.
    void add(std::span<const Row> incidents);
    /// Spends about that long on the periods of earlier releases: gives them today's layout, and
    /// then their hours and days. Each step is done whole or not at all.
    void catch_up(const Report& latest, Duration budget);
    /// Removes the periods and the sums that are too old. `latest` always stays.
    void remove_expired(const Report& latest, const Retention& retention);
    [[nodiscard]] bool fits_in(std::uint64_t bytes) const;
    /// Removes the periods and sums that were stored first. Returns whether any had to go.
    bool shrink_to(std::uint64_t bytes, const Report& latest);

private:
    [[nodiscard]] bool has_room_for_digests() const;
    void write(const Report& report, std::optional<std::string_view> tables);
    void write_digest(std::int64_t start, std::int64_t periods, const PackedReport& report,
                      std::string_view tables);
    void merge_digests_up_to(const Period& latest);
    void merge_digests(Time slot, std::size_t least, bool summed);
    std::optional<DigestedReport> read_digest(std::int64_t start);
    void drop_digest(std::int64_t start);
    void restore_period(std::int64_t start);
    void repair_arrivals();
    [[nodiscard]] std::optional<Time> slot_before(const Period& period) const;
    void convert(const Period& period);
    bool sum_up_before(const Period& latest);
    void sum_up(const Period& period);
    bool remove_sum_over(Duration length, std::uint64_t bytes);
    void remove_sum(Duration length, std::int64_t start);
    void repair_sums();
    void erase(std::int64_t start, bool keeps_log);
    bool erase_each(Statement starts);
    [[nodiscard]] std::uint64_t bytes_of(const char* pragma) const;

    Database database_;
    bool replay_;
    Warn warn_;
    bool can_sum_ = true; ///< False from when the disk refuses a sum until the next period.
    SteadyTime checkpointed_;
    std::optional<std::int64_t> converted_to_ = INT64_MAX; ///< Nothing once none is left.
};

} // namespace weir::history
