#include "user/ipc/server.hpp"

#include <algorithm>
#include <vector>

#include <poll.h>
#include <sys/socket.h>

#include "user/ipc/wire.hpp"

namespace weir::ipc {
namespace {

constexpr auto request_time_limit = std::chrono::seconds(2);

/// How many of the latest samples lie mostly within the last `milliseconds`.
std::uint64_t samples_within(const std::deque<SamplePtr>& samples, std::uint64_t milliseconds) {
    const double wanted = static_cast<double>(milliseconds) / 1000;
    double covered = 0;
    std::uint64_t count = 0;
    for (auto sample = samples.rbegin(); sample != samples.rend() && wanted > 0; ++sample) {
        const double length = to_seconds((*sample)->length);
        if (count > 0 && covered + length / 2 > wanted)
            break;
        covered += length;
        ++count;
    }
    return count;
}

void turn_away(const Fd& socket) {
    std::string greeting;
    Encoder::add(Greeting{.replayed = no_room}, greeting);
    send(socket.get(), greeting.data(), greeting.size(), MSG_NOSIGNAL);
}

} // namespace

/// One viewer's connection. Its functions return false if it is to be closed.
struct SampleServer::Viewer {
    Fd socket;
    SteadyTime accepted = std::chrono::steady_clock::now();
    Request request;
    std::size_t received = 0;

    std::uint64_t position = 0;
    Encoder encoder;
    std::string output;
    std::size_t sent = 0;

    [[nodiscard]] bool has_asked() const { return received == sizeof request; }

    [[nodiscard]] pollfd interest() const {
        if (!has_asked())
            return {socket.get(), POLLIN, 0};
        return {socket.get(), static_cast<short>(output.empty() ? 0 : POLLOUT), 0};
    }

    bool serve(short events, const Published& published) {
        if ((events & (POLLHUP | POLLERR)) != 0)
            return false;
        if (!has_asked() && !read_request(published))
            return false;
        return !has_asked() || send_samples(published);
    }

    bool read_request(const Published& published) {
        const ssize_t count = recv(socket.get(), reinterpret_cast<char*>(&request) + received,
                                   sizeof request - received, 0);
        if (count == 0 || (count < 0 && errno != EAGAIN))
            return false;
        received += std::max<ssize_t>(count, 0);
        if (!has_asked())
            return std::chrono::steady_clock::now() - accepted < request_time_limit;
        if (request.magic != ipc::magic)
            return false;

        // A viewer of another version is greeted too, so that it can say what is wrong.
        const std::uint64_t replayed = samples_within(published.samples, request.replay_ms);
        Encoder::add(Greeting{.replayed = replayed}, output);
        position = published.end - replayed;
        return flush() && request.version == ipc::version;
    }

    bool send_samples(const Published& published) {
        const std::uint64_t oldest = published.end - published.samples.size();
        if (position < oldest || !flush())
            return false;
        while (output.empty() && position < published.end) {
            encoder.add(*published.samples[position++ - oldest], output);
            if (!flush())
                return false;
        }
        return true;
    }

    bool flush() {
        while (sent < output.size()) {
            const ssize_t count =
                send(socket.get(), output.data() + sent, output.size() - sent, MSG_NOSIGNAL);
            if (count < 0)
                return errno == EAGAIN;
            sent += count;
        }
        std::string().swap(output);
        sent = 0;
        return true;
    }
};

SampleServer::SampleServer(const std::string& path)
    : listener_(path), thread_([this] { serve(); }) {}

SampleServer::~SampleServer() {
    keeping_ = {}; // This waits for the job.
    mail_.post({recent_.samples(), end_, true});
    thread_.join();
}

void SampleServer::publish(SamplePtr sample) {
    keeping_.start(std::move(sample), [this](SamplePtr own) {
        recent_.add(std::move(own));
        mail_.post({recent_.samples(), ++end_}, [](const Published&) { return true; });
    });
}

// This thread needs no timer, since each second's sample wakes it.
void SampleServer::serve() {
    std::vector<Viewer> viewers;
    bool accepting = true;
    for (Published now; !now.closing;) {
        std::vector<pollfd> watched{{mail_.fd(), POLLIN, 0},
                                    {accepting ? listener_.fd() : -1, POLLIN, 0}};
        for (const Viewer& viewer : viewers)
            watched.push_back(viewer.interest());
        poll(watched.data(), watched.size(), -1);
        for (Published& latest : mail_.take())
            now = std::move(latest);

        for (std::size_t i = 0; i < viewers.size(); ++i)
            if (!viewers[i].serve(watched[2 + i].revents, now))
                viewers[i].socket = Fd();
        std::erase_if(viewers, [](const Viewer& viewer) { return !viewer.socket; });

        Fd socket(accept4(listener_.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
        accepting = socket || errno == EAGAIN; // Else, with no descriptors, it would spin.
        if (!socket)
            continue;
        // Connections that never send a request must not keep real viewers out.
        const auto silent = std::find_if(viewers.begin(), viewers.end(),
                                         [](const Viewer& viewer) { return !viewer.has_asked(); });
        if (viewers.size() == max_viewers && silent != viewers.end())
            viewers.erase(silent);
        if (viewers.size() < max_viewers)
            viewers.push_back({std::move(socket)});
        else
            turn_away(socket);
    }
}

} // namespace weir::ipc
