#pragma once

#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <poll.h>
#include <sys/eventfd.h>

#include "user/common/error.hpp"
#include "user/common/fd.hpp"
#include "user/common/time.hpp"

namespace weir {

/// A queue from any thread to one reader, which can poll() it along with other descriptors.
template <typename Message>
class Mailbox {
public:
    Mailbox() : bell_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
        if (!bell_)
            throw SystemError("cannot make an event descriptor");
    }

    /// A reader that is a thousand messages behind loses the new ones.
    void post(Message message) {
        post(std::move(message), [](const Message&) { return false; });
    }

    /// Takes the place of the unread messages that `is_outdated` picks.
    void post(Message message, const auto& is_outdated) {
        const std::lock_guard lock(mutex_);
        std::erase_if(messages_, is_outdated);
        if (messages_.size() < most_unread)
            messages_.push_back(std::move(message));
        ring();
    }

    /// Wakes the reader without a message.
    void ring() { eventfd_write(bell_.get(), 1); }

    /// Readable from a post() or ring() until the next take().
    [[nodiscard]] int fd() const { return bell_.get(); }

    std::vector<Message> take() {
        const std::lock_guard lock(mutex_);
        eventfd_t rings = 0;
        eventfd_read(bell_.get(), &rings);
        return std::exchange(messages_, {});
    }

    void wait(std::optional<SteadyTime> deadline = {}) const {
        std::chrono::milliseconds left(-1);
        if (deadline)
            left = std::chrono::ceil<std::chrono::milliseconds>(
                std::max(*deadline - std::chrono::steady_clock::now(), Duration::zero()));
        pollfd watched{bell_.get(), POLLIN, 0};
        poll(&watched, 1, static_cast<int>(left.count()));
    }

private:
    static constexpr std::size_t most_unread = 1000;

    Fd bell_;
    std::mutex mutex_;
    std::vector<Message> messages_;
};

} // namespace weir
