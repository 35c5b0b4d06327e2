/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Finds a frame's flow, under link headers and IP's extension headers. */
#pragma once

#include "link.h"

#define MAX_IPV6_EXTENSIONS 8

/* Each of the steps below returns false for a broken header. */

INLINE bool parse_arp(const struct view *view, struct packet *packet)
{
	const __u8 *arp = next_header(view, packet, 8);

	if (!arp)
		return false;
	packet->kind = PACKET_OTHER;
	if (load_be32(arp + 2) != ((__u32)ETH_P_IP << 16 | ETH_ALEN << 8 | 4))
		return true;
	arp = next_header(view, packet, 28);
	if (!arp)
		return false;
	packet->kind = PACKET_ARP;
	packet->key.family = FLOW_ARP;
	packet->key.sport = load_be16(arp + 6);
	packet->key.src[0] = load_raw32(arp + 14);
	packet->key.dst[0] = load_raw32(arp + 24);
	return true;
}

/* A length field of 0 is left by segmentation offload, and means the rest of the frame. */
INLINE bool set_ip_end(const struct view *view, struct packet *packet, __u32 field, __u32 base)
{
	packet->end = field ? packet->offset + base + field : view->size;
	packet->ip_length = packet->end - packet->offset;
	if (LIKELY(packet->end <= view->size))
		return true;
	if (view->trusts_length)
		packet->size = packet->end;
	else
		packet->overlong = true;
	return view->trusts_length;
}

INLINE void read_ipv4_key(const __u8 *ip, struct flow_key *key)
{
	key->family = FLOW_IPV4;
	key->proto = ip[9];
	key->src[0] = load_raw32(ip + 12);
	key->dst[0] = load_raw32(ip + 16);
}

INLINE bool skip_authentication(const struct view *view, struct packet *packet)
{
	const __u8 *header = next_header(view, packet, 2);

	if (!header)
		return false;
	packet->key.proto = header[0];
	packet->offset += 8 + header[1] * 4;
	MERGE_PATHS();
	return true;
}

INLINE bool parse_ipv4(const struct view *view, struct packet *packet)
{
	const __u8 *ip = next_header(view, packet, 20);
	__u16 fragment;

	if (!ip || ip[0] < 0x45 || ip[0] > 0x4f || !set_ip_end(view, packet, load_be16(ip + 2), 0))
		return false;
	fragment = load_be16(ip + 6);
	packet->fragment = fragment & 0x3fff;
	packet->has_ports = !(fragment & 0x1fff);
	read_ipv4_key(ip, &packet->key);
	packet->offset += (ip[0] & 15) * 4;
	return LIKELY(packet->key.proto != PROTO_AH) || !packet->has_ports ||
	       skip_authentication(view, packet);
}

INLINE bool is_ipv6_extension(__u8 proto)
{
	return proto == PROTO_HOP_BY_HOP || proto == PROTO_ROUTING || proto == PROTO_FRAGMENT ||
	       proto == PROTO_AH || proto == PROTO_DESTINATION;
}

INLINE bool skip_ipv6_extensions(const struct view *view, struct packet *packet)
{
	UNROLL
	for (int i = 0; i < MAX_IPV6_EXTENSIONS; i++) {
		__u8 proto = packet->key.proto;
		const __u8 *extension;

		if (!is_ipv6_extension(proto) || !packet->has_ports)
			break;
		extension = next_header(view, packet, 4);
		if (!extension)
			return false;
		if (proto == PROTO_FRAGMENT) {
			packet->fragment = true;
			packet->has_ports = !(load_be16(extension + 2) & 0xfff8);
			packet->offset += 8;
		} else {
			packet->offset += 8 + extension[1] * (proto == PROTO_AH ? 4 : 8);
		}
		packet->key.proto = extension[0];
		MERGE_PATHS();
	}
	return true;
}

INLINE void read_ipv6_key(const __u8 *ip, struct flow_key *key)
{
	key->family = FLOW_IPV6;
	key->proto = ip[6];
	UNROLL
	for (size_t word = 0; word < 4; word++) {
		key->src[word] = load_raw32(ip + 8 + 4 * word);
		key->dst[word] = load_raw32(ip + 24 + 4 * word);
	}
}

INLINE bool parse_ipv6(const struct view *view, struct packet *packet)
{
	const __u8 *ip = next_header(view, packet, 40);

	if (!ip || ip[0] >> 4 != 6 || !set_ip_end(view, packet, load_be16(ip + 4), 40))
		return false;
	packet->has_ports = true;
	read_ipv6_key(ip, &packet->key);
	packet->offset += 40;
	return skip_ipv6_extensions(view, packet);
}

