"""What the platforms' renderers have in common."""

from dataclasses import replace

from channels.contract import Reply, ReplyPart

REPEAT_MARK = "(This may be a repeat.)"

WORD_JOINER = "\u2060"
"""Invisible, and enough to keep a platform from recognising a mention or a link."""


def assemble(reply: Reply, texts: list[ReplyPart]) -> list[ReplyPart]:
    """Add a reply's file and buttons to its rendered text."""
    files = [ReplyPart("", file=reply.file)] if reply.file else []
    # No platform takes a message without text.
    blank = [ReplyPart("…")]
    if not reply.buttons:
        return texts + files or blank
    *others, last = texts or blank
    return [*files, *others, replace(last, buttons=reply.buttons)]
