/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Counts a parsed packet everywhere but in the filter-sets. */
#pragma once

#include "fixed.h"
#include "flow_table.h"
#include "irc.h"

/* Where and how much a packet counts; the fields mean what they do in struct frame. */
struct arrival {
	struct counter weight;
	__u32 shard, interface, outbound, length;
};

INLINE void add_weight(struct counter *sum, const struct counter *weight)
{
	sum->packets += weight->packets;
	sum->bytes += weight->bytes;
}

/* Each segment of a GSO packet has link headers of its own. */
INLINE __u64 l3_bytes_of(const struct packet *packet, const struct counter *weight)
{
	if (weight->packets == 1)
		return packet->ip_length;
	return weight->bytes - weight->packets * (wire_length(packet) - packet->ip_length);
}

INLINE void count_in_flow(struct tables *tables, struct shard *counts, const struct packet *packet,
			  const struct arrival *arrival)
{
	const struct counter *weight = &arrival->weight;
	__u64 l3_bytes = 0;

	if (FEATURE(l3_bytes) && packet->kind == PACKET_IP) {
		l3_bytes = l3_bytes_of(packet, weight);
		counts->l3_bytes += l3_bytes;
	}
	if (needs_wide_slot(tables, packet->key.family))
		count_flow(tables, arrival->shard, counts, packet, weight, l3_bytes, true);
	else
		count_flow(tables, arrival->shard, counts, packet, weight, 0, false);
}

INLINE void count_not_ip(struct shard *counts, const struct packet *packet,
			 const struct counter *weight)
{
	add_weight(&counts->not_ip, weight);
	if (packet->kind == PACKET_MALFORMED) {
		counts->malformed += weight->packets;
		counts->unread.overlong += packet->overlong;
		counts->unread.cut_short += packet->cut_short;
	} else if (!is_control_type(packet->type)) {
		counts->unread.undecoded++;
		vote_for_type(&counts->unread, packet->type, 1);
	}
	MERGE_PATHS();
}

INLINE void count_packet(struct tables *tables, struct shard *counts, const __u8 *data,
			 const struct packet *packet, const struct arrival *arrival)
{
	const struct counter *weight = &arrival->weight;
	__u64 bits = FEATURE(fixed) & COUNT_CLASSES
			     ? fixed_class(tables, data, packet, arrival->length)
			     : 0;

	OPAQUE(bits); /* Without this, clang applies the % so early that Linux 6.1 loses the bound.
		       */
	add_weight(&counts->fixed[bits % FIXED_CLASSES], weight);
	if (arrival->interface | arrival->outbound)
		add_weight(&counts->traffic[arrival->interface % MAX_INTERFACES]
					   [arrival->outbound & 1],
			   weight);
	if (UNLIKELY(packet->kind != PACKET_IP))
		count_not_ip(counts, packet, weight);
	if (SETTING(slots[0]) && packet->kind >= PACKET_ARP)
		count_in_flow(tables, counts, packet, arrival);
}

INLINE bool wants_irc(struct tables *tables, const struct view *view, const struct packet *packet)
{
	return FEATURE(fixed) & COUNT_IRC && packet->kind == PACKET_IP &&
	       may_hold_irc(view, packet);
}

INLINE void count_irc(struct shard *counts, __u32 command)
{
	if (command < IRC_COMMANDS)
		counts->irc[command]++;
}
