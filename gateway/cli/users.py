"""`chatkeep users` and `chatkeep tokens`."""

import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from gateway import userkeys
from gateway.cli.running import (
    ACTOR,
    confirm,
    fail,
    note,
    print_json,
    print_table,
    run_on_store,
)
from gateway.errors import BadInput, UnknownUser
from gateway.text.days import age, iso

if TYPE_CHECKING:
    from gateway.people.access import People, Person
    from gateway.people.shared_access import Rule, SharedAccess
    from gateway.people.tokens import Tokens

T = TypeVar("T")
_OVERRIDES_SHOWN = 5

app = typer.Typer(help="People, and their access and data.", no_args_is_help=True)

Key = Annotated[str, typer.Argument(metavar="KEY", help=f"{userkeys.EXAMPLES}…")]


@app.command("list")
def list_people(
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON array.")] = False,
    groups: Annotated[bool, typer.Option("--groups", help="Only workspaces and groups.")] = False,
) -> None:
    """List people and their open requests, and the workspaces and groups that were decided."""

    async def show(people: "People") -> None:
        if not groups:
            _print_people(await people.list(), await people.asked_at(), as_json=as_json)
        if groups or not as_json:
            _print_shared_access(await people.shared_access(), as_json=as_json)

    _with_people(show)


def _print_people(everyone: Sequence["Person"], asked: dict[str, float], *, as_json: bool) -> None:
    from gateway.text.strings import one_line

    if as_json:
        return print_json(
            [
                p.as_json() | {"access_requested_at": (at := asked.get(p.session.id)) and iso(at)}
                for p in everyone
            ]
        )
    if not everyone:
        return note("Nobody is known yet.")
    now = time.time()
    rows = []
    for person in everyone:
        session = person.session
        cells = [
            session.profile.user,
            one_line(session.profile.name, 60),
            f"asked to be let in {age(now - asked[session.id])} ago"
            if session.id in asked
            else person.access,
            f"{age(now - session.active_at)} ago" if person.has_written else "never wrote",
            f"{age(now - session.erasure_requested_at)} ago"
            if session.erasure_requested_at
            else "",
        ]
        rows.append(cells)
    return print_table(["Key", "Name", "Access", "Last active", "Erasure requested"], rows)


def _print_shared_access(shared: "SharedAccess", *, as_json: bool) -> None:
    from gateway.text.strings import one_line

    def cells(rule: "Rule") -> list[str]:
        access = "allowed" if rule.allowed else "blocked"
        source = "" if rule.decided_at else " by CHATKEEP_ALLOW"
        return [rule.key, one_line(rule.title, 60), access + source, _overrides(rule)]

    if as_json:
        print_json([rule.as_json() for rule in shared.rules])
    elif shared.rules:
        print()
        headings = ["Workspace or group", "Title", "Access", "Overridden by"]
        print_table(headings, map(cells, shared.rules))
    for line in shared.unlisted:
        note(line)


def _overrides(rule: "Rule") -> str:
    keys = [each.key for each in rule.overridden_by]
    more = f" and {len(keys) - _OVERRIDES_SHOWN:,} more" if keys[_OVERRIDES_SHOWN:] else ""
    return ", ".join(keys[:_OVERRIDES_SHOWN]) + more


async def _decide(people: "People", user: str, *, allowed: bool) -> str:
    """Returns what the admin may not expect of it."""
    await people.decide(user, allowed=allowed)
    if not userkeys.is_many(user):
        person = await people.find(user)
        if not person:
            return "They were erased, so this is kept under a hash, and is on no list."
        return "" if person.has_written else "No message from that key is known yet."
    (rule,) = (rule for rule in (await people.shared_access()).rules if rule.key == user)
    stay = "Still blocked" if allowed else "Still approved"
    return f"{stay}, by decisions of their own: {_overrides(rule)}." if rule.overridden_by else ""


@app.command()
def allow(key: Key) -> None:
    """Approve a person, a whole workspace as slack:T123:*, or a group as telegram:-100123."""
    user = checked(key, workspaces=True)
    remark = _with_people(lambda people: _decide(people, user, allowed=True))
    meaning = (
        " This lets in that group's members, in that group." if userkeys.is_group(user) else ""
    )
    print(f"{user} is allowed.{meaning} {remark}".rstrip())


@app.command()
def block(key: Key) -> None:
    """Refuse a person on all their accounts. They can still export and erase their data."""
    user = checked(key, workspaces=True)
    if user.startswith("terminal:"):
        fail("the terminal is always allowed, since whoever can run chatkeep can also unblock")
    remark = _with_people(lambda people: _decide(people, user, allowed=False))
    meaning = " Being in that group lets nobody in." if userkeys.is_group(user) else ""
    print(f"{user} is blocked.{meaning} {remark}".rstrip())


