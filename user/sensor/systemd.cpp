#include "user/sensor/systemd.hpp"

#include <cstddef>
#include <cstdlib>

#include <sys/socket.h>
#include <sys/un.h>

#include "user/common/fd.hpp"

namespace weir::sensor {

void tell_systemd(std::string_view state) {
    const char* path = secure_getenv("NOTIFY_SOCKET");
    if (path == nullptr)
        return;
    sockaddr_un address{.sun_family = AF_UNIX};
    const std::size_t length =
        std::string_view(path).copy(address.sun_path, sizeof address.sun_path);
    if (address.sun_path[0] == '@') // An abstract socket.
        address.sun_path[0] = '\0';
    const Fd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sendto(sender.get(), state.data(), state.size(), MSG_NOSIGNAL,
           reinterpret_cast<const sockaddr*>(&address), offsetof(sockaddr_un, sun_path) + length);
}

} // namespace weir::sensor
