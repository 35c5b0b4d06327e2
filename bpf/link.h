/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Skips the headers between Ethernet and IP. A *tag* is any of them that ends in an EtherType, as a
 * VLAN tag does: a frame without its tags is a plain Ethernet frame, and filters see it so.
 */
#pragma once

#include "view.h"

#define MAX_LINK_HEADERS 12
#define TAG_PEEK 4 /* No tag is shorter, and each tells its size within these bytes. */
#define SNAP_SIZE 8
#define MPLS_SIZE 4
#define WIFI_HEADER 24

/* Those that <linux/if_ether.h> lacks. */
enum ether_type {
	ETH_P_HOMEPLUG = 0x88e1,
	ETH_P_FABRICPATH = 0x8903,
	ETH_P_CISCO_SGT = 0x8909,
	ETH_P_MEDIAXTREAM = 0x8912,
	ETH_P_VNTAG = 0x8926,
	ETH_P_1905 = 0x893a,
	ETH_P_8021BR = 0x893f,
	ETH_P_CISCO_TTAG = 0x8988,
	ETH_P_ARISTA = 0xd28b,

	/* Ours, from the numbers that are neither a length nor an EtherType. */
	TYPE_CONTROL = ETH_DATA_LEN + 1, /* Link control traffic, which carries no IP. */
	TYPE_OTHER_PPP,
	TYPE_ENCRYPTED_WIFI,
	TYPE_AGGREGATED_WIFI,
	TYPE_MISLABELLED_WIFI,
};

INLINE bool is_vlan_type(__u16 type)
{
	return type == ETH_P_8021Q || type == ETH_P_8021AD || type == ETH_P_QINQ1;
}

INLINE bool is_mpls_type(__u16 type)
{
	return type == ETH_P_MPLS_UC || type == ETH_P_MPLS_MC;
}

/* In 802.3 a length stands in the type's place, and an LLC header follows. */
INLINE bool is_llc_type(__u16 type)
{
	return type >= 3 && type <= ETH_DATA_LEN;
}

/* The bytes after a tag's EtherType, up to the end of the next EtherType. 0 if it is no tag. */
INLINE __u32 least_tag_size(__u16 type)
{
	switch (type) {
	case ETH_P_8021Q:
	case ETH_P_8021AD:
	case ETH_P_QINQ1:
		return 4;
	case ETH_P_VNTAG:
		return 6;
	case ETH_P_8021BR:
	case ETH_P_CISCO_SGT:
	case ETH_P_CISCO_TTAG:
	case ETH_P_MACSEC:
		return 8;
	case ETH_P_ARISTA:
		return 12;
	case ETH_P_FABRICPATH:
		return 2 + ETH_HLEN;
	case ETH_P_8021AH:
		return 4 + ETH_HLEN;
	default:
		return 0;
	}
}

/* Returns 0 if what follows the tag cannot be read. */
INLINE __u32 tag_size(__u16 type, const __u8 *tag)
{
	__u32 least = least_tag_size(type);

	if (type == ETH_P_MACSEC) { /* It may be encrypted, and may name its channel. */
		if (tag[0] & 0x08)
			return 0;
		return least + (tag[0] & 0x20 ? 8 : 0);
	}
	if (type == ETH_P_ARISTA) {
		/*
		 * Subtype 1 is a timestamp. The last byte of its version has the format in the high
		 * four bits, where 1 means 64 bits and 2 means 48, and the hardware in the low
		 * four.
		 */
		if (load_be16(tag) != 1)
			return 0;
		return least + (tag[3] >> 4 == 1 ? 2 : 0);
	}
	return least;
}

/* Link control protocols, which carry no IP. A quiet link is full of them, and that is no fault. */
INLINE bool is_control_type(__u16 type)
{
	switch (type) {
	case TYPE_CONTROL:
	case ETH_P_ARP:
	case ETH_P_RARP:
	case ETH_P_PAUSE:
	case ETH_P_SLOW:
	case ETH_P_PPP_DISC:
	case ETH_P_PAE:
	case ETH_P_LLDP:
	case ETH_P_1588:
	case ETH_P_CFM:
	case ETH_P_LOOPBACK:
	case ETH_P_MVRP:
	case ETH_P_REALTEK:
	case ETH_P_HOMEPLUG:
	case ETH_P_MEDIAXTREAM:
	case ETH_P_1905:
		return true;
	default:
		return is_llc_type(type);
	}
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
	if (protocol == 0x0057)
		return ETH_P_IPV6;
	if (protocol == 0x0281)
		return ETH_P_MPLS_UC;
	return protocol & 0x8000 ? TYPE_CONTROL : TYPE_OTHER_PPP;
}

