// This does not use iconv(3), because glibc keeps its converters in plug-ins, which the archive's
// static programs cannot load.
#include "user/config/encoding.hpp"

#include <locale>
#include <optional>
#include <string_view>

#include <simdjson.h>

#include "user/common/error.hpp"

namespace weir::config {
namespace {

using namespace std::string_view_literals;

/// Nothing if `units` are not valid UTF-16 or UTF-32.
template <typename Unit>
std::optional<std::string> to_utf8(const std::basic_string<Unit>& units) {
    using Converter = std::codecvt<Unit, char8_t, std::mbstate_t>;
    std::u8string text(4 * units.size(), 0);
    std::mbstate_t state{};
    const Unit *const end = units.data() + units.size(), *read = nullptr;
    char8_t* written = nullptr;
    std::use_facet<Converter>(std::locale::classic())
        .out(state, units.data(), end, read, text.data(), text.data() + text.size(), written);
    return read == end ? std::optional(std::string(text.data(), written)) : std::nullopt;
}

template <typename Unit>
std::optional<std::string> from_units(std::string_view bytes, bool big_endian) {
    constexpr std::size_t size = sizeof(Unit);
    if (bytes.size() % size != 0)
        return std::nullopt;
    std::basic_string<Unit> units(bytes.size() / size, 0);
    for (std::size_t at = 0; at < bytes.size(); ++at)
        units[at / size] |= static_cast<Unit>(static_cast<unsigned char>(bytes[at]))
                            << 8 * (big_endian ? size - 1 - at % size : at % size);
    return to_utf8(units);
}

std::optional<std::string> from_windows_1252(std::string_view bytes) {
    // It differs from Unicode only from 0x80 to 0x9f. A 0 stands for a byte that has no meaning.
    constexpr auto from_0x80 = u"€\0‚ƒ„…†‡ˆ‰Š‹Œ\0Ž\0\0‘’“”•–—˜™š›œ\0žŸ"sv;
    std::u16string units;
    for (const unsigned char byte : bytes)
        units += byte >= 0x80 && byte <= 0x9f ? from_0x80[byte - 0x80] : char16_t{byte};
    return to_utf8(units);
}

std::optional<std::string> converted(const std::string& bytes) {
    if (bytes.starts_with("\xff\xfe\0\0"sv) || bytes.starts_with("\0\0\xfe\xff"sv))
        return from_units<char32_t>(bytes, bytes[0] == 0);
    if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
        return from_units<char16_t>(bytes, bytes[0] == '\xfe');
    // Windows often leaves the byte-order mark out. An ASCII first letter then tells the order.
    if (bytes.size() >= 2 && (bytes[0] == 0) != (bytes[1] == 0))
        return from_units<char16_t>(bytes, bytes[0] == 0);
    return simdjson::validate_utf8(bytes) ? bytes : from_windows_1252(bytes);
}

} // namespace

std::string decoded(const std::string& bytes) {
    std::optional<std::string> text = converted(bytes);
    if (!text || text->find('\0') != std::string::npos)
        throw UsageError("this is not a text file in UTF-8 or UTF-16; is it the right file?");
    return std::move(*text);
}

} // namespace weir::config
