#include "user/exporter/metrics_server.hpp"

#include <deque>
#include <thread>

#include <fcntl.h>
#include <microhttpd.h>
#include <zlib.h>

#include "user/common/error.hpp"
#include "user/common/signals.hpp"
#include "user/common/time.hpp"
#include "user/exporter/host_port.hpp"

namespace weir::exporter {
namespace {

constexpr unsigned most_connections = 32;
constexpr std::size_t memory_per_connection = 8192; ///< The request's headers must fit in it.
constexpr auto longest_connection = std::chrono::seconds(30);

/// Leaves `text` alone if it returns false.
bool gzip(std::string& text) {
    constexpr int gzip_header = 16, memory_level = 8;
    std::string packed(text.size(), '\0');
    z_stream stream{.next_in = reinterpret_cast<Bytef*>(text.data()),
                    .avail_in = static_cast<uInt>(text.size()),
                    .next_out = reinterpret_cast<Bytef*>(packed.data()),
                    .avail_out = static_cast<uInt>(packed.size())};
    const bool done =
        deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + gzip_header,
                     memory_level, Z_DEFAULT_STRATEGY) == Z_OK &&
        deflate(&stream, Z_FINISH) == Z_STREAM_END;
    if (done)
        text.assign(packed, 0, stream.total_out);
    deflateEnd(&stream);
    return done;
}

MHD_Result reply(MHD_Connection* connection, unsigned status, const char* header, const char* value,
                 std::string body = {}) {
    const char* const accepted =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Accept-Encoding");
    const bool packed = accepted != nullptr &&
                        std::string_view(accepted).find("gzip") != std::string_view::npos &&
                        gzip(body);
    MHD_Response* const response =
        MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_MUST_COPY);
    if (response == nullptr)
        return MHD_NO;
    MHD_add_response_header(response, "Connection", "close");
    MHD_add_response_header(response, header, value);
    if (packed)
        MHD_add_response_header(response, "Content-Encoding", "gzip");
    const MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

} // namespace

/// libmicrohttpd's limits would let stuck clients lock Prometheus out: it refuses the newest
/// client, and times out only silent ones. So this class closes the oldest connection instead.
class MetricsServer::Daemon {
public:
    Daemon(MetricsServer& owner, const HostPort& address) : listener_(address.listen_tcp()) {
        // The library closes the descriptor that it is given.
        if (const int copy = fcntl(listener_.get(), F_DUPFD_CLOEXEC, 0); copy >= 0)
            // clang-format off
            daemon_.reset(MHD_start_daemon(MHD_USE_EPOLL, 0, nullptr, nullptr, answer, &owner,
                MHD_OPTION_LISTEN_SOCKET, copy,
                MHD_OPTION_CONNECTION_LIMIT, most_connections + 1,
                MHD_OPTION_CONNECTION_MEMORY_LIMIT, memory_per_connection,
                MHD_OPTION_NOTIFY_CONNECTION, track, this,
                MHD_OPTION_STRICT_FOR_CLIENT, -1, // From 1.0 on, it would demand a Host header.
                MHD_OPTION_END));
        // clang-format on
        if (!daemon_)
            throw SystemError("cannot serve metrics");
        thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
    }

private:
    struct Client {
        int socket;
        SteadyTime deadline;
    };

    static MHD_Result answer(void* owner, MHD_Connection* connection, const char* path,
                             const char* method, const char* /*version*/, const char* /*body*/,
                             std::size_t* /*body_size*/, void** /*state*/) try {
        using namespace std::string_view_literals;
        if (method != "GET"sv && method != "HEAD"sv)
            return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Allow", "GET, HEAD");
        if (path != "/metrics"sv)
            return reply(connection, MHD_HTTP_NOT_FOUND, "Content-Type", "text/plain",
                         "weir's metrics are at /metrics\n");
        return reply(connection, MHD_HTTP_OK, "Content-Type",
                     "text/plain; version=0.0.4; charset=utf-8",
                     static_cast<MetricsServer*>(owner)->snapshot().text());
    } catch (const std::exception&) {
        return MHD_NO; // It must not unwind through C.
    }

    static void track(void* self, MHD_Connection* connection, void** /*state*/,
                      MHD_ConnectionNotificationCode change) {
        std::deque<Client>& clients = static_cast<Daemon*>(self)->clients_;
        const int socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        if (change == MHD_CONNECTION_NOTIFY_STARTED)
            clients.push_back({socket, std::chrono::steady_clock::now() + longest_connection});
        else
            std::erase_if(clients,
                          [socket](const Client& client) { return client.socket == socket; });
    }

    void serve(const std::stop_token& stop) {
        leave_signals_to_others();
        const std::stop_callback wake(stop, [this] { shutdown(listener_.get(), SHUT_RDWR); });
        while (!stop.stop_requested()) {
            MHD_run_wait(daemon_.get(), clients_.empty() ? -1 : 1000);
            if (clients_.empty()) // Do not spin if accept() keeps failing for lack of descriptors.
                std::this_thread::sleep_for(std::chrono::milliseconds(10));
            for (const SteadyTime now = std::chrono::steady_clock::now();
                 clients_.size() > most_connections ||
                 (!clients_.empty() && now > clients_.front().deadline);
                 clients_.pop_front())
                shutdown(clients_.front().socket, SHUT_RDWR);
        }
    }

    Fd listener_;
    std::deque<Client> clients_; ///< Oldest first.
    std::unique_ptr<MHD_Daemon, decltype(&MHD_stop_daemon)> daemon_{nullptr, MHD_stop_daemon};
    std::jthread thread_;
};

MetricsServer::MetricsServer(std::string_view address)
    : daemon_(std::make_unique<Daemon>(*this, HostPort::parse(address, "--metrics"))) {}

MetricsServer::~MetricsServer() = default;

} // namespace weir::exporter
