// Rewrites a test run's frame from a trace, then tail-calls the program under test, which so sees
// different packets back to back, as it does behind a busy NIC.
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "step.h"

// The driver sets these before loading, so the verifier removes what a run does not use.
const volatile __u32 trace_length = 1;
const volatile __u8 frames = FRAMES_PLAIN, follows = 0;

__u8 plain_headers[PLAIN_HEADERS] __attribute__((aligned(8)));
__u32 position, target_id;
__u64 laps, failures, link_address;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, Step);
} trace SEC(".maps");

// Its one slot holds the program under test. Only one of the two pumps is loaded.
struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} target SEC(".maps");

// The bytes of the frame, under either hook.
typedef struct {
    __u8 *start, *end;
} Bytes;

#define BYTES_OF(context) ((Bytes){(void*)(long)(context)->data, (void*)(long)(context)->data_end})

// The kernel's way from a frame to the program on its device. libbpf fills in the offsets.
// NOLINTBEGIN(readability-identifier-naming)
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct bpf_prog_aux {
    __u32 id;
};
struct bpf_prog {
    struct bpf_prog_aux* aux;
};
struct bpf_link {
    struct bpf_prog* prog;
};
struct bpf_xdp_link {
    struct bpf_link link;
};
struct bpf_xdp_entity {
    struct bpf_xdp_link* link;
};
struct net_device {
    struct bpf_xdp_entity xdp_state[3]; // Generic, native, offloaded.
};
struct xdp_rxq_info {
    struct net_device* dev;
};
struct xdp_buff {
    struct xdp_rxq_info* rxq;
};
#pragma clang attribute pop
// NOLINTEND(readability-identifier-naming)

// The driver could only ask between runs, and a replaced program would get packets meanwhile. Here
// the question and the call share one RCU read section, as they do for a real packet.
static __always_inline int target_is_attached(struct xdp_md* context) {
    if (!link_address)
        link_address = (long)BPF_CORE_READ((struct xdp_buff*)context, rxq, dev, xdp_state[1].link);
    struct bpf_xdp_link* attached = (void*)(long)link_address;
    return BPF_CORE_READ(attached, link.prog, aux, id) == target_id;
}

// Moves the frame's start, since the kernel would fill a longer tail with zeros.
static __always_inline int resize(struct xdp_md* context, __u32 size, __u32 index) {
    if (bpf_xdp_adjust_head(context, (int)(bpf_xdp_get_buff_len(context) - size)) != 0)
        return 0;
    __u8* frame = (void*)(long)context->data;
    if (frame + PLAIN_HEADERS + 4 > (__u8*)(long)context->data_end)
        return 0;
    const __u32 noise = index * 0x9e3779b97f4a7c15 >> 32;
    __builtin_memcpy(__builtin_assume_aligned(frame, 8), plain_headers, PLAIN_HEADERS);
    *(__be16*)(frame + 16) = bpf_htons(size - 14); // IP's length.
    *(__be16*)(frame + 38) = bpf_htons(size - 34); // UDP's.
    *(__u32*)(frame + 42) = noise;                 // The start of UDP's payload, and of TCP's.
    *(__u32*)(frame + PLAIN_HEADERS) = noise;
    return 1;
}

// The offsets are constants, so that this is one check and five stores.
static __always_inline int put(Bytes bytes, const Step* step, int protocol, int src, int dst) {
    __u8* frame = bytes.start;
    __u8* transport = frame + dst + 4;
    if (transport + 20 > bytes.end)
        return 0;
    frame[protocol] = step->protocol;
    *(__be32*)(frame + src) = step->src;
    *(__be32*)(frame + dst) = step->dst;
    *(__be32*)transport = *(const __be32*)&step->sport;
    transport[13] = step->tcp_flags;
    return 1;
}

// Names the server of an earlier step, with one name for every sixteen addresses.
static __always_inline int put_answer(Bytes bytes, const Step* step, __u32 index) {
    __u8* message = bytes.start + DNS_MESSAGE;
    const Step* other = bpf_map_lookup_elem(&trace, &(__u32){index / 2});
    if (!other || message + 46 > bytes.end)
        return 0;
    if (step->protocol != 17)
        message[4] = 0x50; // TCP's header length lies there.
    else
        *(__be16*)(message + 4) = bpf_htons(1);
    const __be32 server = bpf_ntohs(other->sport) < 1024 ? other->src : other->dst;
    const __u32 site = bpf_ntohl(server) >> 4;
    *(__u32*)(message + 13) =
        0x61616161 + (site & 15) + (site << 4 & 0xf00) + (site << 8 & 0xf0000);
    *(__be32*)(message + 42) = server;
    return 1;
}

// Each end begins at a number of its own, and at another in each lap. Only PSH carries data.
static __always_inline int put_numbers(Bytes bytes, const Step* step) {
    __u8* frame = bytes.start;
    if (frame + PLAIN_HEADERS > bytes.end)
        return 0;
    const __u32 lap = laps - (position == 0), spread = 0x9e3779b1;
    const __u32 own = (step->src + step->sport + lap) * spread;
    const __u32 other = (step->dst + step->dport + lap) * spread;
    *(__be16*)(frame + 16) = step->tcp_flags & 8 ? bpf_htons(46) : bpf_htons(40);
    *(__be32*)(frame + 38) = bpf_htonl(own + step->offsets.sequence);
    *(__be32*)(frame + 42) = bpf_htonl(other + step->offsets.acknowledged);
    return 1;
}

static __always_inline int rewrite(Bytes bytes, const Step* step, __u32 index) {
    const __u8 kind = frames;
    if (kind == FRAMES_VLAN)
        return put(bytes, step, 27, 30, 34);
    if (kind == FRAMES_DNS)
        return put(bytes, step, 23, 26, 30) && put_answer(bytes, step, index);
    if (kind == FRAMES_NUMBERED)
        return put(bytes, step, 23, 26, 30) && put_numbers(bytes, step);
    if (kind == FRAMES_IPV6) // The last four bytes of each address.
        return put(bytes, step, 20, 34, 50);
    if (kind == FRAMES_VXLAN)
        return put(bytes, step, VXLAN_HEADERS + 23, VXLAN_HEADERS + 26, VXLAN_HEADERS + 30);
    return put(bytes, step, 23, 26, 30);
}

static __always_inline const Step* next_step(__u32* index) {
    *index = position;
    if (++position == trace_length) {
        position = 0;
        ++laps;
    }
    return bpf_map_lookup_elem(&trace, index);
}

// Both sides of a tail call must agree on multi-buffer frames.
SEC("xdp.frags")
int pump_xdp(struct xdp_md* context) {
    if (follows && !target_is_attached(context))
        return XDP_PASS;

    __u32 index = 0;
    const Step* step = next_step(&index);
    if (step && (frames != FRAMES_IMIX || resize(context, step->size, index)) &&
        rewrite(BYTES_OF(context), step, index))
        bpf_tail_call_static(context, &target, 0);
    ++failures;
    return XDP_ABORTED;
}

SEC("tc")
int pump_tc(struct __sk_buff* context) {
    __u32 index = 0;
    const Step* step = next_step(&index);
    if (step && rewrite(BYTES_OF(context), step, index))
        bpf_tail_call_static(context, &target, 0);
    ++failures;
    return 0;
}

// With one of these as its target, a run shows what the pump and the test run cost by themselves.

SEC("xdp.frags")
int empty_xdp(struct xdp_md* context) {
    return XDP_PASS;
}

SEC("tc")
int empty_tc(struct __sk_buff* context) {
    return 0;
}

char program_license[] SEC("license") = "Dual MIT/GPL";
