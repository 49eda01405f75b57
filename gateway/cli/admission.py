"""The commands of `chatkeep users` that are about strangers: requests and invitations."""

from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.running import ACTOR, fail, note, print_table, run_on_store
from gateway.cli.users import Key, checked
from gateway.errors import BadSettings
from gateway.text.days import iso

if TYPE_CHECKING:
    from gateway.people.invitations import Issued
    from gateway.settings import Settings
    from sessionstore.store import Store


def decline(key: Key) -> None:
    """Decline a request to be let in. The person is told, and can ask again in a week."""
    from gateway.people import requests

    user = checked(key)
    if not run_on_store(lambda store, _: store.write(requests.decline, user, ACTOR)):
        fail(f"{user} has no open request: `chatkeep users list` shows who has")
    print(f"The request of {user} is declined.")


def invite(
    days: Annotated[int, typer.Option(metavar="N", help="How many days it stays valid.")] = 7,
) -> None:
    """Make an invitation that lets in whoever uses it first. It cannot be shown again."""
    from gateway import platforms
    from gateway.people import invitations

    async def issue(store: "Store", settings: "Settings") -> "Issued":
        async with AsyncExitStack() as closing:
            if not (channels := platforms.configured(settings)):
                raise BadSettings("no platform is set up to invite anybody to: run `chatkeep init`")
            for channel in channels.values():
                closing.push_async_callback(channel.close)
            return await invitations.issue(store, channels, ACTOR, days)

    issued = run_on_store(issue)
    until = iso(issued.invitation.expires_at)[:10]
    note(f"Invitation {issued.invitation.id} lets in one person, until {until}.")
    for way in issued.ways:
        title = platforms.PLATFORMS[way.platform].title
        how = "mention the bot in a group, with" if way.in_a_group else "send the bot this message"
        print(f"{title}: {way.link or f'{how}: {way.command}'}")


def invitations(
    revoke: Annotated[str, typer.Option(metavar="ID", help="Revoke this one instead.")] = "",
) -> None:
    """List the invitations that can still be used."""
    from gateway.people.invitations import revoke as revoke_one
    from sessionstore.accounts.invitations import unused

    if revoke:
        if not run_on_store(lambda store, _: store.write(revoke_one, ACTOR, revoke)):
            fail("no unused invitation has that id: `chatkeep users invitations` shows them")
        print(f"Invitation {revoke} is revoked.")
    elif found := run_on_store(lambda store, _: store.read(unused)):
        rows = [[each.id, each.actor, iso(each.expires_at)[:10]] for each in found]
        print_table(["Id", "Made by", "Valid until"], rows)
    else:
        note("There are none. `chatkeep users invite` makes one.")