INLINE enum transport transport_of(__u8 proto)
{
	if (proto == PROTO_TCP || proto == PROTO_UDP)
		return proto == PROTO_TCP ? TRANSPORT_TCP : TRANSPORT_UDP;
	return proto == PROTO_ICMP || proto == PROTO_ICMPV6 ? TRANSPORT_ICMP : TRANSPORT_OTHER;
}

/* The whole header must be on the wire, but only the fields that are read need be captured. */
INLINE bool parse_transport(const struct view *view, struct packet *packet)
{
	__u8 proto = packet->key.proto;
	__u32 start = packet->offset;
	const __u8 *header;

	packet->transport = transport_of(proto);
	packet->header = start;
	if (!packet->has_ports)
		return start <= packet->end;
	if (proto == PROTO_TCP) {
		header = next_header(view, packet, 14);
		if (!header || start + 20 > packet->end || header[12] >> 4 < 5)
			return false;
		packet->tcp_flags = header[13] | FLAG_PRESENT;
		packet->offset = start + (header[12] >> 4) * 4;
	} else if (proto == PROTO_UDP || proto == PROTO_SCTP) {
		header = next_header(view, packet, 4);
		packet->offset = start + (proto == PROTO_UDP ? 8 : 12);
		if (!header || packet->offset > packet->end)
			return false;
	} else if (proto == PROTO_ICMP || proto == PROTO_ICMPV6) {
		header = next_header(view, packet, 2);
		if (!header)
			return false;
		packet->key.sport = header[0];
		packet->key.dport = header[1];
		return start + (proto == PROTO_ICMP ? 8 : 4) <= packet->end;
	} else {
		return start <= packet->end;
	}
	packet->key.sport = load_be16(header);
	packet->key.dport = load_be16(header + 2);
	return true;
}

INLINE bool parse_ip(const struct view *view, struct packet *packet)
{
	/* The common case has its own copy, in which the offsets are constants. */
	if (LIKELY(packet->type == ETH_P_IP))
		return parse_ipv4(view, packet) && parse_transport(view, packet);
	if (!parse_ipv6(view, packet))
		return false;
	MERGE_PATHS();
	return parse_transport(view, packet);
}

INLINE bool is_ip_type(__u16 type)
{
	return type == ETH_P_IP || type == ETH_P_IPV6;
}

INLINE bool parse_layers(const struct view *view, struct packet *packet)
{
	if (!skip_link_headers(view, packet))
		return false;
	MERGE_PATHS();
	if (is_ip_type(packet->type))
		return parse_ip(view, packet);
	packet->kind = PACKET_OTHER;
	if (packet->type == ETH_P_ARP)
		return parse_arp(view, packet);
	if (packet->has_mac && is_wifi_data(view))
		packet->type = TYPE_MISLABELLED_WIFI;
	return true;
}

INLINE void begin_packet(const struct view *view, struct packet *packet, __u32 offset, __u16 type,
			 bool has_mac)
{
	__builtin_memset(packet, 0, sizeof(*packet));
	packet->offset = offset;
	packet->size = view->size;
	packet->type = type;
	packet->kind = PACKET_IP;
	packet->has_mac = has_mac;
}

/* Parses from `offset`, where a header of EtherType `type` begins. */
INLINE void parse_from(const struct view *view, struct packet *packet, __u32 offset, __u16 type,
		       bool has_mac)
{
	begin_packet(view, packet, offset, type, has_mac);
	if (UNLIKELY(offset > view->captured || !parse_layers(view, packet)))
		packet->kind = PACKET_MALFORMED;
	MERGE_PATHS();
}

INLINE __u16 ethernet_type(const struct view *view)
{
	return view->captured >= ETH_HLEN ? load_be16(view->data + 12) : 0;
}

INLINE void parse_ethernet(const struct view *view, struct packet *packet, bool has_mac)
{
	parse_from(view, packet, ETH_HLEN, ethernet_type(view), has_mac);
}

/* As parse_ethernet(), if IP follows right after Ethernet. Otherwise it only returns false. */
INLINE bool parse_untagged(const struct view *view, struct packet *packet, bool has_mac)
{
	__u16 type = ethernet_type(view);

	if (UNLIKELY(!is_ip_type(type)))
		return false;
	begin_packet(view, packet, ETH_HLEN, type, has_mac);
	if (UNLIKELY(!parse_ip(view, packet)))
		packet->kind = PACKET_MALFORMED;
	MERGE_PATHS();
	return true;
}

/* Makes up the Ethernet header of a bare IP packet, so that one set of filters serves. */
INLINE void write_ethernet_header(__u8 *header, __u16 type)
{
	__builtin_memset(header, 0, 12);
	header[12] = type >> 8;
	header[13] = type & 0xff;
}

/* The wire length of a frame that parse_ethernet() has read. */
INLINE __u32 wire_length(const struct packet *packet)
{
	return packet->size - (packet->has_mac ? 0 : ETH_HLEN);
}
