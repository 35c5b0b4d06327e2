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

using Format = Receiver::Format;

/// Chooses the body that the URL's service documents. Mattermost and others that run on their
/// users' own servers cannot be told by the URL, and take weir's JSON as Slack does.
void recognise_service(Receiver& receiver, const std::string& host, const std::string& path) {
    const auto is_in = [&](auto... domains) {
        return (("." + host).ends_with(std::string(".") + domains) || ...);
    };
    // Discord's /slack endpoint takes Slack's body.
    if (is_in("discord.com", "discordapp.com") && !path.ends_with("/slack") &&
        !path.ends_with("/slack/"))
        receiver.format = Format::discord;
    else if (is_in("api.powerplatform.com", "logic.azure.com", "logic.azure.us",
                   "webhook.office.com"))
        receiver.format = Format::teams;
    else if (is_in("chat.googleapis.com"))
        receiver.format = Format::text;
    // Slack's other URLs start workflows, which take `text` as a plain variable.
    receiver.is_slack =
        is_in("hooks.slack.com", "hooks.slack-gov.com") && path.starts_with("/services/");
}

Receiver webhook_at(const std::string& url) {
    const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
    const CURLUcode code = curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0);
    const auto part = [&](CURLUPart which) {
        char* text = nullptr;
        curl_url_get(parsed.get(), which, &text, 0);
        const std::unique_ptr<char, decltype(&curl_free)> owned(text, curl_free);
        return std::string(text != nullptr ? text : "");
    };
    if (!lower_case(url).starts_with("http://") && !lower_case(url).starts_with("https://"))
        throw UsageError("notify takes syslog, or a URL that begins with https:// or http://");
    if (code != CURLUE_OK)
        throw UsageError(fmt::format("the URL is faulty: {}", curl_url_strerror(code)));
    const std::string host = part(CURLUPART_HOST), port = part(CURLUPART_PORT);
    Receiver receiver{fmt::format("{}://{}{}{}", part(CURLUPART_SCHEME), printable(host),
                                  port.empty() ? "" : ":", port),
                      url};
    recognise_service(receiver, lower_case(host), part(CURLUPART_PATH));
    return receiver;
}

Format format_named(const std::string& name) {
    if (name == "json")
        return Format::json;
    if (name == "text")
        return Format::text;
    if (name == "teams")
        return Format::teams;
    throw UsageError("format= takes json, text or teams; without it, the URL decides");
}

} // namespace

void add_receiver(Draft& draft, Arguments& arguments) {
    const std::string target(trimmed(arguments.word()));
    Receiver receiver = lower_case(target) == "syslog" ? Receiver{"syslog"} : webhook_at(target);
    while (!arguments.empty()) {
        const std::string& option = arguments.word();
        const std::string key = lower_case(option.substr(0, option.find('=') + 1));
        const std::string value = option.substr(key.size());
        if (key == "format=" && !receiver.url.empty()) {
            receiver.format = format_named(lower_case(value));
        } else if (key == "ca=" && !value.empty() && receiver.name.starts_with("https:")) {
            receiver.authorities = path_named(draft, value);
            if (access(receiver.authorities.c_str(), F_OK) != 0 && errno == ENOENT)
                throw UsageError("there is no file " + receiver.authorities);
        } else {
            throw UsageError("notify takes one receiver; a URL may be followed by "
                             "format=json|text|teams, and an https URL by ca=FILE");
        }
    }

    std::vector<Receiver>& receivers = draft.config.receivers;
    if (std::ranges::count(receivers, receiver) > 0)
        return;
    if (receivers.size() == max_receivers)
        throw UsageError(fmt::format("this passes the limit of {} receivers", max_receivers));
    receivers.push_back(std::move(receiver));
}

} // namespace weir::config
