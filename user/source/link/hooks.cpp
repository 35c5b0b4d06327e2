#include "user/source/link/hooks.hpp"

#include <algorithm>
#include <limits>

#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <fmt/format.h>
#include <linux/if_ether.h>
#include <linux/if_link.h>
#include <linux/if_packet.h>

namespace weir::source {
namespace {

// From Linux 6.6; Debian 12's headers lack them.
constexpr int tcx_ingress = 46;
constexpr int tcx_egress = 47;
constexpr std::uint32_t link_before_others = 1U << 3;

Fd create_link(int program, int interface_index, int attach_type, std::uint32_t flags) {
    const bpf_link_create_opts options{.sz = sizeof options, .flags = flags};
    Fd link(bpf_link_create(program, interface_index, static_cast<bpf_attach_type>(attach_type),
                            &options));
    if (!link)
        throw SystemError("refused");
    return link;
}

/// A packet socket with protocol 0, which receives nothing.
Fd idle_packet_socket() {
    Fd packets(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0));
    if (!packets)
        throw SystemError("cannot open a packet socket");
    return packets;
}

int set_socket_filter(const Fd& packets, int program) {
    return setsockopt(packets.get(), SOL_SOCKET, SO_ATTACH_BPF, &program, sizeof program);
}

void bind_packets(const Fd& packets, int interface_index, std::uint16_t protocol) {
    const sockaddr_ll address{
        .sll_family = AF_PACKET, .sll_protocol = htons(protocol), .sll_ifindex = interface_index};
    if (bind(packets.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
        throw SystemError("refused");
}

Fd filtered_socket(int program, int interface_index) {
    Fd packets = idle_packet_socket();
    if (set_socket_filter(packets, program) != 0)
        throw SystemError("refused");
    bind_packets(packets, interface_index, ETH_P_ALL);
    return packets;
}

/// Keeps the interface promiscuous for as long as the result is open.
Fd hold_promiscuous(int interface_index) {
    Fd packets = idle_packet_socket();
    bind_packets(packets, interface_index, 0); // So that is_bound_to() can tell if it went away.
    const packet_mreq request{.mr_ifindex = interface_index, .mr_type = PACKET_MR_PROMISC};
    if (setsockopt(packets.get(), SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof request) != 0)
        throw SystemError("cannot join all traffic");
    return packets;
}

/// A packet socket is unbound for good when its interface leaves the namespace.
bool is_bound_to(const Fd& packets, int interface_index) {
    sockaddr_ll address{};
    socklen_t size = sizeof address;
    getsockname(packets.get(), reinterpret_cast<sockaddr*>(&address), &size);
    return address.sll_ifindex == interface_index;
}

/// The kernel detaches a link when its interface goes away.
bool is_linked_to(const Fd& link, int interface_index) {
    bpf_link_info info{};
    std::uint32_t size = sizeof info;
    // A tc link has its index in the same place.
    return bpf_obj_get_info_by_fd(link.get(), &info, &size) != 0 ||
           static_cast<int>(info.xdp.ifindex) == interface_index;
}

int program_for(Hook hook, direction way, Datapath& datapath) {
    if (hook == Hook::tc)
        return datapath.entry(ProgramType::tc, way == DIRECTION_OUT);
    return datapath.entry(hook == Hook::socket ? ProgramType::socket : ProgramType::xdp, false);
}

/// Throws VerifierError if the kernel refuses the program, and SystemError if it refuses the hook.
Fd attach_program(Hook hook, direction way, int interface_index, Datapath& datapath) {
    const int program = program_for(hook, way, datapath);
    if (hook == Hook::socket)
        return filtered_socket(program, interface_index);
    if (hook == Hook::tc) // First in line, to see what other programs take away.
        return create_link(program, interface_index,
                           way == DIRECTION_OUT ? tcx_egress : tcx_ingress, link_before_others);
    return create_link(program, interface_index, BPF_XDP,
                       hook == Hook::xdp ? XDP_FLAGS_DRV_MODE : XDP_FLAGS_SKB_MODE);
}

Fd promiscuous_if_wanted(const NetDevice& device, const Options& options) {
    try {
        return options.promiscuous ? hold_promiscuous(device.interface.index) : Fd();
    } catch (const SystemError& failure) {
        throw Error(fmt::format("cannot make {} promiscuous: {}; -p does without",
                                device.interface.name,
                                explain_failure(device, Hook::socket, failure)));
    }
}

bool has_rule_on_tags(const Config& config) {
    const auto on_tags = [](const std::string& expression) {
        return expression.find("vlan") != std::string::npos && filters::sees_tags(expression);
    };
    return on_tags(config.selector) || std::ranges::any_of(config.sets, [&](const FilterSet& set) {
               return std::ranges::any_of(set.lines, on_tags, &FilterLine::expression);
           });
}

} // namespace

Hooks::Hooks(const Interface& interface, std::size_t number, const Options& options,
             Datapath& datapath)
    : device_{interface, driver_info(interface.name), use_of(interface)}, number_(number) {
    const HookChoice choice =
        choose_hooks(device_, options, datapath.config()->block != BLOCKING_OFF);
    interface_state& shared = datapath.shared().interfaces[number];
    shared = {.ifindex = static_cast<__u32>(interface.index),
              .bare_ip = static_cast<__u16>(!has_ethernet_header(interface))};
    promiscuous_ = promiscuous_if_wanted(device_, options);

    if (!choice.out.empty()) // Before XDP, whose attaching and detaching can reset the link.
        hook_ = attach(choice.out, DIRECTION_OUT, options, datapath);
    if (!choice.in.empty())
        hook_ = attach(choice.in, DIRECTION_IN, options, datapath);
    description_ = shared;
}

/// Takes the first of `candidates` that works, and notes why the others did not.
Hook Hooks::attach(const std::vector<Hook>& candidates, direction way, const Options& options,
                   Datapath& datapath) {
    interface_state& shared = datapath.shared().interfaces[number_];
    std::string& failures = way == DIRECTION_OUT ? outgoing_fallback_ : fallback_;
    const auto note = [&](const std::string& reason) {
        if (failures.find(reason) == std::string::npos)
            failures += (failures.empty() ? "" : "; ") + reason;
    };
    for (const Hook hook : candidates) {
        try {
            if (hook != Hook::socket || shared.socket_directions == 0) // One socket sees both ways.
                attachments_.push_back(
                    {hook, way, attach_program(hook, way, device_.interface.index, datapath)});
            if (hook == Hook::socket)
                shared.socket_directions |= way;
            return hook;
        } catch (const SystemError& failure) {
            note(explain_failure(device_, hook, failure));
        } catch (const VerifierError& refusal) {
            note(refusal.what());
        }
    }
    throw Error(fmt::format("cannot attach to {} with --hook {}: {}{}", device_.interface.name,
                            hook_name(options.hook), failures,
                            options.hook == Hook::automatic ? "" : "; try --hook auto"));
}

void Hooks::prepare(Datapath& datapath) const {
    if (datapath.config()->block != BLOCKING_OFF && hook_ == Hook::socket)
        throw Error(fmt::format("`block floods` needs another hook on {} than the socket filter "
                                "that is attached; restart weir",
                                device_.interface.name));
    datapath.shared().interfaces[number_] = description_;
    for (const Attachment& attachment : attachments_)
        program_for(attachment.hook, attachment.way, datapath);
}

void Hooks::move_to(Datapath& datapath) const {
    for (const auto& [hook, way, fd] : attachments_) {
        const int program = program_for(hook, way, datapath);
        const int status = hook == Hook::socket ? set_socket_filter(fd, program)
                                                : bpf_link_update(fd.get(), program, nullptr);
        if (status != 0)
            throw SystemError("cannot replace the program");
    }
}

bool Hooks::is_intact() const {
    const int index = device_.interface.index;
    const auto is_on = [&](const Attachment& one) {
        return one.hook == Hook::socket ? is_bound_to(one.fd, index) : is_linked_to(one.fd, index);
    };
    return (!promiscuous_ || is_bound_to(promiscuous_, index)) &&
           std::ranges::all_of(attachments_, is_on);
}

std::vector<std::string> Hooks::warnings(const Config& config) const {
    std::vector<std::string> texts = hook_warnings(device_, hook_, has_rule_on_tags(config));
    if (!outgoing_fallback_.empty())
        texts.push_back(fmt::format("outgoing packets on {} count even if its qdisc then drops "
                                    "them, because {}",
                                    device_.interface.name, outgoing_fallback_));
    return texts;
}

std::optional<std::string> obstacle_to(Hook hook, Datapath& datapath) {
    // This asks for an interface that does not exist. A kernel that knows the hook answers ENODEV.
    // For XDP the answer is always EINVAL, but XDP's links are older than what its programs need.
    constexpr int no_interface = std::numeric_limits<int>::max();
    try {
        attach_program(hook, DIRECTION_IN, no_interface, datapath);
    } catch (const SystemError& failure) {
        if (failure.code() != (hook == Hook::xdp ? EINVAL : ENODEV))
            return explain_failure({}, hook, failure);
    } catch (const VerifierError& refusal) {
        return refusal.what();
    }
    return std::nullopt;
}

std::string use_of(const Interface& interface) {
    if (interface.master != 0)
        return "a master";
    if (std::ranges::any_of(addresses_of(interface.index), &InterfaceAddress::routable))
        return "a routable address";
    if (const auto upper = upper_in_another_namespace(interface.index))
        return *upper + " above it, in another namespace";
    for (const Interface& upper : all_interfaces()) {
        if (upper.lower != interface.index || upper.index == interface.index)
            continue;
        const bool for_guest = upper.kind == "macvtap" || upper.kind == "ipvtap";
        if (const std::string use = for_guest ? "a guest" : use_of(upper); !use.empty())
            return fmt::format("{} above it, with {}", upper.name, use);
    }
    // On a VXLAN device, further MAC addresses belong to remote peers.
    const bool shared = interface.kind != "vxlan" && has_second_mac(interface);
    return shared ? "a second MAC address, as for a macvlan" : "";
}

} // namespace weir::source
