/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A host summary is what is kept about a host when its flows are too many to keep.
 *
 * Each flow is folded in alone, so it cannot be paired with its reply. Instead a summary has one
 * sketch of the peers that the host tried, and another of those that answered it. A scanner is a
 * host for which the first is much the larger.
 */
#pragma once

#include "flow_role.h"
#include "sketch.h"

#define PEER_SKETCH_BITS 9
#define PORT_SKETCH_BITS 6
#define TRIED_SKETCH_BITS 6
#define ANSWERED_SKETCH_BITS 5
#define SAMPLED_PORTS 4

/* `attempts` counts flows, and the other fields count IP packets. */
struct sent_counts {
	struct counter traffic;
	__u64 attempts;
	__u64 tcp, udp;
	__u64 syn, synack;
	__u64 pings;
};

struct received_counts {
	struct counter traffic;
	__u64 attempts;
	__u64 tcp, udp;
	__u64 fin, rst;
	__u64 unreachable, redirects, expired;
};

/* The busiest destination ports. Their traffic is a lower bound. */
struct port_sample {
	__u32 ids[SAMPLED_PORTS]; /* From port_id(); 0 in an empty place. */
	struct counter traffic[SAMPLED_PORTS];
};

/* All zero is an empty summary. */
struct host_summary {
	__be32 address[4];
	__u32 family;     /* FLOW_IPV4 (for ARP too) or FLOW_IPV6. */
	__u16 tried_by;   /* The enum flow_role bits of the attempts that this host made. */
	__u16 called_by;  /* The same for the attempts that others made on it. */
	__u64 flows;      /* How many were folded in. It ranks the summaries. */
	__be32 target[4]; /* The destination of its latest attempt. */

	struct sent_counts sent;
	struct port_sample sent_ports;
	struct received_counts received;
	struct port_sample received_ports;

	/* Sketches, and nothing else from here on. */
	__u8 peers[1 << PEER_SKETCH_BITS];
	__u8 tcp_ports[1 << PORT_SKETCH_BITS];
	__u8 udp_ports[1 << PORT_SKETCH_BITS];
	__u8 tried_peers[1 << TRIED_SKETCH_BITS];
	__u8 tried_ports[1 << TRIED_SKETCH_BITS];
	__u8 callers[1 << TRIED_SKETCH_BITS];
	__u8 answered_peers[1 << ANSWERED_SKETCH_BITS];
	__u8 answered_ports[1 << ANSWERED_SKETCH_BITS];
	__u8 served_callers[1 << ANSWERED_SKETCH_BITS];
};

static_assert(sizeof(struct host_summary) == 1280, "summaries should fill whole cache lines");

INLINE __u32 port_id(__u8 proto, __u16 port)
{
	return (__u32)proto << 16 | port;
}

/* A port that is not listed takes the place of the one with the fewest packets. */
INLINE void port_sample_add(struct port_sample *sample, __u32 id, __u64 packets, __u64 bytes)
{
	struct counter *traffic = &sample->traffic[0];
	__u32 *place = &sample->ids[0];

	UNROLL
	for (int i = 0; i < SAMPLED_PORTS; i++) {
		if (sample->ids[i] == id) {
			sample->traffic[i].packets += packets;
			sample->traffic[i].bytes += bytes;
			return;
		}
		if (sample->traffic[i].packets < traffic->packets) {
			traffic = &sample->traffic[i];
			place = &sample->ids[i];
		}
	}
	*place = id;
	traffic->packets = packets;
	traffic->bytes = bytes;
}

INLINE void count_sent(struct sent_counts *sent, const struct flow_key *key,
		       const struct flow_tally *tally)
{
	sent->traffic.packets += tally->packets;
	sent->traffic.bytes += tally->bytes;
	if (key->proto == PROTO_TCP) {
		sent->tcp += tally->packets;
		sent->syn += tally->syn;
		sent->synack += tally->synack;
	} else if (key->proto == PROTO_UDP) {
		sent->udp += tally->packets;
	} else if (flow_message(key) == MESSAGE_PING) {
		sent->pings += tally->packets;
	}
}

