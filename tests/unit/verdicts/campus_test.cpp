// A campus with all the honest kinds of traffic at once, and attacks planted among them.
#include <cmath>
#include <numbers>

#include <fmt/format.h>

#include "tests/unit/verdicts/judge.hpp"

namespace weir::scenes {
namespace {

constexpr double hour = 3600, day = 86400;

/// People are busiest in the afternoon, and at night a tenth as busy. Second 0 is at 08:00.
double load_at(double time) {
    return 0.55 + 0.45 * std::sin(2 * std::numbers::pi * (time - hour) / day);
}

class Campus {
public:
    /// Every `interval` seconds, one attack begins.
    Campus(Office& office, double interval)
        : office_(office), interval_(interval), nat_(office.host()) {
        for (const auto hire : {ipfs_node, tailnet_node, happy_eyeballs, prometheus, gitops_poller,
                                router, resolver_with_lame_delegations, server_browser,
                                webrtc_calls, speed_tests, quic_downloads, media_stream})
            actors_.push_back(hire(office));
        for (const Server* server : {&web_, &game_, &dns_, &sink_, &vip_})
            actors_.push_back(server->serve);
        for (const auto make : {ntp_pool_server, direct_return_web_server})
            actors_.push_back(make(office).serve);
        std::ranges::generate(desks_, [&] { return office.host(); });
    }

    void play(Stretch stretch) {
        stretch.load = load_at(stretch.start);
        for (const Actor& actor : actors_)
            actor(stretch);
        browse(stretch);
        for (const double time : ticks_in(stretch, interval_, 0.7 * interval_))
            plant(time + office_.random.uniform(0, 10));
        for (const double time :
             ticks_in(stretch, day, 5.3 * hour)) // A link to the site has spread.
            web_.serve({time, time + 30, 1000 / web_.rate});
    }

    std::vector<Plot> plots;

private:
    void browse(Stretch stretch) {
        Random& random = office_.random;
        for (const double time : moments_in(office_, stretch, 20)) {
            const Host desk = random.chance(0.5) ? nat_ : random.one_of(desks_),
                       site = random.popular(sites_);
            office_.look_up(time, desk, sites_.back(), site);
            if (site % 50 == 0) // Some sites are gone.
                call_in_vain(office_, time + 0.07, desk, {site, 443});
            else if (site % 4 == 0)
                office_.quic(time + 0.07, desk, site, random.between(2, 12));
            else
                office_.connection(time + 0.07, desk, {site, 443}, {random.between(1, 12)});
        }
        // The internet's noise: strangers who each knock once.
        for (const double time : random.moments(15, stretch.end, stretch.start))
            office_.packets += dropped_syn(time, office_.stranger(),
                                           {office_.address(random.between(0, 1023)),
                                            random.popular({23, 22, 80, 445, 3389})});
    }

    void plant(double time) {
        struct Aim {
            FloodPlotter plot;
            const Server* server;
            double least_rate;
        };
        const std::vector<Aim> aims{{plain_syns, &web_, 2000},
                                    {game_queries, &game_, 3000},
                                    {water_torture, &dns_, 2000},
                                    {page_flood, &web_, 600},
                                    {datagrams_at_collector, &sink_, 3000},
                                    {streams_from_bots, &game_, 4000},
                                    {forged_handshakes, &web_, 2000},
                                    {open_resolver, &dns_, 2000},
                                    {stream_from_one_sender, &game_, 3000},
                                    {idle_connections, &web_, 600},
                                    {datagrams_at_collector, &vip_, 4500},
                                    {middlebox_reflection, &web_, 2000},
                                    {unlisted_reflection, &dns_, 2000}};
        Random& random = office_.random;
        const std::size_t turn = plots.size() % (aims.size() + 4);
        if (turn < aims.size()) {
            const Aim& aim = aims[turn];
            const double ramp = random.one_of({0, 0, 20, 60});
            plots.push_back(aim.plot(
                office_, *aim.server,
                {time, ramp + 8, aim.least_rate * random.uniform(1, 1.5), ramp, load_at(time)}));
        } else if (turn == aims.size()) {
            plots.push_back(smb_sweep(office_, nat_, time));
        } else {
            const std::array others{guessing_at_real_pace, guessing_from_subnet, udp_port_scan};
            plots.push_back(others.at(turn - aims.size() - 1)(office_, time));
        }
    }

    Office& office_;
    double interval_;
    Host nat_;
    Server web_ = web_server(office_), game_ = game_server(office_), dns_ = dns_server(office_),
           sink_ = collector(office_), vip_ = direct_return_server(office_);
    std::vector<Host> desks_ = std::vector<Host>(400), sites_ = office_.strangers(20'000);
    std::vector<Actor> actors_;
};

void check_campus(double seconds, double interval) {
    Office office = office_for();
    office.uses_options = true;
    Campus campus(office, interval);
    std::map<std::string, std::vector<double>>
        sightings; // The seconds in which each verdict was given.
    std::map<std::string, std::string> evidence;
    std::uint64_t packets = 0;
    replay_stream(
        [&](double start, double end) {
            if (start < seconds)
                campus.play({start, end});
            return start < seconds ? &office.packets : nullptr;
        },
        "topn_services 20\nsuspects on\nhome 198.18.0.0/15 2001:db8::/32\n",
        [&](const Sample& sample) {
            packets += sample.totals.all.packets;
            for (const auto* findings : {&sample.findings.all, &sample.findings.outages})
                for (const Finding& each : *findings) {
                    const std::string verdict =
                        fmt::format("{} {}", each.kind->name, each.network.short_text());
                    sightings[verdict].push_back(second_of(sample.start + sample.length));
                    evidence.try_emplace(verdict, each.evidence);
                }
        });

    double least_margin = day;
    for (const Plot& plot : campus.plots) {
        std::vector<double>& times = sightings[plot.verdict];
        const auto is_during = [&](double time) {
            return time >= plot.start && time <= plot.end + 15;
        };
        const auto first = std::ranges::find_if(times, is_during);
        const double named_at = first != times.end() ? *first : seconds + day;
        CAPTURE(plot.verdict, plot.vector, plot.start, plot.end);
        CHECK(named_at <= plot.deadline);
        least_margin = std::min(least_margin, plot.deadline - named_at);
        std::erase_if(times, is_during);
    }
    for (const auto& [verdict, times] : sightings) {
        const std::string what = verdict + ": " + evidence[verdict];
        const double first = times.empty() ? 0 : times.front();
        CAPTURE(what, first);
        CHECK(times.size() == 0);
    }
    if (seconds >= hour)
        WARN(fmt::format(
            "{} packets and {} attacks; each was named at least {:.1f} s before its deadline",
            packets, campus.plots.size(), least_margin));
}

TEST_CASE("a morning on a campus") {
    check_campus(is_brief() ? 180 : 900, 120);
}

// These take about three minutes for each day, so they run only when they are asked for.
TEST_CASE("a day on a campus", "[.]") {
    check_campus(day, hour);
}

TEST_CASE("a week on a campus", "[.]") {
    check_campus(7 * day, hour);
}

} // namespace
} // namespace weir::scenes
