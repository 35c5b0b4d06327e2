// The layout of packets and frames is that of RFC 9000, sections 17.2.2 and 19. Their protection is
// that of RFC 9001, section 5, and of RFC 9369 for version 2.
#include "user/attribution/names/quic.hpp"

#include <nettle/gcm.h>
#include <nettle/hkdf.h>
#include <nettle/hmac.h>

#include "bpf/clue.h"
#include "user/attribution/names/cursor.hpp"

namespace weir::attribution {
namespace {

using namespace std::string_view_literals;
using Bytes = std::span<const std::uint8_t>;

struct Version {
    std::size_t number;
    std::size_t initial_type;
    std::string_view label; ///< The labels of its keys begin with this.
    std::string_view salt;
};

constexpr std::array versions = std::to_array<Version>({
    {1, 0, "quic",
     "\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a"sv},
    {0x6b3343cf, 1, "quicv2",
     "\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9"sv},
    {0xff00001d, 0, "quic",
     "\xaf\xbf\xec\x28\x99\x93\xd2\x4c\x9e\x97\x86\xf1\x9c\x61\x11\xe0\x43\x90\xa8\x99"sv},
});

constexpr std::size_t block_size = 16, tag_size = 16, longest_packet_number = 4;

struct Initial {
    const Version* version;
    Bytes connection_id;
    Bytes header; ///< It ends before the packet's number.
    Bytes body;   ///< The packet's number, its frames and their tag.
};

/// The top two bits of such a number say how many bytes it has.
std::size_t take_varint(Cursor& cursor) {
    const std::size_t first = cursor.number(1), more = (1U << (first >> 6)) - 1;
    return (first & 0x3f) << 8 * more | cursor.number(more);
}

/// A datagram may hold several packets. Its Initial packets come first.
std::optional<Initial> take_initial(Cursor& cursor) {
    const Bytes packet = cursor.rest;
    const std::size_t first = cursor.number(1);
    const auto* version = std::ranges::find(versions, cursor.number(4), &Version::number);
    if (version == versions.end() || first >> 4 != (0b1100 | version->initial_type))
        return std::nullopt;
    const Bytes connection_id = cursor.vector(1).rest;
    cursor.vector(1);                 // The client's own ID,
    cursor.take(take_varint(cursor)); // and a token.
    const std::size_t length = take_varint(cursor);
    if (length > cursor.rest.size() || length < longest_packet_number + block_size)
        return std::nullopt;
    const Bytes header = packet.first(packet.size() - cursor.rest.size());
    return Initial{version, connection_id, header, cursor.take(length)};
}

const std::uint8_t* bytes_of(std::string_view text) {
    return reinterpret_cast<const std::uint8_t*>(text.data());
}

/// HKDF-Expand-Label of TLS 1.3, without a context.
void expand(Bytes secret, std::string label, std::span<std::uint8_t> result) {
    label.insert(0, "tls13 ");
    label = std::string{0, static_cast<char>(result.size()), static_cast<char>(label.size())} +
            label + '\0';
    hmac_sha256_ctx mac{};
    hmac_sha256_set_key(&mac, secret.size(), secret.data());
    hkdf_expand(&mac, reinterpret_cast<nettle_hash_update_func*>(hmac_sha256_update),
                reinterpret_cast<nettle_hash_digest_func*>(hmac_sha256_digest), SHA256_DIGEST_SIZE,
                label.size(), bytes_of(label), result.size(), result.data());
}

QuicHello::Keys keys_for(const Initial& packet) {
    std::array<std::uint8_t, 32> shared{}, client{};
    hmac_sha256_ctx mac{}; // HKDF-Extract is one HMAC, with the salt as its key.
    hmac_sha256_set_key(&mac, packet.version->salt.size(), bytes_of(packet.version->salt));
    hmac_sha256_update(&mac, packet.connection_id.size(), packet.connection_id.data());
    hmac_sha256_digest(&mac, shared.size(), shared.data());
    expand(shared, "client in", client);
    QuicHello::Keys keys;
    const std::string label(packet.version->label);
    expand(client, label + " key", keys.payload);
    expand(client, label + " iv", keys.iv);
    expand(client, label + " hp", keys.header);
    return keys;
}

std::array<std::uint8_t, block_size> header_mask(const QuicHello::Keys& keys, Bytes sample) {
    std::array<std::uint8_t, block_size> mask{};
    aes128_ctx cipher{};
    aes128_set_encrypt_key(&cipher, keys.header.data());
    aes128_encrypt(&cipher, block_size, mask.data(), sample.data());
    return mask;
}

/// The packet's frames. There are none if it was not made with these keys.
std::optional<std::vector<std::uint8_t>> decrypt(const Initial& packet,
                                                 const QuicHello::Keys& keys) {
    const auto mask = header_mask(keys, packet.body.subspan(longest_packet_number));
    std::vector<std::uint8_t> header(packet.header.begin(), packet.header.end());
    header[0] ^= mask[0] & 0x0f;
    const std::size_t number_size = (header[0] & 3) + 1;
    auto nonce = keys.iv;
    for (std::size_t i = 0; i < number_size; ++i) {
        header.push_back(packet.body[i] ^ mask[1 + i]);
        nonce[nonce.size() - number_size + i] ^= header.back();
    }

    const Bytes sealed = packet.body.subspan(number_size);
    std::vector<std::uint8_t> frames(sealed.size() - tag_size);
    std::array<std::uint8_t, tag_size> tag{};
    gcm_aes128_ctx cipher{};
    gcm_aes128_set_key(&cipher, keys.payload.data());
    gcm_aes128_set_iv(&cipher, nonce.size(), nonce.data());
    gcm_aes128_update(&cipher, header.size(), header.data());
    gcm_aes128_decrypt(&cipher, frames.size(), frames.data(), sealed.data());
    gcm_aes128_digest(&cipher, tag.size(), tag.data());
    if (!std::ranges::equal(tag, sealed.last(tag_size)))
        return std::nullopt;
    return frames;
}

void skip_ack(Cursor& frames, bool has_ecn) {
    take_varint(frames); // The highest number,
    take_varint(frames); // and the delay.
    const std::size_t numbers = 1 + 2 * take_varint(frames) + (has_ecn ? 3 : 0);
    for (std::size_t i = 0; i < numbers && !frames.rest.empty(); ++i)
        take_varint(frames);
}

} // namespace

std::string QuicHello::add(std::span<const std::uint8_t> datagram) {
    const std::size_t before = stream_.bytes().size();
    bool is_new = false;
    for (Cursor cursor{datagram}; const std::optional<Initial> packet = take_initial(cursor);) {
        // Once the server has answered, packets bear its ID, but their keys stay the same. Other
        // keys mean a Retry, or a new connection on the same ports.
        auto frames = keys_ ? decrypt(*packet, *keys_) : std::nullopt;
        if (!frames) {
            const Keys own = keys_for(*packet);
            frames = decrypt(*packet, own);
            if (!frames)
                break;
            keys_ = own;
            stream_ = {};
            is_new = true;
        }
        add_frames(*frames);
        // A sender may hand several datagrams to its driver as one, each padded with zeros.
        while (!cursor.rest.empty() && cursor.rest.front() == 0)
            cursor.take(1);
    }
    return is_new || stream_.bytes().size() > before ? name() : "";
}

void QuicHello::add_frames(std::span<const std::uint8_t> frames) {
    constexpr std::size_t ping = 1, ack = 2, ack_with_ecn = 3, crypto = 6;
    stream_.begin_at(0);
    for (Cursor cursor{frames}; !cursor.rest.empty();) {
        const std::size_t type = cursor.number(1);
        if (type == ack || type == ack_with_ecn) {
            skip_ack(cursor, type == ack_with_ecn);
        } else if (type == crypto) {
            const std::size_t offset = take_varint(cursor);
            if (const Bytes data = cursor.take(take_varint(cursor)); offset < HELLO_BYTES)
                stream_.add(offset, data);
        } else if (type > ping) { // Padding and pings are one byte, and any other frame closes.
            return;
        }
    }
}

} // namespace weir::attribution
