#include <algorithm>
#include <cstring>
#include <map>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "bpf/count.h"
#include "bpf/names.h"
#include "bpf/plain.h"
#include "bpf/recorder.h"
#include "bpf/trace.h"
#include "bpf/tunnel.h"
#include "user/common/machine.hpp"
#include "user/common/text.hpp"
#include "user/common/worker.hpp"
#include "user/source/file/engine.hpp"
#include "user/source/file/link_type.hpp"
#include "user/source/kernel/drain.hpp"
#include "user/source/kernel/drain_trace.hpp"
#include "user/source/kernel/filter_chain.hpp"

namespace weir::source {
namespace {

struct FlowKeyHash {
    std::size_t operator()(const flow_key& key) const noexcept { return flow_hash(&key); }
};
using UserOverflow = std::unordered_map<flow_key, flow_tally, FlowKeyHash>;

/// This engine uses one CPU and one generation.
constexpr std::array<std::uint32_t, 1> only_shard{0};
constexpr std::size_t most_link_types = 64;

/// Makes the expressions that are invalid for this link type match nothing, and returns a warning.
std::optional<std::string> disable_invalid_expressions(Config& config,
                                                       const filters::Dialect& dialect,
                                                       const std::string& link_name) {
    std::string first;
    std::vector<std::string> others;
    const auto check = [&](std::string& expression, const std::string& subject) {
        try {
            if (!expression.empty())
                filters::review(expression, dialect);
        } catch (const filters::ExpressionError& error) {
            if (first.empty())
                first = fmt::format("{} (\"{}\") matches nothing on link type {}: {}", subject,
                                    expression, link_name, error.what());
            else
                others.push_back(subject);
            expression = "len = 0 and len = 1";
        }
    };
    check(config.selector, "the expression");
    for (FilterSet& set : config.sets)
        for (FilterLine& line : set.lines)
            check(line.expression, set.name + "." + line.label);
    for (std::string& mark : config.recording.marks)
        check(mark, "a capture filter");
    if (!others.empty())
        first += "; nor does " + alternatives(others);
    return first.empty() ? std::nullopt : std::optional(first);
}

/// A configuration's expressions, compiled for one link type. One that means nothing there matches
/// nothing, and is named in `warnings`.
FilterChain user_filters_for(const Config& config, std::uint16_t link_type, bool literal,
                             std::vector<std::string>& warnings) {
    const filters::Dialect dialect{.link_type = data_link_of(link_type), .literal = literal};
    Config usable = config;
    if (link_type != link_ethernet) {
        const auto warning =
            disable_invalid_expressions(usable, dialect, link_type_name(link_type));
        if (warning && is_decodable(link_type)) // An undecodable type has its own warning.
            warnings.push_back(*warning);
    }
    try {
        return {{rules_of(usable), dialect}, Memory::user, 1};
    } catch (const filters::ExpressionError& error) {
        throw UsageError(error.what());
    }
}

/// Counts a file's filter-sets on a second thread, in batches, while the first counts its flows. It
/// cannot serve a selector or a capture filter, whose verdict the first thread needs at once.
class FilterThread {
public:
    explicit FilterThread(const FilterChain& filters)
        : filters_(filters), reach_(filters.classifier().reach()),
          worker_([this](Batch* batch) { classify(*batch); }) {
        for (Batch& batch : batches_)
            batch.bytes.resize(batch_bytes + reach_ + FRAME_TAG_BYTES_MASK);
    }

    void add(filters::FrameView frame) {
        Batch& batch = batches_[filling_];
        frame.captured = std::min(frame.captured, reach_ + frame.tag_bytes);
        std::uint8_t* copy = batch.bytes.data() + batch.used;
        std::memcpy(copy, frame.data, frame.captured);
        frame.data = copy;
        batch.frames.push_back(frame);
        batch.used += frame.captured;
        if (batch.frames.size() < batch_frames && batch.used < batch_bytes)
            return;

        worker_.wait_until_idle();
        worker_.offer(&batch, 1);
        filling_ ^= 1;
    }

