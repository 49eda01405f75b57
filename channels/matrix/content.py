"""What a message holds: its words, its file, and whom and what it points at."""

import html
import json
import re
from typing import Any
from urllib.parse import unquote

from channels.contract import Attachment
from channels.payloads import Json, kind_of, lines

OURS = "chatkeep"
"""The field of a bot's messages that says whom they answer, and what their buttons mean."""

_FILES = {"m.image": "image/", "m.audio": "audio/", "m.video": "video/", "m.file": ""}
_EVENT_ID = re.compile(r"\$[!-~]{1,254}")
# Older clients begin a reply with a copy of what it replies to.
_QUOTED_LINES = re.compile(r"\A> (?:\* )?<@.*\n(?:>.*\n)*\n")
_PILL = re.compile(r"""<a href=["']https://matrix\.to/#/([^"'?<>]++)[^<>]*+>([^<>]{1,256})</a>""")


def is_by_a_person(event: Json) -> bool:
    """Bots write notices, or mark their messages as we do. A redacted message holds nothing."""
    content = event["content"]
    is_message = event["type"] in ("m.room.message", "m.sticker") and "body" in content
    return is_message and content.get("msgtype") != "m.notice" and OURS not in content


def text(content: Json) -> str:
    body: str = content.get("body", "")
    if _file_of(content) is not None:
        # Beside a file's name, the body is its caption.
        return body.strip() if content.get("filename", body) != body else ""
    if content.get("msgtype") == "m.location":
        return lines(body, content.get("geo_uri"))
    return (_QUOTED_LINES.sub("", body) if replied_to(content) else body).strip()


def files(content: Json) -> tuple[Attachment, ...]:
    if (source := _file_of(content)) is None:
        return ()
    info = content.get("info") or {}
    name = str(content.get("filename") or content["body"] or "file")
    media_type, size = str(info.get("mimetype") or ""), info.get("size")
    kind = kind_of(name, media_type or _FILES.get(content.get("msgtype", ""), "image/"))
    recorded = "org.matrix.msc3245.voice" in content
    size = size if isinstance(size, int) else None
    return (Attachment(kind, name, media_type, size, json.dumps(source), own=recorded),)


def related(content: Json, how: str) -> str | None:
    """The event that it stands in this relation to."""
    relation = _relation(content)
    return event_id(relation.get("event_id")) if relation.get("rel_type") == how else None


def replied_to(content: Json) -> str | None:
    relation = _relation(content)
    # In a thread, each message poses as a reply to the last, for clients that know no threads.
    target = None if relation.get("is_falling_back") else relation.get("m.in_reply_to")
    return event_id(target.get("event_id")) if isinstance(target, dict) else None


def event_id(value: Any) -> str | None:
    return value if isinstance(value, str) and _EVENT_ID.fullmatch(value) else None


def mentioned(content: Json) -> set[str]:
    """By the list that newer clients send, or by a link in the formatted text."""
    listed = (content.get("m.mentions") or {}).get("user_ids") or ()
    return {*filter(lambda user: isinstance(user, str), listed), *dict(_pills(content))}


def without_name(content: Json, user: str, name: str) -> tuple[str, bool]:
    """Its text less this user's name, and whether it addressed them."""
    written, named = text(content), user in mentioned(content)
    labels = [label for target, label in _pills(content) if target == user][:1]
    patterns = [rf"\[[^\[\]\n]*\]\(https://matrix\.to/#/{re.escape(user)}\)", re.escape(user)]
    if named:
        patterns += [*map(re.escape, labels), rf"\A@?{re.escape(name)}"]
    naming = rf"(?<![\w/])(?:{'|'.join(patterns)})(?![\w-]|\.\w)[,:]? ?"
    rest, count = re.subn(naming, "", written, count=1)
    return rest.strip(), named or bool(count)


def _pills(content: Json) -> list[tuple[str, str]]:
    own = str(content.get("formatted_body") or "").rpartition("</mx-reply>")[2]
    found = ((unquote(target), html.unescape(label)) for target, label in _PILL.findall(own))
    return [(target, label) for target, label in found if target.startswith("@")]


def _relation(content: Json) -> Json:
    relation = content.get("m.relates_to")
    return relation if isinstance(relation, dict) else {}


def _file_of(content: Json) -> Json | None:
    """Its address and, if it is encrypted, its key. A sticker has no `msgtype`."""
    if content.get("msgtype", "m.image") not in _FILES:
        return None
    return dict(content.get("file") or {"url": content.get("url", "")})
