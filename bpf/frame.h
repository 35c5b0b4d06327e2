/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Copies a packet from any hook into this CPU's struct frame, parses it and sizes it. BPF only. */
#pragma once

#include <bpf/bpf_endian.h>

#include "recorder.h"
#include "tunnel.h"

#define LINKTYPE_ETHERNET 1
#define HEADROOM 16     /* For a VLAN tag, or a made-up Ethernet header. */
#define INLINE_COPY 320 /* Up to here, plain loads and stores beat a helper call. */
#define MAX_COPY (FRAME_REACH_MAX + TUNNEL_ROOM)

static_assert(HEADROOM + MAX_COPY <= sizeof(((struct frame *)0)->bytes), "frame too small");
static_assert(HEADROOM + TUNNEL_ROOM <= FRAME_START_MASK, "start would be masked");

INLINE const struct interface_state *interface_of(__u32 interface)
{
	return &control.interfaces[interface % MAX_INTERFACES];
}

/* Whether every packet is recorded before the filters run. Otherwise the last stage decides. */
INLINE bool records_at_entry(void)
{
	return FEATURE(record_all) && !FEATURE(has_last_stage);
}

INLINE struct view view_of(struct frame *frame, __u32 size)
{
	return (struct view){frame->bytes + (frame->start & FRAME_START_MASK), frame->captured,
			     size, false};
}

/* A frame may span buffers. The helper call is skipped if the IP length shows that it does not. */
INLINE __u32 xdp_length(struct xdp_md *xdp)
{
	const __u8 *data = (void *)(long)xdp->data, *end = (void *)(long)xdp->data_end;
	__u32 first_buffer = end - data, stated = 0;

	if (data + ETH_ZLEN <= end) {
		if (load_be16(data + 12) == ETH_P_IP)
			stated = ETH_HLEN + load_be16(data + ETH_HLEN + 2);
		else if (load_be16(data + 12) == ETH_P_IPV6)
			stated = ETH_HLEN + 40 + load_be16(data + ETH_HLEN + 4);
		if (stated > ETH_HLEN && stated < ETH_ZLEN)
			stated = ETH_ZLEN; /* Padded. */
		if (LIKELY(stated == first_buffer))
			return first_buffer;
	}
	return bpf_xdp_get_buff_len(xdp);
}

/* Copies 32 bytes to `to`, and to `record` too if that is not NULL and has room for them. */
INLINE void copy_piece(__u8 *to, __u8 *record, const __u8 *data, __u64 offset)
{
	if (!record || offset > record_room(FEATURE(snaplen)) - 32) {
		copy32(to + offset, data + offset);
		return;
	}
	UNROLL
	for (int word = 0; word < 4; word++)
		((__u64 *)(to + offset))[word] = ((__u64 *)(record + offset))[word] =
			((const __u64 *)(data + offset))[word];
}

/* Copies in pieces of 32 bytes, of which the last may overlap. False if a helper must do it. */
INLINE bool copy_linear(__u8 *to, __u8 *record, const __u8 *data, const __u8 *end, __u64 size)
{
	__u64 last = size - 32;

	OPAQUE(last);
	if (last > INLINE_COPY - 32 || data + last + 32 > end)
		return false;
	copy_piece(to, record, data, last);
	UNROLL
	for (__u64 offset = 0; offset < INLINE_COPY - 32; offset += 32) {
		OPAQUE(last);
		if (offset >= last || data + offset + 32 > end)
			break;
		copy_piece(to, record, data, offset);
	}
	return true;
}

/* Copies the packet's first `size` bytes through a helper, and returns how many it did. */
INLINE __u32 copy_by_helper(struct frame *frame, void *context, bool is_xdp, __u64 size)
{
	__u8 *to = frame->bytes + HEADROOM;
	/* Linux 6.1 does not learn from `size != 0` that it is at least 1. */
	__u64 last = size - 1;

	OPAQUE(last);
	if (last >= MAX_COPY)
		return 0;
	if (is_xdp ? bpf_xdp_load_bytes(context, 0, to, last + 1)
		   : bpf_skb_load_bytes(context, 0, to, last + 1))
		return 0;
	return size;
}

INLINE void push_header(struct view *view, __u32 size)
{
	view->data -= size;
	view->captured += size;
	view->size += size;
}

/* The stack keeps the outer VLAN tag as metadata. This puts it back, as it is on the wire. */
INLINE void restore_vlan_tag(struct view *view, const struct __sk_buff *skb)
{
	__u32 *words;

	push_header(view, 4);
	words = (__u32 *)view->data;
	words[0] = words[1];
	words[1] = words[2];
	words[2] = words[3];
	((__be16 *)words)[6] = skb->vlan_proto;
	((__be16 *)words)[7] = bpf_htons(skb->vlan_tci);
}

/* Gives freshly copied bytes the form of an Ethernet frame. `skb` is NULL under XDP. */
INLINE struct view normalise(struct frame *frame, const struct __sk_buff *skb, bool bare_ip,
			     __u32 captured, __u32 size)
{
	struct view view = {frame->bytes + HEADROOM, captured, size, settings.truncated};

	frame->start = HEADROOM;
	if (UNLIKELY(bare_ip)) {
		__u16 type = type_of_ip_version(view.data[0]);

		push_header(&view, ETH_HLEN);
		write_ethernet_header(view.data, type);
		frame->start = HEADROOM - ETH_HLEN;
	} else if (skb && skb->vlan_present) {
		restore_vlan_tag(&view, skb);
		frame->start = HEADROOM - 4;
	}
	frame->captured = view.captured;
	return view;
}