INLINE void count_received(struct received_counts *received, const struct flow_key *key,
			   const struct flow_tally *tally)
{
	received->traffic.packets += tally->packets;
	received->traffic.bytes += tally->bytes;
	if (key->proto == PROTO_TCP) {
		received->tcp += tally->packets;
		received->fin += tally->fin;
		received->rst += tally->rst;
	} else if (key->proto == PROTO_UDP) {
		received->udp += tally->packets;
	} else if (flow_message(key) == MESSAGE_UNREACHABLE) {
		received->unreachable += tally->packets;
	} else if (flow_message(key) == MESSAGE_REDIRECT) {
		received->redirects += tally->packets;
	} else if (flow_message(key) == MESSAGE_EXPIRED) {
		received->expired += tally->packets;
	}
}

INLINE void summary_add_sent_port(struct host_summary *summary, const struct flow_key *key,
				  const struct flow_tally *tally, __u32 roles)
{
	__u32 id = port_id(key->proto, key->dport);
	__u64 port = port_hash(key->proto, key->dport);

	sketch_add(key->proto == PROTO_TCP ? summary->tcp_ports : summary->udp_ports,
		   PORT_SKETCH_BITS, port);
	if (roles & ROLE_ATTEMPT)
		sketch_add(summary->tried_ports, TRIED_SKETCH_BITS, port);
	if (roles & ROLE_TALKS)
		sketch_add(summary->answered_ports, ANSWERED_SKETCH_BITS, port);
	/* Ourmon's port signatures leave out FINs and resets. */
	if (tally->packets > tally->fin + tally->rst)
		port_sample_add(&summary->sent_ports, id, tally->packets, tally->bytes);
}

INLINE void summary_add_sent(struct host_summary *summary, const struct flow_key *key,
			     const struct flow_tally *tally)
{
	__u32 roles = flow_roles(key, tally);
	__u64 peer = address_hash(key->dst);

	summary->flows++;
	if (roles & ROLE_ATTEMPT) {
		summary->sent.attempts++;
		summary->tried_by |= roles;
		__builtin_memcpy(summary->target, key->dst, sizeof(summary->target));
		sketch_add(summary->tried_peers, TRIED_SKETCH_BITS, peer);
	}
	if (key->family == FLOW_ARP)
		return;

	count_sent(&summary->sent, key, tally);
	sketch_add(summary->peers, PEER_SKETCH_BITS, peer);
	if (roles & ROLE_TALKS)
		sketch_add(summary->answered_peers, ANSWERED_SKETCH_BITS, peer);
	if (roles & ROLE_ANSWERS)
		sketch_add(summary->served_callers, ANSWERED_SKETCH_BITS, peer);
	if (flow_has_ports(key))
		summary_add_sent_port(summary, key, tally, roles);
}

INLINE void summary_add_received(struct host_summary *summary, const struct flow_key *key,
				 const struct flow_tally *tally)
{
	__u32 roles = flow_roles(key, tally);
	__u64 peer = address_hash(key->src);

	summary->flows++;
	if (roles & (ROLE_ACCEPTS | ROLE_ANSWERS))
		sketch_add(summary->answered_peers, ANSWERED_SKETCH_BITS, peer);
	if (key->family == FLOW_ARP)
		return;

	count_received(&summary->received, key, tally);
	if (roles & ROLE_ATTEMPT & ~ROLE_LOOKUP) {
		summary->received.attempts++;
		summary->called_by |= roles;
		sketch_add(summary->callers, TRIED_SKETCH_BITS, peer);
	}
	if (roles & ROLE_TALKS)
		sketch_add(summary->served_callers, ANSWERED_SKETCH_BITS, peer);
	if (!flow_has_ports(key))
		return;

	if (roles & (ROLE_ACCEPTS | ROLE_ANSWERS))
		sketch_add(summary->answered_ports, ANSWERED_SKETCH_BITS,
			   port_hash(key->proto, key->sport));
	port_sample_add(&summary->received_ports, port_id(key->proto, key->dport), tally->packets,
			tally->bytes);
}