    /// Returns once every frame is in the counters.
    void finish() {
        worker_.wait_until_idle();
        classify(batches_[filling_]);
    }

private:
    // About a millisecond's work, which dwarfs the cost of waking the thread.
    static constexpr std::size_t batch_frames = 8192;
    static constexpr std::size_t batch_bytes = std::size_t{1} << 20;

    struct alignas(64) Batch { // Aligned, so that the two threads share no cache line.
        std::vector<filters::FrameView> frames;
        std::vector<std::uint8_t> bytes;
        std::size_t used = 0;
    };

    void classify(Batch& batch) const {
        // Copy these, since the originals share cache lines with what the other thread writes.
        const filters::Classifier classifier = filters_.classifier();
        const std::span<counter> slots = filters_.counters(0);
        for (const filters::FrameView& frame : batch.frames)
            classifier.classify(frame, slots);
        batch.frames.clear();
        batch.used = 0;
    }

    const FilterChain& filters_;
    std::uint32_t reach_;
    std::array<Batch, 2> batches_;
    std::size_t filling_ = 0;
    Worker<Batch*> worker_; ///< Last, so that it stops before the batches go.
};

class UserEngine final : public FileEngine {
public:
    UserEngine(const Options& options, ConfigPtr config)
        : literal_(options.literal), reads_ahead_(options.reads_ahead) {
        reconfigure(std::move(config));
    }

    void count(const CapturedPacket& captured) override {
        memory_->pointers()->control->replay_time = captured.time.time_since_epoch().count();
        view bytes{captured.data, captured.captured, captured.length, config_->truncated};
        if (captured.link_type != link_ethernet)
            return count_wrapped(captured, parse_link(captured.link_type, bytes, parsed_));
        if (bytes.captured != bytes.size || !parse_if_plain(bytes.data, bytes.size, &parsed_))
            parse_ethernet(&bytes, &parsed_, true);
        if (config_->decapsulates() && tunnels_of_packet() != 0)
            return count_wrapped(captured, {link_ethernet, bytes});
        bytes.size = parsed_.size; // This includes what a mirror has cut off.
        const filters::FrameView seen{.data = bytes.data,
                                      .captured = bytes.captured,
                                      .length = bytes.size,
                                      .tag_bytes = parsed_.tag_bytes,
                                      .outbound = captured.outbound ? 1U : 0U,
                                      .weight = {1, bytes.size}};
        count_parsed(bytes, *ethernet_, seen, {bytes, link_ethernet});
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
        begin_trace(*memory_, 0, 0);
        collect_sets(sample.sets);
    }

