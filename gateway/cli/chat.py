"""`chatkeep chat`."""

import getpass
from typing import TYPE_CHECKING, Annotated

import typer

from gateway import userkeys
from gateway.cli.running import run

if TYPE_CHECKING:
    from gateway.settings import Settings


def chat(
    user: Annotated[
        str | None, typer.Option(metavar="NAME", help="Talk as terminal:NAME. Default: your login.")
    ] = None,
    text: Annotated[
        str | None,
        typer.Option("--input", metavar="TEXT", help="Send one message or command, and exit."),
    ] = None,
) -> None:
    """Talk in the terminal, by the same way as Telegram and Slack."""

    async def talk(settings: "Settings") -> bool:
        from gateway.cli.terminal import converse

        name = _login() if user is None else user.removeprefix("terminal:")
        return await converse(settings, userkeys.parse(f"terminal:{name}"), text)

    if not run(talk):
        raise typer.Exit(1)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "me"
