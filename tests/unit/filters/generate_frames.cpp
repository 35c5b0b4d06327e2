#include "tests/unit/filters/generate.hpp"

namespace weir::filters::testing {
namespace {

class FrameBuilder {
public:
    explicit FrameBuilder(Dice& dice) : dice_(dice) {}

    std::vector<std::uint8_t> build() {
        ethernet();
        noise(dice_.pick({0U, 6U, 40U, 300U}));
        return bytes_;
    }

private:
    void put(unsigned size, std::uint64_t value) {
        while (size-- > 0)
            bytes_.push_back(static_cast<std::uint8_t>(value >> (8 * size)));
    }

    void noise(std::size_t size) {
        while (size-- > 0)
            put(1, dice_.one_in(2) ? dice_.word() : dice_.below(6));
    }

    void ethernet() {
        put(6, dice_.pick({0x020000000001ULL, 0xffffffffffffULL, 0x01005e000001ULL}));
        put(6, 0x020000000000ULL + dice_.below(3));
        for (unsigned tags = dice_.one_in(3) ? 1 + dice_.below(4) : 0; tags > 0; --tags) {
            put(2, dice_.pick({0x8100U, 0x88a8U, 0x9100U}));
            put(2, dice_.below(3) + dice_.pick({0U, 0x4000U}));
        }
        const unsigned type = dice_.pick(
            {0x800, 0x800, 0x800, 0x800, 0x800, 0x86dd, 0x86dd, 0x86dd, 0x806, 0x8847, 0x8864, 46});
        put(2, type);
        if (type == 0x86dd)
            return ipv6();
        if (type == 0x806)
            return arp();
        if (type == 0x8847)
            put(4, 0x140);
        if (type == 0x8864)
            put(8, 0x1100000100400021);
        ipv4();
    }

    void arp() {
        put(8, 0x0001080006040001);
        for (int party = 0; party < 2; ++party) {
            noise(6);
            put(4, dice_.address());
        }
    }

    unsigned protocol() { return dice_.pick({6, 6, 6, 6, 17, 17, 17, 1, 58, 132, 50, 51}); }

    void ipv4() {
        const unsigned words = dice_.one_in(5) ? dice_.below(16) : 5;
        const unsigned next = protocol();
        put(1, 0x40 + words);
        noise(5);
        put(2, dice_.pick({0, 0, 0, 0x4000, 0x4000, 0x2000, 100}));
        put(1, dice_.pick({1, 4, 64}));
        put(1, next);
        noise(2);
        put(4, dice_.address());
        put(4, dice_.one_in(10) ? 0xffffffff : dice_.address());
        noise(words > 5 ? 4 * (words - 5) : 0);
        transport(next);
    }

    void ipv6() {
        unsigned extensions = dice_.one_in(4) ? 1 + dice_.below(3) : 0;
        const unsigned last = protocol();
        const auto next = [&] { return extensions > 0 ? dice_.pick({0U, 43U, 44U, 60U}) : last; };
        put(6, 0x600000000040);
        put(1, next());
        put(1, 64);
        for (int party = 0; party < 2; ++party) {
            put(8, dice_.pick({0x20010db8ULL, 0x20010db8ULL, 0xfe800000ULL}) << 32);
            put(8, dice_.address());
        }
        while (extensions-- > 0) {
            put(1, next());
            put(7, 0);
        }
        transport(last);
    }

    void transport(unsigned number) {
        if (number != 6 && number != 17 && number != 132)
            return noise(8);
        put(2, dice_.port());
        const unsigned port = dice_.port();
        put(2, port);
        noise(4);
        if (number == 17 && port == 6081) {
            put(8, 0x0000655800000100); // Geneve, which carries Ethernet.
            return ethernet();
        }
        const unsigned words = dice_.pick({5, 5, 8, 15});
        noise(4);
        put(1, words << 4);
        noise(4 * words - 13);
        put(2, dice_.pick({0x1603, 0x4745}));
    }

    Dice& dice_;
    std::vector<std::uint8_t> bytes_;
};

bool is_tag(const std::uint8_t* field) {
    const int type = field[0] << 8 | field[1];
    return type == 0x8100 || type == 0x88a8 || type == 0x9100;
}

} // namespace

std::uint32_t TestFrame::tag_bytes() const {
    std::uint32_t tags = 0;
    while (tags < 12 && bytes.size() >= 16 + tags && is_tag(&bytes[12 + tags]))
        tags += 4;
    return tags;
}

bool TestFrame::ends_among_tags() const {
    for (std::size_t type = 12; type <= 24; type += 4)
        if (bytes.size() < type + 2 || !is_tag(&bytes[type]))
            return bytes.size() < type + 2;
    return false;
}

TestFrame random_frame(Dice& dice) {
    TestFrame frame{FrameBuilder(dice).build()};
    frame.length = static_cast<std::uint32_t>(frame.bytes.size());
    frame.outbound = dice.below(2);
    frame.ifindex = dice.below(3);
    frame.weight = {1 + dice.below(3), frame.length};
    if (dice.one_in(6))
        frame.bytes[dice.below(frame.length)] = static_cast<std::uint8_t>(dice.word());
    if (dice.one_in(3))
        frame.bytes.resize(dice.below(std::min(frame.length, 90U)));
    return frame;
}

} // namespace weir::filters::testing
