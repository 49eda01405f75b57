"""What a worker is handling, and what comes of it."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from channels.contract import Address, Reply
from gateway import platforms
from gateway.chat import notices
from gateway.chat.events import Approved, Queued, TaskDue
from gateway.memory.conversations import Conversation
from gateway.memory.rooms.reach import Reach
from gateway.text.translation import Translator
from sessionstore import sessions
from sessionstore.accounts.costs import Cost
from sessionstore.keys.keystore import KeyStore
from sessionstore.queue import inbox, leases
from sessionstore.queue.leases import Lease
from sessionstore.records import Session
from sessionstore.transaction import Transaction

Change = Callable[[Transaction], object]


@dataclass
class HeldLease:
    lease: Lease
    safe_until: float
    """By the monotonic clock. Until then no other worker can have taken the session."""
    poked: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when the session may have changed: an event arrived, or the lease was lost."""
    last_seq: int = 0
    sending: bool = False
    at_model: bool = False
    """Its worker is waiting for the model, or for its turn at it."""

    @property
    def safe(self) -> bool:
        return time.monotonic() < self.safe_until


class Postponed(Exception):
    """The session can do nothing until this time, so its lease is given back."""

    def __init__(self, until: float) -> None:
        self.until = until


@dataclass(frozen=True)
class Job:
    """One command or other event, or a run of messages that get one reply."""

    held: HeldLease
    items: Sequence[Queued]
    conversation: Conversation
    keys: KeyStore
    tr: Translator
    """In the language of the person who is answered."""

    @property
    def session(self) -> Session:
        return self.conversation.session

    @property
    def address(self) -> Address:
        return self.items[-1].event.address

    @property
    def reply_address(self) -> Address:
        return replace(self.address, language=self.tr.language)

    @property
    def task(self) -> TaskDue | None:
        return event if isinstance(event := self.items[0].event, TaskDue) else None

    @property
    def approved(self) -> Approved | None:
        return event if isinstance(event := self.items[0].event, Approved) else None

    @property
    def slash(self) -> str:
        return platforms.prefix(self.address.platform)

    @property
    def preview(self) -> str | None:
        """What an earlier attempt at the reply left on the screen."""
        return next((item.row.preview for item in self.items if item.row.preview), None)

    def check(self, tx: Transaction) -> Session:
        """Raises LeaseLost. Returns the session as it is now."""
        return leases.check(tx, self.held.lease)

    def set_profile(self, **fields: object) -> Change:
        return lambda tx: sessions.change_profile(tx, self.session.id, **fields)

    def note(self, tx: Transaction, /, **fields: object) -> None:
        """Keep something for the next attempt, should this one not finish."""
        self.check(tx)
        inbox.note(tx, self.items[0].row.ref, **fields)


@dataclass(frozen=True)
class Result:
    """What to say and what to change. `commit` stores both or neither, exactly once."""

    replies: Sequence[Reply] = ()
    changes: Sequence[Change] = ()
    costs: Sequence[Cost] = ()
    preview: str | None = None
    """The first reply takes its place."""
    reach: Reach = field(default_factory=Reach)
    """What of any room went into the replies."""
    warns: bool = False
    """One of the replies says that the person's budget is running out."""
    lacks_vectors: bool = True
    """It may store memories whose vectors are still to be made."""

    @property
    def error(self) -> str | None:
        return notices.error_in(self.replies)

    @classmethod
    def of(cls, reply: Reply | str, *changes: Change) -> Self:
        """A string is shown as it is."""
        return cls([notices.plain(reply) if isinstance(reply, str) else reply], changes)
