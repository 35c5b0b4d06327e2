#include "user/source/kernel/datapath.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <ctime>
#include <memory>
#include <random>
#include <string>
#include <type_traits>
#include <utility>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/pkt_cls.h>

#include "filters/front/parse.hpp"
#include "user/common/error.hpp"
#include "user/source/kernel/drain.hpp"
#include "user/source/kernel/drain_trace.hpp"
#include "user/source/kernel/kernel_support.hpp"
#include "usual.skel.h"
#include "weir.skel.h"

namespace weir::source {
namespace {

struct ProgramTraits {
    bpf_prog_type type;
    const char* inbound;
    const char* outbound;
    const char* count;
    const char* block; ///< Null if this type of program cannot drop a packet.
    std::int32_t pass, drop;
};

ProgramTraits traits_of(ProgramType type) {
    if (type == ProgramType::xdp)
        return {BPF_PROG_TYPE_XDP, "weir_xdp", "weir_xdp", "count_xdp",
                "block_xdp",       XDP_PASS,   XDP_DROP};
    if (type == ProgramType::tc) // TC_ACT_OK would skip other people's filters.
        return {BPF_PROG_TYPE_SCHED_CLS, "weir_tc_in", "weir_tc_out", "count_tc", "block_tc",
                TC_ACT_UNSPEC,           TC_ACT_SHOT};
    return {
        BPF_PROG_TYPE_SOCKET_FILTER, "weir_socket", "weir_socket", "count_socket", nullptr, 0, 0};
}

Fd duplicate(int fd) {
    Fd copy(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    if (!copy)
        throw SystemError("cannot keep a BPF program");
    return copy;
}

using ObjectPtr = std::unique_ptr<bpf_object, decltype(&bpf_object__close)>;

/// Opens the build for USUAL_FEATURES if `wanted` equals them, and otherwise the general build.
ObjectPtr open_object(const features& wanted) {
    constexpr features usual = USUAL_FEATURES;
    const bool is_usual = std::memcmp(&wanted, &usual, sizeof usual) == 0;
    std::size_t size = 0;
    const void* bytes = is_usual ? usual_bpf__elf_bytes(&size) : weir_bpf__elf_bytes(&size);
    const bpf_object_open_opts options{.sz = sizeof options, .object_name = "weir_bpf"};
    ObjectPtr object(bpf_object__open_mem(bytes, size, &options), &bpf_object__close);
    if (!object)
        throw SystemError("cannot open the built-in BPF object");
    return object;
}

void reuse_map(bpf_object* object, const std::string& name, int fd) {
    if (bpf_map__reuse_fd(bpf_object__find_map_by_name(object, name.c_str()), fd) != 0)
        throw SystemError("cannot share the map " + name);
}

/// Each name comes with whether that program is needed. libbpf would otherwise load them all.
void load_only(bpf_object* object, std::initializer_list<std::pair<const char*, bool>> programs) {
    for (bpf_program* each = nullptr; (each = bpf_object__next_program(object, each)) != nullptr;)
        bpf_program__set_autoload(each, false);
    for (const auto& [name, is_needed] : programs)
        if (is_needed)
            bpf_program__set_autoload(bpf_object__find_program_by_name(object, name), true);
}

filters::ParsedRules parse_rules(const Config& config, const filters::Dialect& dialect) {
    try {
        return filters::parse(rules_of(config), dialect);
    } catch (const filters::LookupError& error) {
        throw ResolverError(error.what());
    } catch (const filters::ExpressionError& error) {
        throw UsageError(error.what());
    }
}

FilterChain kernel_filters(const filters::ParsedRules& rules, Cpus cpus) {
    require_bpf();
    return {{rules, filters::Strategy::merged}, Memory::kernel, cpus.possible * GENERATIONS};
}

/// The kernel's coarse clocks move on once in each jiffy.
Duration jiffy() {
    timespec step{};
    clock_getres(CLOCK_MONOTONIC_COARSE, &step);
    return Duration(step.tv_nsec);
}

settings kernel_settings(const Config& config, const Options& options,
                         const filters::Classifier& classifier, Cpus cpus) {
    settings chosen = settings_for(config, cpus, classifier.reach(), classifier.counter_slots());
    if (options.interfaces.empty()) {
        chosen.features.replay = 1; // The seed stays fixed, so a file always gives the same report.
        return chosen;
    }
    chosen.features.interfaces = options.interfaces.size();
    chosen.blocking = config.block;
    chosen.block_lease = std::chrono::seconds(BLOCK_LEASE_SECONDS) / jiffy();
    chosen.features.forwards = options.ingress_devices.empty() ? 0 : 1;
    std::random_device entropy;
    for (__u64& word : chosen.seed)
        word = std::uniform_int_distribution<std::uint64_t>()(entropy) | 1;
    return chosen;
}

bool equal_but_for_seed(settings one, const settings& other) {
    static_assert(std::has_unique_object_representations_v<settings>, "padding would be compared");
    std::ranges::copy(other.seed, one.seed);
    return std::memcmp(&one, &other, sizeof one) == 0;
}

Fd create_map(bpf_map_type type, const char* name, std::uint32_t key_size, std::uint32_t value_size,
              std::uint32_t entries, int inner_map = 0) {
    bpf_map_create_opts options{.sz = sizeof options};
    options.inner_map_fd = inner_map;
    options.map_flags = type == BPF_MAP_TYPE_HASH ? BPF_F_NO_PREALLOC : 0;
    Fd map(bpf_map_create(type, name, key_size, value_size, entries, &options));
    if (!map)
        throw SystemError(std::string("cannot create the map ") + name);
    return map;
}

} // namespace

Datapath::Datapath(ConfigPtr config, Options options, std::optional<std::uint32_t> netmask,
                   const Datapath* previous)
    : config_(std::move(config)),
      options_(std::move(options)), dialect_{.literal = options_.literal, .netmask = netmask},
      rules_(parse_rules(*config_, dialect_)), cpus_(this_machines_cpus()),
      filters_(kernel_filters(rules_, cpus_)),
      memory_(Memory::kernel, kernel_settings(*config_, options_, filters_.classifier(), cpus_),
              cpus_, previous != nullptr ? &previous->memory_ : nullptr),
      barrier_value_(create_map(BPF_MAP_TYPE_ARRAY, "barrier_value", 4, 4, 1)),
      barrier_(create_map(BPF_MAP_TYPE_ARRAY_OF_MAPS, "barrier", 4, 4, 1, barrier_value_.get())) {
    const settings& chosen = memory_.constants();
    std::copy_n(options_.ingress_devices.begin(),
                std::min<std::size_t>(options_.ingress_devices.size(), MAX_INGRESS_DEVICES),
                shared().ingress_devices);
    for (Fd& map : overflow_)
        map = create_map(BPF_MAP_TYPE_HASH, "overflow", sizeof(flow_key), sizeof(flow_tally),
                         overflow_capacity(chosen, cpus_.present));
    bytes_ = filters_.bytes() + memory_.bytes() + overflow_bytes(chosen, cpus_.present);
    sizes_ = describe_sizes(chosen, *config_, cpus_);
    for (const ProgramType type : {ProgramType::xdp, ProgramType::tc, ProgramType::socket})
        if (previous != nullptr && previous->loaded_.at(static_cast<std::size_t>(type)))
            entry(type, false);
}

bool Datapath::can_serve(const Config& config) const {
    if (this_machines_cpus() != cpus_ || rules_of(config) != rules_of(*config_))
        return false;
    // The same text is parsed again, since a host name in it may now have other addresses.
    return parse_rules(config, dialect_) == rules_ &&
           equal_but_for_seed(kernel_settings(config, options_, filters_.classifier(), cpus_),
                              memory_.constants());
}

void Datapath::serve(ConfigPtr config) {
    config_ = std::move(config);
    has_new_cpu_ = false; // can_serve() has found that the CPUs are as they were at first.
}

/// Throws VerifierError.
Datapath::Programs Datapath::load(ProgramType type) const {
    libbpf_messages().clear();
    const ObjectPtr opened = open_object(memory_.constants().features);
    bpf_object* object = opened.get();
    const auto program = [&](const char* name) {
        return bpf_object__find_program_by_name(object, name);
    };

    const ProgramTraits traits = traits_of(type);
    const std::int32_t verdict = options_.drop ? traits.drop : traits.pass;
    settings chosen = memory_.constants();
    chosen.verdict = verdict;
    chosen.block_verdict = chosen.blocking == BLOCKING_ON ? traits.drop : verdict;
    if (bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), &chosen,
                                   sizeof chosen) != 0)
        throw SystemError("cannot give the programs their settings");
    const bpf_program* count = program(traits.count);
    const bool has_last_stage = chosen.features.has_last_stage != 0;
    const bool blocks = chosen.blocking != BLOCKING_OFF && traits.block != nullptr;
    const auto kept = [&](const char* name) {
        return bpf_program__autoload(program(name)) ? duplicate(bpf_program__fd(program(name)))
                                                    : Fd();
    };
    load_only(object, {{traits.inbound, true},
                       {traits.outbound, true},
                       {traits.count, has_last_stage},
                       {"enter_socket", type == ProgramType::socket},
                       {traits.block, blocks},
                       {"renew_blocks", blocks}});
    for (const auto& [name, array] : memory_.arrays())
        reuse_map(object, name, array->fd());
    reuse_map(object, "overflow0", overflow_[0].get());
    reuse_map(object, "overflow1", overflow_[1].get());
    if (const int error = bpf_object__load(object); error != 0)
        throw VerifierError(SystemError("the kernel refused weir's programs", -error).what(),
                            libbpf_messages());

