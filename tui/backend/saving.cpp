#include "tui/backend/saving.hpp"

#include <cstring>
#include <filesystem>

#include <fcntl.h>

#include <fmt/format.h>

#include "user/common/error.hpp"
#include "user/common/fd.hpp"
#include "user/common/file.hpp"
#include "user/common/text.hpp"
#include "user/output/output.hpp"
#include "user/recorder/expression_matcher.hpp"

namespace weir::tui {
namespace {

/// Keeps only the characters that need no quoting in a shell.
std::string file_stem(const std::string& subject, Time time) {
    constexpr std::size_t longest_subject = 120;
    std::string stem = "weir-";
    for (const char c : subject.substr(0, longest_subject) + " ") {
        const bool safe =
            static_cast<unsigned char>(c) < 0x80 && (std::isalnum(c) != 0 || c == '.');
        if (safe || stem.back() != '-')
            stem += safe ? c : '-';
    }
    return stem + file_stamp(time);
}

/// Calls `create` with weir-SUBJECT-TIME.EXTENSION, and with further names while it throws
/// SystemError for EEXIST. Returns the name that it took.
std::string create_new_file(const std::string& subject, Time time, const std::string& extension,
                            const std::function<void(const std::string&)>& create) {
    const std::string stem = file_stem(subject, time);
    for (int attempt = 1;; ++attempt) {
        std::string name = stem + (attempt > 1 ? fmt::format("-{}.", attempt) : ".") + extension;
        try {
            create(name);
            return name;
        } catch (const SystemError& error) {
            if (error.code() != EEXIST)
                throw;
        }
    }
}

constexpr std::uint64_t most_saved_packets = 250'000;

flow_key key_of(const FlowId& flow) {
    const auto& [proto, from, to] = flow;
    flow_key key{.sport = from.port,
                 .dport = to.port,
                 .proto = proto,
                 .family = static_cast<__u8>(from.address.is_v6() ? FLOW_IPV6 : FLOW_IPV4)};
    std::memcpy(key.src, from.address.bytes.data(), sizeof key.src);
    std::memcpy(key.dst, to.address.bytes.data(), sizeof key.dst);
    return key;
}

} // namespace

std::string save_json(const Report& report) {
    const std::string text = output::format_report(report, {.format = output::Format::json});
    return create_new_file("", report.start, "json", [&](const std::string& name) {
        const Fd file(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
        if (const int code = errno; !file)
            throw SystemError("cannot create " + name, code);
        try {
            write_all(file.get(), text, name);
        } catch (const SystemError&) {
            unlink(name.c_str());
            throw;
        }
    });
}

Event saved_event(const std::string& text, const std::string& name) {
    std::error_code ignored;
    return {std::chrono::system_clock::now(), KnownKind("saved"), text,
            std::filesystem::current_path(ignored) / name};
}

PacketTest packet_test_for(const RowSubject& subject, bool literal) {
    // The test runs on recorded bytes, so that a saved capture can begin before the key was
    // pressed. Those bytes do not tell a packet's direction or interface.
    for (const char* word : {"inbound", "outbound", "ifindex"})
        if (subject.expression.find(word) != std::string::npos)
            throw Error(fmt::format("cannot save a line that uses `{}`: recorded packets do not "
                                    "tell; save a host or a flow instead",
                                    word));
    if (!subject.expression.empty())
        return recorder::ExpressionMatcher(subject.expression, literal);
    recorder::PacketSelection selection;
    if (subject.flow)
        selection.flow = key_of(*subject.flow);
    else
        selection.hosts = {Network::of(subject.host.value())};
    return
        [selection](const recorder::RecordedPacket& packet) { return selection.matches(packet); };
}

PacketSaver::PacketSaver(std::shared_ptr<const RecordRing> ring, std::string name,
                         PacketTest wanted)
    : name_(std::move(name)), wanted_(std::move(wanted)), reader_(std::move(ring)),
      snaplen_(reader_.ring()->slot_size - sizeof(record)) {
    follow();
}

void PacketSaver::follow() {
    reader_.read([this](const recorder::RecordedPacket& packet) { consider(packet); });
}

bool PacketSaver::full() const {
    return batch_.packets() >= most_saved_packets;
}

void PacketSaver::consider(const recorder::RecordedPacket& packet) {
    if (batch_.packets() == 0)
        link_type_ = packet.header.link_type;
    if (packet.header.link_type == link_type_ && !full() && wanted_(packet))
        batch_.add(packet, snaplen_);
}

Event PacketSaver::finish() {
    reader_.drain([this](const recorder::RecordedPacket& packet) { consider(packet); });
    if (batch_.packets() == 0)
        throw Error("saved nothing: the recorder holds no recent packet of " + name_);

    const std::string file = create_new_file(name_, batch_.first(), "pcap", [&](const auto& path) {
        recorder::PcapFile pcap(path, link_type_, snaplen_);
        try {
            pcap.append(batch_);
        } catch (const SystemError&) {
            unlink(path.c_str());
            throw;
        }
    });
    std::string text = fmt::format("{} packet{} of {}", grouped(batch_.packets()),
                                   batch_.packets() == 1 ? "" : "s", name_);
    if (reader_.missed() > 0)
        text += fmt::format(" ({} on the link went by unread)", grouped(reader_.missed()));
    return saved_event(text, file);
}

} // namespace weir::tui
