#include "tests/unit/verdicts/judge.hpp"

#include "tests/tools/scenes/oracles.hpp"
#include "user/sensor/block/rule_files.hpp"

namespace weir::scenes {
namespace {

void check_figures(const Row& suspect, const Flood& flood, double tolerance) {
    const Approx packets = about(flood.packets.size(), tolerance);
    const Approx bytes = about(bytes_of(flood.packets), tolerance);
    CHECK(suspect.count("packets") == packets);
    CHECK(suspect.count("bytes") == bytes);

    CHECK(vectors_of(suspect) == flood.vectors);
    Counter sum{};
    for (const Part& vector : suspect.get<Breakdown>("vectors"))
        sum += vector.traffic;
    CHECK(sum.packets == packets);
    CHECK(sum.bytes == bytes);
}

void check_effect(const FloodFilter& filter, const Flood& flood, const Packets& honest) {
    const double covers =
        double(bytes_of(matching(flood.packets, filter.pcap))) / double(bytes_of(flood.packets));
    if (flood.unfiltered.empty())
        CHECK(covers >= 0.95);
    CHECK(filter.covers.value() == Approx(covers).margin(0.02));

    const double collateral = collateral_of(filter.pcap, flood.target, honest);
    CHECK(std::max(collateral, filter.collateral.value()) <= 0.01);
    CHECK(filter.collateral.value() == Approx(collateral).margin(0.005));
}

/// The bytes of these frames that nft does not count: their link headers and their padding.
double bytes_around_ip(const Packets& packets) {
    double bytes = 0;
    for (const Packet& packet : packets) {
        const Frame frame = frame_of(packet);
        const std::uint8_t* ip = frame.bytes.data() + ETH_HLEN + packet.tags.size();
        bytes +=
            frame.length - (is_v6(packet.to.host) ? 40 + load_be16(ip + 4) : load_be16(ip + 2));
    }
    return bytes;
}

/// The kernel must drop just the packets that libpcap matches, with the sensor's own file of rules.
void check_languages(const FloodFilter& filter, const Flood& flood, const Packets& honest) {
    CAPTURE(filter.nft, filter.flowspec);
    const std::vector<IncidentPtr> floods{
        std::make_shared<Incident>(Incident{{.network = flood.target, .filter = filter}})};
    CHECK(filter.flowspec.empty() == !flood.has_flowspec);
    CHECK(bird_complaint(sensor::flowspec_file(floods)) == "");
    if (is_brief() || !can_ask_nft())
        return;
    const std::string script = sensor::nft_file(floods);
    const Counter dropped = dropped_by_nft(script, flood.target, flood.packets);
    const Packets matched = matching(flood.packets, filter.pcap);
    CHECK(dropped.packets == matched.size());
    const double on_the_wire = double(dropped.bytes) + bytes_around_ip(matched);
    CHECK(filter.covers.value() ==
          Approx(on_the_wire / double(bytes_of(flood.packets))).margin(0.02));
    const Packets inbound = matching(honest, "dst net " + flood.target.text());
    CHECK(dropped_by_nft(script, flood.target, inbound).packets ==
          matching(inbound, filter.pcap).size());
}

void check_filter(const Row& suspect, const Flood& flood, const Packets& honest) {
    const auto& filter = suspect.get<FloodFilter>("filter");
    CAPTURE(filter.pcap);
    Texts unfiltered;
    for (const Unfiltered& each : suspect.get<std::vector<Unfiltered>>("unfiltered"))
        unfiltered.insert(each.vector);
    CHECK(unfiltered == flood.unfiltered);
    CHECK(filter.pcap.empty() == (flood.unfiltered == flood.vectors && !flood.is_partly_filtered));
    if (filter.pcap.empty())
        return;
    check_effect(filter, flood, honest);
    check_languages(filter, flood, honest);
}

} // namespace

Report judge(const Office& office, const std::vector<Flood>& floods, const Judging& how) {
    Packets honest = office.packets;
    Texts verdicts;
    for (const Flood& flood : floods) {
        honest += flood.answers;
        verdicts.insert(verdict_on(flood));
    }
    Packets all = honest;
    for (const Flood& flood : floods)
        all += flood.packets;

    Report report = Replay(all, how.directives).report();
    REQUIRE(named(report) == verdicts);
    REQUIRE(report.rows("suspects").size() == floods.size());
    for (const Flood& flood : floods) {
        const Row& suspect = *report.row_about("suspects", flood.target.address);
        CAPTURE(suspect.text("evidence"));
        check_figures(suspect, flood, how.tolerance);
        check_filter(suspect, flood, honest);
    }
    return report;
}

void check_verdicts(const Packets& packets, const Texts& verdicts) {
    const Report report = Replay(packets).report();
    std::vector<std::string> evidence;
    for (const Row& suspect : report.rows("suspects"))
        evidence.push_back(suspect.text("evidence"));
    CAPTURE(evidence);
    REQUIRE(report.totals.all.packets == packets.size());
    CHECK(named(report) == verdicts);
}

Row check_plot(const Packets& packets, const Plot& plot) {
    const Replay replay(packets);
    const Report report = replay.report();
    REQUIRE(named(report) == Texts{plot.verdict});
    Row suspect = only_row(report);
    CAPTURE(suspect.text("evidence"));
    CHECK((plot.vector.empty() || vectors_of(suspect).contains(plot.vector)));
    const double named_at = second_of(of_kinds(replay.events(), {"suspect"}).at(0).time);
    CHECK(named_at >= plot.start);
    CHECK(named_at <= plot.deadline);
    return suspect;
}

} // namespace weir::scenes
