"""Erasing a person, with every account that they linked.

Three things could bring them back, and each is stopped. Work in flight fails its commit, because
the first step takes the leases and marks the sessions. A crash halfway is finished at the next
start, because that step also writes down what remains to do. An old backup is unreadable and then
purged, because the keys have become tombstones.
"""

import asyncio
import json
import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Table, delete, func, or_, select, update

from sessionstore import schema, sessions
from sessionstore.accounts import audit, channel_state
from sessionstore.erasure import retention
from sessionstore.errors import Erased
from sessionstore.keys import keystore
from sessionstore.keys.keystore import Tombstone
from sessionstore.memory import engine_spaces
from sessionstore.queue import leases
from sessionstore.queue.leases import Lease
from sessionstore.records import AccessRequest
from sessionstore.rooms import texts, withdrawals
from sessionstore.schema import erasures
from sessionstore.sql import upsert
from sessionstore.store import Store
from sessionstore.tables import ACCESS_REQUESTS
from sessionstore.transaction import Transaction

_session = schema.sessions.c
_REACHED_WITHOUT_A_SESSION = (
    schema.inbox,
    schema.outbox,
    schema.reminders,
    schema.link_codes,
    schema.api_tokens,
    schema.sign_ins,
    schema.channel_secrets,
    schema.access_requests,
    schema.room_members,
)
_note = upsert.unless_present(erasures)


@dataclass(frozen=True)
class Receipt:
    id: str
    erased_at: float
    finished_at: float | None
    sender_hashes: tuple[str, ...]
    deleted: dict[str, int]
    """Rows by table."""
    kept: dict[str, int]
    """Content-free rows by table, which name the person only by keyed hash."""
    awaits: tuple[str, ...] = ()
    """The outside memory engines that have not yet confirmed it."""


@dataclass(frozen=True)
class Idle:
    """The person of this session, unless they have written within the idle lifetime."""

    session_id: str


Who = str | Lease | Idle | AccessRequest


async def erase(store: Store, who: Who, actor: str | None = None) -> Receipt | None:
    """The one erasure: by user key, by the person's own worker, for silence, or as a request ends.

    None if there is nobody to erase. `actor` is who the audit log says did it.
    """
    if not (receipt_id := await store.write(_begin_for, who, actor)):
        return None
    ids = await _destroy_keys(store, receipt_id)
    await _delete_rows(store, ids)
    await _scrub_and_close(store, [receipt_id], ids)
    return await store.read(receipt, receipt_id)


def begin(
    tx: Transaction, session_id: str, actor: str | None = None, user: str | None = None
) -> str:
    """From this commit on, nothing of the person's can be read or written."""
    return _open_receipt(tx, _accounts(tx, session_id), actor, user)


async def finish(store: Store, *receipt_ids: str) -> Receipt:
    """The rest of erasures that were begun. Safe to repeat, and to run in two processes at once."""
    ids = [name for each in receipt_ids for name in await _destroy_keys(store, each)]
    for start in range(0, len(ids), retention.BATCH):
        await _delete_rows(store, ids[start : start + retention.BATCH])
    # Together, because a scrub costs as much for one as for many.
    await _scrub_and_close(store, receipt_ids, ids)
    return await store.read(receipt, receipt_ids[-1])


async def _destroy_keys(store: Store, receipt_id: str) -> list[str]:
    tombstones = await store.read(_tombstones, receipt_id)
    ids = [tombstone.session_id for tombstone in tombstones]
    store.on_erasure(ids)
    await asyncio.to_thread(store.keys.destroy, tombstones)
    return ids


async def _delete_rows(store: Store, ids: Sequence[str]) -> None:
    for table in schema.OWNED:
        where = table.c.session_id.in_(ids)
        while await store.write(retention.delete_batch, table, where) >= retention.BATCH:
            pass
    await store.write(_drop_sessions, ids)


async def _scrub_and_close(store: Store, receipt_ids: Sequence[str], ids: Sequence[str]) -> None:
    """A long reader can keep old rows on disk. The erasure then stays open, and is redone."""
    keys_scrubbed = await asyncio.to_thread(keystore.scrub, store.keys.database, ids)
    if await asyncio.to_thread(store.database.scrub) and keys_scrubbed:
        for receipt_id in receipt_ids:
            await store.write(_close, receipt_id)


