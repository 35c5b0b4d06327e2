// What weir is measured against: the textbook flow counter.
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

typedef struct {
    __be32 src[4];
    __be32 dst[4];
    __be32 ports;
    __u32 protocol;
} Flow;

typedef struct {
    __u64 packets;
    __u64 bytes;
} Counter;

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 262144);
    __type(key, Flow);
    __type(value, Counter);
} flows SEC(".maps");

// Returns the transport header, or null.
static __always_inline void* read_addresses(struct ethhdr* link, void* end, Flow* flow) {
    __be16* type = (void*)link + 2 * ETH_ALEN;

    if ((void*)(link + 1) > end)
        return 0;
    if (*type == bpf_htons(ETH_P_8021Q))
        type += 2;

    struct iphdr* ip = (void*)(type + 1);
    struct ipv6hdr* ip6 = (void*)(type + 1);
    if ((void*)(ip + 1) > end)
        return 0;
    if (*type == bpf_htons(ETH_P_IP)) {
        flow->src[0] = ip->saddr;
        flow->dst[0] = ip->daddr;
        flow->protocol = ip->protocol;
        return (void*)ip + ip->ihl * 4;
    }
    if (*type != bpf_htons(ETH_P_IPV6) || (void*)(ip6 + 1) > end)
        return 0;
    __builtin_memcpy(flow->src, &ip6->saddr, sizeof flow->src);
    __builtin_memcpy(flow->dst, &ip6->daddr, sizeof flow->dst);
    flow->protocol = ip6->nexthdr;
    return ip6 + 1;
}

SEC("xdp.frags")
int lru_counter(struct xdp_md* context) {
    void* data = (void*)(long)context->data;
    void* end = (void*)(long)context->data_end;
    Flow flow = {};
    __be32* ports = read_addresses(data, end, &flow);

    if (!ports || (void*)(ports + 1) > end)
        return XDP_PASS;
    if (flow.protocol == IPPROTO_TCP || flow.protocol == IPPROTO_UDP)
        flow.ports = *ports;

    Counter first = {1, end - data};
    Counter* counter = bpf_map_lookup_elem(&flows, &flow);
    if (counter) {
        __sync_fetch_and_add(&counter->packets, 1);
        __sync_fetch_and_add(&counter->bytes, first.bytes);
    } else {
        bpf_map_update_elem(&flows, &flow, &first, BPF_NOEXIST);
    }
    return XDP_PASS;
}

char program_license[] SEC("license") = "Dual MIT/GPL";
