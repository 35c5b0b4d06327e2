// The notify directive. A URL is often the only key to a chat room, so no message repeats it.
#include <algorithm>
#include <memory>

#include <curl/curl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "user/common/error.hpp"
#include "user/common/text.hpp"
#include "user/config/draft.hpp"

namespace weir::config {
namespace {

/// "https://hooks.example.org:8443"
std::string name_of_url(const std::string& url) {
    const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
    const CURLUcode code = curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0);
    const auto part = [&](CURLUPart which) {
        char* text = nullptr;
        curl_url_get(parsed.get(), which, &text, 0);
        const std::unique_ptr<char, decltype(&curl_free)> owned(text, curl_free);
        return std::string(text != nullptr ? text : "");
    };
    const std::string scheme = part(CURLUPART_SCHEME), port = part(CURLUPART_PORT);
    if (!lower_case(url).starts_with("http://") && !lower_case(url).starts_with("https://"))
        throw UsageError("notify takes syslog, or a URL that begins with https:// or http://");
    if (code != CURLUE_OK)
        throw UsageError(fmt::format("the URL is faulty: {}", curl_url_strerror(code)));
    return fmt::format("{}://{}{}{}", scheme, printable(part(CURLUPART_HOST)),
                       port.empty() ? "" : ":", port);
}

} // namespace

void add_receiver(Draft& draft, Arguments& arguments) {
    const std::string target(trimmed(arguments.word()));
    Receiver receiver{"syslog"};
    if (lower_case(target) != "syslog")
        receiver = {name_of_url(target), target};
    while (!arguments.empty()) {
        const std::string& option = arguments.word();
        if (!receiver.name.starts_with("https:") || !option.starts_with("ca=") || option == "ca=")
            throw UsageError("notify takes one receiver, and after an https URL, ca=FILE");
        receiver.authorities = path_named(draft, option.substr(option.find('=') + 1));
        if (access(receiver.authorities.c_str(), F_OK) != 0 && errno == ENOENT)
            throw UsageError("there is no file " + receiver.authorities);
    }

    std::vector<Receiver>& receivers = draft.config.receivers;
    if (std::ranges::count(receivers, receiver) > 0)
        return;
    if (receivers.size() == max_receivers)
        throw UsageError(fmt::format("this passes the limit of {} receivers", max_receivers));
    receivers.push_back(std::move(receiver));
}

} // namespace weir::config
