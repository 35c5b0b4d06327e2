#include "user/history/writer.hpp"

#include <fmt/format.h>

#include "user/common/disk.hpp"
#include "user/common/file.hpp"
#include "user/history/salvage.hpp"
#include "user/history/schema.hpp"

namespace weir::history {
namespace {

using std::chrono::floor;
using std::chrono::milliseconds;

constexpr std::size_t longest_backlog = 120;
/// A sensor that stops has to wait this long.
constexpr Duration longest_conversion = std::chrono::seconds(3);

void refuse_newer(const std::string& path) {
    try {
        Database::open_to_read(path, history_schema);
    } catch (const TooNewError&) {
        throw;
    } catch (const Error&) {
        return; // The writing thread meets any other fault again, and reports it.
    }
}

} // namespace

Writer::Writer(const std::string& directory, bool replay)
    : path_(history_path(directory)), replay_(replay) {
    refuse_newer(path_);
    const std::future<void> opened = opened_.get_future();
    worker_.offer(
        [this] {
            guarded([] {});
            opened_.set_value();
        },
        1);
    // A fault belongs in the first report, but checking a large file must not hold up counting.
    opened.wait_for(milliseconds(200));
    if (replay_)
        worker_.wait_until_idle();
}

void Writer::add(DigestedReport period, const Retention& retention) {
    auto job = [this, period = std::move(period), retention]() mutable {
        waiting_.push_back(std::move(period));
        guarded([&] {
            while (!waiting_.empty())
                store_first(retention);
            faults_.recover(fmt::format("periods are being stored in {} again", path_));
        });
        for (; waiting_.size() > longest_backlog; ++lost_)
            waiting_.pop_front();
    };
    if (!worker_.offer(std::move(job), longest_backlog)) {
        ++lost_;
        faults_.fail(fmt::format("periods are being lost: the disk of {} cannot keep up", path_));
    }
    // Reading a file can wait for the disk. So no period is lost, and the next report has any
    // fault.
    if (replay_)
        worker_.wait_until_idle();
}

void Writer::add(std::vector<Row> incidents) {
    worker_.offer([this, rows = std::move(incidents)] { guarded([&] { store_->add(rows); }); },
                  longest_backlog / 10);
}

void Writer::finish() {
    worker_.wait_until_idle();
    lost_ += std::exchange(waiting_, {}).size();
}

void Writer::store_first(const Retention& retention) {
    // A file that is read again replaces its periods. But if a clock was set back, a new period may
    // have the start of an old one, and is then moved by a millisecond.
    Report& first = waiting_.front().report;
    while (replay_ ? replayed_.contains(floor<milliseconds>(first.start))
                   : store_->has({first.start, first.length}))
        first.start += milliseconds(1);

    // When the disk sets the limit, files that were set aside go before any period does.
    std::uint64_t room = store_->room(retention);
    const auto shrink = [&](const Report& latest) {
        while (room < retention.bytes && !store_->fits_in(room) && make_way())
            room = store_->room(retention);
        return store_->shrink_to(room, latest);
    };
    bool removed = shrink(first);
    store_->add(waiting_.front());
    const Report stored = std::move(first);
    waiting_.pop_front();
    if (replay_)
        replayed_.insert(floor<milliseconds>(stored.start));

    store_->remove_expired(stored, retention);
    if (waiting_.empty())
        store_->catch_up(stored, std::clamp<Duration>(stored.length / 10, milliseconds(100),
                                                      longest_conversion));
    removed |= shrink(stored);
    if (removed && room < retention.bytes && !std::exchange(told_of_full_disk_, true))
        faults_.note(fmt::format("the disk of {} is nearly full, so the oldest periods make way "
                                 "for new ones",
                                 path_));
}

/// Removes the oldest file that was set aside. Returns whether there was one.
bool Writer::make_way() {
    const std::optional<std::string> name = remove_oldest_set_aside(path_);
    if (name)
        faults_.note(fmt::format("the disk is nearly full, so {} is removed", *name));
    return name.has_value();
}

void Writer::open() {
    while (Disk(path_).spare(DiskUse::digest) == 0 && make_way()) {
    }
    if (store_ && !store_->is_in_place()) {
        faults_.note(path_ + " was removed or replaced; storing goes on under that name");
        verified_ = false;
        store_->checkpoint(); // Or its log would be taken for that of the next file.
        store_.reset();
    }
    if (!store_) {
        restore_folder_of(path_);
        store_.emplace(path_, replay_,
                       [this](std::string_view damage) { faults_.note(std::string(damage)); });
    }
    if (!verified_) {
        store_->verify();
        store_->repair();
    }
    verified_ = true;
}

void Writer::replace_damaged(const DamagedError& damage) {
    store_.reset();
    verified_ = false;
    const std::string aside = set_aside(path_);
    std::string shortfall;
    try {
        salvage(aside, path_);
    } catch (const Error& error) {
        shortfall = fmt::format(" ({})", error.what());
    }
    faults_.note(fmt::format("{}; it is set aside as {}, and a new one begins with what can be "
                             "copied from it{}",
                             damage.what(), aside, shortfall));
    open();
}

/// Does `work` with the store open; on a new file, if SQLite finds the old one damaged.
void Writer::guarded(const std::function<void()>& work) {
    try {
        try {
            open();
            work();
        } catch (const DamagedError& damage) {
            replace_damaged(damage);
            work();
        }
    } catch (const std::exception& error) {
        store_.reset(); // A connection may not outlast the fault that it has met.
        faults_.fail(fmt::format("{}; counting goes on, but periods are not stored", error.what()));
    }
}

} // namespace weir::history
