#include "user/services/tally.hpp"

namespace weir::services {
namespace {

/// The internet knocks at every closed port all day, but each sweeper only once, and seldom many of
/// them within seconds. A client that needs the port comes again.
constexpr std::uint32_t least_knocks_by_one = 2, least_knocks_by_all = 5;
constexpr Duration span_for_one = std::chrono::minutes(1), span_for_all = std::chrono::seconds(10);
/// More than any view or list of conversations shows.
constexpr std::size_t most_conversations = 1024;

class Sums {
public:
    void add(Observation& seen) {
        const auto [position, is_new] = place_of(seen);
        ServiceQuality& row = sums_.services[position];
        if (!seen.has_failed() || (!is_new && row.sole_client != seen.client()))
            row.sole_client.reset();
        else
            row.sole_client = seen.client();
        add_figures(row.quality, seen);
        if (seen.is_attempt && !seen.failure.empty() && !seen.question.empty())
            sums_.failed_names.push_back(
                {std::move(seen.question), std::string(seen.failure), seen.weight});
        if (seen.segments + seen.spurious > 0 || (seen.is_attempt && seen.rtt > Duration::zero()))
            sums_.conversations.push_back(
                {seen.key, seen.rtt, seen.segments, seen.retransmitted, seen.spurious});
    }

    ServiceSample finish() {
        auto& conversations = sums_.conversations;
        if (conversations.size() > most_conversations) {
            std::ranges::nth_element(conversations, conversations.begin() + most_conversations,
                                     std::greater{}, &ConversationQuality::segments);
            conversations.resize(most_conversations);
            conversations.shrink_to_fit();
        }
        return std::move(sums_);
    }

private:
    std::pair<std::size_t, bool> place_of(Observation& seen) {
        const Service service = seen.service();
        const std::size_t position =
            rows_.place(ServiceKey{service}.hash() + analysis::hash_of_text(seen.site));
        const bool is_new = position == sums_.services.size();
        if (is_new)
            sums_.services.push_back({service, std::move(seen.site)});
        return {position, is_new};
    }

    static void add_figures(Quality& sum, const Observation& seen) {
        if (seen.is_attempt) {
            sum.connections += seen.weight;
            sum.refused += seen.outcome == Outcome::refused ? seen.weight : 0;
            sum.unanswered += seen.outcome > Outcome::refused ? seen.weight : 0;
            sum.nxdomain += seen.failure == "nxdomain" ? seen.weight : 0;
            ++sum.traced;
        }
        if (seen.server_rtt)
            sum.server_rtt.add(*seen.server_rtt, seen.weight);
        if (seen.stream_weight == 0)
            return;
        if (seen.client_rtt)
            sum.client_rtt.add(*seen.client_rtt, seen.stream_weight);
        if (seen.response)
            sum.response.add(*seen.response, seen.stream_weight);
        sum.segments += seen.segments * seen.stream_weight;
        sum.retransmitted += seen.retransmitted * seen.stream_weight;
        sum.spurious += seen.spurious * seen.stream_weight;
        sum.zero_windows += seen.zero_windows * seen.stream_weight;
        sum.stalls += seen.stalls * seen.stream_weight;
        sum.traced += seen.traced_segments;
    }

    /// By a hash of the service and its site. At 64 bits, no two of a sample's rows have the same.
    analysis::FlatTable<analysis::SetTraits<std::uint64_t>> rows_;
    ServiceSample sums_;
};

} // namespace

ServiceSample Tally::add(const Sample& sample, std::vector<Observation> observations,
                         ServiceMemory& memory, const Judge& is_hostile, bool settle) {
    by_client_.set_time(sample.steady_end());
    by_service_.set_time(sample.steady_end());
    Sums sums;
    std::vector<Observation> due = std::exchange(waiting_, {});
    for (Observation& seen : observations) {
        if (seen.is_forged && !seen.is_attempt)
            continue;
        const bool is_real =
            seen.has_succeeded() || seen.segments + seen.zero_windows > 0 ||
            (!seen.is_attempt && !seen.has_failed() && seen.outcome != Outcome::half_open);
        if (is_real || memory.has_client(seen.service(), seen.client())) {
            sums.add(seen);
        } else if (seen.is_attempt) {
            note_knock(seen);
            (settle ? due : waiting_).push_back(std::move(seen));
        }
    }
    if (!due.empty()) {
        const std::vector<Network> home = home_networks(*sample.config, sample.local_networks);
        for (Observation& seen : due)
            if (!is_hostile(seen) && is_wanted(seen, home, memory))
                sums.add(seen);
    }
    return sums.finish();
}

void Tally::Knocks::add(Time time, std::uint32_t least, Duration span) {
    if (time - first > span) {
        first = time;
        count = 0;
    }
    if (++count >= least)
        wanted_until = time + span;
}

void Tally::note_knock(const Observation& seen) {
    if (!seen.has_failed())
        return;
    by_client_.entry(client_hash(seen.service(), seen.client()))
        .add(seen.start, least_knocks_by_one, span_for_one);
    by_service_.entry({seen.service()}).add(seen.start, least_knocks_by_all, span_for_all);
}

/// Whether somebody needs the service, given an attempt by a stranger that did not succeed.
bool Tally::is_wanted(const Observation& seen, const std::vector<Network>& home,
                      ServiceMemory& memory) {
    if (!seen.has_failed())
        return memory.find(seen.service()) != nullptr;
    return within(home, seen.client()) || seen.was_retried ||
           seen.start < by_service_.entry({seen.service()}).wanted_until ||
           seen.start < by_client_.entry(client_hash(seen.service(), seen.client())).wanted_until;
}

} // namespace weir::services
