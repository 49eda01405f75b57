"""The tables. Migrations create them, and a test holds the two equal.

A table with a `session_id` that refers to `sessions` belongs to a person: it is counted, exported
and erased with them. Its plain columns hold only what SQL must see to schedule, scope and expire.
Everything else is in `body`, sealed under the session's key. Times are seconds since the epoch.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
    text,
)
from sqlalchemy.schema import SchemaItem

_NAMES = {
    "pk": "pk_%(table_name)s",
    "fk": "fk_%(table_name)s_%(column_0_name)s",
    "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    "ix": "ix_%(table_name)s_%(column_0_N_name)s",
}
data = MetaData(naming_convention=_NAMES)
keys = MetaData(naming_convention=_NAMES)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _sparse(condition: str, *columns: str) -> Index:
    return Index(None, *columns, sqlite_where=text(condition), postgresql_where=text(condition))


def _owned(name: str, *items: SchemaItem) -> Table:
    return Table(
        name,
        data,
        Column("session_id", Text, ForeignKey("sessions.id"), primary_key=True),
        Column("seq", BigInteger, primary_key=True, autoincrement=False),
        *items,
        _required("body", LargeBinary),
    )


def _memory(name: str, *items: SchemaItem) -> Table:
    return _owned(
        name,
        _required("conversation", Text),
        _required("audience", Text),
        _required("at", Double),
        _required("day", Text),
        *items,
        # Empty while a vector is wanted, and null for a row that is never recalled.
        Column("vector_model", Text),
        # Set where the vector came after the row, so that an index can catch up with it.
        Column("vector_seq", BigInteger),
        Column("vector", LargeBinary),
        Index(None, "vector_model", "session_id", "seq"),
        _sparse("vector_seq IS NOT NULL", "session_id", "vector_seq"),
    )


def _in_a_room() -> list[SchemaItem]:
    """The label that shares a row with a room. It stays its author's, under their key."""
    return [
        Column("room", Text),
        # Drawn from the room whenever the row is written, so that the room's index can follow.
        Column("room_seq", BigInteger),
        _sparse("room IS NOT NULL", "room", "room_seq"),
    ]


def _withdrawals(name: str, metadata: MetaData) -> Table:
    return Table(
        name,
        metadata,
        Column("id", Text, primary_key=True),
        _required("room", Text),
        _required("act", Text),
        Column("sender_hash", Text, index=True),
        _required("at", Double),
    )


installation = Table(
    "installation",
    data,
    Column("slot", Integer, primary_key=True, autoincrement=False),
    _required("id", Text),
    CheckConstraint("slot = 1", name="one_installation"),
)

sessions = Table(
    "sessions",
    data,
    Column("id", Text, primary_key=True),
    _required("sender_hash", Text, unique=True),
    _required("person_id", Text, index=True),
    _required("platform", Text),
    _required("created_at", Double),
    _required("active_at", Double),
    # Every row of the session draws its `seq` from here, under this row's lock.
    _required("last_seq", BigInteger, server_default="0"),
    _required("vector_seq", BigInteger, server_default="0"),
    # Rises whenever the person's memory loses or changes something.
    _required("revision", BigInteger, server_default="0"),
    Column("due_at", Double),
    Column("lease_token", Text),
    Column("lease_until", Double),
    _required("upkeep_until", Double, server_default="0"),
    _required("upkeep_retry_at", Double, server_default="0"),
    _required("upkeep_failures", Integer, server_default="0"),
    Column("upkeep_problem", Text),
    # When the summaries of weeks and months next need a look.
    Column("periods_at", Double),
    _sparse("periods_at IS NOT NULL", "periods_at"),
    Column("erasure_requested_at", Double),
    Column("erased_at", Double),
    _required("body", LargeBinary),
    _sparse("due_at IS NOT NULL", "due_at"),
    CheckConstraint("(lease_token IS NULL) = (lease_until IS NULL)", name="whole_lease"),
    CheckConstraint(
        "erased_at IS NULL OR (lease_token IS NULL AND due_at IS NULL)", name="erased_is_idle"
    ),
)

inbox = _owned(
    "inbox",
    _required("received_at", Double),
    _required("crashes", Integer),
    _required("at_model", Boolean),
    Column("set_aside_at", Double),
)

outbox = _owned("outbox", _required("created_at", Double), _required("maybe_sent", Boolean))

turns = _memory(
    "turns",
    _required("in_window", Boolean),
    # Null once that work is done. A turn is not deleted for its age before both are.
    Column("extract_at", Double),
    Column("summarise_at", Double),
    _sparse("in_window", "session_id", "conversation", "seq"),
    _sparse("extract_at IS NOT NULL", "session_id", "extract_at"),
    _sparse("summarise_at IS NOT NULL", "session_id", "summarise_at"),
    Index(None, "session_id", "day"),
    Index(None, "at"),
    *_in_a_room(),
    _sparse("room IS NOT NULL", "room", "at"),
)

