/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Ourmon's fixed filters. User space works out each one's remainder from the total. */
#pragma once

#include "parse.h"
#include "tables.h"

INLINE void add_weight(struct counter *sum, const struct counter *weight)
{
	sum->packets += weight->packets;
	sum->bytes += weight->bytes;
}

INLINE void count_protocol(struct counter *fixed, __u8 proto, const struct counter *weight)
{
	if (proto == PROTO_TCP)
		add_weight(&fixed[FIXED_TCP], weight);
	else if (proto == PROTO_UDP)
		add_weight(&fixed[FIXED_UDP], weight);
	else if (proto == PROTO_ICMP || proto == PROTO_ICMPV6)
		add_weight(&fixed[FIXED_ICMP], weight);
}

INLINE void count_tcp_port(struct tables *tables, struct counter *fixed, const struct flow_key *key,
			   const struct counter *weight)
{
	if (key->sport == SETTING(tcp_ports[0]) || key->dport == SETTING(tcp_ports[0]))
		add_weight(&fixed[FIXED_PORT_FIRST], weight);
	else if (key->sport == SETTING(tcp_ports[1]) || key->dport == SETTING(tcp_ports[1]))
		add_weight(&fixed[FIXED_PORT_SECOND], weight);
}

INLINE bool in_range(struct tables *tables, int which, const __be32 *address)
{
	__u32 difference =
		(address[0] & SETTING(range[which].mask[0])) ^ SETTING(range[which].address[0]);

	if (SETTING(range[which].family) == FLOW_IPV6)
		for (int word = 1; word < 4; word++)
			difference |= (address[word] & SETTING(range[which].mask[word])) ^
				      SETTING(range[which].address[word]);
	return !difference;
}

INLINE bool between_ranges(struct tables *tables, const struct flow_key *key)
{
	return key->family == SETTING(range[0].family) &&
	       ((in_range(tables, 0, key->src) && in_range(tables, 1, key->dst)) ||
		(in_range(tables, 1, key->src) && in_range(tables, 0, key->dst)));
}

INLINE enum fixed_counter cast_of_mac(const __u8 *mac)
{
	if (LIKELY(!(mac[0] & 1)))
		return FIXED_UNICAST;
	return (load_raw32(mac) & load_raw32(mac + 2)) == ~0U ? FIXED_BROADCAST : FIXED_MULTICAST;
}

INLINE enum fixed_counter cast_of_address(struct tables *tables, const struct flow_key *key)
{
	__u8 first_byte = *(const __u8 *)key->dst;
	__be32 address = key->dst[0];

	if (key->family == FLOW_IPV6)
		return first_byte == 0xff ? FIXED_MULTICAST : FIXED_UNICAST;
	if (address == 0 || address == ~0U || address == SETTING(broadcast[0]) ||
	    address == SETTING(broadcast[1]))
		return FIXED_BROADCAST;
	return first_byte >> 4 == 14 ? FIXED_MULTICAST : FIXED_UNICAST;
}

INLINE enum fixed_counter size_class(__u32 length)
{
	if (length <= 500)
		return length <= 100 ? FIXED_TINY : FIXED_SMALL;
	return length <= 1000 ? FIXED_MEDIUM : FIXED_BIG;
}

/* `length` is that of one packet on the wire. */
INLINE void count_fixed(struct tables *tables, struct counter *fixed, const struct view *view,
			const struct packet *packet, __u32 length, const struct counter *weight)
{
	__u32 filters = SETTING(fixed);

	if (filters & COUNT_SIZES)
		add_weight(&fixed[size_class(length)], weight);
	if (filters & COUNT_CAST && packet->kind != PACKET_MALFORMED) {
		if (packet->has_mac)
			add_weight(&fixed[cast_of_mac(view->data)], weight);
		else if (packet->kind == PACKET_IP)
			add_weight(&fixed[cast_of_address(tables, &packet->key)], weight);
	}
	if (packet->kind != PACKET_IP)
		return;
	if (filters & COUNT_PROTOCOLS)
		count_protocol(fixed, packet->key.proto, weight);
	if (filters & COUNT_TCP_PORTS && packet->key.proto == PROTO_TCP)
		count_tcp_port(tables, fixed, &packet->key, weight);
	if (filters & COUNT_RANGE && between_ranges(tables, &packet->key))
		add_weight(&fixed[FIXED_RANGE], weight);
}