    void reconfigure(ConfigPtr config) override {
        std::vector<std::string> warnings;
        FilterChain ethernet = user_filters_for(*config, link_ethernet, literal_, warnings);
        settings chosen = settings_for(*config, {}, 0, 0);
        chosen.features.replay = 1;
        memory_ = std::make_unique<TableMemory>(Memory::user, chosen, Cpus{}, memory_.get());
        memory_->pointers()->overflow = &overflow_;
        config_ = std::move(config);
        warnings_ = std::move(warnings);
        faults_.clear();
        filter_thread_.reset();
        links_.clear();
        ethernet_ = &links_.emplace(link_ethernet, LinkFilters{std::move(ethernet)}).first->second;
        if (!config_->sets.empty() && config_->selector.empty() &&
            config_->recording.marks.empty() && usable_cpus() > (reads_ahead_ ? 2 : 1))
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

    /// What a capture is to hold.
    struct Recorded {
        const view& bytes;
        std::uint16_t link_type;
    };

    void count_wrapped(const CapturedPacket& captured, LinkFrame frame) {
        view whole{captured.data, captured.captured,
                   captured.length + parsed_.size - frame.bytes.size};
        std::uint16_t link_type = captured.link_type;
        std::uint32_t length = whole.size;
        for (int layer = 0; layer < MAX_TUNNEL_LAYERS && decapsulate(frame.bytes); ++layer) {
            frame = {link_ethernet, frame.bytes, frame.outbound};
            link_type = link_ethernet;
            whole = {frame.bytes.data, frame.bytes.captured, parsed_.size};
            length = wire_length(&parsed_);
        }
        FilterView seen = filter_view(frame, parsed_, literal_, adapted_);
        seen.frame.length = length;
        seen.frame.outbound = captured.outbound || frame.outbound ? 1 : 0;
        seen.frame.weight = {1, length};
        count_parsed(frame.bytes, link_for(seen.link_type), seen.frame, {whole, link_type});
    }

    /// `bytes` is what parsed_ describes, and `seen` what the expressions get.
    void count_parsed(const view& bytes, LinkFilters& link, const filters::FrameView& seen,
                      const Recorded& recorded) {
        tables* pointers = memory_->pointers();
        if (pointers->settings.clue_bytes != 0 && parsed_.offset <= bytes.captured)
            if (clue* kept =
                    begin_clue(pointers, 0, &bytes, &parsed_, bytes.captured - parsed_.offset))
                std::memcpy(kept + 1, bytes.data + parsed_.offset, kept->size);

        const filters::Verdict verdict = classify(link, seen);
        if (!verdict.selected)
            return;
        link.total += seen.weight;
        if (wants_record(pointers, verdict.marks))
            record_packet(pointers, 0, &recorded.bytes, verdict.marks, recorded.link_type);
        if (pointers->settings.trace_unit != 0)
            trace_packet(pointers, pointers->shards, 0, &bytes, &parsed_, 1);
        if (wants_irc(pointers, &bytes, &parsed_))
            count_irc(pointers->shards, find_irc_command(&bytes, &parsed_));
        const arrival counted{
            .weight = seen.weight, .outbound = seen.outbound, .length = seen.length};
        count_packet(pointers, pointers->shards, bytes.data, &parsed_, &counted);
    }

    std::uint32_t tunnels_of_packet() {
        return configured_tunnels(memory_->pointers(), &parsed_.key);
    }

    bool decapsulate(view& bytes) {
        inner found{};
        if (!find_inner(&bytes, &parsed_, tunnels_of_packet(), &found))
            return false;
        enter_inner(&bytes, &parsed_, &found);
        parse_ethernet(&bytes, &parsed_, found.type == ETH_P_TEB);
        return true;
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
                 fmt::format(
                     "weir cannot decode link type {}, so its packets are in no list, and "
                     "expressions may miss them; capture on an Ethernet or IP interface instead",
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
    bool reads_ahead_; ///< If so, the caller keeps a second CPU busy.
    ConfigPtr config_;
    std::unique_ptr<TableMemory> memory_;
    packet parsed_{};
    std::map<std::uint16_t, LinkFilters> links_;
    LinkFilters* ethernet_ = nullptr;
    std::optional<FilterThread> filter_thread_;
    UserOverflow overflow_;
    std::vector<std::uint8_t> adapted_;
    std::vector<std::string> warnings_;
    std::vector<FeedFault> faults_;
};

} // namespace

std::unique_ptr<FileEngine> make_user_engine(const Options& options, ConfigPtr config) {
    return std::make_unique<UserEngine>(options, std::move(config));
}

} // namespace weir::source

bool overflow_add(tables* tables, __u32 /*generation*/, const flow_key* key,
                  const flow_tally* tally, __u32* keys, bool may_insert) {
    auto& flows = *static_cast<weir::source::UserOverflow*>(tables->overflow);
    const auto row = may_insert ? flows.try_emplace(*key).first : flows.find(*key);
    if (row == flows.end())
        return false;
    row->second += *tally;
    *keys = flows.size();
    return true;
}
