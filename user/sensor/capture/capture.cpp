#include "user/sensor/capture/capture.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "user/model/flow.hpp"
#include "user/source/open.hpp"

namespace weir::sensor {
namespace {

constexpr std::size_t batch_size = std::size_t{1} << 20;
constexpr auto flush_interval = std::chrono::seconds(1);

/// The ring's reader holds packets back for a moment, to put those of all CPUs in order. The first
/// flush waits for longer than that, so that it has the whole lead-in.
constexpr auto settling_time = std::chrono::milliseconds(150);

/// An incident's capture also holds packets of people who have nothing to do with the attack, and
/// even 128 bytes of those can have a password in them. So it keeps only their headers, unless the
/// operator has asked for the contents by giving a snap length or an expression.
bool hides_payloads(const Firing& firing) {
    return firing.incident && !firing.trigger.has_own_snaplen && firing.expression.empty();
}

} // namespace

double Loss::within(Time start, Time end) const {
    if (from >= start && to <= end)
        return packets;
    // A start that was taken from the packet after the gap has lost its nanoseconds.
    if (std::chrono::floor<std::chrono::microseconds>(to) <= start || from >= end || to <= from)
        return 0;
    return packets * to_seconds(std::min(to, end) - std::max(from, start)) / to_seconds(to - from);
}

Loss loss_in(const recorder::Gap& gap, const recorder::PacketSelection& wanted,
             const recorder::RingReader& reader) {
    const recorder::Tally lost = gap.after.since(gap.before);
    recorder::PacketSelection counted;
    if (wanted.mark && *wanted.mark < COUNTED_MARKS)
        counted.mark = wanted.mark;

    double candidates = 0, matches = 0;
    reader.visit_neighbours(gap, [&](const recorder::RecordedPacket& packet) {
        candidates += counted.matches(packet) ? 1 : 0;
        matches += wanted.matches(packet) ? 1 : 0;
    });
    const auto count =
        static_cast<double>(counted.mark ? lost.with_mark(*counted.mark) : lost.records);
    return {gap.from == Time::min() ? gap.to : gap.from, gap.to,
            matches == candidates ? count : count * matches / candidates};
}

void Losses::settle(Time start, Time end) {
    const auto is_past = [end](const Loss& loss) { return loss.to <= end; };
    for (const Loss& loss : open_)
        settled_ += is_past(loss) ? loss.within(start, end) : 0;
    std::erase_if(open_, is_past);
}

std::uint64_t Losses::within(Time start, Time end) const {
    double sum = settled_;
    for (const Loss& loss : open_)
        sum += loss.within(start, end);
    return std::llround(sum);
}

Capture::Capture(Firing firing, recorder::RingReader reader, std::shared_ptr<CaptureWriter> writer,
                 RunMode mode, JobQueue& disk, LeadInHandler on_lead_in)
    : firing_(std::move(firing)),
      until_(firing_.trigger.after ? firing_.time + *firing_.trigger.after : Time::max()),
      reader_(std::move(reader)), writer_(std::move(writer)), mode_(mode), disk_(disk),
      on_lead_in_(std::move(on_lead_in)), next_flush_(begun_ + settling_time) {
    if (hides_payloads(firing_) && !firing_.incident->filter.pcap.empty())
        is_attack_.emplace(firing_.incident->filter.pcap, false);
}

void Capture::follow(Time replay_time) {
    // Reading may take long, so the clock is read first: every packet before this moment is taken.
    const SteadyTime moment = std::chrono::steady_clock::now();
    read(Reading::settled);

    const bool live = mode_ == RunMode::live;
    const Time now = live ? firing_.time + (moment - begun_) : replay_time;
    if (is_full()) {
        end("packets");
    } else if (now > until_ || writer_->has_stopped()) {
        end("after");
    } else if (live ? moment >= next_flush_ : !announced_) {
        flush();
        announce();
        next_flush_ = moment + flush_interval;
    }
}

void Capture::move_to(std::shared_ptr<const RecordRing> ring,
                      std::shared_ptr<const recorder::RingKeeper> keeper) {
    read(Reading::all);
    reader_ = reader_.successor(std::move(ring), std::move(keeper));
}

void Capture::catch_up() {
    read(Reading::all);
    flush();
    announce();
}

void Capture::end(std::string reason) {
    catch_up();
    CaptureOutcome result = outcome();
    result.ended = is_full() ? "packets" : std::move(reason);
    disk_.post([writer = writer_, result] { writer->close(result); });
    ended_ = true;
}

void Capture::read(Reading reading) {
    if (!std::exchange(has_start_, true))
        start_ = reader_.find_start(firing_.from, firing_.selection);
    const auto on_packet = [this](const recorder::RecordedPacket& packet) { take(packet); };
    const auto on_gap = [this](const recorder::Gap& gap) { lose(gap); };
    if (reading == Reading::all)
        reader_.drain(on_packet, on_gap);
    else
        reader_.read(on_packet, on_gap);
    if (!in_lead_in_)
        losses_.settle(start_, read_until_);
}

void Capture::take(const recorder::RecordedPacket& packet) {
    if (packet.time < start_)
        return;
    const bool wanted = packet.time <= until_ && firing_.selection.matches(packet);
    if (wanted && packet.time >= firing_.onset) {
        leave_lead_in();
        if (packet.time <= firing_.time)
            blame(packet, 1);
    }
    if (is_full())
        return;
    read_until_ = std::max(read_until_, std::min(packet.time, until_));
    if (!wanted)
        return;
    if (link_type_.value_or(packet.header.link_type) != packet.header.link_type) {
        ++refused_; // A pcap file has but one link type.
        return;
    }
    link_type_ = packet.header.link_type;
    batch_.add(packet, snaplen_for(packet));
    ++packets_;
    if (!in_lead_in_ && batch_.bytes().size() >= batch_size)
        flush();
}

std::uint32_t Capture::snaplen_for(const recorder::RecordedPacket& packet) {
    // An incident's start leaves out a first second in which the flood had only a few packets.
    const bool is_attack = is_attack_ &&
                           packet.time >= firing_.incident->start - std::chrono::seconds(1) &&
                           (*is_attack_)(packet);
    if (is_attack || !hides_payloads(firing_))
        return firing_.trigger.snaplen;
    return std::min(firing_.trigger.snaplen, source::header_size_of(packet.header, packet.bytes));
}

// The packets in a gap are lost, so the blame for them goes to the wanted packets on either side.
void Capture::lose(const recorder::Gap& gap) {
    const Loss loss = loss_in(gap, firing_.selection, reader_);
    losses_.add(loss);

    const double to_blame = loss.within(std::max(start_, firing_.onset), firing_.time);
    if (to_blame == 0)
        return;
    std::vector<recorder::RecordedPacket> witnesses;
    reader_.visit_neighbours(gap, [&](const recorder::RecordedPacket& packet) {
        if (firing_.selection.matches(packet))
            witnesses.push_back(packet);
    });
    if (witnesses.empty())
        parties_.add_anonymous(to_blame);
    for (const recorder::RecordedPacket& packet : witnesses)
        blame(packet, to_blame / static_cast<double>(witnesses.size()));
}

// The lead-in gets half of packets= at most, or it could crowd out what the trigger fired for.
void Capture::leave_lead_in() {
    const std::optional<std::uint64_t> limit = firing_.trigger.packets;
    if (!std::exchange(in_lead_in_, false) || !limit || packets_ <= *limit / 2)
        return;
    batch_.keep_last(*limit / 2);
    packets_ = batch_.packets();
    start_ = packets_ > 0 ? batch_.first() : firing_.onset;
}

void Capture::blame(const recorder::RecordedPacket& packet, double weight) {
    if (!firing_.blames_packets)
        return;
    const double amount = weight * (firing_.trigger.in_bits ? packet.header.length : 1);
    if (const std::optional<flow_key> key = source::flow_of(packet.header, packet.bytes))
        parties_.add(Flow{*key}, amount);
    else
        parties_.add_anonymous(amount);
}

void Capture::flush() {
    leave_lead_in();
    if (announced_ && batch_.packets() == 0)
        return;

    const std::uint64_t packets = batch_.packets();
    const std::size_t weight = batch_.bytes().size();
    constexpr std::uint16_t ethernet = 1;
    JobQueue::Job job = [writer = writer_, batch = std::exchange(batch_, {}), so_far = outcome(),
                         link_type = link_type_.value_or(ethernet)]() mutable {
        writer->write(std::move(batch), link_type, so_far);
    };
    if (!disk_.offer(std::move(job), weight))
        refused_ += packets;
}

// This is queued behind the lead-in's write, so that exec= finds the file and knows the culprits.
void Capture::announce() {
    if (std::exchange(announced_, true))
        return;
    firing_.blame = blamed();
    firing_.blames_packets = false;
    disk_.post([tell = on_lead_in_, blame = firing_.blame] { tell(blame); });
}

bool Capture::is_full() const {
    return !in_lead_in_ && firing_.trigger.packets && packets_ >= *firing_.trigger.packets;
}

Blame Capture::blamed() const {
    if (!firing_.blames_packets)
        return firing_.blame;
    Parties estimate = parties_;
    estimate.limit_to(firing_.parties);
    Blame blame = estimate.blame();
    if (const std::vector<Network>& known = firing_.blame.victims; !known.empty()) {
        blame.victims = known;
        std::erase_if(blame.culprits,
                      [&](const Network& host) { return within(known, host.address); });
    }
    return blame;
}

CaptureOutcome Capture::outcome() const {
    return {blamed(), start_, refused_ + losses_.within(start_, read_until_)};
}

} // namespace weir::sensor
