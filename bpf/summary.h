/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What is kept about a host when its flows are too many to keep. */
#pragma once

#include "sketch.h"

#define PEER_SKETCH_BITS 8

struct host_side {
	struct counter traffic;
	__u8 peers[1 << PEER_SKETCH_BITS];
};

/* All zero is an empty summary. */
struct host_summary {
	__be32 address[4];
	__u64 family; /* FLOW_IPV4 (for ARP too) or FLOW_IPV6. */
	struct host_side sent;
	struct host_side received;
};

INLINE void summary_add_sent(struct host_summary *summary, const struct flow_key *key,
			     const struct flow_tally *tally)
{
	summary->sent.traffic.packets += tally->packets;
	summary->sent.traffic.bytes += tally->bytes;
	sketch_add(summary->sent.peers, PEER_SKETCH_BITS, address_hash(key->dst));
}

INLINE void summary_add_received(struct host_summary *summary, const struct flow_key *key,
				 const struct flow_tally *tally)
{
	summary->received.traffic.packets += tally->packets;
	summary->received.traffic.bytes += tally->bytes;
	sketch_add(summary->received.peers, PEER_SKETCH_BITS, address_hash(key->src));
}
