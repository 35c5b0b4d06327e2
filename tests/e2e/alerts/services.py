"""The chat services, by their documented bodies, limits and markup.

Each function takes a post's body. It raises Refused where the service would post nothing, and else
returns a Message: what a reader sees, and what the service would have taken for markup.
"""

import html
import json
import re
from dataclasses import dataclass, field

CODE = re.compile(r"```\n?(.*?)\n?```|`([^`\n]+)`", re.DOTALL)
EMOJI, LINK = r":[\w+-]+:", r"://|\[.*\]\(.*\)|\b[\w-]+\.[a-z]{2,}\b"
EMPHASIS = r"[*_~`\\]|\|\||^[#>]"


class Refused(Exception):
    pass


@dataclass
class Message:
    text: str
    blocks: list = field(default_factory=list)
    markup: list = field(default_factory=list)


def need(condition, reason):
    if not condition:
        raise Refused(reason)


def markdown(text, limit, everywhere, outside_code="@"):
    """The pattern `everywhere` is what the service looks for even in code."""
    need(isinstance(text, str) and 0 < len(text.encode("utf-16-le")) // 2 <= limit, "its length")
    prose = CODE.sub(" ", text)
    return Message(
        CODE.sub(lambda code: code[1] or code[2], text).replace("\u200b", ""),
        [code[1] for code in CODE.finditer(text) if code[1]],
        re.findall(everywhere, text)
        + re.findall(f"{EMOJI}|{LINK}|{EMPHASIS}|{outside_code}", prose, re.MULTILINE),
    )


def slack(body):
    message = markdown(body.get("text"), 4000, r"[<>]|&(?!amp;|lt;|gt;)")
    message.text = html.unescape(message.text)
    message.blocks = list(map(html.unescape, message.blocks))
    return message


def mattermost(body):
    """It translates Slack's mentions and links before it reads Markdown."""
    return markdown(body.get("text"), 16383, r"<!\w+>|<@\w+>|<[^\n<|>]+\|[^\n>]+>")


def discord(body):
    need(set(body) <= {"content", "username", "allowed_mentions", "flags"}, "an unknown key")
    need(body.get("allowed_mentions") == {"parse": []}, "this room allows no mentions")
    return markdown(body.get("content"), 2000, r"@everyone|@here|<@[!&]?\d+>")


def discord_as_slack(body):
    return markdown(body.get("text"), 2000, r"@everyone|@here|<@[!&]?\d+>|<!\w+>")


def google_chat(body):
    need(set(body) <= {"text", "cardsV2", "thread"}, "an unknown key")
    need(len(json.dumps(body)) <= 32000, "its size")
    return markdown(body.get("text"), 4096, r"<users/\w+>|<http[^>]*>")


def teams(body):
    need(body.get("type") == "message" and body.get("attachments"), "no attachments")
    need(len(json.dumps(body)) <= 28000, "its size")
    (attachment,) = body["attachments"]
    need(attachment["contentType"] == "application/vnd.microsoft.card.adaptive", "its type")
    card = attachment["content"]
    need(card["type"] == "AdaptiveCard" and "1.2" <= card["version"] <= "1.5", "its card")
    # A TextRun is the one kind of text in a card that is not Markdown.
    need(all(block["type"] == "RichTextBlock" for block in card["body"]), "Markdown")
    runs = [run for block in card["body"] for run in block["inlines"]]
    need(all(run["type"] == "TextRun" for run in runs), "its inlines")
    return Message(
        "\n".join(run["text"] for run in runs),
        [run["text"] for run in runs if run.get("fontType") == "Monospace"],
    )


FLOW = "workflows/1/triggers/manual/paths/invoke?api-version=1&sig=KEY"

# These are http, so that a proxy in the test's namespace gets each post, and no name is looked up.
SERVICES = {
    "http://hooks.slack.com/services/T0/B0/KEY": slack,
    "http://chat.example.org/hooks/KEY": mattermost,
    "http://discord.com/api/webhooks/1/KEY": discord,
    "http://discord.com/api/webhooks/1/KEY/slack?wait=true": discord_as_slack,
    "http://chat.googleapis.com/v1/spaces/A/messages?key=KEY&token=KEY": google_chat,
    f"http://prod-05.westeurope.logic.azure.com/{FLOW}": teams,
    f"http://default1.61.environment.api.powerplatform.com/powerautomate/{FLOW}": teams,
}
