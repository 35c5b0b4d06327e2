#include "tui/views/screen.hpp"

#include "tests/unit/catch.hpp"
#include "user/common/text.hpp"

using namespace weir;
using namespace weir::tui;

namespace {

class SilentBackend final : public Backend {
public:
    [[nodiscard]] int fd() const override { return -1; }
    std::vector<Update> updates() override { return {}; }
    void send(Request /*request*/) override {}
};

std::string header_of(Report report, int columns) {
    Snapshot snapshot;
    snapshot.report = std::make_shared<const Report>(std::move(report));
    SilentBackend backend;
    Session session(backend);
    session.take(std::make_shared<const Snapshot>(std::move(snapshot)));
    Canvas canvas(columns, 24);
    draw_screen(canvas, session);
    std::u32string line;
    for (const Glyph& glyph : canvas.row(0))
        line += glyph.point;
    return to_utf8(line);
}

} // namespace

TEST_CASE("the header says when drops are unknown") {
    const bool unknown = GENERATE(false, true);
    const Report report{.length = std::chrono::seconds(1),
                        .sources = {{.name = "eth0", .hook = "tc", .drops_unknown = unknown}}};
    const std::string header = header_of(report, GENERATE(80, 160));
    CAPTURE(header);
    CHECK((header.find("drops unknown") != std::string::npos) == unknown);
}