/* This is a global function, so that the verifier checks the parser once and not on each path. */
SEPARATE int parse_frame(struct frame *frame, __u32 size, bool has_mac, bool trusts_length)
{
	struct view view;

	if (!frame)
		return 0;
	view = view_of(frame, size);
	view.trusts_length = trusts_length;
	parse_ethernet(&view, &frame->packet, has_mac);
	return 0;
}

/* Makes the frame begin at the packet inside its tunnel. Returns false if it is in no tunnel. */
SEPARATE int decapsulate(struct frame *frame)
{
	struct view view;
	bool has_mac;

	if (!frame)
		return false;
	view = view_of(frame, frame->packet.size);
	if (!find_inner(&view, &frame->packet, configured_tunnels(NULL, &frame->packet.key),
			&frame->found))
		return false;
	has_mac = frame->found.type == ETH_P_TEB;
	frame->start += enter_inner(&view, &frame->packet, &frame->found);
	frame->captured = view.captured;
	parse_frame(frame, view.size, has_mac, view.trusts_length);
	return true;
}

/*
 * Parses a packet whose first `copied` bytes are in the frame, and fetches more of the `available`
 * if its headers are long.
 */
INLINE void parse_copy(struct frame *frame, void *context, bool is_xdp, bool bare_ip, __u32 copied,
		       __u32 available, __u32 size)
{
	const struct __sk_buff *skb = is_xdp ? NULL : context;
	struct view view = normalise(frame, skb, bare_ip, copied, size);

	if (UNLIKELY(!parse_untagged(&view, &frame->packet, !bare_ip)))
		parse_frame(frame, view.size, !bare_ip, view.trusts_length);
	if (UNLIKELY(frame->packet.cut_short || frame->packet.tag_bytes > TAG_BYTES_IN_REACH)) {
		copied = copy_by_helper(frame, context, is_xdp,
					MIN_OF(available, settings.deep_reach));
		view = normalise(frame, skb, bare_ip, copied, size);
		parse_frame(frame, view.size, !bare_ip, view.trusts_length);
	}
	if (!FEATURE(decapsulates))
		return;
	UNROLL
	for (int layer = 0; layer < MAX_TUNNEL_LAYERS; layer++)
		if (!decapsulate(frame))
			break;
}

/* The size of the headers that each segment of a GSO packet repeats, a tunnel's included. */
SEPARATE int repeated_headers(struct frame *frame)
{
	struct inner *inner;
	struct view view;

	if (!frame)
		return 0;
	inner = &frame->found;
	view = view_of(frame, frame->packet.size);
	if (!find_inner(&view, &frame->packet, standard_tunnels(&frame->packet.key), inner))
		return frame->packet.offset;
	if (inner->type == ETH_P_TEB) {
		const __u8 *ethernet = bytes_at(&view, inner->offset, ETH_HLEN);

		inner->type = ethernet ? load_be16(ethernet + 12) : 0;
		inner->offset += ETH_HLEN;
	}
	MERGE_PATHS();
	parse_from(&view, &frame->inner, inner->offset, inner->type, true);
	return frame->inner.kind == PACKET_IP ? frame->inner.offset : frame->packet.offset;
}

/* Sets the frame's *weight*: the packets and bytes that it adds to every counter. */
INLINE void weigh_packet(struct frame *frame)
{
	frame->tag_bytes = frame->packet.tag_bytes;
	frame->length = wire_length(&frame->packet);
	frame->weight = (struct counter){1, frame->length};
}

/* Works out a GSO packet's wire size. skb->wire_len is wrong at ingress, and sockets lack it. */
INLINE void weigh_segments(struct frame *frame, __u32 segments, __u32 segment_size)
{
	__u32 headers = repeated_headers(frame) - (frame->packet.has_mac ? 0 : ETH_HLEN);

	if (frame->packet.kind != PACKET_IP || headers >= frame->length)
		return;
	if (!segments) /* Guests and taps give only the size. */
		segments = (frame->length - headers + segment_size - 1) / segment_size;
	frame->weight.packets = segments;
	frame->weight.bytes += (__u64)(segments - 1) * headers;
	frame->length = MIN_OF(frame->length, headers + segment_size);
}

/* The slow path under XDP. Returns how many bytes of the packet can be read. */
INLINE __u32 parse_xdp(struct xdp_md *xdp, struct frame *frame)
{
	__u32 available = FEATURE(replay) ? control.replay_captured : xdp_length(xdp);
	__u32 size = FEATURE(replay) ? control.replay_size : available;
	__u32 copied = MIN_OF(available, settings.reach);
	bool bare_ip = interface_of(frame->interface)->bare_ip;

	if (UNLIKELY(!copy_linear(frame->bytes + HEADROOM, NULL, (void *)(long)xdp->data,
				  (void *)(long)xdp->data_end, copied)))
		copied = copy_by_helper(frame, xdp, true, copied);
	parse_copy(frame, xdp, true, bare_ip, copied, available, size);
	weigh_packet(frame);
	return available;
}

/* The slow path under tc, and the only one for a socket filter. */
INLINE void parse_skb(struct __sk_buff *skb, struct frame *frame)
{
	__u32 size = skb->len, segment_size = skb->gso_size;
	/* A GSO packet may be tunnelled, and its inner headers are needed to count its segments. */
	__u32 copied = copy_by_helper(frame, skb, false,
				      MIN_OF(size, settings.reach + (segment_size ? 256 : 0)));

	parse_copy(frame, skb, false, interface_of(frame->interface)->bare_ip, copied, size, size);
	weigh_packet(frame);
	if (segment_size)
		weigh_segments(frame, skb->gso_segs, segment_size);
}
