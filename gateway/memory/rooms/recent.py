"""What a reply in a room sees without a search: its latest messages, notes and instructions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo

from gateway.memory.conversations import Conversation
from gateway.memory.files import OpenFile, opened
from gateway.memory.recall.excerpts import reference
from gateway.memory.rooms import notes
from gateway.memory.rooms.notes import Notes
from gateway.memory.rooms.reach import Reach
from gateway.model import prompts
from gateway.text.strings import both_ends, size
from sessionstore.memory import turns
from sessionstore.records import Ref, RoomText, Turn
from sessionstore.rooms import reading
from sessionstore.rooms.rooms import Room
from sessionstore.transaction import Transaction

_LONGEST_BYTES = 1500
_NOTES_BYTES = 6000
# A file stays in view for this many of the room's messages, and this long.
_FILES_AMONG = 5
_FILES_SECONDS = 3600


@dataclass(frozen=True)
class Recent:
    lines: Sequence[str] = ()
    whole: Sequence[Turn | RoomText] = ()
    """What is shown in full, which recall need not repeat."""
    notes: Notes = field(default_factory=Notes)
    more_notes: int = 0
    instructions: str = ""
    files: Sequence[OpenFile] = ()
    asker_last_wrote: float | None = None


@dataclass(frozen=True)
class Allowance:
    """What the asker's own window leaves."""

    turns: int
    bytes: int
    taken: Collection[Ref] = ()


def read(
    tx: Transaction, reach: Reach, room: Room, allowance: Allowance, asker: Conversation
) -> Recent:
    scope, most = reach.scope(room), allowance.turns + len(allowance.taken)
    latest: list[Turn | RoomText] = [
        *reading.turns(tx, scope, most),
        *reading.texts(tx, scope, "reply", most),
    ]
    latest = sorted((m for m in latest if m.ref not in allowance.taken), key=lambda said: said.at)
    shown: list[Turn | RoomText] = []
    lines: list[str] = []
    left = allowance.bytes
    for said in latest[::-1][: allowance.turns]:
        text = line(said, asker.zone, min(_LONGEST_BYTES, allowance.bytes // 2))
        if (left := left - size(text) - 1) < 0:
            break
        shown.insert(0, said)
        lines.insert(0, text)
    known = notes.current(tx, room)
    kept = Notes(_fitting(known.entries), known.lists)
    instructions = reading.texts(tx, scope, "instruction", 1)
    reach.cite([*shown, *kept.rows, *instructions])
    fresh = [s for s in shown[-_FILES_AMONG:] if tx.now - s.at < _FILES_SECONDS]
    handles = [handle for said in fresh if isinstance(said, Turn) for handle in said.files]
    return Recent(
        lines,
        [*(said for said in shown if size(said.text) <= _LONGEST_BYTES), *kept.rows],
        kept,
        len(known.entries) - len(kept.entries),
        "".join(each.text for each in instructions),
        [opened(tx, file) for file in reading.files(tx, scope, handles)] if handles else (),
        turns.last_said(tx, asker.scope),
    )


def line(said: Turn | RoomText, zone: tzinfo, limit: int) -> str:
    notes = [f"{datetime.fromtimestamp(said.at, zone):%a %Y-%m-%d %H:%M}"]
    if said.thread:
        notes.append(f"thread {said.thread[-6:]}")
    if isinstance(said, Turn):
        notes += ["forwarded"] * (not said.own)
        notes += [f"with file {handle}" for handle in said.files]
        notes += filter(None, [said.link])
    else:
        notes.append("your own reply")
    who = said.speaker if isinstance(said, Turn) else f"To {said.speaker}"
    text = both_ends(said.text, limit, prompts.SHORTENED.format(reference=reference(said)))
    # Further lines are indented, so that none can pass for another member's.
    return f"[{'; '.join(notes)}] {who}: " + "\n  ".join(text.splitlines())


def _fitting(known: Sequence[RoomText]) -> list[RoomText]:
    """The newest open ones first."""
    kept, left = [], _NOTES_BYTES
    for note in sorted(known, key=lambda note: (bool(note.done_at), -note.number)):
        if (left := left - size(note.text) - size(note.speaker)) < 0:
            break
        kept.append(note)
    return kept
