#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <linux/rtnetlink.h>
#include <net/if_arp.h>

#include "bpf/portable.h"
#include "user/common/clock.hpp"
#include "user/source/kernel/kernel_support.hpp"
#include "user/source/link/uplinks.hpp"
#include "user/source/link/watched_interface.hpp"
#include "user/source/waiting.hpp"

namespace weir::source {
namespace {

/// Checks the interfaces, and returns the first IPv4 netmask among them, for `ip broadcast`.
std::optional<std::uint32_t> check_interfaces(const std::vector<std::string>& names) {
    if (names.size() > MAX_INTERFACES)
        throw UsageError(
            fmt::format("at most {} interfaces can be watched at once", MAX_INTERFACES));
    std::optional<std::uint32_t> netmask;
    std::set<int> indexes;
    for (const std::string& name : names) {
        const std::optional<Interface> interface = find_interface(name);
        if (!interface)
            throw Error(fmt::format("there is no interface named \"{}\"; this host has: {}", name,
                                    interface_names()));
        if (!indexes.insert(interface->index).second)
            throw UsageError(name + " is named twice, and would be counted twice");
        for (const InterfaceAddress& address : addresses_of(interface->index))
            if (!netmask && !address.network.mask.is_v6())
                netmask = load_be32(address.network.mask.bytes.data());
    }
    return netmask;
}

/// An interface that later loses its address keeps its rules, so this is asked only when `block` is
/// turned on.
void check_blocking(const Options& options, const Config& config) {
    if (config.block == BLOCKING_OFF)
        return;
    for (const std::string& name : options.interfaces)
        if (const std::optional<Interface> interface = find_interface(name))
            require_blocking({*interface, {}, use_of(*interface)}, options);
}

Options with_uplinks(Options options) {
    const std::vector<Interface> all = all_interfaces();
    const std::vector<Interface> uplinks = uplinks_among(all, default_route_index());
    if (uplinks.empty())
        throw Error("no interface that is up leads off this host; name one with -i: " +
                    interface_names());
    options.interfaces.clear();
    for (const Interface& uplink : uplinks)
        options.interfaces.push_back(uplink.name);
    if (options.direction == Direction::both)
        options.ingress_devices = ingress_devices_of(uplinks, all);
    options.promiscuous = false;
    return options;
}

class LiveSource final : public Source {
public:
    LiveSource(Options options, ConfigPtr config)
        : options_(std::move(options)), netmask_(check_interfaces(options_.interfaces)),
          datapath_(std::make_shared<Datapath>(std::move(config), options_, netmask_, nullptr)) {
        check_blocking(options_, *datapath_->config());
        for (std::size_t number = 0; number < options_.interfaces.size(); ++number)
            interfaces_.emplace_back(options_, number, *datapath_);
        // The hooks were attached one by one, so discard what the first ones have counted.
        clock_.follow();
        take_sample(*datapath_, now());
    }

    [[nodiscard]] SourceKind kind() const override { return SourceKind::interface; }
    [[nodiscard]] std::uint64_t kernel_memory() const override { return datapath_->bytes(); }
    [[nodiscard]] std::shared_ptr<const RecordRing> recorder() const override {
        return datapath_->ring();
    }

    [[nodiscard]] std::vector<std::string> greeting() const override {
        std::vector<std::string> lines;
        for (const WatchedInterface& interface : interfaces_)
            lines.push_back(interface.greeting());
        if (options_.logs_sizes && !datapath_->sizes().text.empty())
            lines.push_back(datapath_->sizes().text);
        return lines;
    }

    std::optional<Sample> next(const Wait& wait) override {
        if (before_reload_.empty())
            return take_sample(*datapath_, wait_for_second(wait));
        Sample sample = std::move(before_reload_.front());
        before_reload_.pop_front();
        return sample;
    }

    void block(const Blocks& blocks) override {
        blocks_ = {};
        datapath_->block(blocks);
        blocks_ = blocks;
    }

    Commit prepare(ConfigPtr config) override {
        if (datapath_->can_serve(*config))
            return [this, config] {
                before_reload_.push_back(take_sample(*datapath_, now()));
                datapath_->serve(config);
            };
        if (datapath_->config()->block == BLOCKING_OFF)
            check_blocking(options_, *config);
        const auto next =
            std::make_shared<Datapath>(std::move(config), options_, netmask_, datapath_.get());
        return [this, next] { move_to(next); };
    }

private:
    static constexpr std::chrono::milliseconds typical_lateness{50};
    static constexpr std::chrono::seconds least_stall{5};