async def reconcile(store: Store) -> None:
    """Finish interrupted erasures, and repeat any that one of the databases has not heard of."""
    if await asyncio.to_thread(store.keys.tombstone_tally) != await store.read(tally):
        in_keys = await asyncio.to_thread(store.keys.tombstones)
        await store.write(_adopt, in_keys)
    if unfinished := await store.read(_unfinished):
        await finish(store, *unfinished)
    await withdrawals.reconcile(store)


def receipt(tx: Transaction, receipt_id: str) -> Receipt:
    rows = tx.run(select(erasures).where(erasures.c.receipt == receipt_id)).all()
    if not rows:
        raise KeyError(receipt_id)
    deleted: Counter[str] = Counter()
    for row in rows:
        deleted.update(json.loads(row.counts))
    hashes = tuple(sorted(row.sender_hash for row in rows))
    stay = schema.access, schema.usage, schema.costs, erasures, schema.audit, schema.withdrawals
    kept = {table.name: count_rows(tx, table, "sender_hash", hashes) for table in stay}
    awaits = tuple(engine_spaces.engines(tx, [row.session_id for row in rows]))
    return Receipt(
        receipt_id, rows[0].erased_at, rows[0].finished_at, hashes, dict(deleted), kept, awaits
    )


def preview(tx: Transaction, session_id: str) -> dict[str, int]:
    """What erasing this person would delete, by table."""
    query = select(_session.id).where(sessions.same_person, sessions.live)
    return _holdings(tx, list(tx.run(query, session=session_id).scalars()))


def erased_since(tx: Transaction, moment: float) -> list[str]:
    query = select(erasures.c.session_id).where(erasures.c.erased_at >= moment)
    return list(tx.run(query).scalars())


def tally(tx: Transaction) -> tuple[int, float | None]:
    """How many sessions were ever erased, and the time of the newest."""
    count, newest = tx.run(select(func.count(), func.max(erasures.c.erased_at))).one()
    return count, newest


def count_rows(tx: Transaction, table: Table, column: str, values: Sequence[str]) -> int:
    query = select(func.count()).select_from(table).where(table.c[column].in_(values))
    return int(tx.run(query).scalar_one())


def _holdings(tx: Transaction, ids: Sequence[str]) -> dict[str, int]:
    owned = {table.name: count_rows(tx, table, "session_id", ids) for table in schema.OWNED}
    # Those that others own go too.
    drawn = select(func.count()).where(or_(*map(texts.by_author, ids)))
    owned["room_texts"] = tx.run(drawn).scalar_one() if ids else 0
    return {"sessions": count_rows(tx, schema.sessions, "id", ids), **owned}


def _accounts(tx: Transaction, session_id: str) -> list[Tombstone]:
    theirs = _session.id.in_(sessions.lock_person(tx, session_id))
    rows = tx.run(select(_session.id, _session.sender_hash).where(theirs))
    return [Tombstone(row.id, row.sender_hash, tx.now) for row in rows]


def _open_receipt(
    tx: Transaction,
    accounts: Sequence[Tombstone],
    actor: str | None,
    user: str | None = None,
    reason: str = "",
) -> str:
    """Audited in the same commit, since whoever finishes an erasure does not know who began it."""
    receipt_id = secrets.token_hex(8)
    for tombstone in accounts:
        _mark(tx, tombstone, receipt_id)
    if actor:
        audit.record(tx, actor, "erase", user, f"{reason}receipt {receipt_id}")
    return receipt_id


def _begin_for(tx: Transaction, who: Who, actor: str | None) -> str | None:
    if isinstance(who, Lease):
        # A worker that has lost its lease might otherwise erase somebody who has come back.
        session = leases.check(tx, who)
        return begin(tx, session.id, actor, session.profile.user)
    if isinstance(who, Idle):
        return _begin_if_idle(tx, who.session_id, actor)
    if isinstance(who, AccessRequest):
        return _begin_if_only_asked(tx, who, actor)
    return _begin_for_user(tx, who, actor)


