// Asks the kernel a question over netlink, or listens for its announcements.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>

#include "user/common/error.hpp"

namespace weir::source {

using NetlinkSocket = std::shared_ptr<nl_sock>;

/// Throws SystemError.
inline NetlinkSocket open_netlink(int protocol, int groups = 0) {
    constexpr std::size_t largest_reply = 32768; // The kernel never sends more at once.
    NetlinkSocket socket(nl_socket_alloc(), nl_socket_free);
    if (!socket)
        throw std::bad_alloc();
    nl_join_groups(socket.get(), groups);
    nl_socket_disable_auto_ack(socket.get());
    nl_socket_set_msg_buf_size(socket.get(), largest_reply);
    if (nl_connect(socket.get(), protocol) != 0)
        throw SystemError("cannot open a netlink socket");
    return socket;
}

/// The attribute of that type inside `outer`. Null if either is absent.
inline const nlattr* nested(const nlattr* outer, int type) {
    return outer != nullptr
               ? nla_find(static_cast<const nlattr*>(nla_data(outer)), nla_len(outer), type)
               : nullptr;
}

/// One reply: its fixed header, and its attributes by type.
template <typename Header>
struct Reply {
    const Header* header = nullptr;
    std::array<nlattr*, 64> attributes{};

    [[nodiscard]] std::uint32_t number(int type) const {
        return attributes[type] != nullptr ? nla_get_u32(attributes[type]) : 0;
    }
    [[nodiscard]] std::string bytes(int type) const {
        const nlattr* found = attributes[type];
        if (found == nullptr)
            return {};
        return {static_cast<const char*>(nla_data(found)),
                static_cast<std::size_t>(nla_len(found))};
    }
};

template <typename Header>
using Visitor = std::function<void(const Reply<Header>&)>;

template <typename Header, nl_cb_action Next>
int visit_reply(nl_msg* message, void* visitor) {
    nlmsghdr* const header = nlmsg_hdr(message);
    Reply<Header> reply{static_cast<const Header*>(nlmsg_data(header))};
    if (nlmsg_parse(header, sizeof(Header), reply.attributes.data(), reply.attributes.size() - 1,
                    nullptr) == 0)
        (*static_cast<Visitor<Header>*>(visitor))(reply);
    return Next;
}

using AddAttributes = std::function<void(nl_msg*)>;

/// `flags` is NLM_F_DUMP for everything of the type, or 0 for the one that `describe` names.
/// Returns 0, or the errno of the failure.
template <typename Header>
int ask_over(nl_sock* socket, std::uint16_t type, auto question, Visitor<Header> visitor,
             std::uint16_t flags, const AddAttributes& describe) {
    const std::unique_ptr<nl_msg, decltype(&nlmsg_free)> request(nlmsg_alloc_simple(type, flags),
                                                                 nlmsg_free);
    if (!request)
        throw std::bad_alloc();
    nlmsg_append(request.get(), &question, sizeof question, NLMSG_ALIGNTO);
    if (describe)
        describe(request.get());

    int refusal = 0;
    const auto keep_refusal = [](sockaddr_nl*, nlmsgerr* answer, void* kept) -> int {
        *static_cast<int*>(kept) = -answer->error;
        return NL_STOP;
    };
    nl_socket_modify_err_cb(socket, NL_CB_CUSTOM, keep_refusal, &refusal);
    // Connection tracking marks its single reply as one of many, so libnl would wait for more.
    const auto visit =
        flags == NLM_F_DUMP ? visit_reply<Header, NL_OK> : visit_reply<Header, NL_STOP>;
    nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, visit, &visitor);
    const int status = nl_send_auto(socket, request.get()) < 0 ? -1 : nl_recvmsgs_default(socket);
    // A dump is interrupted if its list changes meanwhile. A notice of that change then follows.
    if (status >= 0 || status == -NLE_DUMP_INTR)
        return 0;
    return refusal != 0 ? refusal : errno;
}

/// As ask_over(), on a socket of its own. Throws SystemError, unless an interface has vanished.
template <typename Header>
void ask_kernel(int protocol, std::uint16_t type, const auto& question, Visitor<Header> visitor,
                std::uint16_t flags = NLM_F_DUMP, const AddAttributes& describe = {}) {
    const int code = ask_over<Header>(open_netlink(protocol).get(), type, question,
                                      std::move(visitor), flags, describe);
    if (code != 0 && code != ENODEV)
        throw SystemError(protocol == NETLINK_ROUTE ? "cannot ask the kernel about interfaces"
                                                    : "cannot ask the kernel about sockets",
                          code);
}

/// Readable when the kernel has announced a change to some multicast groups.
class NetlinkWatch {
public:
    /// Throws SystemError.
    NetlinkWatch(int protocol, int groups) : socket_(open_netlink(protocol, groups)) {
        nl_socket_set_nonblocking(socket_.get());
    }

    [[nodiscard]] int fd() const { return nl_socket_get_fd(socket_.get()); }

    /// Returns whether anything was announced since the last call.
    bool clear() {
        // The notices are only a cue to look again, so losing some (ENOBUFS) does no harm.
        bool any = false;
        for (char ignored = 0; recv(fd(), &ignored, sizeof ignored, 0) > 0 || errno == ENOBUFS;)
            any = true;
        return any;
    }

private:
    NetlinkSocket socket_;
};

} // namespace weir::source
