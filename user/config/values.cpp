#include "user/config/values.hpp"

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>

#include "user/common/error.hpp"
#include "user/common/text.hpp"

namespace weir::config {
namespace {

/// Ourmon takes a host name wherever a mask follows.
std::optional<Address> resolve_ipv4(const std::string& name) {
    const addrinfo wanted{.ai_family = AF_INET};
    addrinfo* found = nullptr;
    if (std::isalpha(static_cast<unsigned char>(name[0])) == 0 ||
        getaddrinfo(name.c_str(), nullptr, &wanted, &found) != 0)
        return std::nullopt;
    const Address address =
        Address::from_bytes(4, &reinterpret_cast<const sockaddr_in*>(found->ai_addr)->sin_addr);
    freeaddrinfo(found);
    return address;
}

/// Tells a netmask from the next address of a list. A mask is 255.x.x.x or x.0.0.0.
bool looks_like_mask(const Address& address) {
    constexpr std::array<std::uint8_t, 16> no_bits{};
    std::array<std::uint8_t, 16> later_bytes = address.bytes;
    later_bytes[0] = 0;
    return address.bytes[0] == 0xff || later_bytes == no_bits;
}

} // namespace

std::uint64_t to_number(std::string_view word, std::uint64_t least, std::uint64_t most) {
    const auto number = parse_integer<std::uint64_t>(word);
    if (!number || *number < least || *number > most)
        throw UsageError(
            fmt::format("{} is not a whole number from {} to {}", shown(word), least, most));
    return *number;
}

Quantity to_quantity(std::string_view text) {
    text = trimmed(text);
    double number = 0;
    const auto [end, error] =
        std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
    if (error != std::errc{} || !std::isfinite(number) || std::signbit(number))
        throw UsageError(fmt::format("{} does not begin with a number of 0 or more", shown(text)));
    const std::string_view unit = trimmed({end, text.end()});
    if (unit.starts_with(','))
        throw UsageError(
            fmt::format("{} has a comma; write a fraction with a point, and thousands with nothing",
                        shown(text)));
    return {number, unit};
}

std::uint64_t to_size(std::string_view word) {
    static const std::map<std::string, double> units{
        {"", 1},       {"b", 1},        {"kb", 1e3},     {"mb", 1e6},    {"gb", 1e9},
        {"tb", 1e12},  {"k", 0x1p10},   {"kib", 0x1p10}, {"m", 0x1p20},  {"mib", 0x1p20},
        {"g", 0x1p30}, {"gib", 0x1p30}, {"t", 0x1p40},   {"tib", 0x1p40}};
    constexpr double largest = 0x1p50;

    const Quantity size = to_quantity(word);
    const auto unit = units.find(lower_case(size.unit));
    if (unit == units.end() || size.number * unit->second < 1 ||
        size.number * unit->second > largest)
        throw UsageError(
            fmt::format("{} is not a size from 1B to 1024TiB, such as 500MiB", shown(word)));
    return std::llround(size.number * unit->second);
}

Duration to_duration(std::string_view word) {
    const std::string_view unit = to_quantity(word).unit;
    const std::string_view digits = trimmed(word.substr(0, word.rfind(unit)));
    if (const auto duration = parse_duration(fmt::format("{}{}", digits, unit)))
        return *duration;
    throw UsageError(
        fmt::format("{} is not a time; write a number with ms, s, m, h or d", shown(word)));
}

std::string to_name(std::string_view word, std::string_view what) {
    if (trimmed(word).empty())
        throw UsageError(fmt::format("{} cannot be empty", what));
    if (word.size() > max_name_length)
        throw UsageError(fmt::format("{} can have at most {} bytes", what, max_name_length));
    if (printable(word) != word)
        throw UsageError(fmt::format("{} must be text without control characters, unlike {}", what,
                                     shown(word)));
    if (word.find(':') != std::string_view::npos)
        throw UsageError(
            fmt::format("{} cannot hold a colon, which separates the fields of mon.lite: {}", what,
                        shown(word)));
    return std::string(word);
}

std::string Arguments::unused() const {
    std::string text = passed_over_;
    for (const Word& left : words_)
        text += " " + left.text;
    return std::string(trimmed(text));
}

const std::string& Arguments::word() {
    if (empty())
        throw UsageError(fmt::format("an argument is missing; the form is: {}", usage_));
    const std::string& text = words_.front().text;
    words_ = words_.subspan(1);
    return text;
}

const std::string& Arguments::quoted() {
    while (!empty() && !words_.front().quoted)
        passed_over_ += " " + word();
    if (empty() && !passed_over_.empty())
        throw UsageError(fmt::format("each argument needs double quotes; the form is: {}", usage_));
    return word();
}

std::string Arguments::rest() {
    std::string text = word();
    while (!empty())
        text += " " + word();
    return text;
}

std::uint64_t Arguments::number(std::uint64_t least, std::uint64_t most) {
    return to_number(word(), least, most);
}

Network Arguments::network() {
    const std::string& first = word();
    const auto mask = empty() ? std::nullopt : Address::parse(words_.front().text);
    if (mask && looks_like_mask(*mask) && first.find('/') == std::string::npos) {
        auto address = Address::parse(first);
        if (!address && !mask->is_v6())
            address = resolve_ipv4(first);
        if (address && address->version == mask->version) {
            word();
            return Network::masked(*address, *mask);
        }
    }
    if (const auto parsed = Network::parse(first))
        return *parsed;
    throw UsageError(fmt::format("{} is not an address or network; write 192.0.2.0/24, "
                                 "192.0.2.0 255.255.255.0 or 2001:db8::/32",
                                 shown(first)));
}

} // namespace weir::config
