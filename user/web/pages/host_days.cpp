#include "user/web/pages/host_days.hpp"

#include "user/common/services.hpp"
#include "user/lists/catalogue.hpp"

namespace weir::web {
namespace {

constexpr std::size_t peers_shown = 5;
constexpr std::size_t most_subnets = 256; // Their addresses end in 0, so all are in one file.

Exchange exchange_in(const Row& row) {
    return {row.get<Counter>("sent"), row.get<Counter>("received")};
}

void add_peer(HostDay& day, const Address& peer, const Exchange& traffic) {
    if (day.peer_count++ < peers_shown)
        day.peers.emplace_back(peer, traffic);
}

class DayOfHosts {
public:
    /// Chooses the hosts and networks, and gives them their totals.
    DayOfHosts(std::span<const Row> hosts, const std::vector<Network>& home,
               std::set<Network> named)
        : named_(std::move(named)) {
        // An address that never answers is only the target of scans.
        const auto is_home_host = [&](const Row& row) {
            return within(home, row.host()) && row.get<Counter>("sent").packets > 0;
        };
        for (const std::size_t most = named_.size() + most_subnets; const Row& row : hosts)
            if (is_home_host(row) && named_.size() < most)
                named_.insert(Network::with_prefix(row.host(), row.host().is_v6() ? 64 : 24));
        for (const Network& network : named_)
            if (!network.is_host())
                masks_.insert(network.mask);

        std::size_t at_home = 0, others = 0;
        for (const Row& row : hosts) {
            const Exchange traffic = exchange_in(row);
            if ((is_home_host(row) ? at_home++ < most_home_hosts : others++ < most_other_hosts) ||
                named_.contains(Network::of(row.host())))
                days[Network::of(row.host())] = {traffic, row.error};
            each_network(row.host(), [&](HostDay& network) {
                network.traffic += traffic;
                network.error += row.error;
                add_peer(network, row.host(), traffic);
            });
        }
    }

    void add_hour(std::size_t hour, const Row& row) {
        const auto add = [&](HostDay& day) { day.hours[hour] += row.traffic().bytes; };
        if (HostDay* const day = find(row.host()))
            add(*day);
        each_network(row.host(), add);
    }

    void add_pair(const Row& row) {
        const Address &host = row.host(), &peer = row.get<Address>("peer");
        const auto [sent, received] = exchange_in(row);
        if (HostDay* const day = find(host))
            add_peer(*day, peer, {sent, received});
        if (HostDay* const day = find(peer); day != nullptr && peer != host)
            add_peer(*day, host, {received, sent});
    }

    void add_conversation(const Row& row) {
        const std::vector<Endpoint> ends = row.endpoints();
        const Counter &up = row.get<Counter>("up"), &down = row.get<Counter>("down");
        if (HostDay* const client = find(ends.front().address))
            client->services["uses " + service_of(row, ends.back().port)] += {up, down};
        if (HostDay* const server = find(ends.back().address))
            server->services["serves " + service_of(row, ends.back().port)] += {down, up};
    }

    std::map<Network, HostDay> days;

private:
    static std::string service_of(const Row& row, std::uint16_t port) {
        if (!row.has_ports())
            return row.protocol_text();
        const std::string_view name = service_name(row.protocol(), port);
        return fmt::format("{}/{}{}{}", port, protocol_name(row.protocol()),
                           name.empty() ? "" : " ", name);
    }

    HostDay* find(const Address& host) {
        const auto found = days.find(Network::of(host));
        return found == days.end() ? nullptr : &found->second;
    }

    void each_network(const Address& host, const auto& visit) {
        for (const Address& mask : masks_)
            if (mask.version == host.version && named_.contains(Network::masked(host, mask)))
                visit(days[Network::masked(host, mask)]);
    }

    std::set<Network> named_;
    std::set<Address> masks_; ///< Of the named networks.
};

} // namespace

std::map<Network, HostDay> hosts_of_day(const history::Reader& history, Interval day,
                                        const std::vector<Network>& home, std::set<Network> named) {
    // A day's own digest would lack the quiet rows. Of conversations, even an hour keeps few.
    const auto all_rows = [&](Interval time, const char* list,
                              Duration grain = history::hour_length) {
        return digest_of(history, time.range(), list, grain)
            .ranking(*lists::find(list), SIZE_MAX)
            .rows;
    };
    for (const Row& row : all_rows(day, "suspects", history::day_length))
        named.insert(row.suspect());
    DayOfHosts hosts(all_rows(day, "hosts"), home, std::move(named));
    for (std::int64_t hour = 0; hour < 24; ++hour)
        for (const Row& row : all_rows({hour_seconds, day.start + hour * hour_seconds}, "hosts"))
            hosts.add_hour(hour, row);
    for (const Row& row : all_rows(day, "pairs"))
        hosts.add_pair(row);
    for (const Row& row : all_rows(day, "conversations", history::slot_length))
        hosts.add_conversation(row);
    return std::move(hosts.days);
}

} // namespace weir::web
