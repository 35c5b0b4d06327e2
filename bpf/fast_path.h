/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The fast path counts and records a plain frame (see plain.h) where it lies, under XDP or tc. It
 * leaves to the slow path every frame that is a clue, is traced or may be IRC. BPF only.
 *
 * BPF has only ten registers. So each step reads what it needs from the packet again, and
 * MERGE_PATHS() keeps clang from saving those values on the stack between the steps.
 */
#pragma once

#include "count.h"
#include "frame.h"
#include "names.h"
#include "plain.h"
#include "trace.h"

#define NOT_PARSED                                                                                 \
	0xff /* In frame.packet.kind: the fast path has copied the frame, and no more.             \
	      */
#define VXLAN_HEADERS (ETH_HLEN + 20 + UDP_HEADER + 8)

/* Whether the TCP payload begins with text, and so may be an IRC message. */
INLINE bool begins_with_text(const struct plain *plain)
{
	struct packet packet;
	const __u8 *word;
	__u64 if_payload;

	read_plain(plain, &packet);
	/* If there is no payload, this reads the link header and masks it out, to avoid a branch.
	 */
	if_payload = -is_below(packet.offset + 4, packet.end) & tcp_mask(plain);
	word = plain->data + (packet.offset & if_payload & 0xff);
	return word + 4 > plain->end || is_text(load_raw32(word) & if_payload);
}

INLINE bool may_be_clue(const struct plain *plain, __u32 shard)
{
	const __u8 *header = header_of(plain), *payload;
	/* The destination ends the IP header, and the last word of the source comes before it. */
	const __u8 *destination = header - (plain->ipv6 ? 16 : 4);
	struct packet packet;
	enum clue_kind kind;
	__u64 if_payload;

	/* With names off, DNS answers are the only clues. */
	if (FEATURE(clue_logs) != CLUE_LOGS &&
	    (LIKELY(load_be16(header) != DNS_PORT) || !FEATURE(clue_logs)))
		return false;
	read_plain(plain, &packet);
	if_payload = -is_below(packet.offset + CLUE_PEEK - 1, packet.end);
	payload = plain->data + (packet.offset & if_payload & 0xff);
	if (payload + CLUE_PEEK > plain->end) /* It lies in another buffer. */
		return true;
	kind = guess_clue(NULL, stream_tag(header, load_raw32(destination - 4)), header, payload,
			  if_payload, tcp_mask(plain), header[13]);
	return wants_clue(NULL, shard, kind, destination, plain->ipv6) &&
	       (kind != CLUE_SEQUEL || packet.offset < packet.end);
}

INLINE bool wants_trace(const struct plain *plain, struct shard *counts, __u32 shard)
{
	const __u8 *header = header_of(plain);
	size_t address_size = plain->ipv6 ? 16 : 4;
	struct candidate packet =
		candidate_of(NULL, header - 2 * address_size, header - address_size, plain->ipv6,
			     load_be32(header), flags_of(plain), header + UDP_HEADER);

	return choose_for_trace(NULL, counts, shard, &packet, header);
}

INLINE bool is_in_tunnel(const struct plain *plain)
{
	struct packet packet;

	read_plain(plain, &packet);
	return configured_tunnels(NULL, &packet.key);
}

/* Gives the filters and the recorder the start of the frame. Each word is loaded only once. */
INLINE void copy_plain(const struct plain *plain, struct frame *frame, __u32 cpu, __u32 copied)
{
	struct ring_head *head = NULL;
	struct record *record = NULL;

	frame->weight = (struct counter){1, plain->size};
	frame->start = HEADROOM;
	frame->captured = copied;
	frame->length = plain->size;
	frame->tag_bytes = plain->tag_bytes;
	frame->packet.size = plain->size;
	/*
	 * Reading this back hides its range from the verifier. Linux 6.1 would otherwise follow
	 * branches that the range rules out, and refuse what it finds there.
	 */
	MERGE_PATHS();
	copied = frame->captured;
	if (records_at_entry())
		head = bpf_map_lookup_elem(&ring_heads, &cpu);
	if (head)
		record = begin_record(NULL, head, cpu,
				      &(struct view){.captured = copied, .size = plain->size}, 0,
				      LINKTYPE_ETHERNET);
	if (!record) {
		copy_linear(frame->bytes + HEADROOM, NULL, plain->data, plain->end, copied);
		return;
	}
	copy_linear(frame->bytes + HEADROOM, (__u8 *)(record + 1), plain->data, plain->end, copied);
	end_record(head);
}

