"""Everything that is kept about a person, as one JSON object that `chatkeep import` reads back."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic_core import to_json
from sqlalchemy import select

from gateway.memory import summaries
from gateway.memory.passing import last_day
from gateway.text.days import iso
from gateway.text.strings import size
from sessionstore import schema, sessions, tables
from sessionstore.accounts import access, costs, usage
from sessionstore.memory import facts, files, turns
from sessionstore.memory.visibility import INCOGNITO, PRIVATE, Scope
from sessionstore.records import Fact, Json, KeptFile, Ref, Session, Turn
from sessionstore.rooms import rooms, texts
from sessionstore.tables import SealedTable
from sessionstore.transaction import Transaction

FORMAT = "chatkeep-export-1"

_Section = Callable[[Transaction, Sequence[Session]], list[Json]]


def of(tx: Transaction, session: Session) -> Json:
    """It covers the accounts that are linked with this one."""
    others = [other for other in sessions.linked(tx, session.id) if other.id != session.id]
    return {
        "format": FORMAT,
        "exported_at": iso(tx.now),
        "user": _account(tx, session),
        "linked_accounts": [_account(tx, other) for other in others],
        **{name: section(tx, [session, *others]) for name, section in SECTIONS.items()},
    }


def in_parts(exported: Json, limit: int) -> list[str]:
    """As JSON texts of at most about `limit` bytes. Each is an export, with some of the entries."""
    parts: list[Json] = []
    room = 0
    for entries in _inseparable(exported):
        # An entry is indented further within its part.
        length = sum(size(_as_text([[entry]])) for _, entry in entries)
        if not parts or length > room:
            parts.append(exported | {section: [] for section in SECTIONS})
            room = limit - size(_as_text(parts[-1]))
        for name, entry in entries:
            parts[-1][name].append(entry)
        room -= length
    if len(parts) < 2:
        return [_as_text(exported)]
    return [_as_text(part | {"part": [n, len(parts)]}) for n, part in enumerate(parts, start=1)]


def _inseparable(exported: Json) -> Iterator[list[tuple[str, Json]]]:
    """Each entry with its section. A file stays with its pages, so a part can be imported alone."""
    pages: dict[str, list[tuple[str, Json]]] = {}
    for page in exported["file_pages"]:
        pages.setdefault(page["file"], []).append(("file_pages", page))
    for name in SECTIONS:
        for entry in exported[name] if name != "file_pages" else ():
            yield [(name, entry), *(pages.get(entry["id"], ()) if name == "files" else ())]


def _as_text(value: object) -> str:
    return to_json(value, indent=1).decode()


def _account(tx: Transaction, session: Session) -> Json:
    profile = session.profile
    requested_at = session.erasure_requested_at
    return {
        "key": profile.user,
        "text": profile.user,
        "name": profile.name,
        "timezone": profile.timezone or profile.platform_timezone,
        "language": profile.language,
        "platform_language": profile.platform_language,
        "history": profile.history,
        "incognito": profile.incognito,
        "allowed_by_admin": access.standing(tx, profile.user).allowed,
        "created_at": iso(session.created_at),
        "active_at": iso(session.active_at),
        "erasure_requested_at": requested_at and iso(requested_at),
    }


def _turn(turn: Turn) -> Json:
    links = {
        "summary": turn.shared_summary,
        "files": list(turn.files),
        "files_in_view": list(turn.in_view or ()),
        "files_cited": list(turn.cited),
    }
    return {
        "id": _id(turn.ref),
        "conversation": turn.conversation,
        "private": turn.audience in (PRIVATE, INCOGNITO),
        "role": turn.role,
        "speaker": turn.speaker,
        "text": turn.text,
        "time": iso(turn.at),
        "source_id": turn.source_id,
        "own": turn.own,
        "notice": turn.notice,
        **({"event": turn.event, "tags": list(turn.tags)} if turn.event else {}),
        **{name: value for name, value in links.items() if value},
        **({"written": len(turn.own_words)} if turn.own_words != turn.text else {}),
    }


def _fact(fact: Fact) -> Json:
    return {
        "id": _id(fact.ref),
        "conversation": fact.conversation,
        "text": fact.text,
        "time": iso(fact.at),
        "private": fact.audience == PRIVATE,
        "category": fact.category,
        "importance": fact.importance,
        "slot": fact.slot,
        "happened_on": fact.happened_on,
        "until": last_day(fact) or None,
        "summary": fact.shared_summary or None,
        "superseded": fact.superseded_at and iso(fact.superseded_at),
        "sources": [_id(ref) for ref in fact.sources],
        "related": [_id(ref) for ref in fact.related],
    }


def _incognito_turns(tx: Transaction, accounts: Sequence[Session]) -> list[Json]:
    return [_turn(t) for a in accounts for t in turns.readable(tx, Scope(a.id, INCOGNITO))]


def _kept_files(tx: Transaction, accounts: Sequence[Session]) -> list[KeptFile]:
    scopes = Scope(accounts[0].id), Scope(accounts[0].id, INCOGNITO)
    return [file for scope in scopes for file in files.readable(tx, scope)]


def _files(tx: Transaction, accounts: Sequence[Session]) -> list[Json]:
    return [
        {
            "id": file.handle,
            "text": file.info.name,
            "kind": file.info.kind,
            "description": file.info.description,
            "time": iso(file.at),
            "turn": _id(Ref(file.session_id, file.turn)),
            "pages": file.info.pages,
            "outline": [{"page": page, "text": text} for page, text in file.info.outline],
            "note": file.info.note,
            "media_type": file.info.media_type,
            "base64": b64encode(files.data(tx, file) or b"").decode(),
        }
        for file in _kept_files(tx, accounts)
    ]


def _file_pages(tx: Transaction, accounts: Sequence[Session]) -> list[Json]:
    return [
        {"file": file.handle, "page": page.number, "text": page.text}
        for file in _kept_files(tx, accounts)
        for page in files.pages(tx, file)
    ]


def _room_members(tx: Transaction, accounts: Sequence[Session]) -> list[Json]:
    return [
        {"text": _room_key(tx, member.room), "time": iso(member.since), "presumed": member.presumed}
        for account in accounts
        for member in tables.ROOM_MEMBERS.intact(tx, account.id)
    ]


def _room_texts(tx: Transaction, accounts: Sequence[Session]) -> list[Json]:
    """Only those that hold nobody else's words."""
    ids, text = {account.id for account in accounts}, tables.ROOM_TEXTS.c
    return [
        {
            "kind": each.sort,
            "text": each.text,
            "time": iso(each.at),
            "rooms": [_room_key(tx, room) for room in each.drew_on.split()],
            **({"done": bool(each.done_at)} if each.sort == "note" else {}),
        }
        for each in texts.where(tx, text.session_id.in_(ids))
        if ids.issuperset(each.authors.split()) and not each.quoted_at
    ]


