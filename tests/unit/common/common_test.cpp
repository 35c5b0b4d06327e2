#include "tests/unit/catch.hpp"
#include "user/common/address.hpp"
#include "user/common/text.hpp"
#include "user/common/time.hpp"

using namespace weir;
using namespace std::chrono_literals;

TEST_CASE("printable keeps text and escapes what would steer a terminal") {
    CHECK(printable("caf\xc3\xa9 \xe2\x86\x92 ok") == "caf\xc3\xa9 \xe2\x86\x92 ok");
    CHECK(printable("\x1b[2J\n") == "\\x1b[2J\\x0a");
    CHECK(printable("\xc2\x9b") == "\\xc2\\x9b");
    CHECK(printable("\xc0\xaf\xe2\x86") == "\\xc0\\xaf\\xe2\\x86");
}

TEST_CASE("numbers keep three digits across a prefix") {
    CHECK(si_number(0) == "0");
    CHECK(si_number(999) == "999");
    CHECK(si_number(999.6) == "1.00k");
    CHECK(si_quantity(34'500'000, "bit/s") == "34.5 Mbit/s");
    CHECK(grouped(1'234'567) == "1,234,567");
}

TEST_CASE("durations take a unit") {
    CHECK(parse_duration("30") == Duration(30s));
    CHECK(parse_duration("1.5m") == Duration(90s));
    CHECK(parse_duration("250ms") == Duration(250ms));
    for (const char* wrong : {"", "-1", "5x", "nan", "inf", "s", "99999999d"})
        CHECK_FALSE(parse_duration(wrong));
    CHECK(iso_time(Time(1'801'396'800s + 7ms)) == "2027-01-31T12:00:00.007Z");
}

TEST_CASE("networks drop host bits and keep the families apart") {
    const Network network = *Network::parse("192.0.2.77/24");
    CHECK(network.text() == "192.0.2.0/24");
    CHECK(network.contains(*Address::parse("192.0.2.1")));
    CHECK_FALSE(network.contains(*Address::parse("c000:200::")));
    CHECK(Network::parse("192.0.2.1/255.0.255.0")->text() == "192.0.2.0/255.0.255.0");
    CHECK_FALSE(Network::parse("192.0.2.0/33"));
}
