"""Replies as Matrix messages: a plain body, and HTML in which all of the text is escaped."""

import json
import re
from collections.abc import Iterator
from html import escape
from urllib.parse import quote

from channels import parts
from channels.contract import Button, Reply, ReplyPart
from channels.markdown import Span, convert, with_urls
from channels.matrix.content import OURS
from channels.payloads import Json, clean

PART_LENGTH = 6000
# Of an event's 65,536 bytes. Encryption adds a third.
_PART_BYTES = 42_000
_LONGEST_URL = 4000
_NAME_LENGTH = 64
_REACTIONS = (*(f"{digit}\ufe0f\u20e3" for digit in "123456789"), "🔟")
_TAGS = {"bold": "strong", "italic": "em", "strikethrough": "del"}
_INDENT = re.compile(r"(?<=\n) +")


def render(reply: Reply) -> list[ReplyPart]:
    source = clean(reply.text)
    text, spans = convert(source) if reply.markdown else (source, [])
    if any(len(span.detail) > _LONGEST_URL for span in spans):
        text, spans = source, []
    return parts.assemble(reply, list(_parts(text, spans)))


def reactions(buttons: tuple[Button, ...]) -> dict[str, Button]:
    """Matrix has no buttons. The bot reacts with a number for each, and a person adds to it."""
    return dict(zip(_REACTIONS, buttons, strict=False))


def message(part: ReplyPart, user: str, *, notifies: bool, last_line: str = "") -> Json:
    """It answers `user`, if anybody. Only the list of mentions notifies, whatever the text says."""
    body, html = part.text, part.formatting or _html(part.text)
    if notifies:
        name = next(parts.split(" ".join(clean(part.addressee or "").split()), _NAME_LENGTH), user)
        link = f"https://matrix.to/#/{quote(user, safe='@:')}"
        body, html = f"{name}: {body}", f'<a href="{link}">{escape(name)}</a>: {html}'
    choices = reactions(part.buttons)
    legend = "\n".join(f"{emoji} {button.label}" for emoji, button in choices.items())
    for line in filter(None, (legend, last_line)):
        body, html = f"{body}\n\n{line}", f"{html}<br><br>{_html(line)}"
    formatted = {"format": "org.matrix.custom.html", "formatted_body": html}
    return {
        # A notice would notify nobody, not even of their reminder.
        "msgtype": "m.text",
        "body": body,
        **(formatted if part.formatting or notifies else {}),
        "m.mentions": {"user_ids": [user]} if notifies else {},
        "com.beeper.linkpreviews": [],
        OURS: {"for": user, "buttons": {emoji: each.value for emoji, each in choices.items()}},
    }


def _parts(text: str, spans: list[Span]) -> Iterator[ReplyPart]:
    start, limit = 0, PART_LENGTH
    while start < len(text):
        end = parts.cut(text, start, limit)
        piece = text[start:end].lstrip("\n")
        begin, piece = end - len(piece), piece.rstrip()
        within = [
            Span(kind, max(first - begin, 0), min(last - begin, len(piece)), detail)
            for kind, first, last, detail in spans
            if first < begin + len(piece) and begin < last
        ]
        part = ReplyPart(with_urls(piece, within), _marked_up(piece, within) if within else None)
        if len(json.dumps([part.text, part.formatting or part.text])) > _PART_BYTES and limit > 1:
            limit //= 2
            continue
        if piece:
            yield part
        start, limit = end, PART_LENGTH


def _marked_up(text: str, spans: list[Span]) -> str:
    """Spans nest, and of two over the same text the later is the outer."""
    ahead = sorted(spans, key=lambda span: (-span.start, span.end))

    def inside(start: int, end: int, *, verbatim: bool = False) -> Iterator[str]:
        plain = escape if verbatim else _html
        while ahead and ahead[-1].start < end:
            span = ahead.pop()
            opening, closing = _tags(span)
            is_block = span.kind in ("pre", "blockquote")
            before = text[start : span.start]
            yield plain(before.rstrip("\n") if is_block else before) + opening
            yield from inside(span.start, span.end, verbatim=span.kind == "pre")
            yield closing
            start = span.end
            while is_block and text[start : start + 1] == "\n":
                start += 1
        yield plain(text[start:end])

    return "".join(inside(0, len(text)))


def _tags(span: Span) -> tuple[str, str]:
    if span.kind == "text_link":
        return f'<a href="{escape(span.detail)}">', "</a>"
    if span.kind == "pre":
        language = f' class="language-{escape(span.detail)}"' if span.detail else ""
        return f"<pre><code{language}>", "</code></pre>"
    tag = _TAGS.get(span.kind, span.kind)
    return f"<{tag}>", f"</{tag}>"


def _html(text: str) -> str:
    """HTML would drop the line breaks, and the indent of a list within a list."""
    indented = _INDENT.sub(lambda spaces: "\u00a0" * len(spaces[0]), escape(text))
    return indented.replace("\n", "<br>")
