"""The terminal as a channel. On a screen, Markdown is drawn live; in a pipe, text is left as is."""

import asyncio
import os
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from markdown_it import MarkdownIt
from rich.console import Console, RenderableType
from rich.live import Live
from rich.markdown import Markdown
from rich.spinner import Spinner
from rich.text import Text
from tzlocal import get_localzone_name

from channels.contract import (
    Accept,
    Address,
    Delivery,
    File,
    Message,
    Pace,
    Profile,
    Quote,
    Reply,
    ReplyPart,
)

_OBEYED = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Rich's own parser reads `List<String>` as HTML, and drops it.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])


def printable(text: str) -> str:
    """With nothing that a terminal would obey."""
    return _OBEYED.sub("\ufffd", text.replace("\r\n", "\n"))


class TerminalChannel:
    platform = "terminal"
    exclusive = False
    finds_own_messages = False

    def __init__(self) -> None:
        self._screen = Console()
        self._errors = Console(stderr=True)
        self._live: Live | None = None
        self.failed = False
        """A reply has reported a failure."""

    async def receive(self, accept: Accept) -> None:
        """Whoever reads the keyboard calls `accept`, since they also decide when to prompt."""
        await asyncio.Event().wait()

    def problem(self) -> str | None:
        return None

    def render(self, reply: Reply) -> list[ReplyPart]:
        style = "failure" if reply.failure else "markdown" if reply.markdown else "plain"
        return [ReplyPart(printable(reply.text), style, file=reply.file)]

    def paces(self, address: Address) -> Sequence[Pace]:
        return ()

    async def send(self, delivery: Delivery) -> None:
        await self.close()
        part = delivery.part
        if part.formatting == "failure":
            self.failed = True
            self._errors.print(Text(part.text, "red"), soft_wrap=True)
        elif not self._screen.is_terminal:
            print(part.text, flush=True)
        else:
            self._screen.print(
                _drawn(part.text) if part.formatting == "markdown" else Text(part.text)
            )
        if part.file:
            print(await asyncio.to_thread(_save, part.file), flush=True)

    async def typing(self, address: Address) -> None:
        self._show(Spinner("dots"))

    async def preview(self, address: Address, markdown: str, handle: str | None) -> str | None:
        self._show(_drawn(printable(markdown)))
        return None

    async def profile(self, user: str) -> Profile:
        try:
            return Profile(timezone=get_localzone_name())
        except (LookupError, ValueError):
            return Profile()

    async def thread(self, message: Message) -> Sequence[Quote]:
        return ()

    async def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _show(self, content: RenderableType) -> None:
        if self._screen.is_terminal:
            self._live = self._live or Live(console=self._screen, transient=True)
            self._live.start()
            self._live.update(content, refresh=True)


def _drawn(markdown: str) -> Markdown:
    drawn = Markdown("", hyperlinks=False)
    drawn.parsed = _PARSER.parse(markdown)
    return drawn


def _save(file: File) -> str:
    """Into the working folder, for its owner alone, and over no other file."""
    name = Path(file.name)
    for number in count(1):
        path = Path.cwd() / (name.name if number == 1 else f"{name.stem}-{number}{name.suffix}")
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with os.fdopen(descriptor, "w", encoding="utf-8") as saved:
                saved.write(file.content)
        except FileExistsError:
            continue
        except OSError as error:
            return f"Could not save {path}: {error.strerror}"
        break
    return f"Saved as {path}"