def _begin_for_user(tx: Transaction, user: str, actor: str | None) -> str | None:
    sender = sessions.sender_hash(tx, user)
    if session_id := tx.run(select(_session.id).where(_session.sender_hash == sender)).scalar():
        try:
            return begin(tx, session_id, actor, user)
        except Erased:
            query = select(erasures.c.receipt).where(erasures.c.session_id == session_id)
            return tx.run(query).scalar()
    # After a restore there can be a key without rows, whose rows a later backup still holds.
    if session_id := tx.keys.session_of(sender):
        return _open_receipt(tx, [Tombstone(session_id, sender, tx.now)], actor, user)
    unfinished = (erasures.c.sender_hash == sender) & erasures.c.finished_at.is_(None)
    return tx.run(select(erasures.c.receipt).where(unfinished)).scalar()


def _begin_if_idle(tx: Transaction, session_id: str, actor: str | None) -> str | None:
    try:
        ids = sessions.lock_person(tx, session_id)
    except Erased:
        return None
    active_at = tx.run(
        select(func.max(_session.active_at)).where(_session.id.in_(ids))
    ).scalar_one()
    if active_at > tx.cutoff(tx.lifetimes.idle):
        return None
    return _open_receipt(tx, _accounts(tx, session_id), actor, reason="idle; ")


def _begin_if_only_asked(tx: Transaction, lapsed: AccessRequest, actor: str | None) -> str | None:
    """The request goes in any case. Somebody who was let in some other way, and wrote, stays."""
    try:
        ids = sessions.lock_person(tx, lapsed.session_id)
    except Erased:
        return None
    if not (ACCESS_REQUESTS.remove(tx, [lapsed.ref]) and lapsed.made_session):
        return None
    held = {name for name, count in _holdings(tx, ids).items() if count}
    if len(ids) > 1 or held - {"sessions", "inbox", "outbox", "confirmations"}:
        return None
    return _open_receipt(tx, _accounts(tx, lapsed.session_id), actor, reason="request lapsed; ")


def _mark(tx: Transaction, tombstone: Tombstone, receipt_id: str) -> None:
    session_id = tombstone.session_id
    tx.run(
        update(schema.sessions).where(sessions.this_session),
        session=session_id,
        erased_at=tombstone.erased_at,
        lease_token=None,
        lease_until=None,
        due_at=None,
    )
    counts = json.dumps(_holdings(tx, [session_id]))
    tx.run(_note, **vars(tombstone), receipt=receipt_id, counts=counts).all()
    texts.remove_author(tx, session_id)
    engine_spaces.note_erasure(tx, session_id)
    channel_state.orphan(tx, session_id)
    for table in _REACHED_WITHOUT_A_SESSION:
        tx.run(delete(table).where(table.c.session_id == session_id))


def _adopt(tx: Transaction, in_keys: Sequence[Tombstone]) -> None:
    in_data = set(tx.run(select(erasures.c.session_id)).scalars())
    for tombstone in in_keys:
        if tombstone.session_id not in in_data:
            _mark(tx, tombstone, secrets.token_hex(8))
    # The other way round, an old copy of the key store holds keys that were destroyed.
    revived = in_data - {tombstone.session_id for tombstone in in_keys}
    reopen = update(erasures).values(finished_at=None)
    for session_id in revived:
        tx.run(reopen.where(erasures.c.session_id == session_id))
        engine_spaces.set_awaited(tx, [session_id], False)


def _unfinished(tx: Transaction) -> list[str]:
    """Not those that only wait for an engine, or each tick would scrub the database again."""
    space = schema.engine_spaces.c
    query = select(erasures.c.receipt).where(erasures.c.finished_at.is_(None)).distinct()
    waiting = query.where(erasures.c.session_id.in_(select(space.session_id).where(space.awaited)))
    return list(tx.run(query.except_(waiting)).scalars())


def _tombstones(tx: Transaction, receipt_id: str) -> list[Tombstone]:
    query = select(erasures.c.session_id, erasures.c.sender_hash, erasures.c.erased_at)
    return [Tombstone(*row) for row in tx.run(query.where(erasures.c.receipt == receipt_id))]


def _drop_sessions(tx: Transaction, ids: Sequence[str]) -> None:
    tx.run(delete(schema.sessions).where(_session.id.in_(ids)))


def _close(tx: Transaction, receipt_id: str) -> None:
    ids = [tombstone.session_id for tombstone in _tombstones(tx, receipt_id)]
    if engine_spaces.set_awaited(tx, ids, True):
        return
    still_open = (erasures.c.receipt == receipt_id) & erasures.c.finished_at.is_(None)
    tx.run(update(erasures).where(still_open).values(finished_at=tx.now))