facts = _memory(
    "facts",
    _required("importance", Integer),
    _required("pinned", Boolean),
    _required("used_at", Double),
    Column("superseded_at", Double),
    # All that ranking needs, so that it reads no vector and no body.
    Index(
        "facts_to_rank",
        *("session_id", "superseded_at", "audience", "pinned", "importance", "used_at", "seq"),
    ),
)

summaries = _memory(
    "summaries", UniqueConstraint("session_id", "conversation", "day"), Index(None, "at")
)

files = _owned(
    "files",
    _required("handle", Text),
    _required("conversation", Text),
    _required("audience", Text),
    _required("at", Double, index=True),
    _required("size", BigInteger),
    Column("room", Text),
    _sparse("room IS NOT NULL", "room", "handle"),
)
# After the body, which SQLite could otherwise reach only by walking through this.
files.append_column(Column("data", LargeBinary))

file_pages = _memory("file_pages", _required("handle", Text), Index(None, "at"), *_in_a_room())

room_members = _owned(
    "room_members",
    _required("room", Text),
    _required("audience", Text),
    _required("since", Double),
    UniqueConstraint("room", "session_id"),
)

room_texts = _memory(
    "room_texts",
    _required("sort", Text),
    # Session ids and room ids, with spaces between. The body needs the keys of all the authors.
    _required("authors", Text),
    _required("drew_on", Text),
    Column("done_at", Double),
    *_in_a_room(),
    _sparse("room IS NOT NULL", "room", "sort", "at"),
)

imports = _owned("imports", _required("at", Double))

import_requests = _owned(
    "import_requests",
    _required("asked_at", Double),
    _required("due_at", Double),
    _required("attempts", Integer),
)

reminders = _owned("reminders", _required("due_at", Double, index=True))

confirmations = _owned("confirmations", _required("expires_at", Double))

link_codes = _owned(
    "link_codes", _required("code_hash", Text, unique=True), _required("expires_at", Double)
)

api_tokens = _owned("api_tokens", _required("token_hash", Text, unique=True))

sign_ins = _owned(
    "sign_ins", _required("key_hash", Text, unique=True), Column("expires_at", Double)
)

channel_secrets = _owned(
    "channel_secrets", _required("name_hash", Text, unique=True), Column("expires_at", Double)
)

access_requests = _owned(
    "access_requests",
    _required("expires_at", Double),
    _required("declined", Boolean),
    UniqueConstraint("session_id"),
)

traces = _owned("traces", _required("expires_at", Double, index=True))

# The rest hold no content, name people only by keyed hash, and outlive an erasure.

seen = Table(
    "seen",
    data,
    Column("event_hash", Text, primary_key=True),
    _required("at", Double, index=True),
)

access = Table(
    "access",
    data,
    Column("sender_hash", Text, primary_key=True),
    Column("allowed", Boolean),
    Column("daily_tokens", BigInteger),
    _required("changed_at", Double),
    # A workspace's or a group's key, sealed, so that it can be listed. Never a person's.
    Column("shared_key", LargeBinary),
)

usage = Table(
    "usage",
    data,
    Column("sender_hash", Text, primary_key=True),
    Column("day", Text, primary_key=True),
    _required("chat", BigInteger),
    _required("background", BigInteger),
    # How many of the tokens had a price, and what those cost.
    _required("priced", BigInteger, server_default="0"),
    _required("nanodollars", BigInteger, server_default="0"),
    _required("warnings", BigInteger, server_default="0"),
    # Stored in the order of its key, so that adding up each person's days is one pass.
    sqlite_with_rowid=False,
)

costs = Table(
    "costs",
    data,
    Column("sender_hash", Text, primary_key=True),
    Column("day", Text, primary_key=True, index=True),
    Column("model", Text, primary_key=True),
    Column("work", Text, primary_key=True),
    *(_required(kind, BigInteger) for kind in ("input", "output", "cache_read", "cache_write")),
    _required("searches", BigInteger),
    _required("priced", BigInteger),
    _required("nanodollars", BigInteger),
)

erasures = Table(
    "erasures",
    data,
    Column("session_id", Text, primary_key=True),
    _required("receipt", Text, index=True),
    _required("sender_hash", Text, index=True),
    _required("erased_at", Double),
    Column("finished_at", Double),
    _required("counts", Text),
)

audit = Table(
    "audit",
    data,
    Column("id", Text, primary_key=True),
    _required("at", Double, index=True),
    _required("actor", Text),
    _required("action", Text),
    Column("sender_hash", Text, index=True),
    _required("detail", Text),
)

