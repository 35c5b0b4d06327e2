#include "user/sensor/capture/store.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <utility>

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "user/common/disk.hpp"
#include "user/common/error.hpp"
#include "user/common/file.hpp"

namespace weir::sensor {
namespace {

namespace fs = std::filesystem;

/// Operators remove captures too, so the folders must be read again. With a year of captures that
/// is slow, so it is done no more often than this.
constexpr auto survey_interval = std::chrono::seconds(10);

/// The room for a capture's .json and for its draft.
constexpr std::uint64_t description_room = 2 * Disk::block_size;

bool is_capture_name(const std::string& name, std::string_view ending) {
    const std::string pattern =
        fmt::format("?*-[12][0-9][0-9][0-9][01][0-9][0-3][0-9]T[0-2][0-9][0-5][0-9][0-5][0-9]Z"
                    "?(-+([0-9])){}",
                    ending);
    return fnmatch(pattern.c_str(), name.c_str(), FNM_EXTMATCH) == 0;
}

bool exists(const std::string& path) {
    struct stat status {};
    return lstat(path.c_str(), &status) == 0;
}

/// After a kill, the pcap is whole, and the draft of its .json says that it was interrupted.
void clear_drafts(const std::string& stem) {
    unlink(recorder::draft_path(stem + ".pcap").c_str());
    const std::string json = stem + ".json";
    unlink((json + ".new").c_str());
    unlink((recorder::draft_path(json) + ".new").c_str());
    if (exists(stem + ".pcap") && !exists(json))
        std::ignore = rename(recorder::draft_path(json).c_str(), json.c_str());
    else
        unlink(recorder::draft_path(json).c_str());
}

} // namespace

std::uint64_t CaptureStore::configure(std::uint64_t limit,
                                      const std::set<std::string>& directories) {
    limit_ = limit;
    directories_ = directories;
    survey();
    return make_room(0);
}

std::string CaptureStore::plain_stem(const std::string& directory, const std::string& name,
                                     Time time) {
    const std::string stamp = file_stamp(std::chrono::round<std::chrono::seconds>(time));
    return fs::path(directory) / fmt::format("{}-{}", name, stamp);
}

std::string CaptureStore::open(const std::string& plain) {
    const fs::path directory = fs::path(plain).parent_path();
    std::error_code error;
    if (fs::create_directories(directory, error))
        fs::permissions(directory, fs::perms::others_all, fs::perm_options::remove, error);
    if (error)
        throw SystemError("cannot make " + directory.string(), error.value());
    if (std::chrono::steady_clock::now() - surveyed_ > survey_interval)
        survey();

    std::string stem = plain;
    for (int copy = 2; open_.contains(stem) || exists(stem + ".pcap"); ++copy)
        stem = fmt::format("{}-{}", plain, copy);
    open_.insert(stem);
    return stem;
}

CaptureStore::Grant CaptureStore::claim(const std::string& stem, std::uint64_t bytes) {
    const std::uint64_t allowed = std::min(bytes, (limit_ - std::min(limit_, claimed_bytes_)) /
                                                      Disk::block_size * Disk::block_size);
    Grant grant{.removed = make_room(allowed)};
    grant.bytes = std::min(allowed, Disk(stem).spare(DiskUse::capture));
    grant.disk_is_full = grant.bytes < allowed;
    claimed_bytes_ += grant.bytes;
    return grant;
}

void CaptureStore::close(const std::string& stem, std::uint64_t claimed) {
    open_.erase(stem);
    claimed_bytes_ -= claimed;
    if (Stored stored = examine(stem); stored.size > 0) {
        stored_bytes_ += stored.size;
        stored_.push_back(std::move(stored));
    }
}

CaptureStore::Stored CaptureStore::examine(const std::string& stem) {
    Stored stored{stem};
    for (const char* ending : {".json", ".pcap"})
        if (struct stat status{}; lstat((stem + ending).c_str(), &status) == 0) {
            stored.size += in_blocks(status.st_size);
            stored.written = Time(std::chrono::seconds(status.st_mtim.tv_sec) +
                                  Duration(status.st_mtim.tv_nsec));
        }
    return stored;
}

void CaptureStore::survey() {
    stored_.clear();
    std::set<fs::path> seen;
    for (const std::string& directory : directories_)
        if (std::error_code error; seen.insert(fs::canonical(directory, error)).second && !error)
            survey(directory);
    std::sort(stored_.begin(), stored_.end(), [](const Stored& a, const Stored& b) {
        return std::tie(a.written, a.stem) < std::tie(b.written, b.stem);
    });
    stored_bytes_ = 0;
    for (const Stored& stored : stored_)
        stored_bytes_ += stored.size;
    surveyed_ = std::chrono::steady_clock::now();
}

void CaptureStore::survey(const std::string& directory) {
    std::vector<std::string> stems, interrupted;
    std::error_code error;
    for (fs::directory_iterator entry(directory, error), end; !error && entry != end;
         entry.increment(error)) {
        const std::string name = entry->path().filename();
        if (name.starts_with('.') && is_capture_name(name, ".@(pcap|json).draft"))
            interrupted.push_back(directory / fs::path(name.substr(1)).stem().stem());
        else if (is_capture_name(name, ".pcap"))
            stems.push_back(directory / entry->path().stem());
    }
    for (const std::string& stem : interrupted)
        if (!open_.contains(stem))
            clear_drafts(stem);
    for (const std::string& stem : stems)
        if (!open_.contains(stem))
            stored_.push_back(examine(stem));
}

std::uint64_t CaptureStore::make_room(std::uint64_t bytes) {
    std::uint64_t removed = 0;
    while (!stored_.empty() && stored_bytes_ + claimed_bytes_ + bytes > limit_) {
        const Stored& oldest = stored_.front();
        unlink((oldest.stem + ".json").c_str());
        removed += unlink((oldest.stem + ".pcap").c_str()) == 0 ? 1 : 0;
        stored_bytes_ -= oldest.size;
        stored_.pop_front();
    }
    return removed;
}

CaptureWriter::CaptureWriter(Firing firing, CaptureStore& store, EventQueue& events)
    : firing_(std::move(firing)), store_(store), events_(events) {}

std::string CaptureWriter::open(const std::string& plain_stem) {
    try {
        stem_ = store_.open(plain_stem);
        return stem_ + ".pcap";
    } catch (const SystemError& error) {
        stop("disk", error.what());
        return {};
    }
}

void CaptureWriter::write(recorder::PcapBatch batch, std::uint16_t link_type,
                          const CaptureOutcome& so_far) {
    unwritten_ += batch.packets();
    if (stopped_)
        return;
    try {
        if (!pcap_)
            create(link_type, so_far);
        append(batch);
    } catch (const SystemError& error) {
        stop("disk", error.what());
    } catch (const Error& error) {
        stop(disk_is_full_ ? "disk" : "capture_limit", error.what());
    }
}

void CaptureWriter::create(std::uint16_t link_type, const CaptureOutcome& so_far) {
    if (!claim_up_to(description_room + Disk::block_size))
        throw Error(shortage());
    replace_file(recorder::draft_path(stem_ + ".json"), describe(so_far), recorder::capture_mode);
    pcap_.emplace(stem_ + ".pcap", link_type, firing_.trigger.snaplen);
}

void CaptureWriter::append(recorder::PcapBatch& batch) {
    if (batch.packets() == 0)
        return;
    // The draft is a copy of the file, with the batch added.
    const std::uint64_t size = pcap_->size();
    const std::uint64_t besides_draft = description_room + in_blocks(size);
    const bool fits = claim_up_to(besides_draft + in_blocks(size + batch.bytes().size()));
    if (!fits)
        batch.shrink_to(claimed_ - std::min(claimed_, besides_draft + size));

    if (batch.packets() > 0) {
        pcap_->append(batch);
        first_ = packets_ == 0 ? batch.first() : first_;
        last_ = batch.last();
        packets_ += batch.packets();
        unwritten_ -= batch.packets();
    }
    if (!fits)
        throw Error(shortage());
}

bool CaptureWriter::claim_up_to(std::uint64_t bytes) {
    if (claimed_ < bytes) {
        const CaptureStore::Grant grant = store_.claim(stem_, bytes - claimed_);
        claimed_ += grant.bytes;
        removed_ += grant.removed;
        disk_is_full_ = grant.disk_is_full;
    }
    return claimed_ >= bytes;
}

std::string CaptureWriter::shortage() const {
    return disk_is_full_
               ? fmt::format("the disk is too full for {}.pcap; free space, or lower capture_limit",
                             stem_)
               : fmt::format("{}.pcap does not fit within capture_limit; raise it, or set packets=",
                             stem_);
}

void CaptureWriter::stop(std::string ended, std::string_view reason) {
    ended_ = std::move(ended);
    stopped_ = true;
    events_.raise("disk", describe_failure(firing_.trigger, reason), pcap_path());
}

void CaptureWriter::close(CaptureOutcome outcome) {
    if (stem_.empty())
        return;
    const std::string path = pcap_path();
    pcap_.reset();
    outcome.missed += unwritten_;
    if (stopped_)
        outcome.ended = ended_;
    if (removed_ > 0)
        events_.raise(removal_event(events_.now(), removed_));

    // The draft goes first, since on a full disk the .json needs its block.
    unlink(recorder::draft_path(stem_ + ".json").c_str());
    try {
        if (!path.empty()) {
            replace_file(stem_ + ".json", describe(outcome), recorder::capture_mode);
            const std::string missed =
                outcome.missed > 0 ? fmt::format(", and missed {}", outcome.missed) : "";
            events_.raise({.time = events_.now(),
                           .kind = KnownKind("capture"),
                           .text = fmt::format("saved {} packets in {}{}", packets_, path, missed),
                           .file = path,
                           .trigger = firing_.trigger.name,
                           .incident_id = firing_.incident_id()});
        }
    } catch (const SystemError& error) {
        stop("disk", error.what());
    }
    store_.close(stem_, claimed_);
}

std::string CaptureWriter::describe(const CaptureOutcome& outcome) const {
    using Json = nlohmann::ordered_json;
    const Trigger& trigger = firing_.trigger;
    const auto texts = [](const std::vector<Network>& networks) {
        Json array = Json::array();
        for (const Network& network : networks)
            array.push_back(network.short_text());
        return array;
    };
    // `reach` counts from `time` as the file gives it. It is in microseconds, because a millisecond
    // of a flood has thousands of packets.
    const auto reach = std::chrono::floor<std::chrono::microseconds>(
        std::chrono::floor<std::chrono::milliseconds>(firing_.time) - outcome.start);
    const bool counted = outcome.ended != CaptureOutcome{}.ended;

    Json json = Json::object();
    json["schema"] = 1;
    json["trigger"] = trigger.name;
    json["sysname"] = firing_.sysname;
    json["time"] = iso_time(firing_.time);
    json["rule"] = trigger.rule;
    json["value"] = std::llround(firing_.value);
    json["unit"] = unit_of(trigger);
    json["culprits"] = texts(outcome.blame.culprits);
    json["victims"] = texts(outcome.blame.victims);
    if (firing_.incident)
        json["incident"] = firing_.incident->id;
    json["filter"] = firing_.expression;
    json["snaplen"] = trigger.snaplen;
    json["reach"] = std::max(to_seconds(reach), 0.0);
    json["packets"] = counted ? Json(packets_) : Json();
    json["missed"] = counted ? Json(outcome.missed) : Json();
    json["first"] = packets_ > 0 ? Json(iso_time(first_)) : Json();
    json["last"] = packets_ > 0 ? Json(iso_time(last_)) : Json();
    json["ended"] = outcome.ended;
    return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

} // namespace weir::sensor
