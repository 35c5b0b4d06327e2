/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Finds the frame inside a VXLAN, Geneve, GRE or ERSPAN packet. */
#pragma once

#include "parse.h"

#define VXLAN_PORT 4789
#define VXLAN_LINUX_PORT 8472
#define GENEVE_PORT 6081
#define MAX_TUNNEL_OFFSET 1024
#define ALL_TUNNELS (TUNNEL_VXLAN | TUNNEL_GENEVE | TUNNEL_GRE | TUNNEL_ERSPAN)

enum gre_flag {
	GRE_HAS_CHECKSUM = 0x8000,
	GRE_HAS_KEY = 0x2000,
	GRE_HAS_SEQUENCE = 0x1000,
	GRE_ROUTING_OR_VERSION = 0x4007,
};

/* What a tunnel carries, and where. A type of 0 means that there is no tunnel. */
struct inner {
	__u32 offset;
	__u16 type; /* ETH_P_TEB for a whole frame. */
};

INLINE void find_in_udp(const struct view *view, const struct packet *packet, __u32 tunnels,
			struct inner *inner)
{
	const __u8 *header = bytes_at(view, packet->offset, 8);
	__u16 port = packet->key.dport;

	if (!header)
		return;
	inner->offset = packet->offset + 8;
	if (tunnels & TUNNEL_VXLAN && (port == VXLAN_PORT || port == VXLAN_LINUX_PORT)) {
		if (header[0] & 0x08) /* The network identifier is valid. */
			inner->type = ETH_P_TEB;
	} else if (tunnels & TUNNEL_GENEVE && port == GENEVE_PORT && header[0] >> 6 == 0) {
		inner->offset += (header[0] & 0x3f) * 4;
		inner->type = load_be16(header + 2);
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

INLINE void find_in_gre(const struct view *view, const struct packet *packet, __u32 tunnels,
			struct inner *inner)
{
	const __u8 *header = bytes_at(view, packet->offset, 4);
	__u16 flags, type;

	if (!header)
		return;
	flags = load_be16(header);
	type = load_be16(header + 2);
	if (flags & GRE_ROUTING_OR_VERSION)
		return;
	inner->offset = packet->offset + 4 + (flags & GRE_HAS_CHECKSUM ? 4 : 0) +
			(flags & GRE_HAS_KEY ? 4 : 0) + (flags & GRE_HAS_SEQUENCE ? 4 : 0);
	if (type != ETH_P_ERSPAN && type != ETH_P_ERSPAN2) {
		if (tunnels & TUNNEL_GRE)
			inner->type = type;
	} else if (tunnels & TUNNEL_ERSPAN) {
		find_in_erspan(view, flags, type, inner);
	}
}

/* A fragment holds only part of a frame, and so stays with the outer flow. */
INLINE bool find_inner(const struct view *view, const struct packet *packet, __u32 tunnels,
		       struct inner *inner)
{
	inner->offset = 0;
	inner->type = 0;
	if (packet->kind != PACKET_IP || packet->fragment)
		return false;
	if (packet->key.proto == PROTO_UDP)
		find_in_udp(view, packet, tunnels, inner);
	else if (packet->key.proto == PROTO_GRE)
		find_in_gre(view, packet, tunnels, inner);

	if (inner->type != ETH_P_TEB && inner->type != ETH_P_IP && inner->type != ETH_P_IPV6)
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
	if (inner->type != ETH_P_TEB)
		write_ethernet_header(view->data, inner->type);
	return start;
}