/*
 * Copies and counts the frame. With a selector, counting must wait for the filters. So the entry
 * then only copies it, and the last stage calls this again with `after_filters`, only to count it.
 * Returns false, having counted nothing, if the frame needs the slow path after all.
 */
INLINE bool take_if_plain(const struct plain *plain, struct arrival *arrival, struct frame *frame,
			  struct shard *counts, bool after_filters)
{
	__u32 reach = settings.fast_reach, copied = MIN_OF(plain->size, reach);
	bool counts_now = after_filters || !FEATURE(selects);
	struct packet packet;

	if (UNLIKELY(!is_plain(plain) || copied > INLINE_COPY ||
		     copied > (__u32)(plain->end - plain->data)))
		return false;
	MERGE_PATHS();
	if (!after_filters && ((FEATURE(decapsulates) && UNLIKELY(is_in_tunnel(plain))) ||
			       UNLIKELY(may_be_clue(plain, arrival->shard))))
		return false;
	MERGE_PATHS();
	if (counts_now &&
	    ((FEATURE(fixed) & COUNT_IRC && UNLIKELY(begins_with_text(plain))) ||
	     (settings.trace_unit && UNLIKELY(wants_trace(plain, counts, arrival->shard)))))
		return false;
	MERGE_PATHS();
	if (!after_filters && reach)
		copy_plain(plain, frame, arrival->shard / GENERATIONS, copied);
	MERGE_PATHS();
	if (!counts_now) {
		frame->packet.kind = NOT_PARSED;
		return true;
	}
	arrival->length = plain->size;
	arrival->weight = (struct counter){1, plain->size};
	read_plain(plain, &packet);
	count_packet(NULL, counts, plain->data, &packet, arrival);
	return true;
}

/* Steps into VXLAN over IPv4, which is how most clouds mirror. Other tunnels take the slow path. */
INLINE void enter_plain_vxlan(struct plain *plain)
{
	struct packet outer;

	if (plain->data + VXLAN_HEADERS + ETH_HLEN > plain->end ||
	    load_be16(plain->data + 12) != ETH_P_IP || !read_if_plain(plain, &outer) ||
	    configured_tunnels(NULL, &outer.key) != TUNNEL_VXLAN ||
	    !(plain->data[VXLAN_HEADERS - 8] & VXLAN_HAS_IDENTIFIER))
		return;
	plain->data += VXLAN_HEADERS;
	plain->size -= VXLAN_HEADERS;
}

INLINE bool try_fast_path(struct plain plain, struct arrival *arrival, struct frame *frame,
			  struct shard *counts, bool after_filters)
{
	if (FEATURE(decapsulates))
		enter_plain_vxlan(&plain);
	return BY_LAYOUT(&plain, take_if_plain, arrival, frame, counts, after_filters);
}

INLINE struct plain plain_of_xdp(const struct xdp_md *xdp)
{
	const __u8 *data = (void *)(long)xdp->data, *end = (void *)(long)xdp->data_end;

	return (struct plain){.data = data, .end = end, .size = end - data};
}

INLINE struct plain plain_of_skb(const struct __sk_buff *skb)
{
	return (struct plain){.data = (void *)(long)skb->data,
			      .end = (void *)(long)skb->data_end,
			      .size = skb->len};
}
