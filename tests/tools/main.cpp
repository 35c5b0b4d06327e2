// weir-traffic: seeded traffic for tests, benchmarks and the demo.
#include <algorithm>
#include <charconv>
#include <csignal>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "tests/tools/sink.hpp"
#include "tests/tools/stream.hpp"
#include "user/common/error.hpp"

namespace weir::traffic {
namespace {

constexpr std::string_view help = R"(usage: weir-traffic (-w FILE | -i IFACE) [OPTION...] STREAM...

Merges the streams by time, then prints "N packets, B bytes" on standard error.

  -w FILE       write a pcap file; - is standard output
  -i IFACE      send, at full speed; all addresses must be in 198.18.0.0/15 or 2001:db8::/32
  -d TIME       the time over which a stream spreads its packets (10s)
  --pace        send or write each packet at its time
  --seed N      (1)
  --only in|out "out" is what goes from 198.18.0.0/16 to elsewhere
  --origin N    with -w, the Unix time of the start (1800000000)
  --snaplen N   with -w, the bytes kept of each frame (all)
  --anywhere    with -w, draw random addresses from 2^30 instead of 130,560

A STREAM is KIND or KIND:KEY=VALUE,... The kinds, with their keys and defaults:

  flows      packets=1000,flows=1,first=0,proto=udp,port=
             Packet i is in flow f = first + i % flows, which goes
               from 198.18.0.0 + f % 65536, port 10000 + f / 65536,
               to   198.19.0.1 + f % 250,   port (80 443 22 25 3306 53 123 9)[f % 8].
             proto=tcp sends ACKs; proto=mixed does so for the first five ports.
  new-flows  the same, with as many flows as packets
  heavy      flows=20,packets=1000*flows,size=1400,dst=198.19.254.251
             TCP from 198.19.254.1 + f % 250, port 443, to dst, port 50000 + f
  syn-flood  packets=1000000,dst=198.19.255.4,port=80,targets=1,repeats=1,options=0
             SYNs from random addresses to as many targets from dst on, each sent as often.
             options=1 gives them an MSS and a random sequence number, as clients have
  reflection packets=100000,dst=198.19.255.5,sport=123,reflectors=2000,size=482
             UDP from 198.19.208.1 + i % reflectors to random ports; by default NTP's monlist
  worm       packets=250000,src=198.19.255.3,port=445       SYNs to random addresses
  port-scan  ports=1000,src=198.19.255.1,dst=198.19.255.2,refused=0
             SYNs to port 1 and up; refused=1 adds the resets
  office     load=100,incidents=1,duration=
             Conversations between 198.18.0.0/16 and 198.19.0.0/16. In each minute 198.19.66.6
             scans 198.18.0.80 from second 4, and a download makes a spike from second 12.

All but office also take size=60 (at least the headers), start=0s, duration= or pps=, and ip=6,
which turns A.B.C.D into 2001:db8::A.B.C.D. No random address repeats until all have been used.

  weir-traffic -i tx0 flows:packets=2000000,flows=50000
  weir-traffic -w flood.pcap --anywhere syn-flood worm heavy port-scan
)";

struct Arguments {
    std::string file, interface;
    std::string_view only;
    std::vector<std::string_view> streams;
    StreamDefaults defaults;
    std::uint64_t origin = 1'800'000'000, snaplen = 262144;
    bool pace = false;
};

std::uint64_t number_argument(std::string_view text) {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end())
        throw UsageError(fmt::format("{} is not a number", text));
    return value;
}

void set_option(Arguments& arguments, std::string_view name, std::string_view value) {
    const auto duration = parse_duration(value);
    if (name == "-w")
        arguments.file = value;
    else if (name == "-i")
        arguments.interface = value;
    else if (name == "-d" && duration)
        arguments.defaults.duration = *duration;
    else if (name == "--seed")
        arguments.defaults.seed = number_argument(value);
    else if (name == "--only" && (value == "in" || value == "out"))
        arguments.only = value;
    else if (name == "--origin")
        arguments.origin = number_argument(value);
    else if (name == "--snaplen")
        arguments.snaplen = number_argument(value);
    else
        throw UsageError(fmt::format("cannot make sense of {} {}; see --help", name, value));
}