withdrawals = _withdrawals("withdrawals", data)

# How far an outside memory engine has followed a session. An erasure is open while one is left.
engine_spaces = Table(
    "engine_spaces",
    data,
    Column("session_id", Text, primary_key=True),
    Column("engine", Text, primary_key=True),
    _required("sent_to", BigInteger, server_default="0"),
    _required("revision", BigInteger, server_default="-1"),
    # Of what the engine may hold. Null while that is nothing.
    Column("oldest_at", Double),
    _required("failures", Integer, server_default="0"),
    _required("busy_until", Double, server_default="0"),
    # All else of the erasure is done.
    _required("awaited", Boolean, server_default=false()),
)

# These are about no person.

rooms = Table(
    "rooms",
    data,
    Column("id", Text, primary_key=True),
    _required("platform", Text),
    Column("listening_since", Double),
    _required("last_seq", BigInteger, server_default="0"),
    # Rises whenever somebody takes their words back, but not for an edit.
    _required("revision", BigInteger, server_default="0"),
    Column("say_at", Double),
    Column("periods_at", Double),
    _required("body", LargeBinary),
)

room_days = Table(
    "room_days",
    data,
    Column("room", Text, primary_key=True),
    Column("day", Text, primary_key=True),
    _required("starts_at", Double),
    _required("ends_at", Double),
    # Null while the day's digest is up to date.
    Column("due_at", Double),
    _required("failures", Integer, server_default="0"),
    _sparse("due_at IS NOT NULL", "due_at"),
)

invitations = Table(
    "invitations",
    data,
    Column("code_hash", Text, primary_key=True),
    _required("actor", Text),
    _required("expires_at", Double),
)

admins = Table(
    "admins",
    data,
    Column("name", Text, primary_key=True),
    _required("token_hash", Text, unique=True),
    _required("created_at", Double),
)

cursors = Table("cursors", data, Column("name", Text, primary_key=True), _required("value", Text))

# What a channel keeps, and no session's key can seal.
channel_state = Table(
    "channel_state",
    data,
    Column("name_hash", Text, primary_key=True),
    _required("platform", Text),
    _required("changed_at", Double),
    Column("expires_at", Double),
    # A session. Its erasure clears this, and sets the next.
    Column("follows", Text),
    Column("orphaned_at", Double),
    _required("body", LargeBinary),
    _sparse("follows IS NOT NULL", "follows"),
    _sparse("orphaned_at IS NOT NULL", "orphaned_at"),
)

moved_chats = Table(
    "moved_chats",
    data,
    Column("chat_hash", Text, primary_key=True),
    _required("first_chat", LargeBinary),
    _required("at", Double),
)

lifetimes = Table(
    "lifetimes",
    data,
    Column("slot", Integer, primary_key=True, autoincrement=False),
    # JSON: the days in force for each kind of thing.
    _required("days", Text),
    _required("ran_at", Double),
    # Of a run that was held back: its days, its latest try, and how long a server has run so.
    Column("held_days", Text),
    Column("held_at", Double),
    Column("held_seconds", Double),
    CheckConstraint("slot = 1", name="one_record_of_lifetimes"),
)

counters = Table(
    "counters",
    data,
    Column("hour", BigInteger, primary_key=True, autoincrement=False),
    Column("name", Text, primary_key=True),
    _required("value", Double),
)

roles = Table(
    "roles",
    data,
    Column("name", Text, primary_key=True),
    _required("holder", Text),
    _required("until", Double),
)

OWNED = tuple(table for table in data.sorted_tables if table.foreign_keys)

key_installation = Table(
    "key_installation",
    keys,
    Column("slot", Integer, primary_key=True, autoincrement=False),
    _required("id", Text),
    # Keys the hashes. It is wrapped like a session's key, so hashes survive a rotation.
    _required("lookup_key", LargeBinary),
    CheckConstraint("slot = 1", name="one_key_installation"),
)

session_keys = Table(
    "session_keys",
    keys,
    Column("session_id", Text, primary_key=True),
    _required("sender_hash", Text),
    Column("wrapped", LargeBinary),
    Column("erased_at", Double),
    CheckConstraint("(wrapped IS NULL) <> (erased_at IS NULL)", name="key_or_tombstone"),
    Index(
        "one_key_a_sender",
        "sender_hash",
        unique=True,
        sqlite_where=text("erased_at IS NULL"),
        postgresql_where=text("erased_at IS NULL"),
    ),
    _sparse("erased_at IS NOT NULL", "erased_at"),
)

key_withdrawals = _withdrawals("key_withdrawals", keys)
