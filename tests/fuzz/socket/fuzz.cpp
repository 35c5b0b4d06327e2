// What a viewer reads from a sensor's socket. Whatever it accepts must survive being sent again,
// and must make a report.
#include <cstdint>
#include <cstdlib>

#include "user/analysis/window.hpp"
#include "user/common/error.hpp"
#include "user/detect/kinds.hpp"
#include "user/ipc/wire.hpp"
#include "user/lists/catalogue.hpp"
#include "user/output/output.hpp"

namespace {

using namespace weir;

std::string encoded(const Sample& sample) {
    std::string bytes;
    ipc::Encoder::add(ipc::Greeting{}, bytes);
    ipc::Encoder().add(sample, bytes);
    return bytes;
}

/// A conversation with something in every list; mutation alone would seldom get past the lengths.
std::string example() {
    const Network network = Network::parse("192.0.2.0/24").value();
    Config config{.sets = {{"set", Unit::bytes, true, {{"line", "tcp"}}}},
                  .fixed = {true, {{22, 80}}, FixedRange{network, network}, network, true},
                  .irc = true,
                  .worms = {.enabled = true},
                  .home = {network},
                  .triggers = {{.name = "trigger"}}};
    for (const List* list : lists::catalogue())
        config.list_rows.emplace(list->directive, 9);
    host_summary summary{};
    summary.family = FLOW_IPV4;
    const WeightedFlow flow{{{1}, {2}, 3, 4, 6, FLOW_IPV4}, {30, 1800}, 2, Vector::ack};
    const SampledPacket packet{
        flow, {.framing = {.ip_words = 5}, .length = 40, .tcp_flags = FLAG_ACK, .tcp_header = 20}};
    const ServiceUse use{.key = flow.key, .longest = 100, .peers = {network.address}};
    const Attack attack{
        network, {{flow.vector_id(), {60, 3600}}}, {{1, 2}}, true, {flow}, {packet}, {packet},
        {use}};
    const Finding flood{.kind = &detect::flood_target,
                        .network = network,
                        .attack = std::make_shared<Attack>(attack)};
    const Finding scan{&detect::port_scan, network, 100,        "evidence", {"tcp"},      {22},
                       {"192.0.2.1"},      {},      {60, 3600}, {{"syn"}},  {{"source"}}, {"tcp"}};
    const Findings findings{.all = {flood, scan}, .partial = true};
    const Incident incident{scan, 1};
    return encoded(
        {.config = std::make_shared<const Config>(config),
         .length = std::chrono::seconds(1),
         .sources = {{"eth0", "xdp"}},
         .sets = {{{{1, 60}}}},
         .flows = {{{{1}, {2}, 3, 4, 6, FLOW_IPV4}, {30, 1800, 30}},
                   {{{2}, {1}, 4, 3, 17, FLOW_IPV6}, {1, 60}}},
         .folded = flow_sketch{},
         .summaries = {summary},
         .attributions = {{"site"},
                          {{7, "process", "unit"}},
                          {{{{1}, {2}, 3, 4, 6, FLOW_IPV4}, {30, 1800}, {0, 1}, {1, 0}}}},
         .findings = findings,
         .incidents = {std::make_shared<const Incident>(incident)},
         .events = {{{}, "kind", "text"}},
         .warnings = {"warning"}});
}

void check_round_trip(const Sample& sample) {
    const std::string bytes = encoded(sample);
    ipc::Decoder decoder;
    decoder.feed(bytes);
    if (encoded(decoder.next().value()) != bytes)
        std::abort();
}

void view(std::string_view bytes) {
    ipc::Decoder decoder;
    std::vector<Sample> samples;
    try {
        for (const auto piece :
             {bytes.substr(0, bytes.size() / 3), bytes.substr(bytes.size() / 3)}) {
            decoder.feed(piece);
            while (std::optional<Sample> sample = decoder.next())
                samples.push_back(std::move(*sample));
        }
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): a refusal is a right answer.
    }
    if (samples.empty())
        return;

    analysis::Window window;
    for (const Sample& sample : samples) {
        check_round_trip(sample);
        window.add(sample);
    }
    output::format_report(lists::report_of(window), {.format = output::Format::json});
}

} // namespace

/// The input is read twice: as a conversation, and as edits (offset, offset, byte) to a good one.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    view({reinterpret_cast<const char*>(data), size});

    static const std::string good = example();
    std::string edited = good;
    for (std::size_t i = 0; i + 3 <= size; i += 3)
        edited[(data[i] << 8 | data[i + 1]) % edited.size()] = static_cast<char>(data[i + 2]);
    view(edited);
    return 0;
}
