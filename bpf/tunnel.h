/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Finds the frame or IP packet inside a tunnel. */
#pragma once

#include "parse.h"
#include "tables.h"

#define MAX_TUNNEL_LAYERS 3
#define MAX_TUNNEL_OFFSET 1024 /* For each layer. */
#define TUNNEL_ROOM (MAX_TUNNEL_LAYERS * MAX_TUNNEL_OFFSET)
#define MAX_TZSP_TAGS 16
#define MAX_GTP_EXTENSIONS 4
#define VXLAN_HAS_IDENTIFIER 0x08

enum gre_flag {
	GRE_HAS_CHECKSUM = 0x8000,
	GRE_HAS_KEY = 0x2000,
	GRE_HAS_SEQUENCE = 0x1000,
	GRE_ROUTING_OR_VERSION = 0x4007,
};

/* The tunnels that a flow may belong to, by its protocol and port. */
INLINE __u32 standard_tunnels(const struct flow_key *key)
{
	if (key->proto == PROTO_GRE)
		return TUNNEL_GRE | TUNNEL_ERSPAN;
	if (key->proto == PROTO_IPIP || key->proto == PROTO_IPV6)
		return TUNNEL_IPIP;
	switch (key->proto == PROTO_UDP ? key->dport : 0) {
	case 4789:
	case 8472: /* Linux's default. */
		return TUNNEL_VXLAN;
	case 6081:
		return TUNNEL_GENEVE;
	case 37008:
		return TUNNEL_TZSP;
	case 2152:
		return TUNNEL_GTP;
	default:
		return 0;
	}
}

INLINE __u32 configured_tunnels(struct tables *tables, const struct flow_key *key)
{
	UNROLL
	for (__u32 i = 0; i < MAX_TUNNEL_PORTS; i++)
		if (i < SETTING(tunnels.others) && key->proto == PROTO_UDP &&
		    key->dport == SETTING(tunnels.ports[i].port))
			return SETTING(tunnels.ports[i].tunnel);
	return standard_tunnels(key) & SETTING(tunnels.standard);
}

/* Each of these begins with inner->offset at the tunnel's header. */

INLINE void find_bare_ip(const struct view *view, struct inner *inner)
{
	const __u8 *ip = bytes_at(view, inner->offset, 1);

	if (ip)
		inner->type = type_of_ip_version(*ip);
}

INLINE void find_in_vxlan(const __u8 *header, struct inner *inner)
{
	inner->offset += 8;
	if (header[0] & VXLAN_HAS_IDENTIFIER)
		inner->type = ETH_P_TEB;
}

INLINE void find_in_geneve(const __u8 *header, struct inner *inner)
{
	inner->offset += 8 + (header[0] & 0x3f) * 4;
	if (header[0] >> 6 == 0)
		inner->type = load_be16(header + 2);
}

INLINE void find_in_tzsp(const struct view *view, const __u8 *header, struct inner *inner)
{
	/* Version 1, a packet received or to be sent, Ethernet. */
	if ((load_be32(header) & ~0x10000U) != 0x01000001)
		return;
	inner->offset += 4;
	for (int i = 0; i < MAX_TZSP_TAGS; i++) {
		const __u8 *tag = bytes_at(view, inner->offset, 2);

		if (!tag)
			return;
		inner->offset += tag[0] <= 1 ? 1 : 2 + tag[1]; /* Tags 0 and 1 have no length. */
		if (tag[0] == 1) {
			inner->type = ETH_P_TEB;
			return;
		}
		MERGE_PATHS();
	}
}

