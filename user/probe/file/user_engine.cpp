#include <map>
#include <thread>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "bpf/count.h"
#include "bpf/recorder.h"
#include "bpf/tunnel.h"
#include "bpf/usual.h"
#include "user/probe/file/engine.hpp"
#include "user/probe/file/link_type.hpp"
#include "user/probe/file/user_filters.hpp"
#include "user/probe/kernel/drain.hpp"
#include "user/probe/kernel/settings.hpp"

namespace weir::probe {
namespace {

struct FlowKeyHash {
    std::size_t operator()(const flow_key& key) const noexcept { return flow_hash(&key); }
};
using UserOverflow = std::unordered_map<flow_key, flow_tally, FlowKeyHash>;

/// This engine uses one CPU and one generation.
constexpr std::array<std::uint32_t, 1> only_shard{0};
constexpr std::size_t most_link_types = 64;

class UserEngine final : public FileEngine {
public:
    UserEngine(const ProbeOptions& options, ConfigPtr config) : literal_(options.literal) {
        reconfigure(std::move(config));
    }

    void count(const CapturedPacket& captured) override {
        tables* pointers = memory_->pointers();
        LinkFrame whole{captured.link_type,
                        {captured.data, captured.captured, captured.length, config_->truncated}};
        const LinkFrame frame = parse(whole, captured.outbound);
        const view& bytes = frame.bytes;
        const FilterView shown = seen_by_filters(frame);
        LinkFilters& link =
            shown.link_type == link_ethernet ? *ethernet_ : link_for(shown.link_type);
        const filters::Verdict verdict = classify(link, shown.frame);
        if (!verdict.selected)
            return;
        link.total += frame_->weight;

        if (wants_record(pointers, verdict.marks))
            record_packet(pointers, 0, &whole.bytes, verdict.marks,
                          captured.time.time_since_epoch().count(), whole.link_type);
        if (wants_irc(pointers, &bytes, &frame_->packet))
            count_irc(pointers->shards, find_irc_command(&bytes, &frame_->packet));
        const arrival seen{
            .weight = frame_->weight, .outbound = frame_->outbound, .length = frame_->length};
        count_packet(pointers, pointers->shards, bytes.data, &frame_->packet, &seen);
    }

    void collect(Sample& sample) override {
        sample.config = config_;
        sample.warnings = warnings_;
        sample.faults = faults_;
        for (const auto& [key, tally] : overflow_)
            sample.flows.push_back({key, tally});
        if (!overflow_.empty())
            overflow_ = {};
        const LastingFloods floods = lasting_floods(*memory_, 0);
        drain_generation(*memory_, 0, active_shards(*memory_, 0), sample);
        hand_on(floods, *memory_, 0);
        collect_sets(sample.sets);
    }

    void reconfigure(ConfigPtr config) override {
        std::vector<std::string> warnings;
        FilterChain ethernet = user_filters_for(*config, link_ethernet, literal_, warnings);
        settings chosen = settings_for(*config, {}, 0, 0);
        chosen.replay = 1;
        memory_ = std::make_unique<TableMemory>(Memory::user, chosen, Cpus{}, memory_.get());
        memory_->pointers()->overflow = &overflow_;
        config_ = std::move(config);
        warnings_ = std::move(warnings);
        faults_.clear();
        filter_thread_.reset();
        links_.clear();
        ethernet_ = &links_.emplace(link_ethernet, LinkFilters{std::move(ethernet)}).first->second;
        if (!config_->sets.empty() && config_->selector.empty() &&
            config_->recording.marks.empty() && std::thread::hardware_concurrency() > 1)
            filter_thread_.emplace(ethernet_->filters);
    }

    [[nodiscard]] std::shared_ptr<const RecordRing> ring() const override {
        return memory_->ring();
    }

private:
    struct LinkFilters {
        FilterChain filters;
        Counter total{};
    };

