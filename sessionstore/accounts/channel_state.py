"""Named values that a platform's channel keeps, such as its encryption keys.

A person's are sealed under their session's key, and erased with them. The rest are sealed under the
installation's. Names are stored only as keyed hashes.
"""

from contextlib import suppress

from sqlalchemy import ColumnElement, Table, delete, insert, select, update

from sessionstore.errors import Tampered
from sessionstore.queue import cursors
from sessionstore.records import ChannelSecret, Json
from sessionstore.schema import channel_secrets, channel_state
from sessionstore.tables import CHANNEL_SECRETS
from sessionstore.transaction import DAY, Transaction

# So that an orphan goes even if its platform is never connected again.
_ORPHAN_DAYS = 30

_state = channel_state.c


def lock(tx: Transaction, platform: str) -> None:
    """Whoever changes a platform's values takes this first, before any session."""
    cursors.lock(tx, _cursor_name(platform))


def cursor(tx: Transaction, platform: str) -> str | None:
    return cursors.get(tx, _cursor_name(platform)) or None


def move_cursor(tx: Transaction, platform: str, value: str) -> None:
    cursors.put(tx, _cursor_name(platform), value)


def get(tx: Transaction, platform: str, name: str) -> str | None:
    """A value that cannot be opened counts as absent."""
    name_hash = _hash(tx, platform, name)
    owned = CHANNEL_SECRETS.c.name_hash == name_hash, _live(tx, channel_secrets)
    rows = tx.run(CHANNEL_SECRETS.select.where(*owned)).all()
    for secret, _ in CHANNEL_SECRETS.legible(tx, rows):
        return secret.value
    query = select(_state.body).where(_state.name_hash == name_hash, _live(tx, channel_state))
    body = tx.run(query).scalar()
    return _open(tx, name_hash, body) if body else None


def put(
    tx: Transaction,
    platform: str,
    name: str,
    value: str,
    days: float | None = None,
    *,
    owner: str | None = None,
    follows: str | None = None,
) -> None:
    """`owner` and `follows` are sessions. Erasing the one deletes it, and the other orphans it."""
    name_hash = _hash(tx, platform, name)
    times: Json = {"changed_at": tx.now, "expires_at": days and tx.now + days * DAY}
    remove(tx, platform, name)
    if owner:
        secret = ChannelSecret(session_id=owner, name_hash=name_hash, value=value, **times)
        CHANNEL_SECRETS.add(tx, secret)
    else:
        body = tx.keys.group_seal().close(name_hash, value.encode())
        row = {"name_hash": name_hash, "platform": platform, "follows": follows, "body": body}
        tx.run(insert(channel_state).values(**row, **times))


def remove(tx: Transaction, platform: str, name: str) -> None:
    for table in (channel_secrets, channel_state):
        tx.run(delete(table).where(table.c.name_hash == _hash(tx, platform, name)))


def orphan(tx: Transaction, session_id: str) -> None:
    theirs = update(channel_state).where(_state.follows == session_id)
    times = {"orphaned_at": tx.now, "expires_at": tx.now + _ORPHAN_DAYS * DAY}
    tx.run(theirs.values(follows=None, **times))


def orphans(tx: Transaction, platform: str, seconds: float) -> list[str]:
    """Those that have been orphans for this long."""
    query = select(_state.name_hash, _state.body).where(
        _state.platform == platform, _state.orphaned_at <= tx.now - seconds
    )
    return [value for row in tx.run(query) if (value := _open(tx, row.name_hash, row.body))]


def _open(tx: Transaction, name_hash: str, body: bytes) -> str | None:
    with suppress(Tampered):
        return tx.keys.group_seal().open(name_hash, body).decode()
    return None


def _live(tx: Transaction, table: Table) -> ColumnElement[bool]:
    return table.c.expires_at.is_(None) | (table.c.expires_at > tx.now)


def _hash(tx: Transaction, platform: str, name: str) -> str:
    return tx.keys.hash("channel state", platform, name)


def _cursor_name(platform: str) -> str:
    return f"checkpoint:{platform}"
