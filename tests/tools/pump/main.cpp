// weir-pump: varied packets, back to back, through an XDP or tc program.
#include <algorithm>
#include <future>
#include <iostream>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <net/if.h>
#include <sched.h>

#include "tests/tools/pump/lane.hpp"
#include "tests/tools/sink.hpp"
#include "user/common/error.hpp"

namespace weir::pump {
namespace {

constexpr std::string_view help = R"(usage: weir-pump (-i IFACE | -w FILE) [OPTION...] PATTERN

Plays a trace of the pattern, round and round, in test runs. Nothing is sent.

  -i IFACE       print "ready", then read counts from standard input, one to a line. For each,
                 give the trace's next packets to the interface's native XDP program, then print
                 how many it got and the CPU nanoseconds that they took. After a count, the word
                 "empty" gives the packets to a program that does nothing instead
  --tc           with -i, use the program at the ingress of tc; this needs Linux 6.6
  -w FILE        write one lap as a pcap file, with the first 128 bytes of each frame
  --trace N      the packets in a lap (8388608)
  --cpus N       with -i, share the flows and each count among the first N allowed CPUs (1)
  --follow       with -i, let no packet go to a program that has been replaced; slower
  --frames KIND  plain  60 bytes of IPv4; the default
                 vlan   64 bytes, with one tag
                 ipv6   80 bytes, in which A.B.C.D is 2001:db8::A.B.C.D
                 imix   60, 590 and 1514 bytes as 7 to 4 to 1, with random payload
                 dns    each UDP packet from port 53 is a DNS answer, for a flow's server
                 vxlan  110 bytes: a plain frame in a VXLAN tunnel

Ordinary flows are between 198.18.0.0/18 and 198.19.0.0/16, five of TCP to three of UDP.

  NUMBER    that many ordinary flows, equally busy, in random order
  campus    a million ordinary flows, whose shares fall as 1/rank
  new       another ordinary flow for each packet of the lap
  spoof     SYNs from random addresses of 10.0.0.0/8 to 198.18.7.7, port 80
  carpet    the same, to all of 198.18.4.0/22
  scatter   SYNs between random addresses of 16.0.0.0/4, and random ports
  worm      UDP from 198.18.3.9 to random addresses of 10.0.0.0/8, port 1434
  connections  whole connections of eight packets, to port 80 of 198.19.0.1 to 198.19.0.16. In a
            file, the round trips take 20 ms to the server and 1 ms to the client, and the answer
            takes 40 ms more. It has only plain frames

