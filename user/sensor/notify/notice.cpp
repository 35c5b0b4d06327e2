#include "user/sensor/notify/notice.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include <curl/curl.h>
#include <fmt/format.h>
#include <syslog.h>
#include <unistd.h>

#include "user/sensor/notify/message.hpp"

namespace weir::sensor {
namespace {

constexpr long seconds_for_a_post = 10;
/// A longer Retry-After is more likely a mistake, and must not silence a receiver for good.
constexpr curl_off_t longest_retry_after = hour_seconds;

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
    } else if (const std::optional<std::string> file = system_authorities()) {
        set(CURLOPT_CAINFO, file->c_str());
    }

    const CURLcode code = curl_easy_perform(request.get());
    long status = 0;
    curl_easy_getinfo(request.get(), CURLINFO_RESPONSE_CODE, &status);
    if (code == CURLE_PEER_FAILED_VERIFICATION && receiver.authorities.empty() &&
        !system_authorities())
        return Failure{"this system has no list of certificate authorities; install the package "
                       "ca-certificates",
                       true};
    // Once it has answered, a fault in the rest of its answer is no reason to post again.
    if (status / 100 < 2)
        return Failure{error[0] != '\0' ? error.data() : curl_easy_strerror(code), true};
    constexpr long timeout = 408, too_many_requests = 429;
    if (status / 100 == 2)
        return std::nullopt;
    curl_off_t wait = 0;
    curl_easy_getinfo(request.get(), CURLINFO_RETRY_AFTER, &wait);
    return Failure{fmt::format("it answers with HTTP status {}", status),
                   status / 100 == 5 || status == timeout || status == too_many_requests,
                   std::chrono::seconds(std::clamp<curl_off_t>(wait, 0, longest_retry_after))};
}

} // namespace

std::optional<std::string> system_authorities() {
    for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", // Debian, Arch, Alpine, OpenWrt
                             "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // Red Hat
                             "/etc/pki/tls/certs/ca-bundle.crt", // Older Red Hat, Amazon Linux
                             "/etc/ssl/ca-bundle.pem",           // SUSE
                             "/etc/ssl/cert.pem"})               // Systems with LibreSSL
        if (access(file, R_OK) == 0)
            return file;
    return std::nullopt;
}

std::optional<Failure> send(const Receiver& receiver, const Notice& notice,
                            const std::function<bool()>& is_cancelled) {
    const std::string message = message_for(receiver, notice);
    if (!receiver.url.empty())
        return post(receiver, message, is_cancelled);

    constexpr std::array by_severity{LOG_INFO, LOG_NOTICE, LOG_WARNING, LOG_ERR};
    openlog("weir", LOG_PID, LOG_DAEMON);
    syslog(by_severity[static_cast<std::size_t>(notice.event.severity())], "%s", message.c_str());
    return std::nullopt;
}

} // namespace weir::sensor
