/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The part that a flow plays in a conversation, judged without seeing the other direction. */
#pragma once

#include "abi.h"

/* A flow may have several roles. UDP between two high ports could be a question or an answer. */
enum flow_role {
	ROLE_SYN = 1 << 0,
	ROLE_STEALTH = 1 << 1,
	ROLE_DATAGRAM = 1 << 2,
	ROLE_PING = 1 << 3,
	ROLE_LOOKUP = 1 << 4, /* An ARP request or a neighbour solicitation. */
	ROLE_ATTEMPT = (1 << 5) - 1,

	ROLE_ACCEPTS = 1 << 5, /* A SYN+ACK and no more. Spoofed SYNs get that too. */
	ROLE_TALKS = 1 << 6,   /* A TCP client past its handshake. */
	ROLE_ANSWERS = 1 << 7, /* A TCP server past it, or a reply to any other attempt. */
};

/* The messages of ICMP and ICMPv6, under one set of names. */
enum icmp_message {
	MESSAGE_OTHER,
	MESSAGE_PING,
	MESSAGE_PONG,
	MESSAGE_UNREACHABLE,
	MESSAGE_REDIRECT,
	MESSAGE_EXPIRED,
	MESSAGE_SOLICITATION,
	MESSAGE_ADVERTISEMENT,
};

#define ARP_REQUEST 1
#define FIRST_CLIENT_PORT 1024

INLINE bool flow_has_ports(const struct flow_key *key)
{
	return (key->proto == PROTO_TCP || key->proto == PROTO_UDP) && (key->sport | key->dport);
}

INLINE enum icmp_message flow_message(const struct flow_key *key)
{
	switch ((__u32)key->proto << 16 | key->sport) {
	case PROTO_ICMP << 16 | 8:
	case PROTO_ICMPV6 << 16 | 128:
		return MESSAGE_PING;
	case PROTO_ICMP << 16 | 0:
	case PROTO_ICMPV6 << 16 | 129:
		return MESSAGE_PONG;
	case PROTO_ICMP << 16 | 3:
	case PROTO_ICMPV6 << 16 | 1:
		return MESSAGE_UNREACHABLE;
	case PROTO_ICMP << 16 | 5:
	case PROTO_ICMPV6 << 16 | 137:
		return MESSAGE_REDIRECT;
	case PROTO_ICMP << 16 | 11:
	case PROTO_ICMPV6 << 16 | 3:
		return MESSAGE_EXPIRED;
	case PROTO_ICMPV6 << 16 | 135:
		return MESSAGE_SOLICITATION;
	case PROTO_ICMPV6 << 16 | 136:
		return MESSAGE_ADVERTISEMENT;
	default:
		return MESSAGE_OTHER;
	}
}

/* Multicast, or IPv4's limited broadcast: nobody owes those an answer. */
INLINE bool flow_is_to_group(const struct flow_key *key)
{
	return *(const __u8 *)key->dst >= (key->family == FLOW_IPV6 ? 0xff : 0xe0);
}

/* A packet from a low port to a high one is taken for a reply, even if no question was seen. */
INLINE bool service_to_client(__u16 from, __u16 to)
{
	return from < FIRST_CLIENT_PORT && to >= FIRST_CLIENT_PORT;
}

INLINE __u32 tcp_role(const struct flow_key *key, const struct flow_tally *tally)
{
	bool acked = tally->seen & SEEN_ACK;

	if (tally->synack)
		return acked ? ROLE_ANSWERS : ROLE_ACCEPTS;
	if (tally->syn)
		return acked ? ROLE_SYN | ROLE_TALKS : ROLE_SYN;
	if (acked)
		return service_to_client(key->sport, key->dport) ? ROLE_ANSWERS : ROLE_TALKS;
	return tally->seen & SEEN_STEALTH ? ROLE_STEALTH : 0;
}

INLINE __u32 udp_role(const struct flow_key *key)
{
	if (service_to_client(key->sport, key->dport))
		return ROLE_ANSWERS;
	if (service_to_client(key->dport, key->sport))
		return ROLE_DATAGRAM;
	return ROLE_DATAGRAM | ROLE_ANSWERS;
}

INLINE __u32 arp_role(const struct flow_key *key)
{
	if (key->src[0] == key->dst[0]) /* An announcement. */
		return 0;
	return key->sport == ARP_REQUEST ? ROLE_LOOKUP : ROLE_ANSWERS;
}

/* A set of enum flow_role. */
INLINE __u32 flow_roles(const struct flow_key *key, const struct flow_tally *tally)
{
	enum icmp_message message;

	if (key->family == FLOW_ARP)
		return arp_role(key);
	if (flow_is_to_group(key))
		return flow_message(key) == MESSAGE_SOLICITATION ? ROLE_LOOKUP : 0;
	if (flow_has_ports(key))
		return key->proto == PROTO_TCP ? tcp_role(key, tally) : udp_role(key);

	message = flow_message(key);
	if (message == MESSAGE_PONG || message == MESSAGE_ADVERTISEMENT)
		return ROLE_ANSWERS;
	return message == MESSAGE_PING ? ROLE_PING : 0;
}
