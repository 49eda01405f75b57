"""`chatkeep backup`, `restore`, `keys rotate` and `users verify`."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from gateway import userkeys
from gateway.cli.running import ACTOR, confirm, fail, note, run
from gateway.cli.users import Key, checked
from gateway.errors import BadSettings
from gateway.text.days import iso
from gateway.text.strings import counted

if TYPE_CHECKING:
    from gateway.settings import Settings
    from sessionstore.backup.preflight import Site
    from sessionstore.backup.restore import Restored
    from sessionstore.records import Reminder
    from sessionstore.store import Store

T = TypeVar("T")

_HELD_BACK = {
    "inbox": ("message", "set aside, which the admin page can retry"),
    "outbox": ("reply part", "not sent again"),
    "reminders": ("reminder", "skipped"),
    "api_tokens": ("API token", "dropped"),
    "import_requests": ("import", "dropped, which people must send again"),
    "sign_ins": ("record", "of sign-ins dropped, so people must /connect again"),
}
_RETURNED = "was erased, and nothing of that is left, but has come back since"
_VERDICTS = {
    "never known": "was never known here, and has no data",
    "erased": "is erased, and nothing is left but content-free rows",
    "present": "is not erased",
    "incomplete": "was erased, but something is left",
}


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write.")],
    with_keys: Annotated[
        bool, typer.Option("--with-keys", help="Add the keys and the master key, for a move.")
    ] = False,
) -> None:
    """Copy the data into one file, without its keys. The server may keep running."""
    from sessionstore.accounts import audit
    from sessionstore.backup.create import back_up

    async def work(store: "Store", settings: "Settings") -> None:
        contents = "with keys" if with_keys else "without keys"
        await back_up(store, file, with_keys=with_keys)
        await store.write(audit.record, ACTOR, "backup", detail=contents)
        print(f"Backed up to {file}, {contents}.")
        master = "CHATKEEP_MASTER_KEY" if settings.master_key else store.keys.master.file
        note(
            "Warning: this file holds the keys and the master key. Whoever has it can read "
            "everything in it, even after an erasure. Delete it once you have moved."
            if with_keys
            else "The keys need a backup of their own: this file cannot be read without the key "
            f"store ({store.keys.database}) and the master key ({master}). Keep those elsewhere."
        )

    _run_on_existing_store(work)


def restore(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A file that `chatkeep backup` wrote.")
    ],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Replace everybody's memory with a backup's. Erased people stay erased."""
    from gateway.runtime.storage import open_store
    from sessionstore.accounts import audit
    from sessionstore.backup.restore import restore as restore_from

    async def work(settings: "Settings") -> None:
        restored = await restore_from(file, _site(settings), _next_firing)
        print("\n".join(_describe(restored)))
        async with open_store(settings) as store:
            detail = f"backup of {iso(int(restored.manifest.made_at))}"
            await store.write(audit.record, ACTOR, "restore", detail=detail)

    confirm(f"Replace everybody's memory with what {file} holds?", yes=yes)
    run(work)


def rotate_keys() -> None:
    """Wrap every session key under a new master key."""
    from sessionstore.accounts import audit

    async def work(store: "Store", settings: "Settings") -> None:
        keys = counted(await asyncio.to_thread(store.keys.rotate), "session key")
        await store.write(audit.record, ACTOR, "rotate keys", detail=keys)
        print(f"Wrapped {keys} under a new master key.")
        if settings.master_key:
            note("Now remove the old key from CHATKEEP_MASTER_KEY in every process.")
        note("Back up the key store and the master key again: older copies need the old key.")

    _run_on_existing_store(work)


def verify(key: Key) -> None:
    """Search every table and the key store for what is left of a person."""
    from gateway.people.erasure import erasure_warnings
    from sessionstore.accounts import audit
    from sessionstore.erasure import verification

    user = checked(key, any_platform=True)

    async def work(store: "Store", _: "Settings") -> tuple[verification.Verification, list[str]]:
        found = await verification.verify(store, user)
        if found.status == "never known":
            userkeys.parse(user)  # A mistyped platform must not get a clean report.
        await store.write(audit.record, ACTOR, "verify", user, found.status)
        return found, erasure_warnings(store)

    found, warnings = _run_on_existing_store(work)
    returned = found.status == "present" and found.new
    verdict = _RETURNED if returned else _VERDICTS[found.status]
    print(f"{user} {verdict}. Searched {found.tables_searched} tables.")
    if found.erased_at is not None:
        print(f"Last erased at {iso(int(found.erased_at))}. Receipts: {', '.join(found.receipts)}")
    since = f" at {iso(int(found.returned_at))}" if found.returned_at else ""
    for heading, counts in (
        ("Left over", found.leftovers),
        (f"New, since they came back{since}", found.new),
        ("Content-free rows", found.kept),
    ):
        if counts:
            print(f"{heading}: {', '.join(f'{name} {count}' for name, count in counts.items())}")
    if found.erased_at is not None and warnings:
        print("\n".join(warnings))
    if found.status == "present":
        has = "has new data" if returned else "still has data"
        fail(f"{user} {has}: `chatkeep users erase {user} --yes` removes it")
    if not found.clean:
        fail(
            f"the erasure of {user} is incomplete: let any backup or long transaction finish and "
            "verify again, and delete by hand what is in tables that are not chatkeep's"
        )


def _run_on_existing_store(work: Callable[["Store", "Settings"], Awaitable[T]]) -> T:
    """A mistyped home would get an empty store, whose backup or clean report is false comfort."""
    from gateway.runtime.storage import open_store
    from sessionstore import schema
    from sessionstore.sql.database import PATIENCE_SECONDS, Database
    from sessionstore.store import installation_of

    async def opened(settings: "Settings") -> T:
        with closing(Database(settings.data_url, PATIENCE_SECONDS)) as data:
            if not installation_of(data, schema.installation):
                raise BadSettings(
                    f"there is no store at {data}: check CHATKEEP_HOME and CHATKEEP_DATABASE_URL"
                )
        async with open_store(settings) as store:
            return await work(store, settings)

    return run(opened)


def _site(settings: "Settings") -> "Site":
    from gateway.runtime.storage import master_key
    from sessionstore.backup.preflight import Site

    site = Site(settings.data_url, settings.key_store_url, master_key(settings))
    if settings.data_url.startswith("sqlite"):
        return site
    home = settings.home
    return replace(site, former_data=home / "data.db", former_keys=home / "keys.db")


def _next_firing(reminder: "Reminder", moment: float) -> float | None:
    from gateway.chat.reminders.schedule import Schedule

    return Schedule(**reminder.schedule).next_after(moment)


def _describe(restored: "Restored") -> list[str]:
    sessions, made_at = counted(restored.sessions, "session"), iso(int(restored.manifest.made_at))
    lines = [f"Restored {sessions} from the backup of {made_at}."]
    if restored.erased_since:
        lines.append(f"Left out {counted(restored.erased_since, 'session')}, erased since.")
    if held_back := [
        f"  {counted(restored.held_back[table], noun)} {fate}"
        for table, (noun, fate) in _HELD_BACK.items()
        if table in restored.held_back
    ]:
        lines += ["These may have been answered, fired or revoked since the backup:", *held_back]
    if restored.retired_keys:
        lines.append(f"The keys have moved, and {restored.retired_keys} is deleted.")
    if restored.damaged_data:
        lines.append(f"The database was damaged, and is now {restored.damaged_data}.")
    return lines
