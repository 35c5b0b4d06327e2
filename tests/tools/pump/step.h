// What the pump's BPF program and its driver share.
#pragma once

#include <linux/types.h>

// The part of a frame that differs from packet to packet.
typedef struct {
    __be32 src, dst;
    __be16 sport, dport;
    __u8 protocol, tcp_flags;
    union {
        __u16 size; // Used only if sizes are mixed.
        struct {    // Used only in FRAMES_NUMBERED. Each counts from its side's first number.
            __u8 sequence, acknowledged;
        } offsets;
    };
} Step;

#define DNS_MESSAGE 42 // Where it begins in a frame.

enum {
    FRAMES_PLAIN,
    FRAMES_VLAN,
    FRAMES_IPV6,
    FRAMES_IMIX,
    FRAMES_DNS,
    FRAMES_VXLAN,
    FRAMES_NUMBERED
}; // NOLINT(*-naming)

#define PLAIN_HEADERS 54 // Ethernet, IPv4 and TCP.
#define VXLAN_HEADERS 50 // Ethernet, IPv4, UDP and VXLAN.
