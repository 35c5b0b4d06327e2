#include "user/attribution/names/dns.hpp"

#include <array>

#include <arpa/nameser.h>
#include <resolv.h>

#include "user/attribution/names/cursor.hpp"

namespace weir::attribution {
namespace {

/// Empty if it is broken or cut short.
std::string expanded(std::span<const std::uint8_t> message, const std::uint8_t* at) {
    std::array<char, NS_MAXDNAME> text; // NOLINT(*-member-init): dn_expand() fills it.
    const std::uint8_t* end = message.data() + message.size();
    return dn_expand(message.data(), end, at, text.data(), text.size()) > 0 ? site_name(text.data())
                                                                            : "";
}

bool skip_name(Cursor& cursor) {
    const int size = dn_skipname(cursor.rest.data(), cursor.rest.data() + cursor.rest.size());
    cursor.take(std::max(size, 0));
    return size > 0;
}

} // namespace

std::string read_question(std::span<const std::uint8_t> message) {
    return message.size() > NS_HFIXEDSZ ? expanded(message, message.data() + NS_HFIXEDSZ) : "";
}

// libresolv's ns_initparse() would refuse a message that is not whole.
std::optional<Answer> read_answer(std::span<const std::uint8_t> message) {
    Cursor cursor{message};
    cursor.take(3 * std::size_t{NS_INT16SZ}); // The id, the flags and the one question's count.
    std::size_t records = cursor.number(NS_INT16SZ);
    cursor.take(2 * std::size_t{NS_INT16SZ});
    const std::uint8_t* question = cursor.rest.data();
    if (records == 0 || !skip_name(cursor))
        return std::nullopt;
    const std::size_t asked = cursor.number(NS_INT16SZ);
    if (asked != ns_t_a && asked != ns_t_aaaa)
        return std::nullopt;
    cursor.take(NS_INT16SZ);

    Answer answer{expanded(message, question), asked};
    const std::uint8_t* alias = nullptr;
    for (; records > 0 && skip_name(cursor); --records) {
        const std::size_t type = cursor.number(NS_INT16SZ);
        cursor.take(NS_INT16SZ + NS_INT32SZ); // Programs keep an address well beyond its TTL.
        const std::size_t size = cursor.number(NS_INT16SZ);
        const auto data = cursor.take(size);
        if (data.size() < size)
            break;
        if (type == ns_t_cname)
            alias = data.data();
        else if ((type == ns_t_a && size == NS_INADDRSZ) ||
                 (type == ns_t_aaaa && size == NS_IN6ADDRSZ))
            answer.addresses.push_back(Address::from_bytes(type == ns_t_a ? 4 : 6, data.data()));
    }
    if (alias != nullptr && answer.addresses.empty())
        answer.alias = expanded(message, alias);
    return answer.question.empty() ? std::nullopt : std::optional(std::move(answer));
}

} // namespace weir::attribution
