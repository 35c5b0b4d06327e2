/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The types that the kernel side, the generated filters and user space share. */
#pragma once

#include "portable.h"

struct counter {
	__u64 packets;
	__u64 bytes;
};

/* Flows */

/* Not from <linux/in.h>, which clashes with the C library's. */
enum ip_protocol {
	PROTO_HOP_BY_HOP = 0,
	PROTO_ICMP = 1,
	PROTO_IPIP = 4,
	PROTO_TCP = 6,
	PROTO_UDP = 17,
	PROTO_IPV6 = 41,
	PROTO_ROUTING = 43,
	PROTO_FRAGMENT = 44,
	PROTO_GRE = 47,
	PROTO_AH = 51,
	PROTO_ICMPV6 = 58,
	PROTO_DESTINATION = 60,
	PROTO_SCTP = 132,
};

#define TCP_HEADER 20
#define UDP_HEADER 8
#define ICMP_HEADER 8
#define DNS_HEADER 12
#define DNS_PORT 53

INLINE bool protocol_has_ports(__u8 proto)
{
	return proto == PROTO_TCP || proto == PROTO_UDP || proto == PROTO_SCTP;
}

enum flow_family {
	FLOW_NONE = 0,
	FLOW_ARP = 1, /* Kept to detect ARP sweeps. The IP totals leave these flows out. */
	FLOW_IPV4 = 4,
	FLOW_IPV6 = 6,
};

struct flow_key {
	__be32 src[4]; /* IPv4 and ARP use the first word and leave the rest zero. */
	__be32 dst[4];
	__u16 sport; /* ICMP: the type. ARP: the operation, 1 or 2. */
	__u16 dport; /* ICMP: the code. */
	__u8 proto;
	__u8 family;
	__u16 zero; /* The key is hashed, so it has no hidden padding. */
} __attribute__((aligned(8)));

/* The kinds of TCP packet that a flow has had. Each packet is of exactly one kind. */
enum flow_seen {
	SEEN_ACK = 1,     /* ACK without SYN or RST: a conversation is under way. */
	SEEN_STEALTH = 2, /* No SYN, ACK or RST: a FIN, null or Xmas probe. */
	SEEN_SYN = 4,
	SEEN_SYNACK = 8,
	SEEN_RST = 16,
};

/* A TCP packet adds to only one of syn, fin and rst: the first of these whose flag is set. */
struct flow_tally {
	__u64 packets;
	__u64 bytes;
	__u64 syn; /* Includes synack. */
	__u64 synack;
	__u64 fin;
	__u64 rst;
	__u64 seen;     /* enum flow_seen, or-ed together. */
	__u64 l3_bytes; /* From the IP header on; 0 unless that is asked for. */
};

static_assert(sizeof(struct flow_key) == 40, "flow_key has hidden padding");

/* The frame under inspection */

enum packet_kind {
	PACKET_OTHER,
	PACKET_MALFORMED,
	PACKET_ARP,
	PACKET_IP,
};

enum transport {
	TRANSPORT_OTHER,
	TRANSPORT_TCP,
	TRANSPORT_UDP,
	TRANSPORT_ICMP, /* And ICMPv6. */
};

enum tcp_flag {
	FLAG_FIN = 0x01,
	FLAG_SYN = 0x02,
	FLAG_RST = 0x04,
	FLAG_PRESENT = 0x08, /* Set for every TCP header. It takes the place of PSH. */
	FLAG_ACK = 0x10,
	ALL_FLAGS = 0x1f,
};

/* What the parser found. Offsets count from the start of the frame. */
struct packet {
	struct flow_key key; /* For PACKET_ARP and PACKET_IP. */
	__u32 offset;        /* Where the parser is. After parsing, where the payload begins. */
	__u32 end;           /* Where the IP packet ends, before any padding. */
	__u32 size;          /* The whole frame, captured or not. */
	__u16 type;          /* The EtherType of the header at `offset`. */
	__u8 kind;
	__u8 tag_bytes;
	__u8 transport;
	__u8 tcp_flags;
	bool fragment;
	bool has_ports;
	bool cut_short; /* The parser wanted bytes that the frame has, but were not captured. */
	bool overlong;  /* Malformed because the IP length is beyond the frame. */
	bool has_mac;   /* If false, weir made up the Ethernet header, so it adds no length. */
	__u32 ip_length;
	__u32 header; /* The offset of the transport header, if has_ports. */
};

