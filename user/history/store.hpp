#pragma once

#include <cstdint>
#include <string>

#include "user/history/database.hpp"
#include "user/model/report.hpp"

namespace weir {

struct Retention {
    Duration keep{};
    std::uint64_t bytes = 0;
};

/// The writing end of history.db. Every call may wait for the disk, and may throw Error.
class HistoryStore {
public:
    /// Reads the whole file, to find damage now rather than when someone needs the history.
    explicit HistoryStore(const std::string& path);

    /// Replaces any period with the same start.
    void add(const Report& report);
    /// Removes the oldest periods, counting their age from `latest`, which always stays.
    void prune(const Report& latest, const Retention& retention);

private:
    void erase(std::int64_t from, std::int64_t until);
    bool erase_oldest(std::int64_t before, int count);
    [[nodiscard]] std::uint64_t bytes_in_use() const;

    Database database_;
    SteadyTime checkpointed_;
};

} // namespace weir
