#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <future>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "user/common/worker.hpp"
#include "user/history/store.hpp"
#include "user/model/fault_log.hpp"

namespace weir::history {

/// Stores reports in DIRECTORY/history.db from a thread of its own. Faults become events.
class Writer {
public:
    /// Throws TooNewError, and nothing else. With `replay`, add() waits for the period before, so
    /// that none is lost however fast a file is read.
    Writer(const std::string& directory, bool replay);

    void add(DigestedReport period, const Retention& retention);
    /// For incidents that have just begun or ended. If the disk is behind, their period will do.
    void add(std::vector<Row> incidents);
    /// Waits for the disk. What could not be stored by then is lost.
    void finish();

    std::vector<Event> take_events() { return faults_.take(); }
    [[nodiscard]] std::uint64_t lost_periods() const { return lost_; }

private:
    void guarded(const std::function<void()>& work);
    void open();
    void replace_damaged(const DamagedError& damage);
    bool make_way();
    void store_first(const Retention& retention);

    std::string path_;
    bool replay_;
    std::optional<Store> store_;
    bool verified_ = false, told_of_full_disk_ = false;
    std::deque<DigestedReport> waiting_; ///< For a fault to end.
    std::set<Time> replayed_;            ///< The starts that this file has stored.
    FaultLog faults_{"history"};
    std::atomic<std::uint64_t> lost_ = 0;
    std::promise<void> opened_;
    Worker<std::function<void()>> worker_{[](auto& job) { job(); }};
};

} // namespace weir::history
