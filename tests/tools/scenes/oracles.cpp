#include "tests/tools/scenes/oracles.hpp"

#include <fstream>
#include <future>
#include <set>
#include <sstream>
#include <tuple>

#include <fcntl.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "filters/front/libpcap.hpp"
#include "tests/tools/scenes/memory_file.hpp"

namespace weir::scenes {
namespace {

/// What the command prints. Throws Error with that if the command fails.
std::string output_of(std::vector<std::string> words) {
    std::vector<char*> arguments;
    for (std::string& word : words)
        arguments.push_back(word.data());
    arguments.push_back(nullptr);

    const MemoryFile output;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.path().c_str(), O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t child = 0;
    const int failure =
        posix_spawnp(&child, arguments.front(), &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    int status = 0;
    if (failure != 0 || waitpid(child, &status, 0) != child)
        throw Error("cannot run " + words.front());
    std::ostringstream text;
    text << std::ifstream(output.path()).rdbuf();
    if (status != 0)
        throw Error(words.front() + " failed: " + text.str());
    return text.str();
}

/// Runs the job on a thread that has a network namespace to itself. Throws what the job throws.
auto in_new_namespace(const auto& job) {
    return std::async(std::launch::async,
                      [&] {
                          if (unshare(CLONE_NEWNET) != 0)
                              throw SystemError("cannot make a network namespace");
                          return job();
                      })
        .get();
}

/// The whole frame, as the kernel takes it: with no tag, and with a right checksum.
std::vector<std::uint8_t> whole_frame(Packet packet) {
    packet.tags = {};
    const Frame start = frame_of(packet);
    std::vector<std::uint8_t> frame(start.bytes.begin(), start.bytes.end());
    frame.resize(start.length);
    if (is_v6(packet.to.host))
        return frame;
    std::uint32_t sum = 0;
    for (int at = 0; at < (frame[ETH_HLEN] & 15) * 4; at += 2)
        sum += frame[ETH_HLEN + at] << 8 | frame[ETH_HLEN + at + 1];
    sum = 0xffff - sum % 0xffff;
    frame[ETH_HLEN + 10] = sum >> 8;
    frame[ETH_HLEN + 11] = sum & 0xff;
    return frame;
}

void send_frames(const Packets& packets) {
    const Fd sender(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0));
    const int bypass = 1; // The device's queue is not ready until the kernel has seen its carrier.
    setsockopt(sender.get(), SOL_PACKET, PACKET_QDISC_BYPASS, &bypass, sizeof bypass);
    const auto device = static_cast<int>(if_nametoindex("tx0"));
    for (const Packet& packet : packets) {
        const std::vector<std::uint8_t> frame = whole_frame(packet);
        const sockaddr_ll to{.sll_family = AF_PACKET,
                             .sll_protocol = htons(is_v6(packet.to.host) ? ETH_P_IPV6 : ETH_P_IP),
                             .sll_ifindex = device};
        if (sendto(sender.get(), frame.data(), frame.size(), 0,
                   reinterpret_cast<const sockaddr*>(&to), sizeof to) < 0)
            throw SystemError("cannot send a frame");
    }
}

double conversations_in(const Packets& packets) {
    std::set<std::tuple<Host, int, Host, int, int>> flows;
    for (const Packet& each : packets)
        flows.emplace(each.from.host, each.from.port, each.to.host, each.to.port, each.protocol);
    return double(flows.size());
}

} // namespace

Packets matching(const Packets& packets, const std::string& expression) {
    const std::unique_ptr<pcap_t, void (*)(pcap_t*)> pcap(pcap_open_dead(DLT_EN10MB, 262144),
                                                          pcap_close);
    bpf_program program{};
    if (pcap_compile(pcap.get(), &program, expression.c_str(), 1, 0) != 0)
        throw Error(expression + ": " + pcap_geterr(pcap.get()));
    Packets accepted;
    for (const Packet& packet : packets) {
        const Frame frame = frame_of(packet);
        const pcap_pkthdr header{.caplen = frame.captured, .len = frame.length};
        if (pcap_offline_filter(&program, &header, frame.bytes.data()) != 0)
            accepted += packet;
    }
    pcap_freecode(&program);
    return accepted;
}

double collateral_of(const std::string& expression, const Network& target, const Packets& honest) {
    const Packets hit = matching(honest, expression);
    if (hit.empty())
        return 0;
    const Packets inbound = matching(honest, "dst net " + target.text());
    return std::max(conversations_in(hit) / conversations_in(inbound),
                    double(bytes_of(hit)) / double(bytes_of(inbound)));
}

bool can_ask_nft() {
    static const bool can =
        std::async(std::launch::async, [] { return unshare(CLONE_NEWNET) == 0; }).get();
    return can;
}

Counter dropped_by_nft(const std::string& script, const Network& target, const Packets& packets) {
    const MemoryFile file, network;
    file.append(script);
    network.append(
        "link add tx0 mtu 9000 type veth peer name rx0 mtu 9000 address 02:00:00:00:00:02\n"
        "link set rx0 addrgenmode none up\n"
        "link set tx0 addrgenmode none up\n"
        "link set lo up\n"
        "route add local " +
        target.text() + " dev lo\n");
    std::istringstream listing(in_new_namespace([&] {
        output_of({"ip", "-batch", network.path()});
        output_of({"nft", "-f", file.path()});
        send_frames(packets);
        return output_of({"nft", "list", "ruleset"});
    }));
    Counter sum{};
    std::string word;
    for (Counter rule{}; listing >> word;)
        if (word == "counter" && listing >> word >> rule.packets >> word >> rule.bytes)
            sum += rule;
    return sum;
}

std::string bird_complaint(const std::string& included) {
    const MemoryFile config;
    config.append("router id 192.0.2.1;\n" + included);
    try {
        output_of({"bird", "-p", "-c", config.path()});
        return "";
    } catch (const Error& complaint) {
        return complaint.what();
    }
}

} // namespace weir::scenes