  echo 12000000 | weir-pump -i rx0 campus
)";

struct Arguments {
    std::string interface, file;
    Plan plan{.blank = blank_frame("plain")};
};

void set_option(Arguments& arguments, std::string_view name, std::string_view value) {
    if (name == "-i")
        arguments.interface = value;
    else if (name == "-w")
        arguments.file = value;
    else if (name == "--trace")
        arguments.plan.trace_length = parse_count(value);
    else if (name == "--cpus")
        arguments.plan.lanes = parse_count(value);
    else if (name == "--frames")
        arguments.plan.blank = blank_frame(value);
    else
        throw UsageError(fmt::format("there is no option {}; see --help", name));
}

Arguments parse_arguments(std::span<const std::string_view> words) {
    Arguments arguments;
    Plan& plan = arguments.plan;
    std::string_view pattern;
    for (auto word = words.begin(); word != words.end(); ++word) {
        if (*word == "--follow")
            plan.follows = true;
        else if (*word == "--tc")
            plan.at_tc = true;
        else if (!word->starts_with('-'))
            plan.pattern = parse_pattern(pattern = *word);
        else if (const auto name = *word; ++word != words.end())
            set_option(arguments, name, *word);
        else
            throw UsageError(fmt::format("{} needs a value", name));
    }
    if (arguments.file.empty() == arguments.interface.empty() || !plan.pattern)
        throw UsageError("give either -i or -w, and a pattern; see --help");
    if (!arguments.file.empty() && (plan.follows || plan.at_tc || plan.lanes > 1))
        throw UsageError("--follow, --tc and --cpus need -i");
    if (plan.at_tc && (plan.follows || plan.blank.kind == FRAMES_IMIX))
        throw UsageError("--follow and mixed sizes need XDP");
    if (pattern == numbered_pattern &&
        std::exchange(plan.blank.kind, FRAMES_NUMBERED) != FRAMES_PLAIN)
        throw UsageError("connections has only plain frames");
    return arguments;
}

void write_lap(const Plan& plan, const std::string& path) {
    const auto sink = traffic::open_capture(path, Time(std::chrono::seconds(1'800'000'000)),
                                            sizeof(traffic::Frame::head));
    Lane lane(plan, 0);
    for (std::uint32_t packet = 0; packet < plan.trace_length; ++packet)
        sink->put(std::chrono::microseconds(packet), lane.next_frame());
    sink->flush();
}

std::vector<int> first_cpus(unsigned count) {
    cpu_set_t allowed{};
    sched_getaffinity(0, sizeof allowed, &allowed);
    std::vector<int> cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE && cpus.size() < count; ++cpu)
        if (CPU_ISSET(cpu, &allowed))
            cpus.push_back(cpu);
    if (cpus.size() < count)
        throw UsageError(fmt::format("this process may use only {} CPUs", cpus.size()));
    return cpus;
}

/// Runs the job on a thread that stays on that CPU.
template <class Job>
auto on_cpu(int cpu, Job job) {
    return std::async(std::launch::async, [cpu, job] {
        cpu_set_t only{};
        CPU_SET(cpu, &only);
        if (sched_setaffinity(0, sizeof only, &only) != 0)
            throw SystemError("cannot keep to one CPU");
        return job();
    });
}

void play(std::span<Lane> lanes, std::span<const int> cpus, int index, std::string_view request) {
    constexpr std::string_view empty = " empty";
    const bool to_empty = request.ends_with(empty);
    request.remove_suffix(to_empty ? empty.size() : 0);
    const std::uint32_t packets = parse_count(request);
    const auto how = to_empty ? &Lane::play_to_empty : &Lane::play;

    std::uint64_t played = to_empty ? packets : 0, nanoseconds = 0;
    std::vector<std::future<std::uint64_t>> runs;
    for (std::size_t i = 0; i < lanes.size(); ++i) {
        const std::uint32_t share = (packets + i) / lanes.size();
        played -= lanes[i].played();
        runs.push_back(on_cpu(cpus[i], [=] { return (lanes[i].*how)(index, share); }));
    }
    for (std::size_t i = 0; i < lanes.size(); ++i) {
        nanoseconds += runs[i].get();
        played += lanes[i].played();
    }
    std::cout << played << ' ' << nanoseconds << std::endl;
}

void serve(const Plan& plan, const std::string& interface) {
    const int index = static_cast<int>(if_nametoindex(interface.c_str()));
    if (index == 0)
        throw SystemError("cannot find " + interface);
    const std::vector<int> cpus = first_cpus(plan.lanes);
    std::vector<Lane> lanes;
    for (unsigned number = 0; number < plan.lanes; ++number)
        lanes.emplace_back(plan, number);
    std::cout << "ready" << std::endl;
    for (std::string line; std::getline(std::cin, line);)
        play(lanes, cpus, index, line);
}

} // namespace
} // namespace weir::pump

int main(int argc, char** argv) try {
    using namespace weir::pump;
    const std::vector<std::string_view> words(argv + 1, argv + argc);
    if (std::ranges::count(words, "--help") != 0)
        fmt::print("{}", help);
    else if (const Arguments arguments = parse_arguments(words); arguments.file.empty())
        serve(arguments.plan, arguments.interface);
    else
        write_lap(arguments.plan, arguments.file);
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "weir-pump: %s\n", error.what());
    return dynamic_cast<const weir::UsageError*>(&error) != nullptr ? 2 : 1;
}
