"""The bodies that Slack, Discord and Teams document, with users' text kept as text."""

import html
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from dashboard.notifications.message import Message

Body = dict[str, Any]

# The places inside a mention, a link, a host's name or a card's date function. A space of no width there undoes it.
MARKUP = re.compile(r"(?<=[@<\]])|(?<=:)(?=//)|(?<=\w\.)(?=[^\W\d_]{2})|(?<=\{)(?=\{)")
DISCORD_MARKDOWN = re.compile(r"[\\*_~`|\[#]|^[->]", re.MULTILINE)
LONGEST_SLACK_HEADER, LONGEST_SLACK_SECTION, LONGEST_DISCORD_CONTENT = 150, 3000, 2000
SUPPRESS_EMBEDS = 1 << 2


def defused(text: str) -> str:
    """An app named "@everyone" or "<!channel>" would ring every phone."""
    return MARKUP.sub("\u200b", text)


def shortened(text: str, length: int) -> str:
    """Services count in UTF-16, where an emoji is two."""
    units = text.encode("utf-16-le")
    if len(units) <= 2 * length:
        return text
    return units[: 2 * (length - 1)].decode("utf-16-le", errors="ignore") + "…"


def for_slack(text: str, length: int) -> str:
    escaped = shortened(html.escape(defused(text), quote=False), length)
    return re.sub(r"&\w*…$", "…", escaped)


def slack(message: Message) -> Body:
    header = {"type": "plain_text", "text": for_slack(message.title, LONGEST_SLACK_HEADER), "emoji": False}
    section = {"type": "plain_text", "text": for_slack(message.text, LONGEST_SLACK_SECTION), "emoji": False}
    link = {"type": "mrkdwn", "text": f"<{html.escape(message.link, quote=False)}|Open in Cachemeter>"}
    return {
        "text": for_slack(message.title, LONGEST_SLACK_SECTION),
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [
            {"type": "header", "text": header},
            {"type": "section", "text": section},
            {"type": "section", "text": link},
        ],
    }


def slack_workflow(message: Message) -> Body:
    """A workflow takes only the variables that its author has named."""
    return {"text": f"{defused(message.title)}: {defused(message.text)}\n\n{message.link}"}


def discord(message: Message) -> Body:
    title, text = (DISCORD_MARKDOWN.sub(r"\\\g<0>", defused(part)) for part in (message.title, message.text))
    # The link holds an app's name, and can be long too.
    link = f"\n<{message.link}>" if len(message.link) < LONGEST_DISCORD_CONTENT // 2 else ""
    content = shortened(f"**{title}**\n{text}", LONGEST_DISCORD_CONTENT - len(link)) + link
    return {"content": content, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS}


def teams(message: Message) -> Body:
    """A TextRun, unlike a TextBlock, is not read as Markdown."""
    runs = [{"type": "TextRun", "text": defused(message.title), "weight": "Bolder", "size": "Medium"}]
    for line in filter(None, message.text.splitlines()):
        runs.append({"type": "TextRun", "text": defused(line)})
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.4",
        "body": [{"type": "RichTextBlock", "inlines": [run]} for run in runs],
        "actions": [{"type": "Action.OpenUrl", "title": "Open in Cachemeter", "url": message.link}],
        "msteams": {"width": "Full"},
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return {"type": "message", "attachments": [attachment]}


class Chat(NamedTuple):
    # Its URLs, after the scheme.
    pattern: str
    body: Callable[[Message], Body]
    # Nobody but the service decides where its host's name points.
    has_fixed_host: bool = True


CHATS = (
    Chat(r"hooks\.slack(-gov)?\.com/services/[\w/]+", slack),
    Chat(r"hooks\.slack\.com/(workflows|triggers)/[\w/-]+", slack_workflow),
    Chat(
        r"((ptb|canary)\.)?discord(app)?\.com/api(/v\d+)?/webhooks/\d+/[\w-]+/?([?&](thread_id|wait)=\w+)*",
        discord,
    ),
    Chat(
        r"(?>[\w.-]+\.(logic\.azure|(power|apps)platform)\.[\w.-]+)(:\d+)?/[\w/-]+/triggers/manual/paths/invoke/?\?.+",
        teams,
        has_fixed_host=False,
    ),
    Chat(r"[\w-]+\.webhook\.office\.com/.+", teams, has_fixed_host=False),
)


def chat_at(address: str) -> Chat | None:
    for chat in CHATS:
        if re.fullmatch(f"https?://{chat.pattern}", address, re.IGNORECASE | re.ASCII):
            return chat
    return None
