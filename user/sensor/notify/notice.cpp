#include "user/sensor/notify/notice.hpp"

#include <array>
#include <climits>
#include <memory>

#include <curl/curl.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <syslog.h>
#include <unistd.h>

#include "user/common/text.hpp"
#include "user/lists/suspects.hpp"
#include "user/output/output.hpp"

namespace weir::sensor {
namespace {

constexpr long seconds_for_a_post = 10;

std::string sysname_of(const Notice& notice) {
    std::array<char, HOST_NAME_MAX + 1> host{};
    gethostname(host.data(), host.size() - 1);
    return notice.sysname.empty() ? host.data() : notice.sysname;
}

/// The event's own line, and then what the reader will want next.
std::vector<std::string> lines_of(const Notice& notice) {
    const Event& event = notice.event;
    std::vector<std::string> lines{event.text};
    if (notice.replayed)
        lines[0].insert(0, fmt::format("from a file, at {}: ", iso_time(event.time)));
    if (const IncidentPtr& incident = event.incident) {
        if (!incident->filter.pcap.empty())
            lines.push_back("filter: " + incident->filter.pcap);
        if (!incident->file.empty() && event.text.find(incident->file) == std::string::npos)
            lines.push_back("capture: " + incident->file);
    }
    if (notice.lost_before > 0)
        lines.push_back(
            fmt::format("earlier notices that could not be delivered: {}", notice.lost_before));
    std::ranges::transform(lines, lines.begin(), printable);
    return lines;
}

std::string json_of(const Notice& notice) {
    using Json = nlohmann::ordered_json;
    const Event& event = notice.event;
    const std::string sysname = sysname_of(notice);
    Json json{{"event", event.kind},
              {"text", fmt::format("{}: {}", sysname, fmt::join(lines_of(notice), "\n"))},
              {"sysname", sysname},
              {"time", iso_time(event.time)}};
    if (!event.trigger.empty())
        json["trigger"] = event.trigger;
    if (!event.file.empty())
        json["file"] = event.file;
    if (event.incident)
        json["incident"] = Json::parse(output::format_json_row(lists::row_of(*event.incident)));
    if (notice.replayed)
        json["replay"] = true;
    return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// libcurl checks the certificate and the name, and follows no redirect, unless told otherwise.
std::optional<Failure> post(const Receiver& receiver, const std::string& body,
                            const std::function<bool()>& is_cancelled) {
    const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> request(curl_easy_init(),
                                                                      curl_easy_cleanup);
    const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
        curl_slist_append(curl_slist_append(nullptr, "Content-Type: application/json"), "Expect:"),
        curl_slist_free_all);
    const curl_write_callback discard = [](char*, std::size_t, std::size_t size, void*) {
        return size;
    };
    const curl_xferinfo_callback cancel = [](void* test, auto...) -> int {
        return (*static_cast<const std::function<bool()>*>(test))() ? 1 : 0;
    };
    std::array<char, CURL_ERROR_SIZE> error{};
    const auto set = [&](CURLoption option, auto value) {
        curl_easy_setopt(request.get(), option, value);
    };
    set(CURLOPT_URL, receiver.url.c_str());
    set(CURLOPT_POSTFIELDS, body.c_str());
    set(CURLOPT_HTTPHEADER, headers.get());
    set(CURLOPT_USERAGENT, "weir/" WEIR_VERSION);
    set(CURLOPT_TIMEOUT, seconds_for_a_post);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_ERRORBUFFER, error.data());
    set(CURLOPT_WRITEFUNCTION, discard);
    set(CURLOPT_XFERINFOFUNCTION, cancel);
    set(CURLOPT_XFERINFODATA, &is_cancelled);
    set(CURLOPT_NOPROGRESS, is_cancelled ? 0L : 1L);
    if (!receiver.authorities.empty()) {
        set(CURLOPT_CAINFO, receiver.authorities.c_str());
        set(CURLOPT_CAPATH, nullptr);
    }

    const CURLcode code = curl_easy_perform(request.get());
    long status = 0;
    curl_easy_getinfo(request.get(), CURLINFO_RESPONSE_CODE, &status);
    // Once it has answered, a fault in the rest of its answer is no reason to post again.
    if (status / 100 < 2)
        return Failure{error[0] != '\0' ? error.data() : curl_easy_strerror(code), true};
    constexpr long timeout = 408, too_many_requests = 429;
    if (status / 100 == 2)
        return std::nullopt;
    return Failure{fmt::format("it answers with HTTP status {}", status),
                   status / 100 == 5 || status == timeout || status == too_many_requests};
}

} // namespace

std::optional<Failure> send(const Receiver& receiver, const Notice& notice,
                            const std::function<bool()>& is_cancelled) {
    if (!receiver.url.empty())
        return post(receiver, json_of(notice), is_cancelled);

    constexpr std::array by_severity{LOG_INFO, LOG_NOTICE, LOG_WARNING, LOG_ERR};
    openlog("weir", LOG_PID, LOG_DAEMON);
    syslog(by_severity[static_cast<std::size_t>(notice.event.severity())], "%s",
           fmt::format("{}: {}", notice.event.kind, fmt::join(lines_of(notice), "; ")).c_str());
    return std::nullopt;
}

} // namespace weir::sensor
