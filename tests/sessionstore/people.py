"""People for the store's tests, and short ways to give them rows."""

from sqlalchemy import func, select

from sessionstore import schema, sessions
from sessionstore.accounts import channel_state, costs, links, sign_ins
from sessionstore.accounts.usage import day_of
from sessionstore.memory import files, memories, turns, visibility
from sessionstore.memory.memories import Vectors
from sessionstore.memory.visibility import PRIVATE, Scope
from sessionstore.queue import import_requests, inbox, outbox
from sessionstore.records import (
    AccessRequest,
    ApiToken,
    Confirmation,
    Fact,
    FileInfo,
    FilePage,
    Imported,
    KeptFile,
    Reminder,
    RoomMember,
    RoomText,
    Summary,
    Trace,
    Turn,
)
from sessionstore.rooms import members, rooms
from sessionstore.tables import (
    ACCESS_REQUESTS,
    API_TOKENS,
    CONFIRMATIONS,
    FILE_PAGES,
    IMPORTS,
    REMINDERS,
    TRACES,
)
from sessionstore.transaction import DAY

ADA, BOB, ADA_ON_SLACK = "telegram:700100", "telegram:700200", "slack:T1:UADA"
PLATFORMS = ("telegram", "slack")


def join(tx, user):
    return sessions.ensure(tx, user).id


def memory(tx, kind, session_id, text, **fields):
    at = fields.get("at", tx.now)
    usual = {"conversation": "chat", "audience": PRIVATE, "at": at, "day": day_of(at)}
    if kind is Turn:
        usual["role"] = "user"
    return kind(session_id=session_id, text=text, **(usual | fields))


def keep(tx, kind, session_id, text, **fields):
    return memories.add(tx, [memory(tx, kind, session_id, text, **fields)])[0]


def attach(tx, session_id, word, conversation="chat", audience=PRIVATE):
    """A file of one page, whose name, text and bytes are `word`. Returns its pages."""
    place = {"conversation": conversation, "audience": audience, "at": tx.now}
    place["day"] = day_of(tx.now)
    place |= {"session_id": session_id, "handle": tx.keys.hash("file", word)}
    info = FileInfo(name=word, kind="PDF", media_type="", pages=1, text_bytes=len(word))
    page = FilePage(**place, text=word, name=word, number=1, count=1)
    files.add(tx, KeptFile(**place, turn=1, size=9, info=info), [page], word.encode())
    return FILE_PAGES.intact(tx, session_id)[-1:]


def say(tx, user, text, **fields):
    return keep(tx, Turn, join(tx, user), text, **fields)


def remind(tx, session_id, text, due_at, schedule=None):
    reminder = Reminder(
        session_id=session_id, text=text, due_at=due_at, schedule=schedule or {}, address={}
    )
    return REMINDERS.add(tx, reminder)


def grant(tx, session_id, label):
    token_hash = tx.keys.hash("token", session_id, label)
    return API_TOKENS.add(
        tx, ApiToken(session_id=session_id, token_hash=token_hash, label=label, created_at=tx.now)
    )


def enter(tx, session_id, chat="-100"):
    """Opt in to a room that listens, and return its id."""
    room = rooms.ensure(tx, rooms.id_of(tx, "telegram", chat), "telegram", chat).id
    rooms.change(tx, room, listening_since=tx.now, key=f"telegram:{chat}")
    audience = visibility.group(tx.keys, session_id, chat)
    members.admit(tx, RoomMember(session_id=session_id, room=room, audience=audience, since=tx.now))
    return room


def made_of(tx, room, authors, text, sort="reply", **fields):
    names = {"authors": " ".join(authors), "drew_on": room, "room": room, "audience": room}
    return keep(tx, RoomText, authors[0], text, sort=sort, **names | fields)


def fill(tx, user, word):
    """A row that holds `word` in every table that a session owns."""
    session_id = sessions.ensure(tx, user, name=word).id
    mine, detail, later = {"session_id": session_id}, {"text": word}, tx.now + DAY
    inbox.put(tx, session_id, detail)
    outbox.put(tx, session_id, [detail])
    for kind in (Turn, Fact, Summary):
        memories.add(tx, [memory(tx, kind, session_id, word)], [Vectors("model", word.encode())])
    attach(tx, session_id, word)
    made_of(tx, enter(tx, session_id), [session_id], word)
    IMPORTS.add(tx, Imported(**mine, at=tx.now, conversation=word, day="", fingerprints=(word,)))
    remind(tx, session_id, word, later)
    CONFIRMATIONS.add(
        tx, Confirmation(**mine, token=word, conversation=word, action=detail, expires_at=later)
    )
    links.offer(tx, session_id, f"{word} {user}", detail, DAY)
    grant(tx, session_id, word)
    import_requests.add(tx, session_id, {"file": word})
    sign_ins.put(tx, sign_ins.Slot(session_id, word, "tokens", f"{word} {user}"), word, DAY)
    channel_state.put(tx, "matrix", f"{word} {user}", word, 1, owner=session_id)
    asked = {"asked_at": tx.now, "expires_at": tx.now + 999 * DAY, "made_session": False}
    ACCESS_REQUESTS.add(tx, AccessRequest(**mine, address=detail, **asked))
    TRACES.add(tx, Trace(**mine, at=tx.now, expires_at=later, detail=detail))
    return session_id


def said(tx, user):
    """None for a user who is unknown."""
    session = sessions.find(tx, user)
    return session and [turn.text for turn in turns.readable(tx, Scope(session.id))]


def rows_of(tx, session_id):
    """How many rows the session has in each table where it has any."""
    owners = [schema.sessions.c.id, *(table.c.session_id for table in schema.OWNED)]
    counts = {
        owner.table.name: tx.run(select(func.count()).where(owner == session_id)).scalar()
        for owner in owners
    }
    return {name: count for name, count in counts.items() if count}


def dump(database, metadata):
    """Every row, to show that nothing changed."""
    with database.snapshot() as connection:
        return {
            table.name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for table in metadata.sorted_tables
        }


def spend(tx, user, tokens, *, work="chat", model="a model", room=None):
    """At a millionth of a dollar each. Nobody, where `user` is None."""
    cost = costs.Cost(work=work, model=model, input=tokens, nanodollars=tokens * 1000)
    costs.charge(tx, user and sessions.sender_hash(tx, user), [cost], room=room)