@app.command()
def reset(key: Key) -> None:
    """Take back an approval or a block, also of somebody who was erased."""
    user = checked(key, workspaces=True, any_platform=True)
    if not _with_people(lambda people: people.reset(user)):
        fail(f"no admin has approved or blocked {user}")
    print(f"{user} is neither approved nor blocked by name.")


@app.command()
def budget(
    key: Key,
    tokens: Annotated[
        str, typer.Argument(metavar="TOKENS", help='Tokens a day, 0 for no limit, or "default".')
    ],
) -> None:
    """Give a person a daily token budget of their own."""
    user, digits = checked(key), tokens.replace(",", "").replace("_", "")
    if tokens != "default" and not (digits.isdecimal() and len(digits) < 16):
        fail('the budget must be a number of tokens, 0 for no limit, or "default"')
    _with_people(
        lambda people: people.set_budget(user, None if tokens == "default" else int(digits))
    )
    print(f"The daily budget of {user} is set.")


@app.command()
def export(key: Key) -> None:
    """Print everything that is kept about a person, as JSON."""
    user = checked(key, any_platform=True)
    print_json(_with_people(lambda people: _if_known(user, people.export(user))))


@app.command()
def erase(
    key: Key,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    end_approval: Annotated[
        bool, typer.Option("--end-approval", help="Also take back an admin's approval.")
    ] = False,
) -> None:
    """Erase a person, with their linked accounts, and print the receipt."""
    user = checked(key, any_platform=True)
    question = f"Erase everything kept about {user} and any linked account, for good?"
    stays = not end_approval and _with_people(lambda people: people.own_decision(user))
    if stays:
        question += " Without --end-approval, they stay approved."
    confirm(question, yes=yes)
    print_json(
        _with_people(lambda people: _if_known(user, people.erase(user, end_approval=end_approval)))
    )
    if stays:
        note(f"They are still approved, and on no list: `chatkeep users reset {user}` ends that.")


@app.command()
def decline_erasure(key: Key) -> None:
    """Decline a person's request to be erased, and tell them."""
    user = checked(key, any_platform=True)
    told = _with_people(lambda people: _if_known(user, people.decline_erasure(user)))
    if told is None:
        fail(f"{user} has no open request to be erased")
    outcome = "they have been told" if told else "they could not be reached, so please tell them"
    print(f"The request of {user} is declined, and {outcome}.")


def checked(key: str, *, workspaces: bool = False, any_platform: bool = False) -> str:
    try:
        return userkeys.parse(key, workspaces=workspaces, any_platform=any_platform)
    except BadInput as error:
        fail(str(error))


async def _if_known(user: str, act: Awaitable[T]) -> T:
    try:
        return await act
    except UnknownUser:
        userkeys.parse(user)  # A mistyped platform is the likelier cause.
        raise


def _with_people(act: Callable[["People"], Awaitable[T]]) -> T:
    from gateway.people.access import People

    return run_on_store(lambda store, settings: act(People(store, settings, ACTOR)))


tokens = typer.Typer(help="Tokens that open one person's memory over HTTP.", no_args_is_help=True)


@tokens.command()
def create(
    key: Key,
    label: Annotated[str, typer.Option(metavar="TEXT", help="What the token is for.")] = "",
) -> None:
    """Make a token for /api/memory, and print it. It cannot be shown again."""
    user = checked(key)
    token, secret = _with_tokens(lambda tokens: tokens.create(user, label))
    note(f"This token opens all of {user}'s memory, and is shown only once. Its id is {token.id}.")
    print(secret)


@tokens.command("list")
def list_tokens(
    key: Annotated[str | None, typer.Argument(metavar="[KEY]", help="Only this person's.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON array.")] = False,
) -> None:
    """List tokens: their id, date, person and label."""
    from channels.terminal import printable

    user = key and checked(key)
    found = _with_tokens(lambda tokens: tokens.list(user or None))
    if as_json:
        return print_json([token.as_json() for token in found])
    if not found:
        note("There are no tokens. `chatkeep tokens create KEY` makes one.")
    for token in found:
        line = f"{token.id}  {iso(token.created_at)[:10]}  {token.user}  {token.label}"
        print(printable(line.rstrip()))
    return None


@tokens.command()
def revoke(
    token_id: Annotated[str, typer.Argument(metavar="ID", help="From `chatkeep tokens list`.")],
) -> None:
    """Revoke a token, with effect from its next request."""
    token = _with_tokens(lambda tokens: tokens.revoke(token_id))
    print(f"Token {token.id} of {token.user} is revoked.")


def _with_tokens(act: Callable[["Tokens"], Awaitable[T]]) -> T:
    from gateway.people.tokens import Tokens

    return run_on_store(lambda store, _: act(Tokens(store, ACTOR)))
