"""An admin's erasure, its receipt, and the last word to a person who had asked for it."""

import asyncio
import secrets
import time
from dataclasses import replace

from channels.contract import Address, ChannelError, Delivery, Reply, RetryLater
from channels.phrases import phrase
from gateway import platforms
from gateway.errors import BadSetting, UnknownUser
from gateway.people import languages
from gateway.runtime import channel_state
from gateway.runtime.storage import KEYS_WITH_DATA
from gateway.settings import Settings
from gateway.text.days import iso
from sessionstore import sessions
from sessionstore.accounts import audit
from sessionstore.erasure import erase
from sessionstore.erasure.erase import Receipt
from sessionstore.errors import MissingKey, Tampered
from sessionstore.records import Json, Session
from sessionstore.store import Store
from sessionstore.transaction import Transaction

BEYOND_ERASURE = (
    "The chat platforms' and the model provider's own copies.",
    "A backup that includes the keys, and exports that were already handed out.",
    "What the person said in a group that others then quoted or discussed.",
    "On Matrix, the bot's keys to encrypted groups, until they have been unused for 35 days.",
)
KEY_IN_THE_LOG = (
    "PostgreSQL's write-ahead log, and any archive, replica or physical backup of it, can still "
    "hold the destroyed key, wrapped by the master key of that time. It is useless once "
    "`chatkeep keys rotate` has run since, and every copy of the old master key is gone."
)
DECLINED = Reply(
    phrase(
        "An admin has declined your request to be erased, so nothing was erased. You can ask again."
    ),
    markdown=False,
)
_STILL_IN_SQLITE = (
    "Another program is reading the database, so old pages remain in SQLite's log. "
    "chatkeep clears them once that reader ends."
)
_STILL_IN_POSTGRESQL = (
    "The table of keys could not be rewritten yet, so PostgreSQL's files still hold the old row. "
    "chatkeep tries again: any long transaction must end, and its role must own session_keys."
)
_STILL_IN_AN_ENGINE = (
    "The memory engine {engine} has not confirmed it yet. `serve` and `compact` keep trying while "
    "CHATKEEP_MEMORY_ENGINE is {engine}, and then close this receipt."
)
_TELLING_ATTEMPTS = 3
_LONGEST_TELLING_PAUSE = 10


async def erase_and_tell(store: Store, settings: Settings, user: str, actor: str) -> Json:
    """Returns the receipt."""
    asked_from = await store.read(_where_erasure_was_requested, user)
    if not (receipt := await erase.erase(store, user, actor)):
        raise UnknownUser(user)
    told = [await _tell(store, settings, address, farewell(receipt)) for address in asked_from]
    receipt = await store.read(erase.receipt, receipt.id)
    return receipt_as_json(receipt, store, user) | ({"told": all(told)} if told else {})


async def decline(store: Store, settings: Settings, user: str, actor: str) -> bool | None:
    """End a request, and return whether the person could be told. None if there was none."""

    def end(tx: Transaction) -> list[Address] | None:
        if not (session := sessions.find(tx, user)):
            raise UnknownUser(user)
        return end_request(tx, session, actor, "decline erasure")

    if (asked_from := await store.write(end)) is None:
        return None
    told = [await _tell(store, settings, address, DECLINED) for address in asked_from]
    return bool(told) and all(told)


def end_request(tx: Transaction, session: Session, actor: str, action: str) -> list[Address] | None:
    """On all of the person's accounts. Returns where they had asked, or None if they had not."""
    sessions.lock_person(tx, session.id)
    asking = [each for each in sessions.linked(tx, session.id) if each.erasure_requested_at]
    if not asking:
        return None
    for each in asking:
        sessions.change(tx, each.id, erasure_requested_at=None)
        sessions.change_profile(tx, each.id, erasure_requested_from=None)
    audit.record(tx, actor, action, session.profile.user)
    return _asked_from(asking)


async def _tell(store: Store, settings: Settings, address: Address, reply: Reply) -> bool:
    """From here and now: to queue it would be to keep the person's address."""
    try:
        channel = await asyncio.to_thread(platforms.connect, address.platform, settings)
    except BadSetting:
        return False
    if not channel:
        return False
    channel_state.lend(store, channel)
    reply = languages.translator(address.platform, settings, address.language).reply(reply)
    delivery = Delivery(secrets.token_hex(8), address, channel.render(reply)[0], time.time())
    try:
        for _ in range(_TELLING_ATTEMPTS):
            try:
                await channel.send(delivery)
            except RetryLater as error:
                pause = error.seconds or settings.timing.retry
                await asyncio.sleep(min(pause, _LONGEST_TELLING_PAUSE))
            except ChannelError:
                break
            else:
                return True
        return False
    finally:
        await channel.close()


def farewell(receipt: Receipt) -> Reply:
    text = phrase(
        "Done: everything that I kept about you is erased. The receipt number is {number}.",
        number=receipt.id,
    )
    if receipt.awaits:
        text = phrase(
            "Everything that I kept about you is erased here. I'm now erasing the copy in "
            "{engine}, and will keep trying until that is confirmed. The receipt number is "
            "{number}.",
            engine=", ".join(receipt.awaits),
            number=receipt.id,
        )
    return Reply(text, markdown=False)


def erasure_warnings(store: Store) -> list[str]:
    """Where a destroyed key can outlive an erasure, given how this store is laid out."""
    with_data = [KEYS_WITH_DATA] if store.keeps_keys_with_data else []
    return with_data + ([] if store.keys.database.file else [KEY_IN_THE_LOG])


def receipt_as_json(receipt: Receipt, store: Store, user: str | None = None) -> Json:
    """The store no longer knows who it was, so `user` comes from whoever asks."""
    warnings = erasure_warnings(store)
    warnings += [_STILL_IN_AN_ENGINE.format(engine=engine) for engine in receipt.awaits]
    if not (receipt.finished_at or receipt.awaits):
        warnings.append(_STILL_IN_SQLITE if store.keys.database.file else _STILL_IN_POSTGRESQL)
    return {
        "receipt": receipt.id,
        "user": user,
        "erased_at": iso(receipt.erased_at),
        "finished_at": receipt.finished_at and iso(receipt.finished_at),
        "keys_destroyed": len(receipt.sender_hashes),
        "deleted": receipt.deleted,
        "kept": {
            "note": "These rows hold no content, and name the person only by these keyed hashes.",
            "hashes": list(receipt.sender_hashes),
            "rows": receipt.kept,
            "deduplication": "Keyed hashes of message ids, tied to nobody, for up to 7 days.",
        },
        "not_reached": list(BEYOND_ERASURE),
        "warnings": warnings,
    }


def _where_erasure_was_requested(tx: Transaction, user: str) -> list[Address]:
    try:
        session = sessions.find(tx, user)
        accounts = sessions.linked(tx, session.id) if session else []
    except (MissingKey, Tampered):
        # A session that cannot be read can still be erased.
        return []
    return _asked_from(accounts)


def _asked_from(accounts: list[Session]) -> list[Address]:
    """Each with the person's language, which an erasure takes away before they are told."""
    return [
        replace(Address(**there), language=languages.of_person(account.profile))
        for account in accounts
        if (there := account.profile.erasure_requested_from)
    ]
