#pragma once

#include "tui/backend/messages.hpp"

namespace weir::tui {

/// Reverse DNS, a few queries at a time. A query cannot be interrupted, so nobody waits for one,
/// not even at exit.
class Resolver {
public:
    explicit Resolver(std::shared_ptr<Outbox> outbox);
    Resolver(const Resolver&) = delete;
    Resolver& operator=(const Resolver&) = delete;
    ~Resolver();

    /// Takes the place of the addresses that are still waiting.
    void look_up(std::vector<Address> addresses);

private:
    struct Queue;
    std::shared_ptr<Queue> queue_;
};

} // namespace weir::tui
