#include "user/ipc/wire.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "user/detect/kinds.hpp"
#include "user/ipc/codec.hpp"
#include "user/who/geo.hpp"

namespace weir::ipc {

// The fields that are sent. Of a configuration, that is what reports depend on, and no command.

void fields(auto& codec, FilterLine& line) {
    codec(line.label, line.expression);
}

void fields(auto& codec, FilterSet& set) {
    codec(set.name, set.unit, set.counts_other, set.lines);
}

void fields(auto& codec, FixedRange& range) {
    codec(range.first, range.second, range.first_label, range.second_label);
}

void fields(auto& codec, Trigger& trigger) {
    codec(trigger.name, trigger.rule, trigger.meter);
}

void fields(auto& codec, NamedNetwork& network) {
    codec(network.name, network.prefixes);
}

void fields(auto& codec, Device& device) {
    codec(device.name, device.mac, device.mdns_name);
}

void fields(auto& codec, Config& config) {
    codec(config.sysname, config.selector, config.sets, config.irc);
    FixedFilters& fixed = config.fixed;
    codec(fixed.protocols, fixed.tcp_ports, fixed.range, fixed.cast, fixed.sizes);
    codec(config.list_rows, config.syn_by_work_weight, config.names, config.owners);
    WormTest& worms = config.worms;
    codec(worms.enabled, worms.tworm_line, worms.difference, worms.least_weight);
    codec(config.suspects_switch, config.suspects, config.home, config.trusted,
          config.decap.standard, config.decap.others, config.max_flows, config.report_flows,
          config.triggers, config.directory, config.warnings, config.networks);
    std::vector<std::string> databases;
    for (const GeoFile& file : config.geo)
        databases.push_back(file->path());
    codec(databases);
    if (config.geo.empty()) // It is being read, or has none.
        std::ranges::transform(databases, std::back_inserter(config.geo), who::geo_file);
}

void fields(auto& codec, Event& event) {
    codec(event.time, event.kind, event.text, event.file, event.trigger, event.incident_id,
          event.blame.culprits, event.blame.victims);
}

void fields(auto& codec, FeedFault& fault) {
    codec(fault.kind, fault.text);
}

void fields(auto& codec, SourceCounts& source) {
    codec(source.name, source.hook, source.packets, source.dropped, source.drops_unknown);
}

void fields(auto& codec, SetSample& set) {
    codec(set.lines, set.other);
}

void fields(auto& codec, Flood& flood) {
    codec(flood.key, flood.summary, flood.sample, flood.peers);
}

void fields(auto& codec, ServiceUse& use) {
    codec(use.key, use.shortest, use.longest, use.vector, use.is_client, use.peers, use.flows,
          use.has_more_peers);
}

void fields(auto& codec, SampledPacket& packet) {
    codec(static_cast<WeightedFlow&>(packet), packet.headers);
}

void fields(auto& codec, Attack& attack) {
    AddressSet& sources = attack.sources;
    codec(attack.target, attack.vectors, sources.hashes, sources.whole, sources.sketch,
          attack.exact, attack.flows, attack.packets, attack.honest, attack.services, attack.peers);
}

void fields(auto& codec, Process& process) {
    codec(process.pid, process.name, process.unit);
}

void fields(auto& codec, Part& part) {
    codec(part.name, part.traffic);
}

void fields(auto& codec, Unfiltered& unfiltered) {
    codec(unfiltered.vector, unfiltered.advice);
}

void fields(auto& codec, Finding& finding) {
    std::string kind(finding.kind != nullptr ? finding.kind->name : "");
    codec(kind);
    if (finding.kind == nullptr) // It is being read.
        finding.kind = detect::kind_named(kind);
    require(finding.kind != nullptr, "an unknown kind of suspect");
    codec(finding.network, finding.count, finding.evidence, finding.protocols, finding.ports,
          finding.targets, finding.process, finding.traffic, finding.vectors, finding.sources);
    FloodFilter& filter = finding.filter;
    codec(filter.pcap, filter.nft, filter.flowspec, filter.covers, filter.collateral,
          filter.unfiltered, finding.attack, finding.proto, finding.port);
    Contact& contact = finding.contact;
    codec(contact.peer, contact.list, contact.name, contact.direction);
}

void fields(auto& codec, Incident& incident) {
    codec(static_cast<Finding&>(incident));
    codec(incident.id, incident.start, incident.latest, incident.is_over, incident.peak,
          incident.file, incident.triggers, incident.blocked);
}

void fields(auto& codec, Delays::Bucket& bucket) {
    codec(bucket.number, bucket.weight);
}

void fields(auto& codec, Delays& delays) {
    codec(delays.buckets, delays.count);
}

void fields(auto& codec, Quality& quality) {
    codec(quality.connections, quality.refused, quality.unanswered, quality.nxdomain,
          quality.server_rtt, quality.client_rtt, quality.response, quality.segments,
          quality.retransmitted, quality.spurious, quality.zero_windows, quality.stalls,
          quality.traced);
}

void fields(auto& codec, ServiceQuality& row) {
    codec(row.service.server, row.service.proto, row.service.port, row.site, row.quality,
          row.sole_client);
}

void fields(auto& codec, FailedName& failed) {
    codec(failed.name, failed.cause, failed.count);
}

void fields(auto& codec, Sample& sample) {
    codec(sample.start, sample.length, sample.replayed, sample.clock_steps, sample.sources,
          sample.local_networks, sample.totals, sample.sets, sample.fixed, sample.irc,
          sample.networks);
    codec(sample.flows, sample.packed.narrow, sample.packed.wide);
    codec(sample.unattributed, sample.folded, sample.summaries, sample.floods, sample.lost_others);
    codec(sample.attributions.sites, sample.attributions.processes, sample.attributions.flows);
    codec(sample.services.services, sample.services.failed_names, sample.services.conversations);
    codec(sample.findings.all, sample.findings.partial);
    codec(sample.incidents, sample.faults, sample.events, sample.warnings);
}

namespace {

constexpr Time latest_time(std::chrono::seconds(std::int64_t{1} << 32));

enum class Type : std::uint32_t { config = 1, sample = 2, devices = 3 };

struct Header {
    Type type{};
    std::uint32_t size = 0;
};

template <typename Body>
void add_message(Type type, const Body& body, std::string& out) {
    const std::size_t start = out.size();
    Packer{out}(Header{}, body);
    const Header header{type, static_cast<std::uint32_t>(out.size() - start - sizeof header)};
    std::memcpy(out.data() + start, &header, sizeof header);
}

template <typename Body>
Body read_whole(std::string_view bytes) {
    Body body{};
    Unpacker reader(bytes);
    reader(body);
    require(reader.finished(), "it is longer than its contents");
    return body;
}

void check(const Greeting& greeting) {
    if (greeting.magic != magic)
        throw Error("what listens there is not a weir sensor");
    if (greeting.version != version)
        throw Error(fmt::format("it speaks protocol {} and this program {}; restart the sensor, so "
                                "that both are of one release",
                                greeting.version, version));
    if (greeting.replayed == no_room)
        throw Error(
            fmt::format("it has {} viewers already, which is the limit; close one", max_viewers));
}

void check(const Network& network) {
    const int family = network.address.version;
    require((family == 4 || family == 6) && network.mask.version == family, "a bad network");
}

void check(const std::vector<Network>& networks) {
    for (const Network& network : networks)
        check(network);
}

void check(Time time) {
    require(time >= Time{} && time <= latest_time, "a time is out of range");
}

void check(const Config& config) {
    for (const FilterSet& set : config.sets)
        require(set.unit == Unit::bytes || set.unit == Unit::packets, "an unknown unit");
    for (const Trigger& trigger : config.triggers)
        require(trigger.meter >= Meter::line && trigger.meter <= Meter::incidents,
                "an unknown metric");
    check(config.home);
    check(config.trusted);
    for (const NamedNetwork& network : config.networks)
        check(network.prefixes);
    if (config.fixed.cast)
        check(*config.fixed.cast);
    if (config.fixed.range) {
        check(config.fixed.range->first);
        check(config.fixed.range->second);
    }
    require(config.max_flows > 0 && config.report_flows > 0, "max_flows is 0");
}

void check(const Address& address) {
    require(address.version == 4 || address.version == 6, "a bad address");
}

void check(const DevicesPtr& devices) {
    if (devices)
        for (const auto& [address, device] : *devices)
            check(address);
}

void check(const WeightedFlow& flow) {
    require(flow.vector <= last_vector && flow.own.packets > 0 && flow.weight > 0, "a bad flow");
}

void check(const Finding& finding) {
    check(finding.network);
    require((finding.attack != nullptr) == (finding.kind == &detect::flood_target),
            "a bad finding");
    if (!finding.attack)
        return;
    const Attack& attack = *finding.attack;
    require(attack.target == finding.network, "a bad flood");
    for (const auto& [id, traffic] : attack.vectors)
        require(id >> 16 <= static_cast<unsigned>(last_vector), "an unknown vector");
    for (const WeightedFlow& flow : attack.flows)
        check(flow);
    for (const PacketSample* packets : {&attack.packets, &attack.honest})
        for (const SampledPacket& packet : *packets)
            check(packet);
    for (const ServiceUse& use : attack.services) {
        require(use.shortest <= use.longest, "a bad service");
        for (const Address& peer : use.peers)
            check(peer);
    }
}

void check(const Attributions& all) {
    for (const Attribution& each : all.flows)
        require(std::ranges::max(each.site) <= all.sites.size() &&
                    std::ranges::min(each.site) == 0 &&
                    std::ranges::max(each.process) <= all.processes.size(),
                "a flow's site or process is not there");
}

void check(const ServiceSample& all) {
    for (const auto& [service, site, quality, sole_client] : all.services) {
        check(service.server);
        check(sole_client.value_or(service.server));
        require(quality.server_rtt.is_sound() && quality.client_rtt.is_sound() &&
                    quality.response.is_sound(),
                "a bad histogram");
    }
    for (const ConversationQuality& conversation : all.conversations)
        check(Time(conversation.rtt));
}

void check(const Sample& sample) {
    check(sample.services);
    check(sample.attributions);
    check(sample.start);
    check(Time(sample.length));
    require(sample.clock_steps > -latest_time.time_since_epoch() &&
                sample.clock_steps < latest_time.time_since_epoch(),
            "the clock's steps are out of range");
    require(std::equal(sample.sets.begin(), sample.sets.end(), sample.config->sets.begin(),
                       sample.config->sets.end(),
                       [](const SetSample& counts, const FilterSet& set) {
                           return counts.lines.size() == set.lines.size();
                       }),
            "the counts do not fit the configuration");
    check(sample.local_networks);
    for (const FeedFault& fault : sample.faults)
        require(static_cast<std::size_t>(fault.kind) < fault_names.size(), "an unknown fault");
    for (const Event& event : sample.events) {
        check(event.time);
        check(event.blame.culprits);
        check(event.blame.victims);
    }
    const auto check_family = [](std::uint8_t family) {
        require(family == FLOW_IPV4 || family == FLOW_IPV6 || family == FLOW_ARP,
                "a flow of an unknown family");
    };
    for (const Flow& flow : sample.flows)
        check_family(flow.key.family);
    for (const PackedFlows::Narrow& words : sample.packed.narrow)
        check_family(words[0] >> 24);
    for (const slot& packed : sample.packed.wide)
        check_family(slot_family(&packed));
    for (const Flood& flood : sample.floods)
        require(flood.key.prefix <= 8 * flood.address().size() && sample.folded, "a bad flood");
    for (const Finding& finding : sample.findings.all)
        check(finding);
    for (const IncidentPtr& incident : sample.incidents) {
        require(incident != nullptr, "an empty incident");
        check(incident->network);
        check(incident->start);
        check(incident->latest);
    }
}

} // namespace

void Encoder::add(const Greeting& greeting, std::string& out) {
    Packer{out}(greeting);
}

void Encoder::add(const Sample& sample, std::string& out) {
    if (sample.config != config_)
        add_message(Type::config, *sample.config, out);
    config_ = sample.config;
    if (std::exchange(devices_, sample.devices) != sample.devices)
        add_message(Type::devices, sample.devices, out);
    add_message(Type::sample, sample, out);
}

void Decoder::feed(std::string_view bytes) {
    buffer_.erase(0, std::exchange(consumed_, 0));
    buffer_.append(bytes);
    if (greeting_ || buffer_.size() < sizeof(Greeting))
        return;
    const auto greeting = read_whole<Greeting>({buffer_.data(), sizeof(Greeting)});
    check(greeting);
    greeting_ = greeting;
    consumed_ = sizeof greeting;
}

std::optional<Sample> Decoder::next() {
    while (greeting_ && buffer_.size() - consumed_ >= sizeof(Header)) {
        const std::string_view rest = std::string_view(buffer_).substr(consumed_);
        const auto header = read_whole<Header>(rest.substr(0, sizeof(Header)));
        require(header.type >= Type::config && header.type <= Type::devices, "an unknown type");
        require(header.size <= max_message_size, "it is too long");
        const std::string_view body = rest.substr(sizeof header, header.size);
        if (body.size() < header.size)
            break;
        consumed_ += sizeof header + body.size();

        if (header.type == Type::config) {
            auto config = read_whole<Config>(body);
            check(config);
            config_ = std::make_shared<const Config>(std::move(config));
            continue;
        }
        if (header.type == Type::devices) {
            devices_ = read_whole<DevicesPtr>(body);
            check(devices_);
            continue;
        }
        require(config_ != nullptr, "a sample came before any configuration");
        auto sample = read_whole<Sample>(body);
        sample.config = config_;
        sample.devices = devices_;
        check(sample);
        return sample;
    }
    return std::nullopt;
}

} // namespace weir::ipc
