/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Finds a frame's flow, under VLAN tags, MPLS, PPPoE and IPv6 extension headers. */
#pragma once

#include <linux/if_ether.h>

#include "abi.h"

#define MAX_VLAN_TAGS 3
#define MAX_MPLS_LABELS 8
#define MAX_IPV6_EXTENSIONS 8
#define PARSE_DEPTH 8192 /* Headers lie within this many bytes. A power of two. */

struct view {
	__u8 *data;
	__u32 captured;
	__u32 size; /* The whole frame, captured or not. */
};

INLINE __u8 *bytes_at(const struct view *view, __u64 offset, __u32 size)
{
	if (UNLIKELY(offset + size > view->captured))
		return NULL;
	if (!__builtin_constant_p(offset))
		OPAQUE(offset);
	return LIKELY(offset < PARSE_DEPTH) ? view->data + offset : NULL;
}

/* The next `size` bytes, or NULL. */
INLINE const __u8 *next_header(const struct view *view, struct packet *packet, __u32 size)
{
	const __u8 *header = bytes_at(view, packet->offset, size);

	if (UNLIKELY(!header))
		packet->cut_short = view->captured < view->size;
	return header;
}

INLINE bool is_vlan_type(__u16 type)
{
	return type == ETH_P_8021Q || type == ETH_P_8021AD || type == ETH_P_QINQ1;
}

INLINE __u16 type_of_ip_version(__u8 first_byte)
{
	if (first_byte >> 4 == 4)
		return ETH_P_IP;
	return first_byte >> 4 == 6 ? ETH_P_IPV6 : 0;
}

INLINE __u16 type_of_ppp_protocol(__u16 protocol)
{
	if (protocol == 0x0021)
		return ETH_P_IP;
	return protocol == 0x0057 ? ETH_P_IPV6 : 0;
}

/* Each of the steps below returns false for a broken header. */

INLINE bool skip_vlan_tags(const struct view *view, struct packet *packet)
{
	UNROLL
	for (int i = 0; i < MAX_VLAN_TAGS && is_vlan_type(packet->type); i++) {
		const __u8 *tag = next_header(view, packet, 4);

		if (!tag)
			return false;
		packet->type = load_be16(tag + 2);
		packet->offset += 4;
		packet->tag_bytes += 4;
	}
	return true;
}

INLINE bool skip_mpls_labels(const struct view *view, struct packet *packet)
{
	UNROLL
	for (int i = 0; i < MAX_MPLS_LABELS; i++) {
		/* One byte more, since only the IP version tells what follows the last label. */
		const __u8 *label = next_header(view, packet, 5);

		if (!label)
			return false;
		packet->offset += 4;
		if (label[2] & 1) {
			packet->type = type_of_ip_version(label[4]);
			break;
		}
	}
	return true;
}

INLINE bool skip_pppoe(const struct view *view, struct packet *packet)
{
	const __u8 *session = next_header(view, packet, 8);

	if (!session)
		return false;
	packet->type = type_of_ppp_protocol(load_be16(session + 6));
	packet->offset += 8;
	return true;
}

INLINE bool skip_link_layers(const struct view *view, struct packet *packet)
{
	if (!skip_vlan_tags(view, packet))
		return false;
	MERGE_PATHS();
	if (packet->type == ETH_P_MPLS_UC || packet->type == ETH_P_MPLS_MC)
		return skip_mpls_labels(view, packet);
	return packet->type != ETH_P_PPP_SES || skip_pppoe(view, packet);
}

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
	return packet->end <= view->size;
}

INLINE void read_ipv4_key(const __u8 *ip, struct flow_key *key)
{
	key->family = FLOW_IPV4;
	key->proto = ip[9];
	key->src[0] = load_raw32(ip + 12);
	key->dst[0] = load_raw32(ip + 16);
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
	return true;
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

/* A header must be whole on the wire, but a short snap length need keep only what is read. */
INLINE bool parse_transport(const struct view *view, struct packet *packet)
{
	__u8 proto = packet->key.proto;
	__u32 start = packet->offset;
	const __u8 *header;

	packet->transport = transport_of(proto);
	if (!packet->has_ports)
		return start <= packet->end;
	if (proto == PROTO_TCP) {
		header = next_header(view, packet, 14);
		if (!header || start + 20 > packet->end || header[12] >> 4 < 5)
			return false;
		packet->tcp_flags = header[13] | FLAG_PRESENT;
		packet->offset = start + (header[12] >> 4) * 4;
	} else if (proto == PROTO_UDP) {
		header = next_header(view, packet, 4);
		if (!header || start + 8 > packet->end)
			return false;
		packet->offset = start + 8;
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

INLINE bool parse_layers(const struct view *view, struct packet *packet)
{
	/* The usual case has its own copy, in which the offsets are constants. */
	if (LIKELY(packet->type == ETH_P_IP))
		return parse_ipv4(view, packet) && parse_transport(view, packet);
	if (UNLIKELY(packet->type != ETH_P_IPV6)) {
		if (!skip_link_layers(view, packet))
			return false;
		MERGE_PATHS();
	}
	if (packet->type == ETH_P_IP) {
		if (!parse_ipv4(view, packet))
			return false;
	} else if (packet->type == ETH_P_IPV6) {
		if (!parse_ipv6(view, packet))
			return false;
		MERGE_PATHS();
	} else {
		packet->kind = PACKET_OTHER;
		return packet->type != ETH_P_ARP || parse_arp(view, packet);
	}
	return parse_transport(view, packet);
}

/* Parses from `offset`, where a header of EtherType `type` begins. */
INLINE void parse_from(const struct view *view, struct packet *packet, __u32 offset, __u16 type,
		       bool has_mac)
{
	__builtin_memset(packet, 0, sizeof(*packet));
	packet->offset = offset;
	packet->size = view->size;
	packet->type = type;
	packet->kind = PACKET_IP;
	packet->has_mac = has_mac;
	if (UNLIKELY(offset > view->captured || !parse_layers(view, packet)))
		packet->kind = PACKET_MALFORMED;
	MERGE_PATHS();
}

INLINE void parse_ethernet(const struct view *view, struct packet *packet, bool has_mac)
{
	__u16 type = view->captured >= ETH_HLEN ? load_be16(view->data + 12) : 0;

	parse_from(view, packet, ETH_HLEN, type, has_mac);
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