    Programs loaded{kept(traits.inbound), kept(traits.outbound),
                    duplicate(bpf_object__find_map_fd_by_name(object, "stages"))};
    if (has_last_stage)
        set_stage(loaded.stages.get(), STAGE_COUNT, bpf_program__fd(count));
    if (type == ProgramType::socket)
        set_stage(loaded.stages.get(), STAGE_SOCKET, bpf_program__fd(program("enter_socket")));
    const ChainTarget target{.type = traits.type,
                             .attach_type = bpf_program__expected_attach_type(count),
                             .flags = type == ProgramType::xdp ? BPF_F_XDP_HAS_FRAGS : 0U,
                             .ending = {verdict, has_last_stage || blocks},
                             .frames_fd = memory_.arrays().at("frames")->fd(),
                             .stages_fd = loaded.stages.get()};
    filters_.load(target);
    if (blocks)
        loaded.blocks.emplace(target, has_last_stage ? STAGE_BLOCK : int{STAGE_COUNT},
                              BlockChain::Programs{kept(traits.block), kept("renew_blocks")});
    return loaded;
}

void Datapath::block(const Blocks& blocks) {
    for (Programs& programs : programs_)
        if (programs.blocks)
            programs.blocks->enforce(blocks);
}

int Datapath::entry(ProgramType type, bool outbound) {
    const auto index = static_cast<std::size_t>(type);
    try {
        if (!loaded_[index])
            programs_[index] = load(type);
    } catch (const VerifierError& refusal) {
        throw VerifierError(explain_refusal(refusal, traits_of(type).type, options_.verifier_log),
                            refusal.log());
    }
    loaded_[index] = true;
    return (outbound ? programs_[index].outbound : programs_[index].inbound).get();
}