INLINE void find_in_gtp(const struct view *view, const __u8 *header, struct inner *inner)
{
	if (header[0] >> 4 != 3 || header[1] != 0xff) /* Version 1, and a user's packet. */
		return;
	inner->offset += header[0] & 7 ? 12 : 8;
	if (!(header[0] & 4))
		return find_bare_ip(view, inner);
	for (int i = 0; i <= MAX_GTP_EXTENSIONS; i++) {
		/* The last byte of each header is the type of the next, whose first is its size. */
		const __u8 *joint = bytes_at(view, inner->offset - 1, 2);

		if (!joint)
			return;
		if (!joint[0])
			return find_bare_ip(view, inner);
		inner->offset += joint[1] * 4;
		MERGE_PATHS();
	}
}

INLINE void find_in_erspan(const struct view *view, __u16 flags, __u16 type, struct inner *inner)
{
	if (type == ETH_P_ERSPAN2) { /* Type III, which may have a platform header. */
		const __u8 *header = bytes_at(view, inner->offset, 12);

		if (!header || header[10] & 0x7c) /* Not an Ethernet frame. */
			return;
		inner->offset += header[11] & 1 ? 20 : 12;
	} else if (flags & GRE_HAS_SEQUENCE) { /* Type II; type I has no header. */
		inner->offset += 8;
	}
	inner->type = ETH_P_TEB;
}

INLINE void find_in_gre(const struct view *view, const __u8 *header, __u32 tunnels,
			struct inner *inner)
{
	__u16 flags = load_be16(header), type = load_be16(header + 2);

	if (flags & GRE_ROUTING_OR_VERSION)
		return;
	inner->offset += 4 + (flags & GRE_HAS_CHECKSUM ? 4 : 0) + (flags & GRE_HAS_KEY ? 4 : 0) +
			 (flags & GRE_HAS_SEQUENCE ? 4 : 0);
	if (type != ETH_P_ERSPAN && type != ETH_P_ERSPAN2) {
		if (tunnels & TUNNEL_GRE)
			inner->type = type;
	} else if (tunnels & TUNNEL_ERSPAN) {
		find_in_erspan(view, flags, type, inner);
	}
}

/*
 * `tunnels` are those that the packet's flow may belong to. A fragment holds only part of a frame,
 * and so stays with the outer flow.
 */
INLINE bool find_inner(const struct view *view, const struct packet *packet, __u32 tunnels,
		       struct inner *inner)
{
	const __u8 *header = bytes_at(view, packet->offset, 4);

	if (!tunnels || !header || packet->kind != PACKET_IP || packet->fragment)
		return false;
	inner->offset = packet->offset;
	inner->type = 0;
	switch (tunnels) {
	case TUNNEL_VXLAN:
		find_in_vxlan(header, inner);
		break;
	case TUNNEL_GENEVE:
		find_in_geneve(header, inner);
		break;
	case TUNNEL_TZSP:
		find_in_tzsp(view, header, inner);
		break;
	case TUNNEL_GTP:
		find_in_gtp(view, header, inner);
		break;
	case TUNNEL_IPIP:
		find_bare_ip(view, inner);
		break;
	default:
		find_in_gre(view, header, tunnels, inner);
	}
	MERGE_PATHS();

	if (inner->type != ETH_P_TEB && !is_ip_type(inner->type))
		return false;
	return inner->offset <= MAX_TUNNEL_OFFSET &&
	       inner->offset + ETH_HLEN <= MIN_OF(packet->end, view->captured);
}

/*
 * Narrows the view to the inner frame, and returns how far its start moved. A bare IP packet gets
 * an Ethernet header, written over the end of the tunnel's.
 */
INLINE __u32 enter_inner(struct view *view, const struct packet *packet, const struct inner *inner)
{
	__u32 start = inner->offset - (inner->type == ETH_P_TEB ? 0 : ETH_HLEN);

	OPAQUE(start);
	start &= 2 * MAX_TUNNEL_OFFSET - 1;
	view->data += start;
	view->captured = MIN_OF(packet->end, view->captured) - start;
	view->size = packet->end - start;
	view->trusts_length = true; /* Mirrors that use a tunnel cut frames to fit it. */
	if (inner->type != ETH_P_TEB)
		write_ethernet_header(view->data, inner->type);
	return start;
}
