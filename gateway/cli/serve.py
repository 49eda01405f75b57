"""The commands that keep running: `chatkeep serve`, `chat` and `mcp`."""

import asyncio
import getpass
import os
import signal
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.running import fail, has_terminal, note, run
from gateway.cli.users import checked
from gateway.runtime import tuning

if TYPE_CHECKING:
    from gateway.settings import Settings


# Beyond the time for replies in flight. The sum stays under the 30 s that the deployments allow.
_CLOSING_SECONDS = 10


def serve() -> None:
    """Run the configured channels, the workers, the jobs and the admin listener."""
    run(_serve, as_server=True)


async def _serve(settings: "Settings") -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    stopping, limit = threading.Event(), settings.timing.shutdown + _CLOSING_SECONDS
    threading.Thread(target=_leave_when_overdue, args=(stopping, limit), daemon=True).start()

    def begin_to_stop(*_: object) -> None:
        if not stopping.is_set():
            stopping.set()
            loop.call_soon_threadsafe(stop.set)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, begin_to_stop)

    tuning.before_start()
    from gateway.runtime.tasks import surviving
    from gateway.serve import serving

    async with serving(settings) as server:
        loading = asyncio.create_task(server.gateway.core.embeddings.load())
        loading.add_done_callback(lambda _: tuning.after_start())
        # A run that was killed may have left what it had just forgotten in SQLite's log.
        with surviving():
            await server.gateway.core.store.scrub()
        await stop.wait()


def _leave_when_overdue(stopping: threading.Event, seconds: float) -> None:
    """A thread that waits on a database cannot be cancelled. Leaving is as safe as being killed."""
    import structlog

    stopping.wait()
    time.sleep(seconds)
    structlog.get_logger().error("stop_overdue", seconds=seconds)
    os._exit(1)


def chat(
    user: Annotated[
        str | None, typer.Option(metavar="NAME", help="Talk as terminal:NAME. Default: your login.")
    ] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(
            "--input", metavar="TEXT", help="Send a message or command, and exit. Repeatable."
        ),
    ] = None,
    attach: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", readable=False, help="Send a file with --input. Repeatable."),
    ] = None,
    room: Annotated[
        str | None, typer.Option(metavar="NAME", help="Talk in a group, where @bot asks the bot.")
    ] = None,
) -> None:
    """Talk to the bot in the terminal."""
    if attach and text is None:
        fail("--attach needs --input. At the prompt or in a pipe, write /attach PATH [question]")
    if attach and text and len(text) > 1:
        fail("--attach goes with one --input. Among several, write /attach PATH [question]")

    async def talk(settings: "Settings") -> bool:
        from gateway.cli.terminal import converse, room_named, user_named

        interact = None
        if text is None and has_terminal():
            from gateway.cli import keyboard

            interact = keyboard.interact
        key = user_named(_login() if user is None else user)
        place = None if room is None else room_named(room)
        return await converse(settings, key, text or (), interact, attach or (), place)

    if not run(talk):
        raise typer.Exit(1)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "me"


def mcp(
    user: Annotated[
        str, typer.Option(metavar="KEY", help="Whose memory: telegram:12345, api:NAME…")
    ],
) -> None:
    """Offer a person's memory to an agent, as an MCP server on standard input and output."""
    key = checked(user)
    if has_terminal():
        note("Waiting for an MCP client: this belongs in an agent's settings. Ctrl-D ends it.")
    from gateway.service.mcp_server import serve as serve_mcp

    run(lambda settings: serve_mcp(settings, key))
