// The detector's thresholds and bounds, in the order of its steps. The limits that an operator can
// set are in SuspectLimits, and what holds for one kind of alarm is in its AlarmKind.
//
// Each comment says why there is a limit, and why it has about that size. Unless it cites a
// standard or a measurement, the exact figure has only been tuned on the tests' generated traffic.
// A name that ends in "one_in" is a share: 50 means a fiftieth.
#pragma once

#include <chrono>
#include <cstdint>

namespace weir::detect {

/// Whole seconds of a clock that is never set.
using Second = std::uint32_t;

namespace tuning {

using Count = std::uint64_t;
using namespace std::chrono_literals;

// 1. Pairing (conversations.cpp)

/// An idle conversation is remembered this long, so that a keep-alive is not taken for a probe.
constexpr Second conversation_lifetime = 120;
/// 16 MiB of cache lines hold 1.3 million conversations, which is four seconds at `max_flows`.
constexpr Count conversation_lines = 1 << 18;
/// Bytes after the UDP header's end that a packet without data can have. For TCP that is the rest
/// of its header with timestamps and a tag, and a SYN has more. Others have a tag and padding.
constexpr Count bare_tcp_bytes = 28, syn_bytes = 12, bare_other_bytes = 22;
/// It takes a few conversations to show whether answers are in view, so that one broken connection
/// decides nothing. A feed that has shown both directions is taken to have them for this long.
constexpr Count least_view_conversations = 3;
constexpr Second both_ways_lifetime = 600;
/// One of a host's one-way connections outweighs four of its others, since a missing answer is then
/// too common to count against a flow. The cap lets a change show soon.
constexpr std::uint32_t one_way_weight = 4, most_one_way_balance = 64;
/// A firewall may answer a forged SYN with a block page, which takes fewer packets than this.
constexpr Count unasked_packets = 16;

// 2. Triage (triage.cpp, clusters.hpp)

/// An answer needs time to come. After a shorter sample, a flow waits for one more.
constexpr auto least_wait = 500ms;
/// A stream has more packets than a probe with its retries.
constexpr Count stream_packets = 5;
/// nmap tries a UDP port up to this many times, and Linux sends a SYN as often.
constexpr Count most_tries = 11;
/// Linux and Windows ask three times for a neighbour, a second apart. Scanners ask once or twice.
constexpr Second lookup_tries = 3;
/// Bytes. A first fragment fills its link's MTU, so a ping this large may have later fragments.
constexpr Count first_fragment_bytes = 1200;
/// A hint about a host, such as an ICMP error, explains its flows for this long, and all hints
/// together get up to 4 MiB of cache lines. The cache grows to hold one for this share of the
/// flows.
constexpr Second hint_lifetime = 30;
constexpr Count hint_lines = 1 << 16, hints_one_in = 4;
/// The size of a flow sample from which shares are read. It puts them within a few percent.
constexpr Count flow_sample_size = 2048;
/// A sample with more flows is dense, and its clusters are thinned. Without that, a flood under
/// `max_flows` was measured to triple the cost of user space.
constexpr Count dense_flows = 65'536;
/// Thinning keeps a cluster's first flows, and every flow with many packets, since giving such a
/// flow a weight would distort the sum. A host with `host_cluster_flows` is a cluster of its own,
/// so that a flood at it does not thin its neighbours' flows.
constexpr Count unthinned_flows = 1024, unthinned_packets = 16, host_cluster_flows = 128;

// 3. Finding the targets of floods (flood/criteria.cpp, recent_flows.hpp)

/// How far back the criteria look, both for sources and for a target's normal rate. A flow sample
/// of the latest second and one of all those seconds have these sizes, which bound the work.
constexpr Second recent_seconds = 30;
constexpr Count latest_second_flows = 4096, recent_flows = 8192;
/// Stray packets a second that make a flood. A higher `suspect_sources` raises it.
constexpr Count flood_rate = 1000;
/// Honest streams go unanswered too, so they need a multiple of that rate. They also need several
/// senders, since one may be a media stream.
constexpr Count unanswered_rate_factor = 2, least_surge_sources = 10;
/// A surge at a network has this many times the normal rate. The last seconds before it may be its
/// own start, so they are not counted as normal.
constexpr Count surge_factor = 10;
constexpr Second onset_seconds = 2;
/// An estimate is lowered by this many standard errors, so that one lucky draw makes no flood.
constexpr double standard_errors = 3;
/// Traffic may be a fast scan, and no flood, if it has up to four equal senders; the extra half
/// allows for uneven shares. It may also be one if its senders are in fewer than two subnets and
/// stay below `scan_rate_factor` times the flood rate.
constexpr double most_scanners = 4.5, least_flood_subnets = 2;
constexpr Count scan_rate_factor = 5;
/// It is a scan if the subnets with a large share of it probe enough ports, with few packets to
/// each. The limit on packets is twice the four tries that a scanner is expected to make.
constexpr Count scanner_one_in = 8, least_scan_probes = 20, most_packets_per_probe = 8;
/// A busy server always has some failures, so a flood needs a packet for this many wanted flows.
constexpr Count wanted_flows_per_packet = 3;
/// Every public network is swept by a few hosts, so a flood at a network needs this many senders.
constexpr Count least_network_sources = 20;
/// At this share of the flood rate a flood may be starting, so scans of its target are held back.
constexpr Count likely_flood_one_in = 10;
/// The prefix lengths of the widest network that can be one target.
constexpr unsigned region_ipv4_bits = 16, region_ipv6_bits = 32;
/// A network is a target only if the flood is spread over half of its hosts, and over at least 4.
/// In a large network, 16 hosts suffice. A host with a sixteenth of its region's packets is
/// therefore judged by itself first.
constexpr Count least_spread_hosts = 4, spread_hosts = 16;
/// A network is too wide for its flood if one half has less than this share, or if that half's
/// packets go to a prefix that is more than this many bits longer.
constexpr Count empty_half_one_in = 25, widest_gap_bits = 4;

// 4. Following floods (flood/floods.cpp, flood_kind.cpp, targets.cpp)

/// Bounds the work for each flow. Past it, the weakest target is forgotten.
constexpr Count most_targets = 256;
/// Two flooded neighbours are two targets. They become one network from eight addresses up.
constexpr unsigned least_network_bits = 3;
/// A flood is strong while it has this share of its peak, or this share of the rate that makes a
/// flood. After some seconds below that, its target is forgotten, so that noise cannot keep it.
constexpr Count strong_peak_one_in = 10, strong_rate_one_in = 2;
constexpr Second target_lapse = 3;
/// A flood ends in the middle of a second, so one weak second counts if it has this share of the
/// peak.
constexpr Count last_second_one_in = 200;
/// Seconds. A shorter sample is too noisy for a rate, and counts as this long.
constexpr double least_rate_seconds = 0.5;
/// A vector with less than the first share of a flood is the target's everyday noise. A vector is
/// tied to one port if less than the second share of it goes to others.
constexpr Count shape_vector_one_in = 100, other_ports_one_in = 50;
/// The findings of one sample share this many flows for their filters, within limits for each.
constexpr Count findings_flows = 4096, least_finding_flows = 32, most_finding_flows = 1024;
/// A vector with less than this share of a flood is not named, and a second with less than this
/// share of the busiest one is not its beginning. Both are noise that comes with or without a
/// flood.
constexpr Count noise_one_in = 50;
/// A vector is new if it has this many packets and `new_vector_share` of one second. In a long
/// flood it may still have less than `hidden_vector_share` of the whole, and so risk being left out
/// as noise. That share is a little above the one that `noise_one_in` gives.
constexpr Count new_vector_packets = 200;
constexpr double new_vector_share = 0.1, hidden_vector_share = 0.03;
/// A flood has changed when it grows tenfold. Rates may be estimates, so a little less counts too.
constexpr double notable_growth = 9.5;
/// The evidence mentions senders at home if together they have this share of the flood.
constexpr double notable_home_share = 0.05;
/// The evidence names a home host only if the flow sample has this many of its packets, since a
/// forged address that falls at home has one or two. The host must also have this share of the
/// flood, because among thousands of equal senders chance puts some in the sample several times.
constexpr Count least_home_packets = 5;
constexpr double least_home_share = 0.005;

// 5. The flood filter (filter/, flood/packet_sampler.cpp, flood/service_uses.cpp)

/// About this many traced packets of each class are kept of each recent second, in 4 MiB at most.
constexpr Count remembered_packets = 256;
/// A flood's packets are weighted by a flow sample this many times as large as its finding keeps.
/// That puts their shares within a percent, and bounds the work.
constexpr Count described_flows_factor = 8;
/// A host is a peer for as long as a HashCache can remember it, which is most of a day. 2 MiB of
/// cache lines hold 300,000 pairs.
constexpr Second peer_lifetime = 65'000;
constexpr Count peer_lines = 1 << 15;
/// A small machine has fewer lines for peers and for credit, but still enough for 40,000 of each.
constexpr Count least_lasting_lines = 1 << 13;
/// An operating system repeats its SYN after a second, or an old one after three. SYNs are
/// therefore remembered for between one and two times `retry_memory`.
constexpr auto least_retry_gap = 900ms;
constexpr Second retry_memory = 4;
/// Retries are taken for those of clients while they are at most this share of a target's SYNs.
constexpr Count retries_one_in = 10;

/// The share of honest traffic that a filter may hit. Operators are asked to remove a rule only at
/// a multiple of that, or the sample's error would have one near the limit come and go.
constexpr double most_collateral = 0.01, withdrawal_factor = 2;
/// This many of the latest honest packets are kept apart. That is enough to measure a collateral of
/// 2%, and few enough that a new kind of client soon shows.
constexpr Count recent_honest_packets = 1024;
/// A term on a field must hold for the first share of a vector's bytes, and a list of sources for
/// the second. A rule for only a part of a vector is worth having from the third share on.
constexpr double dominant_share = 0.99, least_cover = 0.97, least_partial_cover = 0.2;
/// Fewer packets than the first number share a few ports by chance, so a rule for a part of a
/// vector needs that many. A term on any other field needs the second number of traced packets.
constexpr Count least_rule_packets = 20, least_traced_packets = 8;
/// Bounds the work for a vector that has no rule: this many of its parts are tried.
constexpr Count most_partial_searches = 8;
/// If the rules leave more than this share of a vector, it gets a further rule, or else advice.
constexpr double notable_remainder = 0.05;
/// Each term lengthens a rule and may cost it cover. So one is added only while the collateral is
/// above the first share, and only if it cuts the collateral to the second share of what it was.
constexpr double harmless_share = 0.002, worthwhile_share = 0.75;
/// An operator must be able to read a filter, and a router has room for only so many rules. These
/// bound the rules of one flood, and those that one vector gains at a time.
constexpr Count most_rules = 12, most_new_rules = 3;
/// For the same reasons, a rule lists more than a few sources only to avoid harm. It is written as
/// at most as many Flowspec routes as its longest list would take.
constexpr Count few_sources = 8, most_sources = 64, most_routes = most_sources;
/// The other limits on a rule: the values of one field, the ports that it spares, how many of those
/// come from the honest sample, the peers and the trusted networks that it spares, and its
/// framings.
constexpr Count most_values = 4, most_spared_ports = 16, most_sampled_ports = 8;
constexpr Count most_spared_peers = 16, most_trusted = 64, most_framings = 3;
/// A source with less than a tenth of an equal share among `most_sources` may be a failing client.
constexpr Count least_source_one_in = 10 * most_sources;
/// The range of this many lengths falls short at each end by about that share of its width, so
/// every range is widened by as much. It leaves out this share of the packets at each end, so that
/// a stray packet does not widen it.
constexpr Count least_lengths = 50, length_outliers_one_in = 400;
/// A filter is costly and settles with time, so it is reviewed after a share of the flood's age.
/// That is sooner while a vector has no rule, since the flood may change so that it can have one.
constexpr int review_one_in = 4;
constexpr auto longest_review_interval = 10s, unfiltered_review_interval = 2s;
/// Both intervals grow by a second for each this many floods, which bounds the work of a second.
constexpr Count floods_reviewed_at_once = 10;
/// A vector that had advice before a restart gets no rule for this long. By then the target has
/// used most of its services again.
constexpr auto relearning_time = 5min;
/// When a rule is withdrawn, this many of the honest packets that it hit are kept from all later
/// rules.
constexpr Count suffered_packets = 8;
/// Bounds the work of a review: only so many of the latest announced filters are checked for harm.
constexpr Count most_offers = 8;
/// Pairs of a host and a service: enough for a few thousand hosts, in 4 MiB.
constexpr Count most_service_uses = 32'768;

// 6. Scans (scan/)

/// Successes pay for failures. Within one subnet a failure costs several successes on its port, so
/// that a sweep cannot hide there. Over all ports a success pays for several failures.
constexpr std::uint32_t successes_per_failure = 3, failures_per_success = 8;
/// A peer-to-peer program reaches a fifth of its peers or more, and a blind sweep of the internet
/// only a few in a hundred. Few of those peers are in any one subnet.
constexpr std::uint32_t failures_per_peer = 4, peers_in_subnet = 10;
/// FTP, RTP and WebRTC agree on their ports during a conversation, and those are this high or
/// higher.
constexpr std::uint16_t first_negotiated_port = 10000;
/// A router may be the client of a neighbour or two, such as a DNS server, but not of this many.
constexpr std::uint32_t several_neighbours = 3;
/// A sender has a schedule if it comes back twice, each time after a longer pause than a retry has.
constexpr Second least_schedule_gap = 5;
constexpr unsigned scheduled_returns = 2;
/// The cap on an account, so that a busy host cannot save up for a large scan. The account for a
/// port has a higher cap, since a game may ask ten thousand servers at once.
constexpr std::uint32_t most_credit = 1500, most_port_credit = 8000;
/// Accounts last as long as failures do by default. They get up to 4 MiB of cache lines, and the
/// cache grows to hold this many seconds of successes.
constexpr Second credit_lifetime = 3600, credit_reserve_seconds = 60;
constexpr Count credit_lines = 1 << 16;
/// Bounds on memory: failures in all, and senders whose further failures are only sketched.
constexpr Count most_failures = 1 << 17, most_overflows = 1024;
/// A sender has room for every port of one host. When room is short it keeps only its latest.
constexpr Count most_sender_failures = 66'000, kept_sender_failures = 2048;
/// When room is short, senders with this many failures rank alike, far above forged sources.
constexpr std::uint32_t persistent_failures = 8;
/// Removing expired failures rebuilds the tables, so it is seldom done.
constexpr Second compaction_interval = 600;
/// Over an hour, any host may ask for many absent neighbours. So those are remembered only this
/// long.
constexpr Second lookup_lifetime = 30;

// 7. Password guessing (guessing.cpp), and the processes of culprits

/// Honest clients fail less often than `rate` times a second, apart from bursts. Some bots try only
/// one password an hour. A script may offer a stale key each minute, and make a brief connection
/// every few seconds. Zeek too names a guesser at 30 failed logins.
struct LoginLimit {
    double rate, burst;
};
inline constexpr LoginLimit wrong_passwords{1.0 / 14400, 15}, failed_logins{1.0 / 60, 30},
    brief_connections{0.4, 100};
/// The bucket holds a little more than a burst, so that it soon drains once the guessing ends.
constexpr double login_bucket = 1.2;
/// The most that one traced login counts for. So it takes at least five to fill a bucket.
constexpr double most_login_weight = 3;
/// A subnet is named if this many hosts take turns, and a host that makes such a share is named
/// itself.
constexpr Count several_guessers = 3;
/// Bounds on memory: the buckets, and the senders and servers that each remembers.
constexpr Count most_login_buckets = 4096, most_login_hosts = 10;

/// Bounds the culprits whose process is remembered (culprits.cpp). Past it, all are forgotten.
constexpr Count most_blamed = 256;

// The feed's health (feed_health.cpp, feed_signs.cpp)

/// A fault is there if at least `least` packets or flows show it, and `percent` of all.
struct FaultLimit {
    Count least, percent;
};
/// A sound link has some frames and tunnels that weir does not open, but hardly any cut frames.
constexpr FaultLimit undecoded_fault{20, 25}, tunnelled_fault{20, 50}, truncated_fault{20, 5};
/// A mirror with either of these faults has it in nearly every flow. An even count is common by
/// chance, so it takes more flows to show doubling.
constexpr FaultLimit doubled_fault{12, 90}, one_way_fault{3, 90};
/// A run or a file that is too short for those counts is judged by this many.
constexpr Count least_fault_count = 3;
/// The feed is judged after each interval, or on a quiet link after several, to gather enough. The
/// slack is for live samples, which are never exactly a second long.
constexpr auto feed_interval = 5000ms, feed_interval_slack = 100ms;
constexpr int most_gathered_intervals = 6;
/// So that a warning cannot flap, it stays at two thirds of its limit, and each time it returns it
/// takes twice as many sound intervals to clear, up to this many.
constexpr Count fault_hysteresis_percent = 67;
constexpr int most_sound_intervals = 64;
/// About this many flows of a sample are examined, so that the cost does not grow with the traffic.
constexpr Count feed_flows = 1024;
/// Packets in a flow. An even count above the first may be a steady stream's, and so is no sign of
/// doubling. ACKs below the second may be probes, and so are no sign of a missing direction.
constexpr Count most_parity_packets = 8, least_connection_packets = 3;
/// In an interval, this many of the connections to one host count towards a missing direction.
constexpr Count most_one_way_votes = 8;
/// A link is silent after `silence_factor` times its longest pause, within `least_silence` and
/// `most_silence`. A run without any packet gets a warning if it lasted `least_silent_run`.
constexpr std::chrono::seconds least_silence = 10s, most_silence = 10min, least_silent_run = 2s;
constexpr int silence_factor = 3;

// Blocklists and darknets

/// A host has an incident for each of this many listed peers. A program that talks to strangers
/// meets hundreds, and the rest of those join the latest incident.
constexpr Count listed_peers_apart = 5;
/// How long a host's contacts and the listed names that it has looked up are remembered. Malware
/// often calls its server only once in some tens of minutes.
constexpr std::chrono::seconds contact_memory = 1h;
/// A program connects at once after its look-up, and may try again for about this long.
constexpr std::chrono::seconds lookup_to_contact = 2min;
/// The hosts, conversations and look-ups of an hour, in a few megabytes at most.
constexpr Count most_contacts = 1 << 14;

/// Nothing lives in a darknet, so a few addresses there are a scan. Fewer may be a typing error.
constexpr Count darknet_addresses = 5;
/// So many senders are remembered, and so many addresses for each. The search for ordinary scans
/// counts those of a larger sweep.
constexpr Count darknet_senders = 1 << 15, darknet_probes = 64;

} // namespace tuning
} // namespace weir::detect
