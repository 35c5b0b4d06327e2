#include "user/source/file/read_ahead.hpp"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include <sys/eventfd.h>

#include "user/common/error.hpp"
#include "user/common/fd.hpp"
#include "user/common/signals.hpp"
#include "user/source/waiting.hpp"

namespace weir::source {
namespace {

using namespace std::chrono_literals;

/// A few samples in hand even out the two threads' speeds, but large ones take too much memory.
constexpr std::size_t most_samples_ahead = 4, most_flows_ahead = 65'536;

/// How often the caller's wait is looked at, while no sample is ready.
constexpr auto waiting_step = 20ms;

class ReadAhead final : public Source {
public:
    explicit ReadAhead(std::unique_ptr<Source> files)
        : files_(std::move(files)), hurry_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
        if (!hurry_)
            throw SystemError("cannot make an event descriptor");
        reader_ = std::thread([this] { read_all(); });
    }
    ReadAhead(const ReadAhead&) = delete;
    ReadAhead& operator=(const ReadAhead&) = delete;

    ~ReadAhead() override {
        {
            const std::lock_guard lock(mutex_);
            is_closing_ = true;
        }
        eventfd_write(hurry_.get(), 1);
        changed_.notify_all();
        reader_.join();
    }

    [[nodiscard]] SourceKind kind() const override { return SourceKind::file; }
    [[nodiscard]] bool finished() const override { return finished_; }
    [[nodiscard]] std::optional<double> progress() const override { return progress_.load(); }
    Commit prepare(ConfigPtr /*config*/) override {
        throw Error("the configuration cannot change while a file is read ahead");
    }

    std::optional<Sample> next(const Wait& wait) override {
        if (finished_)
            return std::nullopt;
        std::unique_lock lock(mutex_);
        while (!changed_.wait_for(lock, waiting_step, [this] { return !ready_.empty(); }))
            if (wait_has_ended(wait))
                eventfd_write(hurry_.get(), 1);
        Result result = std::move(ready_.front());
        ready_.pop_front();
        lock.unlock();
        changed_.notify_all();

        finished_ = result.is_last;
        if (result.failure)
            std::rethrow_exception(result.failure);
        return std::move(result.sample);
    }

private:
    struct Result {
        std::optional<Sample> sample;
        std::exception_ptr failure;
        bool is_last = true;
    };

    void read_all() {
        leave_signals_to_others();
        for (bool is_last = false; !is_last;) {
            Result result = read_one();
            std::unique_lock lock(mutex_);
            is_last = result.is_last;
            ready_.push_back(std::move(result));
            changed_.notify_all();
            changed_.wait(lock, [this] { return is_closing_ || has_room(); });
            is_last |= is_closing_;
        }
    }

    Result read_one() try {
        const auto note_progress = [this] { progress_ = files_->progress().value_or(0); };
        std::optional<Sample> sample =
            files_->next({.interrupt_fd = hurry_.get(), .pump = note_progress});
        eventfd_t hurried = 0;
        eventfd_read(hurry_.get(), &hurried);
        note_progress();
        return {.sample = std::move(sample), .is_last = files_->finished()};
    } catch (...) {
        return {.failure = std::current_exception()};
    }

    [[nodiscard]] bool has_room() const {
        std::size_t flows = 0;
        for (const Result& result : ready_)
            flows += result.sample ? result.sample->flows.size() : 0;
        return ready_.size() < most_samples_ahead && flows < most_flows_ahead;
    }

    std::unique_ptr<Source> files_; ///< Only the reader uses it.
    Fd hurry_;                      ///< When this is readable, the reader ends its sample early.
    std::atomic<double> progress_ = 0;
    bool finished_ = false;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Result> ready_;
    bool is_closing_ = false;
    std::thread reader_;
};

} // namespace

std::unique_ptr<Source> read_ahead(std::unique_ptr<Source> files) {
    return std::make_unique<ReadAhead>(std::move(files));
}

} // namespace weir::source
