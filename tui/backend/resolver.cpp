#include "tui/backend/resolver.hpp"

#include <cstring>
#include <set>
#include <thread>

#include <netdb.h>
#include <netinet/in.h>

namespace weir::tui {
namespace {

constexpr std::size_t most_queries = 4;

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

} // namespace

struct Resolver::Queue {
    std::shared_ptr<Outbox> outbox;
    std::mutex mutex;
    std::vector<Address> waiting;
    std::set<Address> asked;
    std::size_t threads = 0;

    void serve() {
        std::unique_lock lock(mutex);
        while (!waiting.empty()) {
            const Address address = waiting.front();
            waiting.erase(waiting.begin());
            if (!asked.insert(address).second)
                continue;
            lock.unlock();
            outbox->post(HostName{address, reverse_dns(address)});
            lock.lock();
            asked.erase(address);
        }
        --threads;
    }
};

Resolver::Resolver(std::shared_ptr<Outbox> outbox) : queue_(std::make_shared<Queue>()) {
    queue_->outbox = std::move(outbox);
}

Resolver::~Resolver() {
    const std::lock_guard lock(queue_->mutex);
    queue_->waiting.clear();
}

void Resolver::look_up(std::vector<Address> addresses) {
    const std::lock_guard lock(queue_->mutex);
    queue_->waiting = std::move(addresses);
    for (; queue_->threads < std::min(queue_->waiting.size(), most_queries); ++queue_->threads)
        std::thread([queue = queue_] { queue->serve(); }).detach();
}

} // namespace weir::tui
