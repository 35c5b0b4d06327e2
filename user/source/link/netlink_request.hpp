// Asks the kernel a question over netlink, or listens for its announcements.
#pragma once

#include <array>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <libmnl/libmnl.h>

#include "user/common/error.hpp"

namespace weir::source {

inline std::shared_ptr<mnl_socket> open_netlink(int protocol, int flags, unsigned groups) {
    mnl_socket* opened = mnl_socket_open2(protocol, SOCK_CLOEXEC | flags);
    if (opened == nullptr)
        throw SystemError("cannot open a netlink socket");
    std::shared_ptr<mnl_socket> socket(opened, &mnl_socket_close);
    if (mnl_socket_bind(opened, groups, MNL_SOCKET_AUTOPID) != 0)
        throw SystemError("cannot bind a netlink socket");
    return socket;
}

/// One reply: its fixed header, and its attributes by type.
template <typename Header>
struct Reply {
    const Header* header = nullptr;
    std::array<const nlattr*, 64> attributes{};

    [[nodiscard]] std::uint32_t number(int type) const {
        return attributes[type] != nullptr ? mnl_attr_get_u32(attributes[type]) : 0;
    }
    [[nodiscard]] std::string bytes(int type) const {
        const nlattr* found = attributes[type];
        if (found == nullptr)
            return {};
        return {static_cast<const char*>(mnl_attr_get_payload(found)),
                mnl_attr_get_payload_len(found)};
    }
};

template <typename Header>
using Visitor = std::function<void(const Reply<Header>&)>;

template <typename Header>
int visit_reply(const nlmsghdr* message, void* visitor) {
    Reply<Header> reply{static_cast<const Header*>(mnl_nlmsg_get_payload(message))};
    const auto keep = [](const nlattr* attribute, void* data) -> int {
        auto& attributes = static_cast<Reply<Header>*>(data)->attributes;
        if (mnl_attr_get_type(attribute) < attributes.size())
            attributes[mnl_attr_get_type(attribute)] = attribute;
        return MNL_CB_OK;
    };
    mnl_attr_parse(message, sizeof(Header), keep, &reply);
    (*static_cast<Visitor<Header>*>(visitor))(reply);
    return MNL_CB_OK;
}

using AddAttributes = std::function<void(nlmsghdr*)>;

/// `flags` is NLM_F_DUMP for everything of the type, or NLM_F_ACK for the one that is described.
template <typename Header>
void ask_kernel(int protocol, std::uint16_t type, const auto& question, Visitor<Header> visitor,
                std::uint16_t flags = NLM_F_DUMP, const AddAttributes& describe = {}) {
    std::vector<char> buffer(32768);
    nlmsghdr* request = mnl_nlmsg_put_header(buffer.data());
    request->nlmsg_type = type;
    request->nlmsg_flags = NLM_F_REQUEST | flags;
    std::memcpy(mnl_nlmsg_put_extra_header(request, sizeof question), &question, sizeof question);
    if (describe)
        describe(request);

    const auto socket = open_netlink(protocol, 0, 0);
    ssize_t status = mnl_socket_sendto(socket.get(), request, request->nlmsg_len);
    while (status > 0) {
        status = mnl_socket_recvfrom(socket.get(), buffer.data(), buffer.size());
        if (status > 0)
            status = mnl_cb_run(buffer.data(), status, 0, 0, visit_reply<Header>, &visitor);
    }
    // EINTR: the list changed while it was read, and a notice of that change follows.
    if (status < 0 && errno != ENODEV && errno != EINTR)
        throw SystemError(protocol == NETLINK_ROUTE ? "cannot ask the kernel about interfaces"
                                                    : "cannot ask the kernel about sockets");
}

/// Readable when the kernel has announced a change to some multicast groups.
class NetlinkWatch {
public:
    /// Throws SystemError.
    NetlinkWatch(int protocol, unsigned groups)
        : socket_(open_netlink(protocol, SOCK_NONBLOCK, groups)) {}

    [[nodiscard]] int fd() const { return mnl_socket_get_fd(socket_.get()); }

    /// Returns whether anything was announced since the last call.
    bool clear() {
        // The notices are only a cue to look again, so losing some (ENOBUFS) does no harm.
        bool any = false;
        for (char ignored = 0; recv(fd(), &ignored, sizeof ignored, 0) > 0 || errno == ENOBUFS;)
            any = true;
        return any;
    }

private:
    std::shared_ptr<mnl_socket> socket_;
};

} // namespace weir::source
