#include <numeric>
#include <random>

#include "tests/unit/catch.hpp"
#include "user/analysis/memory.hpp"
#include "user/attribution/names/tls.hpp"
#include "user/attribution/owners/cgroup_hooks.hpp"

using namespace weir;
using namespace weir::attribution;

TEST_CASE("a cgroup's path gives its container, or else its unit") {
    const std::string id = "0123456789ab" + std::string(52, 'f');
    CHECK(unit_of("/").empty());
    CHECK(unit_of("/user.slice").empty());
    CHECK(unit_of("/system.slice/nginx.service") == "nginx.service");
    CHECK(unit_of("/system.slice/systemd-udevd.service/udev") == "systemd-udevd.service");
    CHECK(unit_of("/user.slice/user@1000.service/app.slice/app-x.scope") == "app-x.scope");
    CHECK(unit_of("/system.slice/docker-" + id + ".scope") == "docker-0123456789ab");
    CHECK(unit_of("/docker/" + id + "/system.slice/cron.service") == "docker-0123456789ab");
    CHECK(unit_of("/machine.slice/libpod-" + id + ".scope/container") == "libpod-0123456789ab");
    CHECK(unit_of("/kubepods.slice/kubepods-pod1.slice/cri-containerd-" + id + ".scope") ==
          "cri-containerd-0123456789ab");
    CHECK(unit_of("/kubepods/burstable/pod1/" + id) == "container-0123456789ab");
    CHECK(unit_of("/lxc.payload.web/system.slice/nginx.service") == "lxc-web");
    CHECK(unit_of("/lxc/101/ns/system.slice/nginx.service") == "lxc-101");
    CHECK(unit_of("/lxc/101/ns/system.slice/docker-" + id + ".scope") == "lxc-101");
    CHECK(unit_of("/system.slice/lxc.service") == "lxc.service");
    CHECK(unit_of("/\x1b.service") == "\\x1b.service");
}

TEST_CASE("a memory keeps what is in use, and forgets the rest") {
    using namespace std::chrono_literals;
    analysis::Memory<std::uint32_t, int> memory(100, 10s);
    memory.set(0, 7);
    for (std::uint32_t key = 1; key < 1000; ++key) {
        memory.set(key, 1);
        REQUIRE(*memory.find(0) == 7);
    }
    CHECK(memory.find(750) == nullptr);
    memory.set_time(Time(19s));
    CHECK(memory.find(999) != nullptr);
    memory.set_time(Time(30s));
    CHECK(memory.empty());
}

TEST_CASE("the start of a stream comes back from segments that overlap, in any order") {
    std::mt19937 random(GENERATE(range(1, 100)));
    std::vector<std::uint8_t> sent(1 + random() % 3000);
    std::iota(sent.begin(), sent.end(), 0);
    const std::uint32_t first = UINT32_MAX - random() % 3000; // The numbers may wrap.

    std::vector<std::pair<std::size_t, std::size_t>> segments;
    for (std::size_t at = 0; at < sent.size();) {
        const std::size_t end = std::min<std::size_t>(at + 200 + random() % 1000, sent.size());
        segments.emplace_back(at - std::min<std::size_t>(at, random() % 50), end);
        at = end;
    }
    segments.push_back(segments[random() % segments.size()]);
    std::ranges::shuffle(segments, random);

    StreamStart stream;
    for (const auto& [from, to] : segments) {
        if (from == 0)
            stream.begin_at(first);
        stream.add(first + from, std::span(sent).subspan(from, to - from));
    }
    CHECK(std::ranges::equal(stream.bytes(), sent));

    stream.begin_at(first + 12345);
    CHECK(stream.bytes().empty());
}