    /// Fills frame_, and returns what was parsed. `whole` becomes what a capture is to hold.
    LinkFrame parse(LinkFrame& whole, bool outbound) {
        packet& parsed = frame_->packet;
        LinkFrame frame = whole;
        view& bytes = frame.bytes;
        if (whole.link_type != link_ethernet)
            frame = parse_link(whole.link_type, whole.bytes, parsed);
        else if (bytes.captured != bytes.size ||
                 !parse_usual(bytes.data, bytes.data + bytes.size, &parsed))
            parse_ethernet(&bytes, &parsed, true);
        frame_->outbound = outbound || frame.outbound ? 1 : 0;
        whole.bytes.size += parsed.size - bytes.size; // What a mirror has cut off.
        frame_->length = whole.bytes.size;

        for (int layer = 0;
             layer < MAX_TUNNEL_LAYERS && config_->decapsulates() && decapsulate(bytes); ++layer) {
            frame.link_type = link_ethernet;
            whole = frame;
            whole.bytes.size = parsed.size;
            frame_->length = wire_length(&parsed);
        }
        frame_->weight = {1, frame_->length};
        return frame;
    }

    bool decapsulate(view& bytes) {
        packet& parsed = frame_->packet;
        inner found{};
        if (!find_inner(&bytes, &parsed, configured_tunnels(memory_->pointers(), &parsed.key),
                        &found))
            return false;
        enter_inner(&bytes, &parsed, &found);
        parse_ethernet(&bytes, &parsed, found.type == ETH_P_TEB);
        return true;
    }

    FilterView seen_by_filters(const LinkFrame& frame) {
        FilterView seen{link_ethernet,
                        {.data = frame.bytes.data,
                         .captured = frame.bytes.captured,
                         .tag_bytes = frame_->packet.tag_bytes}};
        if (frame.link_type != link_ethernet)
            seen = filter_view(frame, frame_->packet, literal_, adapted_);
        seen.frame.length = frame_->length;
        seen.frame.outbound = frame_->outbound;
        seen.frame.weight = frame_->weight;
        return seen;
    }

    filters::Verdict classify(const LinkFilters& link, const filters::FrameView& seen) {
        if (&link != ethernet_ || !filter_thread_)
            return link.filters.classifier().classify(seen, link.filters.counters(0));
        filter_thread_->add(seen);
        return {};
    }

    LinkFilters& link_for(std::uint16_t link_type) {
        if (const auto known = links_.find(link_type); known != links_.end())
            return known->second;
        if (links_.size() > most_link_types)
            throw Error(fmt::format("the file has more than {} link types", most_link_types));
        if (!is_decodable(link_type))
            faults_.push_back(
                {Fault::undecoded,
                 fmt::format("weir cannot decode link type {}, so its packets are in no list, and "
                             "expressions may "
                             "miss them; capture on an Ethernet or IP interface instead",
                             link_type_name(link_type))});
        return links_
            .emplace(link_type,
                     LinkFilters{user_filters_for(*config_, link_type, literal_, warnings_)})
            .first->second;
    }

    void collect_sets(std::vector<SetSample>& sums) {
        if (filter_thread_)
            filter_thread_->finish();
        sums.resize(config_->sets.size());
        for (auto& [link_type, link] : links_) {
            const auto sets = link.filters.drain(only_shard, std::exchange(link.total, {}));
            for (std::size_t set = 0; set < sets.size(); ++set) {
                sums[set].other += sets[set].other;
                sums[set].lines.resize(sets[set].lines.size());
                for (std::size_t line = 0; line < sets[set].lines.size(); ++line)
                    sums[set].lines[line] += sets[set].lines[line];
            }
        }
    }

    bool literal_;
    ConfigPtr config_;
    std::unique_ptr<TableMemory> memory_;
    std::unique_ptr<frame> frame_ = std::make_unique<frame>();
    std::map<std::uint16_t, LinkFilters> links_;
    LinkFilters* ethernet_ = nullptr;
    std::optional<FilterThread> filter_thread_;
    UserOverflow overflow_;
    std::vector<std::uint8_t> adapted_;
    std::vector<std::string> warnings_;
    std::vector<FeedFault> faults_;
};

} // namespace

std::unique_ptr<FileEngine> make_user_engine(const ProbeOptions& options, ConfigPtr config) {
    return std::make_unique<UserEngine>(options, std::move(config));
}

} // namespace weir::probe

bool overflow_add(tables* tables, __u32 /*generation*/, const flow_key* key,
                  const flow_tally* tally, __u32* keys, bool may_insert) {
    auto& flows = *static_cast<weir::probe::UserOverflow*>(tables->overflow);
    const auto row = may_insert ? flows.try_emplace(*key).first : flows.find(*key);
    if (row == flows.end())
        return false;
    row->second += *tally;
    *keys = flows.size();
    return true;
}