/* An LLC header whose SNAP extension holds an EtherType, by RFC 1042 or 802.1H. */
INLINE bool is_snap(const __u8 *llc)
{
	return llc && load_be32(llc) == 0xaaaa0300 &&
	       (llc[4] == 0 && (llc[5] == 0 || llc[5] == 0xf8));
}

/* Some tools write 802.11 data frames into a file that says Ethernet. */
INLINE bool is_wifi_data(const struct view *view)
{
	const __u8 *frame = bytes_at(view, 0, WIFI_HEADER + 2 + SNAP_SIZE);

	return frame && (frame[0] & 0x7f) == 0x08 &&
	       (is_snap(frame + WIFI_HEADER) || is_snap(frame + WIFI_HEADER + 2));
}

enum link_step {
	STEP_BROKEN,
	STEP_LAST,
	STEP_ON,
};

/* `start` is where the first of all tags begins. */
INLINE enum link_step pass_tag(const struct view *view, struct packet *packet, __u32 start,
			       __u32 size)
{
	const __u8 *type;

	if (packet->offset + size - start > FRAME_TAG_BYTES_MASK)
		return STEP_LAST;
	packet->offset += size - 2;
	type = next_header(view, packet, 2);
	if (!type)
		return STEP_BROKEN;
	packet->type = load_be16(type);
	packet->offset += 2;
	packet->tag_bytes = packet->offset - start;
	return STEP_ON;
}

/* Whether these 15 bytes begin an Ethernet frame of a common kind. */
INLINE bool looks_like_ethernet(const __u8 *frame)
{
	__u16 type = load_be16(frame + 12);

	return type == ETH_P_ARP || is_vlan_type(type) ||
	       (type && type == type_of_ip_version(frame[ETH_HLEN]));
}

/* Whether an IP header here would account for the rest of the frame, but for padding. */
INLINE bool fits_as_ip(const __u8 *ip, __u32 rest)
{
	__u32 length = ip[0] >> 4 == 6 ? 40 + load_be16(ip + 4) : load_be16(ip + 2);

	return type_of_ip_version(ip[0]) &&
	       (length == rest || (length < rest && rest <= ETH_ZLEN - ETH_HLEN));
}

/*
 * MPLS does not say what follows the last label: IP, or a pseudowire's frame with or without a
 * control word. Testing only the IP version would mistake a MAC address that begins with 4 or 6.
 */
INLINE enum link_step pass_label(const struct view *view, struct packet *packet, __u32 start)
{
	const __u8 *label = next_header(view, packet, MPLS_SIZE + 1), *payload;
	__u16 type;

	if (!label)
		return STEP_BROKEN;
	packet->offset += MPLS_SIZE;
	if (!(label[2] & 1))
		return STEP_ON;
	payload = next_header(view, packet, 4 + ETH_HLEN + 1);
	if (payload && !fits_as_ip(payload, view->size - packet->offset)) {
		if (payload[0] >> 4 == 0 && looks_like_ethernet(payload + 4))
			return pass_tag(view, packet, start, 4 + ETH_HLEN);
		if (looks_like_ethernet(payload))
			return pass_tag(view, packet, start, ETH_HLEN);
	}
	type = type_of_ip_version(label[MPLS_SIZE]);
	if (type)
		packet->type = type;
	return STEP_LAST;
}

INLINE enum link_step pass_pppoe(const struct view *view, struct packet *packet)
{
	const __u8 *session = next_header(view, packet, 8);

	if (!session)
		return STEP_BROKEN;
	packet->type = type_of_ppp_protocol(load_be16(session + 6));
	packet->offset += 8;
	return STEP_ON;
}

INLINE enum link_step pass_link_header(const struct view *view, struct packet *packet, __u32 start)
{
	__u16 type = packet->type;
	__u32 size = 0;

	if (type == ETH_P_IP || type == ETH_P_IPV6)
		return STEP_LAST;
	if (is_mpls_type(type))
		return pass_label(view, packet, start);
	if (type == ETH_P_PPP_SES)
		return pass_pppoe(view, packet);
	if (is_llc_type(type)) {
		size = is_snap(next_header(view, packet, SNAP_SIZE)) ? SNAP_SIZE : 0;
	} else if (least_tag_size(type)) {
		const __u8 *tag = next_header(view, packet, TAG_PEEK);

		if (!tag)
			return STEP_BROKEN;
		size = tag_size(type, tag);
	}
	return size ? pass_tag(view, packet, start, size) : STEP_LAST;
}

/* Returns false for a broken header. At an unknown one it stops, with its type in packet->type. */
INLINE bool skip_link_headers(const struct view *view, struct packet *packet)
{
	__u32 start = packet->offset;

	for (int i = 0; i < MAX_LINK_HEADERS; i++) {
		enum link_step step = pass_link_header(view, packet, start);

		MERGE_PATHS();
		if (step != STEP_ON)
			return step == STEP_LAST;
	}
	return true;
}
