"""`chatkeep engine`."""

from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.running import ACTOR, confirm, run_on_store
from gateway.text.strings import counted

if TYPE_CHECKING:
    from gateway.settings import Settings
    from sessionstore.store import Store

app = typer.Typer(help="An outside memory engine.", no_args_is_help=True)


@app.command()
def leave(
    name: Annotated[str, typer.Argument(metavar="NAME", help="mem0, hindsight or honcho.")],
    gone: Annotated[
        bool, typer.Option("--gone", help="You have deleted its data yourself, so ask it nothing.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Erase all that an engine holds from chatkeep, so that erasures no longer wait for it.

    Stop the server first, and remove CHATKEEP_MEMORY_ENGINE afterwards.
    """
    from gateway.memory.engines.leaving import leave as leave_engine

    async def work(store: "Store", settings: "Settings") -> int:
        return await leave_engine(store, settings, name.lower(), ACTOR, gone=gone)

    question = "Take its data to be gone" if gone else "Erase everybody's data there"
    confirm(f"{question}, and stop following {name}?", yes=yes)
    print(f"Left {name}, which had {counted(run_on_store(work), 'account')}.")