Arguments parse_arguments(std::span<const std::string_view> words) {
    Arguments arguments;
    for (auto word = words.begin(); word != words.end(); ++word) {
        if (*word == "--pace")
            arguments.pace = true;
        else if (*word == "--anywhere")
            arguments.defaults.anywhere = true;
        else if (!word->starts_with('-'))
            arguments.streams.push_back(*word);
        else if (const auto name = *word; ++word != words.end())
            set_option(arguments, name, *word);
        else
            throw UsageError(fmt::format("{} needs a value", name));
    }
    if (arguments.file.empty() == arguments.interface.empty() || arguments.streams.empty())
        throw UsageError("give either -w or -i, and a stream; see --help");
    return arguments;
}

Stream merged(const Arguments& arguments) {
    std::vector<Stream> streams;
    std::vector<std::optional<Packet>> heads;
    StreamDefaults defaults = arguments.defaults;
    for (const auto text : arguments.streams) {
        defaults.seed = scrambled(defaults.seed + 1);
        heads.push_back(streams.emplace_back(parse_stream(text, defaults))());
    }
    return [streams, heads]() mutable {
        const auto first = std::ranges::min_element(
            heads, {}, [](const auto& head) { return head ? head->time : Duration::max(); });
        return *first ? std::exchange(*first, streams[first - heads.begin()]()) : std::nullopt;
    };
}

volatile std::sig_atomic_t interrupted = 0;

/// Sleeps in whole milliseconds, so that a fast stream still goes in batches.
void wait_for_turn(SteadyTime turn, Sink& sink) {
    using namespace std::chrono_literals;
    while (interrupted == 0 && turn > std::chrono::steady_clock::now()) {
        sink.flush();
        std::this_thread::sleep_for(
            std::clamp<Duration>(turn - std::chrono::steady_clock::now(), 1ms, 100ms));
    }
}

void play(const Arguments& arguments) {
    const Stream next = merged(arguments);
    const bool on_link = !arguments.interface.empty();
    const auto sink =
        on_link ? open_link(arguments.interface)
                : open_capture(arguments.file, Time(std::chrono::seconds(arguments.origin)),
                               arguments.snaplen);
    const SteadyTime start = std::chrono::steady_clock::now();
    std::uint64_t packets = 0, bytes = 0;
    for (auto packet = next(); packet && interrupted == 0; packet = next()) {
        if (!arguments.only.empty() && packet->is_outgoing() != (arguments.only == "out"))
            continue;
        if (on_link && !packet->ipv6 && !(is_owned(packet->src) && is_owned(packet->dst)))
            throw UsageError("addresses outside 198.18.0.0/15 go only into a file: use -w");
        if (arguments.pace)
            wait_for_turn(start + packet->time, *sink);
        const Frame frame = frame_of(*packet);
        sink->put(packet->time, frame);
        ++packets;
        bytes += frame.size;
    }
    sink->flush();
    fmt::print(stderr, "{} packets, {} bytes\n", packets, bytes);
}

} // namespace
} // namespace weir::traffic

int main(int argc, char** argv) try {
    using namespace weir::traffic;
    const std::vector<std::string_view> words(argv + 1, argv + argc);
    if (std::ranges::count(words, "--help") != 0) {
        fmt::print("{}", help);
        return 0;
    }
    for (const int number : {SIGINT, SIGTERM})
        std::signal(number, [](int) { interrupted = 1; });
    play(parse_arguments(words));
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "weir-traffic: %s\n", error.what());
    return dynamic_cast<const weir::UsageError*>(&error) != nullptr ? 2 : 1;
}