/* What a tunnel carries, and where. A type of 0 means that there is no tunnel. */
struct inner {
	__u32 offset;
	__u16 type; /* ETH_P_TEB for a whole frame. */
};

#define FRAME_START_MASK 4095
#define FRAME_TAG_BYTES_MASK 127
#define TAG_BYTES_IN_REACH 12 /* The first copy allows for three VLAN tags; see parse_copy(). */
#define FRAME_REACH_MAX 65536

/*
 * Every hook copies the start of its packet here, as an Ethernet frame, so that one parser and one
 * filter compiler serve direct, non-linear and socket-filter packets alike. One for each CPU.
 */
struct frame {
	struct counter weight; /* Packets and bytes on the wire. A GSO frame is several packets. */
	__u64 marks;           /* Set by the filters: bit N if recording filter N matched. */
	__u32 shard;           /* Which counters: one shard for each CPU and generation. */
	__u32 start;           /* Where the frame begins in bytes[]; within FRAME_START_MASK. */
	__u32 captured;        /* How many bytes from there on are valid. */
	__u32 length;          /* The wire length of one packet: a filter's `len`. */
	/* The size of the tags, which filters skip; within FRAME_TAG_BYTES_MASK. */
	__u32 tag_bytes;
	__u32 outbound; /* 0 or 1. */
	__u32 ifindex;
	__u32 interface; /* The interface's index among those that weir watches. */
	struct packet packet;
	struct packet inner; /* Room to parse a tunnel's contents without entering it. */
	struct inner found;  /* Not on the stack, where the verifier would track each value. */
	__u32 scratch[32];   /* Private to the filters. */
	__u8 bytes[FRAME_START_MASK + 1 + FRAME_TAG_BYTES_MASK + 1 + FRAME_REACH_MAX + 48];
};

static_assert(sizeof(struct frame) % 64 == 0, "CPUs would share a cache line");

/* Slots of the program array. A packet runs: entry, filter pieces in order, STAGE_COUNT. */
enum stage {
	STAGE_COUNT = 0,
	STAGE_FIRST_PIECE = 1,
};
#define MAX_FILTER_PIECES 30 /* The kernel allows 33 tail calls. */

/* Counters outside the filter-sets */

enum fixed_counter {
	FIXED_TCP,
	FIXED_UDP,
	FIXED_ICMP, /* And ICMPv6. */
	FIXED_PORT_FIRST,
	FIXED_PORT_SECOND,
	FIXED_RANGE,
	FIXED_MULTICAST,
	FIXED_UNICAST,
	FIXED_BROADCAST,
	FIXED_TINY,
	FIXED_SMALL,
	FIXED_MEDIUM,
	FIXED_BIG,
	FIXED_COUNTERS,
};

enum irc_command {
	IRC_JOIN,
	IRC_PING,
	IRC_PONG,
	IRC_PRIVMSG,
	IRC_COMMANDS,
};

/* Counts the frames that may hold IP but could not be parsed into a flow, by the reason. */
struct unread {
	__u64 overlong, cut_short; /* As in struct packet. */
	__u64 undecoded;
	__u32 type, votes; /* The EtherType at which the parser mostly gave up, and its lead. */
};

/* Boyer and Moore's vote: one counter finds the EtherType that has a majority, if any does. */
INLINE void vote_for_type(struct unread *unread, __u32 type, __u32 votes)
{
	if (unread->type == type) {
		unread->votes += votes;
	} else if (unread->votes >= votes) {
		unread->votes -= votes;
	} else {
		unread->type = type;
		unread->votes = votes - unread->votes;
	}
}

INLINE void add_unread(struct unread *sum, const struct unread *more)
{
	sum->overlong += more->overlong;
	sum->cut_short += more->cut_short;
	sum->undecoded += more->undecoded;
	vote_for_type(sum, more->type, more->votes);
}

enum tunnel {
	TUNNEL_VXLAN = 1,
	TUNNEL_GENEVE = 2,
	TUNNEL_GRE = 4,
	TUNNEL_ERSPAN = 8,
	TUNNEL_TZSP = 16,
	TUNNEL_GTP = 32,
	TUNNEL_IPIP = 64,
};

#define MAX_TUNNEL_PORTS 8

/* The tunnels to look into. */
struct tunnels {
	__u32 standard; /* enum tunnel, or-ed together: those at their standard ports. */
	__u32 others;   /* How many `ports` there are. */
	struct {
		__u16 port, tunnel;
	} ports[MAX_TUNNEL_PORTS];
};
