// `> 5x usual`, on generated days.
#include <cmath>
#include <ctime>

#include "tests/unit/cases.hpp"

namespace weir::scenes {
namespace {

using Seconds = std::vector<double>;

constexpr int minute = 60, hour = 60 * minute, day = 24 * hour;
constexpr int monday = 2 * day + 16 * hour; ///< Its midnight, in UTC.

/// Packets a second. The day has fifteen times the night, and a weekend a third of that.
double rhythm(int second) {
    const double hours = (second - monday) % day / double{hour};
    const double daylight = 1 / (1 + std::exp(2 * (8 - hours))) / (1 + std::exp(hours - 18));
    const bool is_weekend = (second - monday) / day % 7 >= 5;
    return 0.1 + 1.4 * daylight / (is_weekend ? 3 : 1);
}

struct Stretch {
    int start = 0, seconds = 0;

    [[nodiscard]] bool holds(int second) const {
        return second >= start && second < start + seconds;
    }
};

struct Surge {
    Stretch when;
    double multiple = 0;
    bool fires = true;
};

struct Days {
    std::vector<Stretch> watched; ///< What comes between these is unknown to the sensor.
    std::vector<Surge> surges;
    bool from_file = false; ///< A file has no samples for its empty seconds.
};

/// Gives the samples of one line. Every five minutes have a level of their own.
class Line {
public:
    Line(const Days& days, Random& random) : days_(days), random_(random) {}

    SamplePtr operator()() {
        for (; stretch_ < days_.watched.size(); ++stretch_) {
            const Stretch& watched = days_.watched[stretch_];
            for (now_ = std::max(now_, watched.start); watched.holds(now_);) {
                const int second = now_++;
                const Counter traffic = traffic_in(second);
                if (traffic.packets > 0 || !days_.from_file)
                    return sample_of(second, traffic);
            }
        }
        return nullptr;
    }

private:
    Counter traffic_in(int second) {
        if (second % (5 * minute) == 0) {
            double multiple = random_.log_normal(0.2);
            for (const Surge& surge : days_.surges)
                multiple = surge.when.holds(second) ? surge.multiple : multiple;
            rate_ = rhythm(second) * multiple;
        }
        Counter traffic{random_.moments(rate_, 1).size(), 0};
        for (std::uint64_t packet = 0; packet < traffic.packets; ++packet)
            traffic.bytes += random_.one_of(lengths_);
        return traffic;
    }

    [[nodiscard]] SamplePtr sample_of(int second, Counter traffic) const {
        const auto sample = std::make_shared<Sample>();
        sample->config = config_;
        sample->start = origin + std::chrono::seconds(second);
        sample->length = std::chrono::seconds(1);
        sample->replayed = days_.from_file;
        sample->sets = {{{traffic}}};
        return sample;
    }

    const Days& days_;
    Random& random_;
    ConfigPtr config_ = config_of(R"(bpf "ports" "dns" "port 53"
                                     trigger "odd" "ports.dns > 5x usual" capture=no)");
    std::vector<int> lengths_{80, 80, 120, 500};
    std::size_t stretch_ = 0;
    int now_ = 0;
    double rate_ = 0;
};

Seconds firings_in(const Events& events) {
    Seconds seconds;
    for (const Event& event : of_kinds(events, {"trigger"}))
        seconds.push_back(second_of(event.time));
    return seconds;
}

Days a_nightly_backup() {
    Days days;
    for (int night = 0; night < 12; ++night) {
        const int start = monday + night * day + 2 * hour;
        days.watched.push_back({start - hour, 2 * hour});
        days.surges.push_back({{start, 15 * minute}, 20, night < 3});
    }
    return days;
}

TEST_CASE("a trigger on the usual fires on each surge and at no other time") {
    // The surge on Thursday night is less than an ordinary noon.
    constexpr int thursday_night = monday + 3 * day + 2 * hour;
    REQUIRE(9 * rhythm(thursday_night) < rhythm(thursday_night + 10 * hour));
    constexpr int tuesday_night = monday + day + 2 * hour;

    const Cases<Days> cases{
        {"a nightly backup becomes usual", a_nightly_backup()},
        // A sensor with no past would take this surge for the level.
        {"a sensor that comes back in mid-surge",
         {{{monday, 4 * hour}, {tuesday_night, hour}}, {{{tuesday_night, 20 * minute}, 15}}}},
        {"a week",
         {.watched = {{monday, 7 * day + 12 * hour}},
          .surges =
              {
                  {{monday + 14 * hour, 10 * minute}, 10},      // There is no day to go by.
                  {{monday + day + 14 * hour, 30 * minute}, 8}, // Yesterday's was not learned.
                  {{thursday_night, 15 * minute}, 9},
                  {{monday + 4 * day + 19 * hour, 4 * hour}, 12}, // Nor is one that lasts.
                  {{monday + 6 * day + 12 * hour, 10 * minute}, 8},
              },
          .from_file = true}},
    };
    setenv("TZ", "UTC", 1);
    tzset();
    for_each_case(cases, [](Office& office, const Days& days) {
        const Seconds fired = firings_in(sensor_events(Line(days, office.random)));
        Seconds starts;
        for (const Surge& surge : days.surges)
            if (surge.fires)
                starts.push_back(surge.when.start);
        CAPTURE(fired, starts);
        REQUIRE(fired.size() == starts.size());
        for (std::size_t number = 0; number < fired.size(); ++number) {
            CHECK(fired[number] > starts[number]);
            CHECK(fired[number] <= starts[number] + 5 * minute);
        }
    });
}

TEST_CASE("a young sensor goes by its recent level") {
    // Many small packets come at second 60, and a few large ones at second 120.
    const Packets packets =
        stream(0, 180, 10, 1000) + stream(60, 1, 600, 60) + stream(120, 1, 20, 60000);
    const auto firings_by = [&](const std::string& rule) {
        return firings_in(
            Replay(packets, R"(trigger "odd" ")" + rule + R"(" capture=no)").events());
    };
    CHECK(firings_by("total > 5x usual") == Seconds{61, 121});
    CHECK(firings_by("total > 5x usual pps") == Seconds{61});
    CHECK(firings_by("total > 5x usual bit/s") == Seconds{121});
}

} // namespace
} // namespace weir::scenes
