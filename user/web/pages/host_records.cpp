#include "user/web/pages/host_records.hpp"

#include "user/analysis/keys.hpp"
#include "user/common/progress.hpp"
#include "user/history/digest.hpp"

namespace weir::web {
namespace {

using analysis::HostKey, analysis::prefetch_distance;
using history::PackedRow;

template <typename Record>
struct ByAddress {
    using Key = Address;
    using Entry = Record;
    static std::uint32_t hash(const Key& host) { return HostKey::of(host).hash(); }
    static const Key& key(const Entry& record) { return record.address; }
    static Entry blank(const Key& host) { return {host}; }
};

struct PeerTraits {
    using Key = std::pair<Address, Address>;
    struct Entry {
        Key hosts;
        Counter sent{}, received{};
    };
    static std::uint32_t hash(const Key& hosts) {
        return HostKey::of(hosts.first).hash() + 3 * HostKey::of(hosts.second).hash();
    }
    static const Key& key(const Entry& entry) { return entry.hosts; }
    static Entry blank(const Key& hosts) { return {hosts}; }
};

/// The rows of `hosts` and of `pairs` both have addresses under the tags 1 and 2, and then the
/// traffic that the first sent and received.
struct Exchange {
    explicit Exchange(const PackedRow& row)
        : sent{row.figures[0], row.figures[1]}, received{row.figures[2], row.figures[3]},
          error(row.error) {
        history::BlobReader(row.key).each_tagged(
            [&](std::uint64_t tag, history::BlobReader& read) { read(tag == 1 ? host : peer); });
    }

    Address host, peer;
    Counter sent, received;
    std::uint64_t error;
};

/// Reads all before any is looked up, so that the cache misses of those can overlap.
std::vector<Exchange> exchanges_in(std::optional<history::PackedTable> table) {
    std::vector<Exchange> rows;
    for (PackedRow row; table && table->next(row);)
        rows.emplace_back(row);
    return rows;
}

/// Finds the busiest hosts of one file, in bounded memory.
class Candidates {
public:
    void add(const Exchange& row) {
        table_.entry(row.host).bytes += (row.sent + row.received).bytes;
        if (table_.size() > 3 * HostFile::most_hosts)
            for (const Candidate& kept : take_busiest())
                table_.entry(kept.address) = kept;
    }

    struct Candidate {
        Address address;
        std::uint64_t bytes = 0;
    };

    std::vector<Candidate> take_busiest() {
        std::vector<Candidate> all = table_.release();
        if (all.size() > HostFile::most_hosts) {
            is_cut = true;
            std::ranges::nth_element(all, all.begin() + HostFile::most_hosts, std::greater{},
                                     &Candidate::bytes);
            all.resize(HostFile::most_hosts);
        }
        return all;
    }

    bool is_cut = false;

private:
    analysis::FlatTable<ByAddress<Candidate>> table_;
};

/// Adds up all that is known of some hosts.
class Records {
public:
    explicit Records(const Steps& hours) : hours_(hours) {}

    void want(const Address& host) { records_.entry(host); }

    void add(const history::Period& period, std::string_view tables) {
        if (const std::optional<history::PackedTable> table = history::table_in(tables, "hosts")) {
            const std::vector<Exchange> hosts = exchanges_in(table);
            for (std::size_t i = 0; i < hosts.size(); ++i) {
                if (i + prefetch_distance < hosts.size())
                    records_.prefetch_entry(hosts[i + prefetch_distance].host);
                add_host(hosts[i], hosts[i].error - table->unkept, period);
            }
            unkept_ += table->unkept;
        }
        const std::vector<Exchange> pairs = exchanges_in(history::table_in(tables, "pairs"));
        for (std::size_t i = 0; i < pairs.size(); ++i) {
            if (i + prefetch_distance < pairs.size()) {
                const Exchange& ahead = pairs[i + prefetch_distance];
                peers_.prefetch_entry({ahead.host, ahead.peer});
                peers_.prefetch_entry({ahead.peer, ahead.host});
            }
            add_pair(pairs[i]);
        }
        if (peers_.size() > most_peers_)
            forget_light_peers();
    }

