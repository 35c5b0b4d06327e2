#include "user/sensor/notify/message.hpp"

#include <array>
#include <climits>

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include "user/common/text.hpp"
#include "user/lists/suspects.hpp"
#include "user/output/output.hpp"
#include "user/sensor/notify/markup.hpp"

namespace weir::sensor {
namespace {

using Body = nlohmann::ordered_json;

/// Discord refuses more than 2000 characters, and the other services allow more. Counting bytes
/// is safe however a service counts characters.
constexpr std::size_t longest_chat_text = 2000;
/// rsyslog cuts a message at 8 KiB with its header, and Teams refuses a card of 28 KB.
constexpr std::size_t longest_plain_text = 7800;
/// A flood can have many vectors, and fitted() shortens lines but does not drop them.
constexpr std::size_t most_advice = 4;

struct Line {
    std::string text;
    bool is_filter = false;
};

using Lines = std::vector<Line>;

std::string sysname_of(const Notice& notice) {
    std::array<char, HOST_NAME_MAX + 1> host{};
    gethostname(host.data(), host.size() - 1);
    return notice.sysname.empty() ? host.data() : notice.sysname;
}

/// The event's own line after `heading`, and then what the reader will want next.
Lines lines_of(const Notice& notice, const std::string& heading) {
    const Event& event = notice.event;
    const std::string when = notice.replayed  ? "from a file, at " + iso_time(event.time) + ": "
                             : notice.is_late ? "delayed, from " + iso_time(event.time) + ": "
                                              : "";
    Lines lines{{fmt::format("{}: {}{}", heading, when, event.text)}};
    if (notice.missed)
        lines.push_back({fmt::format("the notice of its beginning was lost; at {} it said: {}",
                                     iso_time(notice.missed->time), notice.missed->text)});
    if (const IncidentPtr& incident = event.incident) {
        if (!incident->filter.pcap.empty())
            lines.push_back({incident->filter.pcap, true});
        const std::vector<Unfiltered>& unfiltered = incident->filter.unfiltered;
        if (!incident->is_over)
            for (std::size_t i = 0; i < std::min(unfiltered.size(), most_advice); ++i)
                lines.push_back({unfiltered[i].text()});
        const std::string& file = event.file.empty() ? incident->file : event.file;
        if (!file.empty() && event.text.find(file) == std::string::npos)
            lines.push_back({"capture: " + file});
    }
    if (notice.lost_before > 0)
        lines.push_back(
            {fmt::format("earlier notices that could not be delivered: {}", notice.lost_before)});
    for (Line& line : lines)
        line.text = printable(line.text);
    return lines;
}

/// Shortens the lines until `write` makes at most `limit` bytes of them. A part of a filter would
/// match more than the flood, so a filter is given whole or not at all.
Lines fitted(Lines lines, std::size_t limit, const auto& write) {
    if (write(lines).size() > limit)
        for (Line& line : lines)
            if (line.is_filter)
                line = {"the filter is too long for this message; it is in the output of "
                        "`weir dump -o DIR --list incidents --format json`"};
    while (write(lines).size() > limit) {
        Line& longest =
            *std::ranges::max_element(lines, {}, [](const Line& line) { return line.text.size(); });
        // The start says what happened, and the end often gives the cause or the rate.
        const std::u32string points = from_utf8(longest.text);
        const std::size_t kept = points.size() * 2 / 5;
        longest.text =
            to_utf8(points.substr(0, kept) + U" ... " + points.substr(points.size() - kept));
    }
    return lines;
}

std::string on_one_plain_line(const Lines& lines) {
    std::string text;
    for (const Line& line : lines)
        text += (text.empty() ? "" : "; ") + (line.is_filter ? "filter: " + line.text : line.text);
    return text;
}

std::string chat_text(const Receiver& receiver, const Notice& notice) {
    const auto write = [&](const Lines& lines) {
        std::string text;
        for (const Line& line : lines)
            text += (text.empty() ? "" : "\n") + (line.is_filter
                                                      ? "filter:\n" + markdown_filter(line.text)
                                                      : markdown_line(line.text));
        return receiver.is_slack ? with_slack_entities(text) : text;
    };
    return write(fitted(lines_of(notice, sysname_of(notice)), longest_chat_text, write));
}

Body json_body(const Receiver& receiver, const Notice& notice) {
    const Event& event = notice.event;
    Body body{{"event", event.kind},
              {"text", chat_text(receiver, notice)},
              {"sysname", sysname_of(notice)},
              {"time", iso_time(event.time)}};
    if (!event.trigger.empty())
        body["trigger"] = event.trigger;
    if (!event.file.empty())
        body["file"] = event.file;
    if (event.incident)
        body["incident"] = Body::parse(output::format_json_row(lists::row_of(*event.incident)));
    if (notice.replayed)
        body["replay"] = true;
    return body;
}

/// An Adaptive Card. Its TextRun, unlike its TextBlock, is not read as Markdown.
Body teams_body(const Notice& notice) {
    Body blocks = Body::array();
    const auto add = [&](const std::string& text, const char* font) {
        const Body run{{"type", "TextRun"}, {"text", text}, {"fontType", font}};
        blocks.push_back({{"type", "RichTextBlock"}, {"inlines", Body::array({run})}});
    };
    for (const Line& line :
         fitted(lines_of(notice, sysname_of(notice)), longest_plain_text, on_one_plain_line)) {
        if (line.is_filter)
            add("filter:", "Default");
        add(line.text, line.is_filter ? "Monospace" : "Default");
    }
    const Body card{{"$schema", "http://adaptivecards.io/schemas/adaptive-card.json"},
                    {"type", "AdaptiveCard"},
                    {"version", "1.2"},
                    {"body", blocks}};
    const Body attachment{{"contentType", "application/vnd.microsoft.card.adaptive"},
                          {"contentUrl", nullptr},
                          {"content", card}};
    return {{"type", "message"}, {"attachments", Body::array({attachment})}};
}

Body body_for(const Receiver& receiver, const Notice& notice) {
    switch (receiver.format) {
    case Receiver::Format::text:
        return {{"text", chat_text(receiver, notice)}};
    case Receiver::Format::teams:
        return teams_body(notice);
    case Receiver::Format::discord:
        return {{"content", chat_text(receiver, notice)},
                {"allowed_mentions", {{"parse", Body::array()}}}};
    case Receiver::Format::json:
        break;
    }
    return json_body(receiver, notice);
}

} // namespace

std::string message_for(const Receiver& receiver, const Notice& notice) {
    if (receiver.url.empty())
        return on_one_plain_line(
            fitted(lines_of(notice, notice.event.kind), longest_plain_text, on_one_plain_line));
    return body_for(receiver, notice).dump(-1, ' ', false, Body::error_handler_t::replace);
}

std::string state_of(const Incident& incident) {
    std::string text = fmt::format("{}, has gone on since {}: {}", incident.title(),
                                   iso_time(incident.start), incident.evidence);
    if (incident.kind->is_volumetric)
        text += "; up to " + incident.peak.text();
    return incident.remark.empty() ? text : text + "; " + incident.remark;
}

} // namespace weir::sensor
