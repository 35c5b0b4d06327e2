/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Parses *plain* frames, which are the commonest: those with at most one VLAN tag, and with TCP or
 * UDP right after an IPv4 or IPv6 header. They have no IP options, and are not fragments. Every
 * field of such a frame lies at a fixed offset. This finds the same as parse_ethernet(), which
 * handles all other frames.
 */
#pragma once

#include "parse.h"

#define PADDED_FRAME (ETH_ZLEN + 4)

/* `tag_bytes` and `ipv6` are constants wherever this is used, so all offsets are constants too. */
struct plain {
	const __u8 *data, *end; /* The bytes that can be read in place. */
	__u32 size;             /* The whole frame. */
	__u32 tag_bytes;
	bool ipv6;
};

INLINE __u32 ip_header_size(bool ipv6)
{
	return ipv6 ? 40 : 20;
}

INLINE const __u8 *ip_of(const struct plain *frame)
{
	return frame->data + ETH_HLEN + frame->tag_bytes;
}

/* The header of TCP or UDP. */
INLINE const __u8 *header_of(const struct plain *frame)
{
	return ip_of(frame) + ip_header_size(frame->ipv6);
}

INLINE __u64 protocol_of(const struct plain *frame)
{
	return ip_of(frame)[frame->ipv6 ? 6 : 9];
}

INLINE __u32 ip_length_of(const struct plain *frame)
{
	return frame->ipv6 ? 40 + load_be16(ip_of(frame) + 4) : load_be16(ip_of(frame) + 2);
}

/* All ones for TCP and zero for UDP. Traffic mixes the two, so a branch would be mispredicted. */
INLINE __u64 tcp_mask(const struct plain *frame)
{
	__u64 mask = (protocol_of(frame) & 1) - 1;

	OPAQUE(mask);
	return mask;
}

/* As packet.tcp_flags. */
INLINE __u32 flags_of(const struct plain *frame)
{
	return (header_of(frame)[13] | FLAG_PRESENT) & tcp_mask(frame);
}

/* Whether a frame whose EtherType fits `frame->ipv6` is plain. */
INLINE bool is_plain(const struct plain *frame)
{
	const __u8 *ip = ip_of(frame), *header = header_of(frame);
	__u32 before = ip_header_size(frame->ipv6), length, stated;
	__u64 proto, other;

	if (UNLIKELY(header + TCP_HEADER > frame->end ||
		     (frame->ipv6 ? ip[0] >> 4 != 6
				  : ip[0] != 0x45 || load_raw32(ip + 4) & BE32(0x3fff))))
		return false;
	proto = protocol_of(frame);
	/* This is zero for TCP and UDP, and tests for both with one branch. */
	other = (proto - PROTO_TCP) * (proto - PROTO_UDP);
	OPAQUE(other);
	/* UDP's number is odd. That bit is shifted to the top, so that UDP passes the test of TCP's
	 * header length. */
	if (UNLIKELY(other || (header[12] | proto << 7 & 0x80) < TCP_HEADER / 4 << 4))
		return false;
	length = ip_length_of(frame);
	if (UNLIKELY(length < before + TCP_HEADER) &&
	    (proto == PROTO_TCP || length < before + UDP_HEADER))
		return false;
	/* If the lengths differ, the frame is either padded or goes on in another buffer. */
	stated = ETH_HLEN + frame->tag_bytes + length;
	return LIKELY(stated == frame->size) ||
	       (stated < frame->size && frame->size <= PADDED_FRAME);
}

/* Fills in `packet`. Where this is inlined, only the fields that are used cost anything. */
INLINE void read_plain(const struct plain *frame, struct packet *packet)
{
	const __u8 *header = header_of(frame);
	__u32 ports = load_be32(header);

	__builtin_memset(packet, 0, sizeof(*packet));
	if (frame->ipv6)
		read_ipv6_key(ip_of(frame), &packet->key);
	else
		read_ipv4_key(ip_of(frame), &packet->key);
	packet->key.sport = ports >> 16;
	packet->key.dport = ports & 0xffff;
	packet->kind = PACKET_IP;
	packet->type = frame->ipv6 ? ETH_P_IPV6 : ETH_P_IP;
	packet->has_mac = true;
	packet->has_ports = true;
	packet->size = frame->size;
	packet->tag_bytes = frame->tag_bytes;
	packet->transport = TRANSPORT_TCP + (packet->key.proto & 1);
	packet->tcp_flags = flags_of(frame);
	packet->ip_length = ip_length_of(frame);
	packet->header = ETH_HLEN + frame->tag_bytes + ip_header_size(frame->ipv6);
	packet->offset = packet->header + UDP_HEADER +
			 (((header[12] >> 4) * 4 - UDP_HEADER) & ((packet->key.proto & 1) - 1));
	packet->end = ETH_HLEN + frame->tag_bytes + packet->ip_length;
}

/*
 * Evaluates `step(frame, ...)` with the frame's tag and family filled in, or gives false if the
 * frame is not IP under one tag at most. Each of the four cases gets a copy of `step` of its own.
 */
#define BY_LAYOUT(frame, step, ...)                                                                \
	((frame)->data + ETH_HLEN + 4 <= (frame)->end &&                                           \
	 (LIKELY(load_be16((frame)->data + 12) != ETH_P_8021Q)                                     \
		  ? BY_FAMILY(frame, 0, step, __VA_ARGS__)                                         \
		  : BY_FAMILY(frame, 4, step, __VA_ARGS__)))

#define BY_FAMILY(frame, tag, step, ...)                                                           \
	(LIKELY(load_be16((frame)->data + 12 + (tag)) == ETH_P_IP)                                 \
		 ? step(with_layout(frame, tag, false), __VA_ARGS__)                               \
		 : load_be16((frame)->data + 12 + (tag)) == ETH_P_IPV6 &&                          \
			   step(with_layout(frame, tag, true), __VA_ARGS__))

INLINE struct plain *with_layout(struct plain *frame, __u32 tag_bytes, bool ipv6)
{
	frame->tag_bytes = tag_bytes;
	frame->ipv6 = ipv6;
	return frame;
}

INLINE bool read_if_plain(const struct plain *frame, struct packet *packet)
{
	if (!is_plain(frame))
		return false;
	read_plain(frame, packet);
	return true;
}

/* As parse_ethernet(), for a whole frame that is plain. For any other it only returns false. */
INLINE bool parse_if_plain(const __u8 *data, __u32 size, struct packet *packet)
{
	struct plain frame = {.data = data, .end = data + size, .size = size};

	return BY_LAYOUT(&frame, read_if_plain, packet);
}
