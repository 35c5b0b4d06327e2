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

#define DNS_MESSAGE 42 // Where it begins in a frame.

enum { FRAMES_PLAIN, FRAMES_VLAN, FRAMES_IPV6, FRAMES_IMIX, FRAMES_DNS }; // NOLINT(*-naming)

#define PLAIN_HEADERS 54 // Ethernet, IPv4 and TCP.
