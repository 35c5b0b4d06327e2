#include "tests/tools/scenes/oracles.hpp"

#include <fstream>
#include <set>
#include <sstream>
#include <tuple>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fmt/format.h>

#include "filters/front/libpcap.hpp"
#include "tests/tools/scenes/memory_file.hpp"

namespace weir::scenes {
namespace {

/// Nothing if the command succeeds, and else its standard error.
std::string complaint_of(std::vector<std::string> words) {
    std::vector<char*> arguments;
    for (std::string& word : words)
        arguments.push_back(word.data());
    arguments.push_back(nullptr);

    const MemoryFile errors;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, errors.path().c_str(), O_WRONLY, 0);
    pid_t child = 0;
    const int failure =
        posix_spawnp(&child, arguments.front(), &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    int status = 0;
    if (failure != 0 || waitpid(child, &status, 0) != child)
        return "cannot run " + words.front();
    if (status == 0)
        return "";
    std::ostringstream text;
    text << words.front() << " failed: " << std::ifstream(errors.path()).rdbuf();
    return text.str();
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
    static const bool can = complaint_of({"unshare", "--net", "true"}).empty();
    return can;
}

std::string nft_complaint(const std::string& rules) {
    const MemoryFile ruleset;
    ruleset.append("table inet weir {\nchain in {\ntype filter hook input priority 0;\n" + rules +
                   "\n}\n}\n");
    return complaint_of({"unshare", "--net", "nft", "-c", "-f", ruleset.path()});
}

std::string bird_complaint(const std::string& routes, int ip_version) {
    const MemoryFile config;
    config.append(fmt::format(
        "router id 192.0.2.1;\nflow{0} table flows;\nprotocol static {{\nflow{0};\n{1}\n}}\n",
        ip_version, routes));
    return complaint_of({"bird", "-p", "-c", config.path()});
}

} // namespace weir::scenes