    std::vector<HostRecord> finish() && {
        rank_peers();
        std::vector<HostRecord> records = records_.release();
        for (HostRecord& record : records)
            record.error += unkept_;
        std::ranges::sort(records, {}, &HostRecord::address);
        return records;
    }

private:
    /// `offset` is as in TrafficTable.
    void add_host(const Exchange& row, std::uint64_t offset, const history::Period& period) {
        HostRecord* const record = records_.find(row.host);
        if (record == nullptr)
            return;
        record->sent += row.sent;
        record->received += row.received;
        record->error += offset;
        const std::int64_t time = unix_seconds(period.start + period.slack());
        record->first = record->last == 0 ? time : record->first;
        record->last = unix_seconds(period.end() + history::period_slack);
        if (time < hours_.start || time >= hours_.end())
            return;
        const auto step = static_cast<std::size_t>((time - hours_.start) / hours_.step);
        if (record->hours.empty() || record->hours.back().step != step)
            record->hours.push_back({step});
        record->hours.back().bytes += (row.sent + row.received).bytes;
    }

    void add_pair(const Exchange& row) {
        add_peer(row.host, {row.peer, row.sent, row.received});
        if (row.peer != row.host)
            add_peer(row.peer, {row.host, row.received, row.sent});
    }

    void add_peer(const Address& host, const HostRecord::Peer& peer) {
        if (PeerTraits::Entry* const known = peers_.find({host, peer.address})) {
            known->sent += peer.sent;
            known->received += peer.received;
        } else if (records_.find(host) != nullptr) {
            peers_.entry({host, peer.address}) = {{host, peer.address}, peer.sent, peer.received};
        }
    }

    /// Empties the table of peers into the records.
    void rank_peers() {
        const auto bytes = [](const HostRecord::Peer& peer) {
            return (peer.sent + peer.received).bytes;
        };
        std::vector<std::uint64_t> counts(records_.size());
        for (const auto& [hosts, sent, received] : peers_.release()) {
            const std::uint32_t place = records_.place(hosts.first);
            HostRecord& record = records_[place];
            const HostRecord::Peer peer{hosts.second, sent, received};
            record.peer_count = std::max(record.peer_count, ++counts[place]);
            record.peers.insert(
                std::ranges::upper_bound(record.peers, bytes(peer), std::greater{}, bytes), peer);
            record.peers.resize(std::min(record.peers.size(), HostRecord::most_peers));
        }
    }

    void forget_light_peers() {
        rank_peers();
        for (std::size_t place = 0; place < records_.size(); ++place)
            for (const HostRecord::Peer& peer : std::exchange(records_[place].peers, {}))
                add_peer(records_[place].address, peer);
        most_peers_ = peers_.size() + spare_peers;
    }

    static constexpr std::size_t spare_peers = 1'000'000;

    const Steps& hours_;
    analysis::FlatTable<ByAddress<HostRecord>> records_;
    analysis::FlatTable<PeerTraits> peers_;
    std::size_t most_peers_ = spare_peers;
    std::uint64_t unkept_ = 0;
};

} // namespace

std::vector<HostFile> read_hosts(const history::Reader& history, const HostQuery& query) {
    const std::vector<history::Period> periods = history.periods({});
    ProgressLine progress("adding up the hosts", true);
    const auto each_digest = [&](std::size_t pass, const auto& add) {
        const auto visit = [&](const history::StoredDigest& digest) {
            add(digest.period, digest.tables);
            progress.update(pass * periods.size() + history::place_of(digest.period, periods),
                            2 * periods.size());
        };
        history.each_digest(periods, history::slot_length, visit);
    };

    std::vector<Candidates> candidates(host_files);
    each_digest(0, [&](const history::Period& /*period*/, std::string_view tables) {
        for (const Exchange& row : exchanges_in(history::table_in(tables, "hosts")))
            if (query.files[host_file_of(row.host)])
                candidates[host_file_of(row.host)].add(row);
    });

    std::vector<HostFile> files(host_files);
    Records records(query.hours);
    for (std::size_t file = 0; file < host_files; ++file) {
        for (const Candidates::Candidate& host : candidates[file].take_busiest())
            records.want(host.address);
        files[file].is_cut = candidates[file].is_cut;
    }
    for (const Address& suspect : query.suspects)
        records.want(suspect);
    each_digest(1, std::bind_front(&Records::add, &records));
    for (HostRecord& record : std::move(records).finish())
        files[host_file_of(record.address)].hosts.push_back(std::move(record));
    return files;
}

} // namespace weir::web
