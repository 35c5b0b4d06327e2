// Earlier releases kept the sums of hours and days in the pages' summaries.db. `weir report` moves
// them into a history of their own, which has no periods, and Reader reads it beside the sensor's.
#pragma once

#include "user/history/reader.hpp"

namespace weir::history {

inline std::string older_sums_path(const std::string& folder) {
    return folder + "/older-sums.db";
}

/// Stores only what `history` lacks, so that nothing is counted twice. The file gets its name only
/// in finish(), so a kill never leaves a partial file under that name. Every call may throw Error.
/// If the file exists, it keeps all that is not added again.
class OlderSums {
public:
    OlderSums(const std::string& folder, const Reader& history);

    /// `covered` lists the times that `sum` counted, in order, with each stretch of drops apart.
    /// Add all hours first, then the days, and then the events.
    void add(Duration length, const Report& sum, std::span<const Period> covered,
             std::uint64_t periods);
    void add(std::span<const Event> events);
    void add(std::span<const Row> incidents);
    void finish();

private:
    std::vector<Period> lacking(Duration length, std::span<const Period> covered,
                                std::span<const Period> own);

    std::string path_;
    const Reader& history_;
    std::optional<Database> database_;
    std::map<Time, std::vector<Period>> hours_; ///< The pieces that stand for each hour's periods.
};

} // namespace weir::history