    void move_to(const std::shared_ptr<Datapath>& next) {
        for (const WatchedInterface& interface : interfaces_)
            interface.prepare(*next);
        next->block(blocks_); // So that a reload lets no part of a flood through.
        for (WatchedInterface& interface : interfaces_)
            interface.move_to(*next);

        const std::shared_ptr<Datapath> old = std::exchange(datapath_, next);
        // Wait first, or a running program could count in the generation that is never drained.
        old->wait_for_programs();
        before_reload_.push_back(take_sample(*old, now()));
        if (options_.logs_sizes && next->sizes().is_cut && next->sizes().text != old->sizes().text)
            events_.push_back({.time = now(),
                               .kind = KnownKind("reload"),
                               .text = next->sizes().text,
                               .is_expected = true});
    }

    [[nodiscard]] Time now() const { return clock_.date_of(std::chrono::steady_clock::now()); }

    /// Returns when the sample ends: exactly on the second, unless the wait ended well off it.
    Time wait_for_second(Wait wait) {
        using namespace std::chrono_literals;
        if (!datapath_->ring())
            wait.pump = nullptr;
        Time boundary = align_down(start_, 1s) + 1s;
        sleep_until(boundary, wait);
        if (const std::optional<ClockStep> step = clock_.follow()) {
            events_.push_back({std::min(step->from, step->to), KnownKind("clock"),
                               "the clock jumped " + step->text()});
            start_ += step->size();
            clock_steps_ += step->size();
            // Run on to the next whole second. A short sample's rates would be misjudged.
            boundary = std::chrono::ceil<std::chrono::seconds>(now() - typical_lateness);
            sleep_until(boundary, wait);
        }
        const Time end = now();
        return end > boundary - 1ms && end < boundary + typical_lateness ? boundary : end;
    }

    void sleep_until(Time time, const Wait& wait) {
        while (await(watch_.fd(), wait, clock_.steady_of(time)) == WakeReason::readable)
            refresh_interfaces();
    }

    void refresh_interfaces() {
        if (watch_.clear())
            tunnels_.note_changed_interfaces();
        try {
            for (WatchedInterface& interface : interfaces_)
                interface.refresh(*datapath_, events_);
        } catch (const SystemError&) {
            return; // Out of descriptors. The hooks count on, and the next second looks again.
        }
    }

    Sample take_sample(Datapath& datapath, Time end) {
        refresh_interfaces();
        tunnels_.refresh();
        const SteadyTime taken = std::chrono::steady_clock::now();
        Sample sample{.start = std::exchange(start_, end),
                      .length = taken - std::exchange(steady_start_, taken),
                      .clock_steps = clock_steps_,
                      .events = std::exchange(events_, {}),
                      .warnings = kernel_warnings_};
        if (sample.length >= least_stall)
            sample.events.push_back(
                {end, KnownKind("stall"),
                 fmt::format("weir was held up for {} from {}; that time's packets are counted, "
                             "but not second by second",
                             rough_duration(sample.length), iso_time(sample.start))});
        for (WatchedInterface& interface : interfaces_)
            interface.describe(sample, tunnels_);
        datapath.collect(sample);
        if (sample.totals.blocked > 0 && sample.config->block == BLOCKING_DRY_RUN)
            sample.warnings.emplace_back("`block floods` is a dry run, so the packets that count "
                                         "as blocked were not dropped");
        return sample;
    }

    Options options_;
    NetlinkWatch watch_{NETLINK_ROUTE, RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR};
    IpsecTunnels tunnels_;
    std::optional<std::uint32_t> netmask_;
    std::shared_ptr<Datapath> datapath_;
    std::deque<WatchedInterface> interfaces_;
    Blocks blocks_; ///< Those in force.

    std::vector<std::string> kernel_warnings_ = kernel_warnings(this_kernel());

    SystemClock clock_;
    Duration clock_steps_{};
    Time start_;
    SteadyTime steady_start_;
    std::vector<Event> events_;
    std::deque<Sample> before_reload_;
};

} // namespace

bool watches_loopback(const Options& options) {
    return std::ranges::any_of(options.interfaces, [](const std::string& name) {
        return find_interface(name).value_or(Interface{}).hardware_type == ARPHRD_LOOPBACK;
    });
}

bool watches_own_traffic(const Options& options) {
    const auto is_used = [](const std::string& name) {
        const std::optional<Interface> interface = find_interface(name);
        return interface && !use_of(*interface).empty();
    };
    return options.files.empty() && !options.mirror &&
           (options.interfaces.empty() || options.is_any() ||
            std::ranges::any_of(options.interfaces, is_used));
}

std::unique_ptr<Source> open_interfaces(const Options& options, ConfigPtr config) {
    return std::make_unique<LiveSource>(options.is_any() ? with_uplinks(options) : options,
                                        std::move(config));
}

} // namespace weir::source
