/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The fast path parses the commonest frames in place, without a copy: those in one buffer, with at
 * most one VLAN tag, and with TCP or UDP right after a plain IPv4 or IPv6 header. It finds the same
 * as parse_ethernet(), which handles every other frame.
 */
#pragma once

#include "parse.h"

#define PADDED_FRAME (ETH_ZLEN + 4)

/* Finds the IP header, and sets packet->type. */
INLINE const __u8 *enter_fast(const __u8 *data, const __u8 *end, struct packet *packet)
{
	if (UNLIKELY(data + ETH_HLEN + 4 > end))
		return NULL;
	__builtin_memset(packet, 0, sizeof(*packet));
	packet->kind = PACKET_IP;
	packet->has_mac = true;
	packet->has_ports = true;
	packet->size = end - data;
	packet->type = load_be16(data + 12);
	if (LIKELY(packet->type != ETH_P_8021Q))
		return data + ETH_HLEN;
	packet->type = load_be16(data + 16);
	packet->tag_bytes = 4;
	return data + ETH_HLEN + 4;
}

INLINE __u32 ip_header_size(bool ipv6)
{
	return ipv6 ? 40 : 20;
}

/* All ones for TCP and zero for UDP. Traffic mixes the two, so a branch would be mispredicted. */
INLINE __u64 tcp_mask(__u64 proto)
{
	__u64 mask = (proto & 1) - 1;

	OPAQUE(mask);
	return mask;
}

/* Whether the frame can take the fast path. Sets the packet's offsets. */
INLINE bool check_fast(const __u8 *ip, const __u8 *end, struct packet *packet, bool ipv6)
{
	__u64 before = ip_header_size(ipv6), start = ETH_HLEN + packet->tag_bytes;
	__u64 proto, other, if_tcp, least, options;

	if (UNLIKELY(ip + before + TCP_HEADER > end ||
		     (ipv6 ? ip[0] >> 4 != 6 : ip[0] != 0x45 || load_be16(ip + 6) & 0x3fff)))
		return false;
	proto = ip[ipv6 ? 6 : 9];
	/* This is zero for TCP and UDP, and tests for both with one branch. */
	other = (proto - PROTO_TCP) * (proto - PROTO_UDP);
	OPAQUE(other);
	if_tcp = tcp_mask(proto);
	least = before + UDP_HEADER + ((TCP_HEADER - UDP_HEADER) & if_tcp);
	options = ((ip[before + 12] >> 4) * 4ULL - TCP_HEADER) & if_tcp;
	packet->ip_length = ipv6 ? before + load_be16(ip + 4) : load_be16(ip + 2);
	if (UNLIKELY(other || (__s64)options < 0 || packet->ip_length < least))
		return false;
	packet->offset = start + least + options;
	packet->end = start + packet->ip_length;
	packet->transport = TRANSPORT_UDP + if_tcp;
	/* If the lengths differ, the frame is either padded or goes on in another buffer. */
	return LIKELY(packet->end == packet->size) ||
	       (packet->end < packet->size && packet->size <= PADDED_FRAME);
}

/* Reads the flow's key. Call it late, since BPF has too few registers to hold the key for long. */
INLINE void read_fast(const __u8 *ip, struct packet *packet, bool ipv6)
{
	const __u8 *header = ip + ip_header_size(ipv6);
	__u32 ports = load_be32(header);

	if (ipv6)
		read_ipv6_key(ip, &packet->key);
	else
		read_ipv4_key(ip, &packet->key);
	packet->transport = TRANSPORT_UDP - (~packet->key.proto & 1);
	packet->tcp_flags = (header[13] | FLAG_PRESENT) & tcp_mask(packet->key.proto);
	packet->key.sport = ports >> 16;
	packet->key.dport = ports & 0xffff;
}

INLINE bool parse_fast(const __u8 *data, const __u8 *end, struct packet *packet)
{
	const __u8 *ip = enter_fast(data, end, packet);
	bool ipv6 = ip && packet->type == ETH_P_IPV6;

	if (!ip || !(ipv6 || packet->type == ETH_P_IP) || !check_fast(ip, end, packet, ipv6))
		return false;
	read_fast(ip, packet, ipv6);
	packet->header = ip - data + ip_header_size(ipv6);
	return true;
}