void Datapath::wait_for_programs() const {
    // An update of a map of maps returns only after an RCU grace period, and so after every running
    // program has ended. membarrier(2) would do the same, but fails under nohz_full.
    const std::uint32_t key = 0;
    const int value = barrier_value_.get();
    if (bpf_map_update_elem(barrier_.get(), &key, &value, BPF_ANY) != 0)
        throw SystemError("cannot wait for the running programs");
}

void Datapath::collect(Sample& sample) {
    const std::uint32_t generation = shared().generation;
    hand_on(lasting_floods(memory_, generation), memory_, generation ^ 1);
    begin_trace(memory_, generation, generation ^ 1);
    std::atomic_ref(shared().generation).store(generation ^ 1);
    if (memory_.constants().features.replay == 0) // Test runs have all returned.
        wait_for_programs();

    sample.config = config_;
    if (const std::uint32_t keys = memory_.pointers()->generations[generation].overflow_keys) {
        sample.flows.reserve(keys);
        drain_map<flow_key, flow_tally>(overflow_[generation].get(), sample.flows);
    }
    const std::vector<std::uint32_t> shards = active_shards(memory_, generation);
    drain_generation(memory_, generation, shards, sample);
    for (filters::SetCounts& set : filters_.drain(shards, sample.totals.all))
        sample.sets.push_back({std::move(set.lines), set.other});
    if (!shards.empty() && shards.back() / GENERATIONS >= cpus_.present)
        has_new_cpu_ = config_->needs_flows() || config_->recording.enabled();
    if (has_new_cpu_)
        sample.warnings.emplace_back("a CPU was added, and its packets are in no list or capture; "
                                     "reload or restart weir");
}

} // namespace weir::source
