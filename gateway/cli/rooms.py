"""`chatkeep rooms`."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from gateway import userkeys
from gateway.cli.running import ACTOR, confirm, fail, note, print_json, print_table, run_on_store
from gateway.errors import BadInput
from gateway.text.strings import counted, one_line

if TYPE_CHECKING:
    from gateway.people.rooms import Rooms

T = TypeVar("T")

app = typer.Typer(help="Groups that remember together.", no_args_is_help=True)

Key = Annotated[
    str,
    typer.Argument(metavar="KEY", help="telegram:-100123, slack:T123:C456, matrix:!ID…"),
]


@app.command("list")
def list_rooms(
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON array.")] = False,
) -> None:
    """List the groups that the bot knows, with who is heard there and what is kept."""
    found = _with_rooms(lambda rooms: rooms.list())
    if as_json:
        return print_json([each.as_json() for each in found])
    if not found:
        return note("No group is known yet. Add the bot to one, and send /listen on there.")
    return print_table(
        ["Key", "Title", "Listening", "Heard", "Opted out", "Messages", "Last 30 days"],
        [
            [
                each.room.key,
                one_line(each.room.title, 60),
                "on" if each.room.listening else "off",
                *(f"{count:,}" for count in (*each.consents, each.messages)),
                each.cost.money,
            ]
            for each in found
        ],
    )


@app.command()
def listen(key: Key, state: Annotated[str, typer.Argument(metavar="on|off")]) -> None:
    """Start or stop listening in a group, which is told so. Each member's consent still counts."""
    group, state = _checked(key), state.lower()
    if state not in ("on", "off"):
        fail("after the key, write on or off")
    if not _with_rooms(lambda rooms: rooms.listen(group, on=state == "on")):
        print(f"Listening in {group} was {state} already.")
    elif state == "on":
        print(
            f"Listening in {group} is on. A running server tells the group, and turns it off "
            "again if it cannot."
        )
    else:
        print(f"Listening in {group} is off. `chatkeep rooms clear` deletes what was heard.")


@app.command()
def clear(
    key: Key, yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False
) -> None:
    """Delete a room's messages, files, notes and digests. Listening and consents stay."""
    group = _checked(key)
    confirm(f"Delete all that the room {group} remembers, for good?", yes=yes)
    messages = _with_rooms(lambda rooms: rooms.clear(group))
    print(f"Cleared {group}: {counted(messages, 'message')}, and its files, notes and digests.")


def _checked(key: str) -> str:
    try:
        userkeys.parse_group(key)
    except BadInput as error:
        fail(str(error))
    return userkeys.normalised(key)


def _with_rooms(act: Callable[["Rooms"], Awaitable[T]]) -> T:
    from gateway.people.rooms import Rooms

    return run_on_store(lambda store, settings: act(Rooms(store, settings, ACTOR)))
