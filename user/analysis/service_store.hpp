#pragma once

#include "user/analysis/keys.hpp"
#include "user/model/service.hpp"

namespace weir::analysis {

/// About how many bytes it holds.
std::size_t memory_of(const ServiceSample& sample);

/// The sum of what samples say about services, in bounded memory. When a table is full it forgets
/// its least rows, and one of those that comes back starts from nothing.
class ServiceStore {
public:
    /// A campus calls a few thousand services in a period. Each table is cut to half of its limit.
    static constexpr std::size_t most_services = 16384, most_names = 4096,
                                 most_conversations = 16384;
    /// The histograms of all services together, which take 8 MiB at this size.
    static constexpr std::size_t most_buckets = 1 << 19;

    void add(const ServiceSample& sample);

    /// Of all services, with those that were forgotten.
    [[nodiscard]] const Qualities& total() const { return total_; }
    [[nodiscard]] std::span<const ServiceQuality> services() const { return services_.entries(); }
    [[nodiscard]] std::span<const FailedName> failed_names() const { return names_.entries(); }
    /// Null if it is not known. Either end may be the key's source.
    [[nodiscard]] const ConversationQuality* conversation(const flow_key& key) const;

private:
    struct ServiceTraits {
        using Key = std::pair<const Service&, const std::string&>;
        using Entry = ServiceQuality;
        static std::uint32_t hash(const Key& key);
        static Key key(const Entry& entry) { return {entry.service, entry.site}; }
        static Entry blank(const Key& key) { return {key.first, key.second}; }
    };
    struct NameTraits {
        using Key = std::pair<const std::string&, const std::string&>;
        using Entry = FailedName;
        static std::uint32_t hash(const Key& key) { return hash_of_text(key.first); }
        static Key key(const Entry& entry) { return {entry.name, entry.cause}; }
        static Entry blank(const Key& key) { return {key.first, key.second}; }
    };

    void add_service(const ServiceQuality& more);
    void add_name(const FailedName& more);
    void add_conversation(const ConversationQuality& more);
    void cut_services();

    Qualities total_;
    FlatTable<ServiceTraits> services_;
    std::size_t buckets_ = 0; ///< In `services_`.
    FlatTable<NameTraits> names_;
    TableOf<flow_key, ConversationQuality, &ConversationQuality::key> conversations_;
};

} // namespace weir::analysis
