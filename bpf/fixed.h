/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Ourmon's fixed filters. Their answers form the index of one counter; see enum fixed_bits. */
#pragma once

#include "parse.h"
#include "tables.h"

INLINE __u64 has_port(const struct flow_key *key, __u32 port)
{
	return is_below((__u64)(key->sport ^ port) * (key->dport ^ port), 1);
}

INLINE __u64 route_difference(struct tables *tables, int way, const struct flow_key *key, int word)
{
	return (address_pair(key->src, key->dst, word) & SETTING(range[way].mask[word])) ^
	       SETTING(range[way].addresses[word]);
}

INLINE __u64 takes_route(struct tables *tables, int way, const struct flow_key *key)
{
	__u64 difference = route_difference(tables, way, key, 0);

	if (key->family == FLOW_IPV6)
		difference |= route_difference(tables, way, key, 1) |
			      route_difference(tables, way, key, 2) |
			      route_difference(tables, way, key, 3);
	return is_zero(difference);
}

INLINE enum cast cast_of_mac(const __u8 *mac)
{
	if (LIKELY(!(mac[0] & 1)))
		return CAST_UNICAST;
	return (load_raw32(mac) & load_raw32(mac + 2)) == ~0U ? CAST_BROADCAST : CAST_MULTICAST;
}

INLINE enum cast cast_of_address(struct tables *tables, const struct flow_key *key)
{
	__u8 first_byte = *(const __u8 *)key->dst;
	__be32 address = key->dst[0];

	if (key->family == FLOW_IPV6)
		return first_byte == 0xff ? CAST_MULTICAST : CAST_UNICAST;
	if (address == 0 || address == ~0U || address == SETTING(broadcast[0]) ||
	    address == SETTING(broadcast[1]))
		return CAST_BROADCAST;
	return first_byte >> 4 == 14 ? CAST_MULTICAST : CAST_UNICAST;
}

INLINE enum cast cast_of(struct tables *tables, const __u8 *data, const struct packet *packet)
{
	if (packet->has_mac && packet->kind != PACKET_MALFORMED)
		return cast_of_mac(data);
	return packet->kind == PACKET_IP ? cast_of_address(tables, &packet->key) : CAST_UNKNOWN;
}

/* `length` is that of one packet on the wire. */
INLINE __u64 fixed_class(struct tables *tables, const __u8 *data, const struct packet *packet,
			 __u32 length)
{
	const struct flow_key *key = &packet->key;
	__u64 bits = is_below(100, length) + is_below(500, length) + is_below(1000, length);

	bits |= cast_of(tables, data, packet) << BITS_CAST_SHIFT;
	if (packet->kind != PACKET_IP)
		return bits;
	bits |= packet->transport << BITS_TRANSPORT_SHIFT;
	if (FEATURE(fixed) & COUNT_TCP_PORTS)
		bits |= has_port(key, SETTING(tcp_ports[0])) * BIT_FIRST_PORT |
			has_port(key, SETTING(tcp_ports[1])) * BIT_SECOND_PORT;
	if (key->family == FEATURE(range_family))
		bits |= (takes_route(tables, 0, key) | takes_route(tables, 1, key)) * BIT_RANGE;
	return bits;
}
