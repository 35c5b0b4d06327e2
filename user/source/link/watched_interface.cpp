#include "user/source/link/watched_interface.hpp"

#include <utility>

#include <fmt/format.h>

namespace weir::source {
namespace {

std::vector<Network> routable_networks(const Interface& interface) {
    std::vector<Network> networks;
    for (const InterfaceAddress& address : addresses_of(interface.index))
        if (address.routable)
            networks.push_back(address.network);
    return networks;
}

} // namespace

WatchedInterface::WatchedInterface(const Options& options, std::size_t number, Datapath& datapath)
    : options_(options), number_(number), name_(options.interfaces[number]),
      interface_(find_interface(name_)) {
    if (!interface_)
        throw Error(name_ + " has vanished");
    attach(*interface_, datapath);
}

void WatchedInterface::attach(const Interface& interface, Datapath& datapath) {
    networks_ = routable_networks(interface);
    hooks_.emplace(interface, number_, options_, datapath);
    warnings_ = hooks_->warnings(*datapath.config());
    failure_.clear();
    ifindex_ = interface.index;
    drops_ = {};
    note_drops(find_interface(name_).value_or(interface)); // Attaching may have reset them.
}

void WatchedInterface::refresh(Datapath& datapath, std::vector<Event>& events) {
    const auto tell = [&](std::string text) {
        events.push_back(
            {std::chrono::system_clock::now(), KnownKind("interface"), std::move(text)});
    };
    const std::optional<Interface> current = find_interface(name_);
    const bool same = interface_ && current && interface_->index == current->index &&
                      (!hooks_ || hooks_->is_intact());
    if (interface_ && !same) {
        hooks_.reset();
        tell(name_ + " is gone; waiting for it to come back");
    }
    if (same && current->running != interface_->running)
        tell(name_ + (current->running ? " is up" : " is down"));
    interface_ = current;
    if (!current)
        return;
    if (hooks_ && options_.drop && !use_of(*current).empty())
        hooks_.reset(); // The host has begun to use it. attach() will say so.
    if (hooks_) {
        note_drops(*current);
        networks_ = routable_networks(*current);
        return;
    }
    try {
        attach(*current, datapath);
        tell(name_ + " is back; " + greeting());
    } catch (const Error& error) {
        if (std::exchange(failure_, error.what()) != error.what())
            tell(name_ + " is not counted: " + failure_);
    }
}

void WatchedInterface::note_drops(const Interface& interface) {
    if (!counts_incoming())
        return;
    const std::string& driver = hooks_->device().driver.name;
    DropCounters counters{interface.counts};
    if (needs_driver_statistics(driver))
        counters.driver = driver_statistics(interface.name);
    dropped_ += drops_.advance(driver, std::move(counters));
}

void WatchedInterface::prepare(Datapath& datapath) const {
    if (hooks_)
        hooks_->prepare(datapath);
}

void WatchedInterface::move_to(Datapath& datapath) {
    if (!hooks_ || !interface_)
        return;
    try {
        hooks_->move_to(datapath);
        warnings_ = hooks_->warnings(*datapath.config());
    } catch (const SystemError&) {
        hooks_.reset(); // It has just vanished; refresh() will say so, or attach again.
    }
}

void WatchedInterface::describe(Sample& sample, const IpsecTunnels& tunnels) {
    sample.totals.dropped += dropped_;
    sample.sources.push_back({.name = name_,
                              .hook = hooks_ ? hook_name(hooks_->hook()) : "",
                              .dropped = std::exchange(dropped_, 0),
                              .drops_unknown = counts_incoming() && !drops_.is_known(),
                              .ifindex = ifindex_,
                              .is_up = hooks_ && interface_ && interface_->running});
    sample.local_networks.insert(sample.local_networks.end(), networks_.begin(), networks_.end());
    sample.warnings.insert(sample.warnings.end(), warnings_.begin(), warnings_.end());
    // Native XDP runs in the driver, which a decrypted packet does not pass again.
    if (counts_incoming() && hooks_->hook() != Hook::xdp && tunnels.end_at(ifindex_))
        sample.warnings.push_back(
            fmt::format("IPsec tunnels end at {}, so their incoming packets count twice, as ESP "
                        "and again decrypted; --hook xdp counts them once",
                        name_));
    if (interface_ && !failure_.empty())
        sample.warnings.push_back(name_ + " is not counted: " + failure_);
    if (interface_ && !interface_->running)
        sample.warnings.push_back(name_ + " is down");
}

std::string WatchedInterface::greeting() const {
    if (!hooks_)
        return "waiting for " + name_;
    return fmt::format("listening on {} ({}){}{}", name_, hook_name(hooks_->hook()),
                       hooks_->fallback().empty() ? "" : ": ", hooks_->fallback());
}

} // namespace weir::source