def _room_key(tx: Transaction, room_id: str) -> str:
    room = rooms.find(tx, room_id)
    return room.key if room else ""


def _usage(tx: Transaction, accounts: Sequence[Session]) -> list[Json]:
    theirs = schema.usage.c.sender_hash.in_([account.sender_hash for account in accounts])
    rows = tx.run(select(schema.usage).where(theirs).order_by(schema.usage.c.day))
    return [{"day": r.day, "text": f"{r.chat} chat and {r.background} upkeep tokens"} for r in rows]


def _costs(tx: Transaction, accounts: Sequence[Session]) -> list[Json]:
    cost = schema.costs.c
    theirs = cost.sender_hash.in_([account.sender_hash for account in accounts])
    return [
        {
            "day": row.day,
            "text": f"{row.work}, by {row.model}",
            "tokens": {kind: getattr(row, kind) for kind in costs.KINDS},
            "searches": row.searches,
            "usd": row.nanodollars / usage.DOLLAR if row.priced else None,
        }
        for row in tx.run(select(schema.costs).where(theirs).order_by(cost.day, cost.work))
    ]


def _rows(table: SealedTable[Any], item: Callable[[Any], Json]) -> _Section:
    return lambda tx, accounts: [item(row) for a in accounts for row in table.intact(tx, a.id)]


def _text_of(part: object) -> str:
    return str(part.get("text", "")) if isinstance(part, dict) else ""


def _id(ref: Ref) -> str:
    return f"{ref.session_id[:8]}-{ref.seq}"


SECTIONS: dict[str, _Section] = {
    "turns": lambda tx, accounts: [_turn(t) for t in turns.readable(tx, Scope(accounts[0].id))],
    "facts": lambda tx, accounts: [
        _fact(fact) for fact in facts.readable(tx, Scope(accounts[0].id), past=True)
    ],
    "summaries": lambda tx, accounts: [
        {"id": _id(page.summary.ref), **page.as_json()}
        for page in summaries.pages(tx, Scope(accounts[0].id))[::-1]
    ],
    "period_summaries": lambda tx, accounts: [
        page.as_json() for page in summaries.period_pages(tx, Scope(accounts[0].id))[::-1]
    ],
    "incognito_turns": _incognito_turns,
    "reminders": _rows(
        tables.REMINDERS, lambda r: {"text": r.text, "due_at": iso(r.due_at), **r.schedule}
    ),
    "inbox": _rows(
        tables.INBOX,
        lambda r: {"text": r.event.get("text", ""), "time": iso(r.received_at), "event": r.event},
    ),
    "outbox": _rows(
        tables.OUTBOX,
        lambda r: {"text": _text_of(r.delivery.get("part")), "time": iso(r.created_at)},
    ),
    "confirmations": _rows(
        tables.CONFIRMATIONS,
        lambda r: {"text": f"A question about: {r.action['do']}", "expires_at": iso(r.expires_at)},
    ),
    "access_requests": _rows(
        tables.ACCESS_REQUESTS,
        lambda r: {
            "text": "A request to be let in",
            "time": iso(r.asked_at),
            "declined": r.declined,
        },
    ),
    "link_codes": _rows(
        tables.LINK_CODES, lambda r: {"text": "A link code", "expires_at": iso(r.expires_at)}
    ),
    "api_tokens": _rows(tables.API_TOKENS, lambda r: {"text": r.label, "time": iso(r.created_at)}),
    "sign_ins": _rows(
        tables.SIGN_INS, lambda r: {"text": r.server, "kind": r.kind, "time": iso(r.created_at)}
    ),
    "channel_secrets": _rows(
        tables.CHANNEL_SECRETS,
        lambda r: {"text": "A key or an address of a private chat", "time": iso(r.changed_at)},
    ),
    "imports": _rows(
        tables.IMPORTS, lambda r: {"text": f"{len(r.fingerprints)} turns imported", "day": r.day}
    ),
    "import_requests": _rows(
        tables.IMPORT_REQUESTS,
        lambda r: {"text": "An import under way", "time": iso(r.asked_at), **r.order},
    ),
    "traces": _rows(
        tables.TRACES, lambda r: {"text": "How a reply was made", "time": iso(r.at), **r.detail}
    ),
    "usage": _usage,
    "costs": _costs,
    "room_members": _room_members,
    "room_texts": _room_texts,
    "files": _files,
    "file_pages": _file_pages,
}
"""Named for the tables that they come from. A test fails for an owned table that has none."""
