/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Parses the usual frame, where it lies: whole, with one VLAN tag at most, and with TCP or UDP
 * right after a plain IPv4 or IPv6 header. Each branch here nearly always goes one way. What is
 * found is what parse_ethernet() would find; any other frame is left to that.
 */
#pragma once

#include "parse.h"

#define TCP_HEADER 20
#define UDP_HEADER 8
#define PADDED_FRAME (ETH_ZLEN + 4)

/* Finds the IP header, and sets packet->type. */
INLINE const __u8 *enter_usual(const __u8 *data, const __u8 *end, struct packet *packet)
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

/* TCP and UDP come in any order, so they are told apart by arithmetic. */
INLINE bool parse_usual_transport(const __u8 *header, __u32 ip_header, struct packet *packet)
{
	__u64 proto = packet->key.proto, other = (proto - PROTO_TCP) * (proto - PROTO_UDP);
	__u64 if_tcp = (proto & 1) - 1, least, length;
	__u32 start = ETH_HLEN + packet->tag_bytes, ports = load_be32(header);

	OPAQUE(other);
	OPAQUE(if_tcp);
	least = UDP_HEADER + ((TCP_HEADER - UDP_HEADER) & if_tcp);
	length = UDP_HEADER + (((header[12] >> 4) * 4 - UDP_HEADER) & if_tcp);
	packet->end = start + packet->ip_length;
	if (UNLIKELY(other || length < least || packet->ip_length < ip_header + least))
		return false;
	/* With a longer frame there may be more buffers, and with a shorter it is malformed. */
	if (packet->end != packet->size &&
	    UNLIKELY(packet->end > packet->size || packet->size > PADDED_FRAME))
		return false;
	packet->offset = start + ip_header + length;
	packet->transport = TRANSPORT_UDP + if_tcp;
	packet->tcp_flags = (header[13] | FLAG_PRESENT) & if_tcp;
	packet->key.sport = ports >> 16;
	packet->key.dport = ports & 0xffff;
	return true;
}

INLINE bool parse_usual_ipv4(const __u8 *ip, const __u8 *end, struct packet *packet)
{
	if (UNLIKELY(ip + 20 + TCP_HEADER > end || ip[0] != 0x45 || load_be16(ip + 6) & 0x3fff))
		return false;
	packet->ip_length = load_be16(ip + 2);
	packet->key.family = FLOW_IPV4;
	packet->key.proto = ip[9];
	packet->key.src[0] = load_raw32(ip + 12);
	packet->key.dst[0] = load_raw32(ip + 16);
	return parse_usual_transport(ip + 20, 20, packet);
}

INLINE bool parse_usual_ipv6(const __u8 *ip, const __u8 *end, struct packet *packet)
{
	if (UNLIKELY(ip + 40 + TCP_HEADER > end || ip[0] >> 4 != 6))
		return false;
	packet->ip_length = 40 + load_be16(ip + 4);
	read_ipv6_key(ip, &packet->key);
	return parse_usual_transport(ip + 40, 40, packet);
}

INLINE bool parse_usual(const __u8 *data, const __u8 *end, struct packet *packet)
{
	const __u8 *ip = enter_usual(data, end, packet);

	if (ip && packet->type == ETH_P_IP)
		return parse_usual_ipv4(ip, end, packet);
	return ip && packet->type == ETH_P_IPV6 && parse_usual_ipv6(ip, end, packet);
}
