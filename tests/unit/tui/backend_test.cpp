#include "tests/unit/catch.hpp"

#include <atomic>
#include <thread>

#include "tui/backend/threads.hpp"

using namespace weir;
using namespace std::chrono_literals;

namespace {

/// A quiet link whose seconds pass quickly.
class FastSource final : public Source {
public:
    explicit FastSource(std::atomic<int>& seconds) : seconds_(seconds) {}

    [[nodiscard]] SourceKind kind() const override { return SourceKind::interface; }
    Commit prepare(ConfigPtr /*config*/) override { return {}; }

    std::optional<Sample> next(const Wait& /*wait*/) override {
        std::this_thread::sleep_for(10ms);
        return Sample{.config = config_, .start = Time(++seconds_ * 1s), .length = 1s};
    }

private:
    std::atomic<int>& seconds_;
    ConfigPtr config_ = std::make_shared<const Config>();
};

} // namespace

TEST_CASE("a view that does not read is kept only the latest snapshot") {
    std::atomic<int> seconds = 0;
    const auto backend = tui::open_backend({.source = std::make_unique<FastSource>(seconds)});
    while (seconds < 50)
        std::this_thread::sleep_for(10ms);
    const std::vector<tui::Update> updates = backend->updates();
    REQUIRE(updates.size() == 1);
    CHECK(std::holds_alternative<tui::SnapshotPtr>(updates[0]));
}
