// What the pump's BPF program and its driver share.
#pragma once

#include <linux/types.h>

// The part of a frame that differs from packet to packet.
typedef struct {
    __be32 src, dst;
    __be16 sport, dport;
    __u8 protocol, tcp_flags;
    __u16 size; // Used only if sizes are mixed.
} Step;

// Where the parts of a step go in the frame. An IPv6 address gets its last four bytes.
typedef struct {
    __u8 protocol, src, dst, transport;
} Offsets;

#define PLAIN_HEADERS 54 // Ethernet, IPv4 and TCP.
