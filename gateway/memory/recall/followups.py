"""What a message follows on from, so that "and when was that?" has a subject.

The earlier texts always count, but a message with a subject of its own outweighs them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from gateway.memory.search.embedding import Vectors, unpack
from gateway.memory.search.passages import PASSAGE_BYTES, passages_of
from gateway.memory.search.records import Earlier
from gateway.memory.search.timeline import PAUSE_SECONDS
from sessionstore.memory import memories
from sessionstore.records import Role, Turn
from sessionstore.transaction import Transaction

# A follow-up takes up the reply more often than the message that drew it out.
_SHARES: dict[Role, float] = {"assistant": 1.0, "user": 0.6}


def last_exchange(said: Iterable[tuple[Role, str]]) -> list[Earlier]:
    """Of a conversation in order, the latest that each side said."""
    latest = {role: text for role, text in said if text.strip()}
    return [
        replace(earlier(text, _SHARES[role]), is_reply=role == "assistant")
        for role, text in latest.items()
    ]


def last_stored(tx: Transaction, turns: Sequence[Turn], model: str) -> list[Earlier]:
    """The same, with the vectors that are already made, so that a reply waits for no more."""
    latest = {t.role: t for t in turns if not t.notice and tx.now - t.at < PAUSE_SECONDS}
    stored = memories.vectors_of_turns(tx, [turn.ref for turn in latest.values()], model)
    first = {ref: unpack(packed)[0] for ref, packed in stored.items()}
    return [earlier(turn.text, _SHARES[role], first.get(turn.ref)) for role, turn in latest.items()]


def earlier(text: str, share: float = 1, vector: Vectors | None = None) -> Earlier:
    return Earlier(passages_of(text[: 2 * PASSAGE_BYTES])[0], share, vector)
