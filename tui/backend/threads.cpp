#include "tui/backend/threads.hpp"

#include <cstring>
#include <set>
#include <thread>

#include <netdb.h>
#include <netinet/in.h>

#include "tui/backend/reporter.hpp"
#include "tui/backend/sampler.hpp"

namespace weir::tui {
namespace {

template <typename SocketAddress>
std::string name_of(const SocketAddress& address) {
    std::array<char, NI_MAXHOST> name{};
    const int status = getnameinfo(reinterpret_cast<const sockaddr*>(&address), sizeof address,
                                   name.data(), name.size(), nullptr, 0, NI_NAMEREQD);
    // A name that looks like an address could pass one host off as another.
    return status == 0 && !Address::parse(name.data()) ? name.data() : "";
}

std::string reverse_dns(const Address& address) {
    sockaddr_in v4{.sin_family = AF_INET};
    sockaddr_in6 v6{.sin6_family = AF_INET6};
    std::memcpy(&v4.sin_addr, address.bytes.data(), sizeof v4.sin_addr);
    std::memcpy(&v6.sin6_addr, address.bytes.data(), sizeof v6.sin6_addr);
    return address.is_v6() ? name_of(v6) : name_of(v4);
}

/// Reverse DNS, a few queries at a time. A query cannot be interrupted, so nobody waits for one,
/// not even at exit. That is why its threads share the ownership of the resolver and the outbox.
class Resolver : public std::enable_shared_from_this<Resolver> {
public:
    // NOLINTNEXTLINE(*-throw-keyword-missing): an Outbox can hold an exception, but is not one.
    explicit Resolver(std::shared_ptr<Outbox> outbox) : outbox_(std::move(outbox)) {}

    /// Takes the place of the addresses that are still waiting.
    void look_up(std::vector<Address> addresses) {
        constexpr std::size_t most_queries = 4;
        const std::lock_guard lock(mutex_);
        waiting_ = std::move(addresses);
        for (; threads_ < std::min(waiting_.size(), most_queries); ++threads_)
            std::thread(&Resolver::serve, shared_from_this()).detach();
    }

private:
    void serve() {
        std::unique_lock lock(mutex_);
        while (!waiting_.empty()) {
            const Address address = waiting_.front();
            waiting_.erase(waiting_.begin());
            if (!asked_.insert(address).second)
                continue;
            lock.unlock();
            outbox_->post(HostName{address, reverse_dns(address)});
            lock.lock();
            asked_.erase(address);
        }
        --threads_;
    }

    std::shared_ptr<Outbox> outbox_;
    std::mutex mutex_;
    std::vector<Address> waiting_;
    std::set<Address> asked_;
    std::size_t threads_ = 0;
};

/// Runs until asked to stop. A failure goes to the view, which ends with its message.
std::jthread start_worker(auto& worker, auto& inbox, Outbox& outbox) {
    return std::jthread([&worker, &inbox, &outbox](const std::stop_token& stop) {
        const std::stop_callback wake(stop, [&inbox] { inbox.ring(); });
        try {
            while (!stop.stop_requested())
                worker.work();
        } catch (const std::exception&) {
            outbox.post(std::current_exception());
        }
    });
}

class ThreadedBackend final : public Backend {
public:
    explicit ThreadedBackend(BackendSetup setup)
        : reporter_(setup, *outbox_, [this](int samples) { sampler_->allow(samples); }) {
        if (setup.source) {
            sampler_.emplace(std::move(setup), reporter_.inbox, *outbox_);
            sampling_ = start_worker(*sampler_, sampler_->inbox(), *outbox_);
        }
        reporting_ = start_worker(reporter_, reporter_.inbox, *outbox_);
    }

    ~ThreadedBackend() override { resolver_->look_up({}); }

    [[nodiscard]] int fd() const override { return outbox_->fd(); }
    std::vector<Update> updates() override { return outbox_->take(); }

    void send(Request request) override {
        std::visit([this](auto& each) { route(std::move(each)); }, request);
    }

private:
    void route(request::LookUp request) { resolver_->look_up(std::move(request.addresses)); }

    template <typename Request>
    void route(Request request) {
        if constexpr (!std::is_constructible_v<Sampler::Order, Request>)
            reporter_.inbox.post(std::move(request));
        else if (sampler_)
            sampler_->inbox().post(std::move(request));
    }

    std::shared_ptr<Outbox> outbox_ = std::make_shared<Outbox>();
    std::shared_ptr<Resolver> resolver_ = std::make_shared<Resolver>(outbox_);
    Reporter reporter_;
    std::optional<Sampler> sampler_;
    std::jthread sampling_, reporting_;
};

} // namespace

std::unique_ptr<Backend> open_backend(BackendSetup setup) {
    return std::make_unique<ThreadedBackend>(std::move(setup));
}

} // namespace weir::tui
