// Which packet is the answer to a connection's first request.
#include "tests/unit/services/scripts.hpp"

namespace weir::scenes {
namespace {

enum Record : char {
    plain = 0,
    cipher_change = 20,
    alert = 21,
    handshake = 22,
    data = 23,
    hello = 1
};
enum Side : bool { client, server };

/// One segment, `wait` seconds after the one before. The server's also take a round trip if they
/// follow one of the client's. The first record fills the segment, unless `record` gives its size.
struct Turn {
    Side side;
    double wait;
    int size;
    Record type = data;
    int record = 0;
};

struct Dialogue {
    std::optional<double> response; ///< In seconds.
    std::vector<Turn> turns;
    int port = 443;
};

std::vector<Turn> after_tls13(std::vector<Turn> turns, double accepting = 0.001) {
    turns.insert(turns.begin(), {{client, 0, 517, hello},
                                 {server, accepting, 1400, hello, 127},
                                 {server, 0, 900, plain},
                                 {client, 0.001, 80, cipher_change, 6}});
    return turns;
}

void play(Call& call, const std::vector<Turn>& turns) {
    double time = 0.03;
    Side last = client;
    for (const auto& [side, wait, size, type, record] : turns) {
        time += wait + 1e-5 + (side == server && last == client ? Call::trip : 0);
        last = side;
        const int flags = size == 0 ? fin | ack : ack, length = (record != 0 ? record : size) - 5;
        Packet& segment =
            side == client ? call.up(time, size, flags) : call.down(time, size, flags);
        if (type != plain && size > 0)
            segment.start = {
                type == hello ? handshake : type,       3, 3, char(length >> 8), char(length),
                char(type == hello ? 1 + int{side} : 0)};
    }
}

} // namespace

TEST_CASE("the response is the server's time over the first request") {
    const Turn request{client, 0, 120}, ticket{server, 0, 287}, slow{server, 3, 1400};
    const Turn close{client, 0.01, 0};
    // clang-format off
    const Cases<Dialogue> cases{
        {"plain", {3, {{client, 0, 90, plain}, {server, 3, 900, plain}}}},
        {"an upload", {0.1, {{client, 0, 900, plain}, {client, 2, 900, plain}, {server, 0.1, 90, plain}}}},
        {"a late request", {0.1, {{client, 9, 90, plain}, {server, 0.1, 900, plain}}}},
        {"a greeting", {0.1, {{server, 2, 40, plain}, {client, 0, 40, plain}, {server, 0.1, 90, plain}}, 25}},
        {"a long poll", {0.1, {{client, 0, 90, plain}, {server, 0.1, 90, plain}, {client, 0, 90, plain}, {server, 30, 90, plain}}}},
        {"a log that is only sent", {{}, {{client, 0, 90, plain}, {client, 30, 0}}, 514}},
        {"two tickets", {3, after_tls13({request, ticket, ticket, slow})}},
        {"two tickets in one segment", {3, after_tls13({request, {server, 0, 574, data, 287}, slow})}},
        {"tickets that are padded differently", {3, after_tls13({request, {server, 0, 303}, ticket, slow})}},
        {"the same in one segment", {3, after_tls13({request, {server, 0, 590, data, 303}, slow})}},
        {"one ticket", {3, after_tls13({request, ticket, slow})}},
        {"no ticket", {3, after_tls13({request, slow})}},
        {"tickets before the request", {0.2, after_tls13({ticket, ticket, {client, 9, 120}, {server, 0.2, 287 + 1}})}},
        {"a short answer and no ticket", {0.05, after_tls13({request, {server, 0.05, 300}, close})}},
        {"a short answer and a long poll", {0.05, after_tls13({request, {server, 0.05, 300}, request, {server, 30, 400}})}},
        {"tickets and a long poll", {0.05, after_tls13({request, ticket, ticket, {server, 0.05, 300}, request, {server, 30, 400}})}},
        {"an idle connection", {{}, after_tls13({ticket, ticket, {server, 60, 24}, {server, 0, 0}})}},
        {"HTTP/2", {3, after_tls13({{client, 0, 86}, request, ticket, ticket, {server, 0, 62}, {client, 0, 31}, {server, 0, 31}, slow})}},
        {"HTTP/2 that is opened early", {0.2, after_tls13({{client, 0, 92}, ticket, ticket, {server, 0, 62}, {client, 9, 400}, {server, 0.2, 900}})}},
        {"HTTP/2 that is never used", {{}, after_tls13({{client, 0, 92}, ticket, ticket, {server, 0, 62}, {client, 10, 0}})}},
        {"slow to accept", {2, after_tls13({request, ticket, ticket, {server, 0, 1400}}, 2)}},
        {"the client gives up", {5, after_tls13({request, ticket, ticket, {client, 5, 0}})}},
        {"TLS 1.2", {3, {{client, 0, 517, hello}, {server, 0, 1400, hello, 90}, {client, 0, 93, handshake, 42},
                         {server, 0, 258, handshake, 207}, request, slow}}},
    };
    // clang-format on
    for_each_case(cases, [](Office& office, const Dialogue& dialogue) {
        Call call(office, v4, dialogue.port);
        play(call.open(), dialogue.turns);
        const Quality quality = only_quality(office.packets);
        REQUIRE(quality.response.count == (dialogue.response ? 1 : 0));
        CHECK(quality.response.median() == about(1000 * dialogue.response.value_or(0), 0.05));
        CHECK(quality.server_rtt.median() == about(1000 * Call::trip, 0.03));
    });
}

TEST_CASE("a retransmission spoils the response unless it soon proves spurious") {
    const Side sender = GENERATE(client, server);
    constexpr double no_dsack = 0, after_a_stall = 2.6;
    const double dsack_delay = GENERATE_COPY(no_dsack, Call::trip, after_a_stall);
    const bool is_answered = GENERATE(false, true), is_timed = dsack_delay == Call::trip;
    CAPTURE(sender, dsack_delay, is_answered);
    Office office = office_for();
    Call call(office);
    const Turn request{client, 0, 120}, ticket{server, 0, 287};
    play(call.open(), after_tls13({request, ticket, ticket}));

    const Packet original = office.packets.end()[sender == client ? -3 : -1];
    call.again(original, 0.4);
    if (dsack_delay != no_dsack)
        call.report_duplicate(original, 0.4 + dsack_delay);
    is_answered ? call.down(3.07, 1400) : call.up(3.07, 0, fin | ack);

    const Delays response = only_quality(office.packets).response;
    CHECK(response.count == (is_timed ? 1 : 0));
    CHECK(response.median() == about(is_timed ? 3000 : 0, 0.05));
}

} // namespace weir::scenes
