#include "user/exporter/host_port.hpp"

#include <functional>
#include <memory>

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "user/common/error.hpp"
#include "user/common/text.hpp"

namespace weir::exporter {
namespace {

/// A socket for the first of the host's addresses that `use` accepts.
Fd first_socket(const std::string& host, std::uint16_t port, int type, const std::string& action,
                const std::function<bool(int, const addrinfo&)>& use) {
    const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = type};
    addrinfo* first = nullptr;
    if (const int code = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &first))
        throw Error(fmt::format("{}: {}", action, gai_strerror(code)));
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);

    int cause = 0;
    for (const addrinfo* address = first; address != nullptr; address = address->ai_next) {
        Fd fd(socket(address->ai_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
        if (fd && use(fd.get(), *address))
            return fd;
        cause = errno;
    }
    throw SystemError(action, cause);
}

bool bind_and_listen(int fd, const addrinfo& address) {
    const int on = 1;
    const int off = 0;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (address.ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    return bind(fd, address.ai_addr, address.ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0;
}

} // namespace

HostPort HostPort::parse(std::string_view text, std::string_view option) {
    const std::size_t colon = text.rfind(':');
    std::string_view host = text.substr(0, colon);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    if (bracketed)
        host = host.substr(1, host.size() - 2);

    const std::string_view digits = colon == std::string_view::npos ? "" : text.substr(colon + 1);
    const std::uint16_t port = parse_integer<std::uint16_t>(digits).value_or(0);
    if (port == 0 || host.find_first_of(bracketed ? "[]/ " : "[]/ :") != std::string_view::npos)
        throw UsageError(fmt::format("{} '{}': expected HOST:PORT or [IPV6]:PORT, with a port from "
                                     "1 to 65535",
                                     option, text));
    return {std::string(host), port};
}

std::string HostPort::text() const {
    return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                               : fmt::format("[{}]:{}", host, port);
}

Fd HostPort::listen_tcp() const {
    const bool has_ipv6 = static_cast<bool>(Fd(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)));
    const std::string everywhere = has_ipv6 ? "::" : "0.0.0.0";
    return first_socket(host.empty() ? everywhere : host, port, SOCK_STREAM,
                        "cannot listen on " + text(), bind_and_listen);
}

Fd HostPort::connect_udp() const {
    return first_socket(host, port, SOCK_DGRAM, "cannot send to " + text(),
                        [](int fd, const addrinfo& address) {
                            return connect(fd, address.ai_addr, address.ai_addrlen) == 0;
                        });
}

} // namespace weir::exporter
