#include "user/attribution/owners/survey.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <unordered_set>

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "user/attribution/owners/cgroup_hooks.hpp"
#include "user/common/error.hpp"
#include "user/common/text.hpp"
#include "user/source/link/netlink.hpp"
#include "user/source/link/netlink_request.hpp"

namespace weir::attribution {
namespace {

namespace fs = std::filesystem;

/// Ignores errors, since a process may exit while its folder is being read.
void each_entry(const fs::path& folder, const auto& visit) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error))
        visit(entry->path());
}

ProcessPtr process_at(const fs::path& folder, std::uint32_t pid) {
    std::string name, line;
    std::getline(std::ifstream(folder / "comm"), name, '\0');
    if (name.size() < 2)
        return nullptr;
    name.pop_back();
    constexpr std::string_view unified = "0::";
    for (std::ifstream cgroups(folder / "cgroup"); std::getline(cgroups, line);)
        if (line.starts_with(unified))
            break;
    return std::make_shared<const Process>(Process{pid, printable(name), unit_of(line)});
}

bool is_router() {
    for (const char* path : {"/proc/sys/net/ipv4/ip_forward", //
                             "/proc/sys/net/ipv6/conf/all/forwarding"})
        if (std::ifstream(path).get() == '1')
            return true;
    return false;
}

flow_key flow_of(const inet_diag_msg& socket, std::uint8_t protocol) {
    const inet_diag_sockid& id = socket.id;
    flow_key flow{
        .sport = ntohs(id.idiag_sport), .dport = ntohs(id.idiag_dport), .proto = protocol};
    const bool is_mapped = socket.idiag_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(id.idiag_src);
    flow.family = socket.idiag_family == AF_INET || is_mapped ? FLOW_IPV4 : FLOW_IPV6;
    const std::size_t first = is_mapped ? 3 : 0, words = flow.family == FLOW_IPV4 ? 1 : 4;
    std::copy_n(id.idiag_src + first, words, flow.src);
    std::copy_n(id.idiag_dst + first, words, flow.dst);
    return flow;
}

void add_for_each_address(const OpenSocket& socket, bool is_v6_only,
                          const std::vector<source::InterfaceAddress>& addresses,
                          std::vector<OpenSocket>& sockets) {
    for (const source::InterfaceAddress& own : addresses) {
        if (own.address.is_v6() ? socket.flow.family != FLOW_IPV6 : is_v6_only)
            continue;
        flow_key& flow = sockets.emplace_back(socket).flow;
        flow.family = own.address.version;
        std::memcpy(flow.src, own.address.bytes.data(), sizeof flow.src);
    }
}

void add_sockets_of(const fs::path& folder, std::uint32_t pid, Holders& holders) {
    ProcessPtr process;
    each_entry(folder / "fd", [&](const fs::path& descriptor) {
        constexpr std::string_view prefix = "socket:[";
        std::error_code closed;
        const std::string target = fs::read_symlink(descriptor, closed);
        if (!target.starts_with(prefix))
            return;
        process = process ? process : process_at(folder, pid);
        const auto [entry, is_new] =
            holders.try_emplace(std::strtoull(&target[prefix.size()], nullptr, 10), process);
        if (!is_new && entry->second != process)
            entry->second = nullptr;
    });
}

/// Covers only the processes whose descriptors weir is allowed to read.
Holders survey_holders() {
    Holders holders;
    std::unordered_set<std::uint32_t> visited;
    const auto visit = [&](const fs::path& folder) {
        const std::uint32_t pid = std::strtoul(folder.filename().c_str(), nullptr, 10);
        if (pid != 0 && visited.insert(pid).second)
            add_sockets_of(folder, pid, holders);
    };
    each_entry("/proc", visit);
    // This second pass finds the children that were forked during the first. Without it, a parent
    // would seem to be the only holder of a socket that it has left to such a child.
    each_entry("/proc", visit);
    return holders;
}

/// TCP's connections and UDP's sockets in this network namespace. One that is bound to every
/// address is there once for each. Throws SystemError.
std::vector<OpenSocket> survey_sockets() {
    // A router's NAT may give a forwarded flow the very port that a socket is bound to.
    const bool wants_unconnected = !is_router();
    const std::vector<source::InterfaceAddress> addresses =
        source::addresses_of(source::any_interface);
    std::vector<OpenSocket> sockets;
    for (const std::uint8_t protocol : {IPPROTO_TCP, IPPROTO_UDP}) {
        const source::Visitor<inet_diag_msg> add = [&](const source::Reply<inet_diag_msg>& reply) {
            const OpenSocket socket{flow_of(*reply.header, protocol), reply.header->idiag_inode};
            if (socket.inode == 0 || (socket.flow.dport == 0 && !wants_unconnected))
                return;
            if (std::ranges::any_of(socket.flow.src, std::identity{}))
                sockets.push_back(socket);
            else
                add_for_each_address(socket, reply.bytes(INET_DIAG_SKV6ONLY) == "\1", addresses,
                                     sockets);
        };
        const std::uint32_t unwanted =
            protocol == IPPROTO_TCP ? 1U << TCP_LISTEN | 1U << TCP_TIME_WAIT | 1U << TCP_CLOSE : 0;
        for (const std::uint8_t family : {AF_INET, AF_INET6})
            source::ask_kernel(NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY,
                               inet_diag_req_v2{.sdiag_family = family,
                                                .sdiag_protocol = protocol,
                                                .idiag_states = ~unwanted & 0xfff},
                               add);
    }
    return sockets;
}

} // namespace

using std::chrono::steady_clock;

void Surveyor::ask(bool with_sockets) {
    constexpr std::chrono::milliseconds patience(50);
    if (const std::lock_guard lock(mutex_); steady_clock::now() < rested_)
        return;
    if (worker_.offer(with_sockets, 1))
        worker_.wait_until_idle(steady_clock::now() + patience);
}

std::optional<Survey> Surveyor::take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(made_, std::nullopt);
}

void Surveyor::make(bool with_sockets) {
    constexpr int rest_for_work = 50;
    const auto work_so_far = [] {
        timespec time{};
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
        return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
    };
    const Duration before = work_so_far();
    Survey survey{.began = steady_clock::now()};
    try {
        survey.holders = survey_holders();
        if (with_sockets) {
            doubt_recently_shared(survey.holders);
            survey.sockets = survey_sockets();
        }
    } catch (const std::exception& error) {
        survey.failure = reason_of(error);
    }
    const std::lock_guard lock(mutex_);
    rested_ = survey.began + rest_for_work * (work_so_far() - before);
    made_ = std::move(survey);
}

void Surveyor::doubt_recently_shared(Holders& holders) {
    const std::vector<std::uint64_t> shared_before = std::exchange(shared_, {});
    for (const auto& [inode, process] : holders)
        if (!process)
            shared_.push_back(inode);
    for (const std::uint64_t inode : shared_before)
        if (const auto holder = holders.find(inode); holder != holders.end())
            holder->second = nullptr;
}

} // namespace weir::attribution
