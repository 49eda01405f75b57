"""Admission: the step between a platform's event and the inbox.

Access, size and flood are settled before a session or a key is made, so a stranger leaves nothing
behind. `accept` returns only after the commit, and the channel acknowledges only after that.
"""

import math
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import structlog

from channels.contract import (
    Address,
    Deletion,
    Edit,
    Inbound,
    Message,
    Moved,
    Overheard,
    Pace,
    Presence,
    Press,
    Reply,
)
from channels.phrases import phrase
from channels.state import Checkpoint
from gateway.chat import confirmations, events, follow_ups, notices, strangers
from gateway.chat.commands.catalogue import PRIVACY_VERBS
from gateway.chat.delivery import Sender
from gateway.chat.rooms import hearing, wording
from gateway.memory.rooms.reach import room_at, room_id_at
from gateway.people import invitations, languages
from gateway.people.access import is_allowed, standing_at
from gateway.runtime.channel_state import as_channel_error, checkpointing
from gateway.runtime.coordination import Coordination
from gateway.runtime.telemetry import Telemetry
from gateway.settings import Settings
from gateway.text.redaction import redact
from gateway.text.strings import MAX_MESSAGE_BYTES, clean, size
from sessionstore import sessions
from sessionstore.accounts import access, chats
from sessionstore.erasure import erase
from sessionstore.errors import Erased, MissingKey, StoreUnavailable
from sessionstore.queue import inbox
from sessionstore.rooms import rooms, withdrawals
from sessionstore.store import Store
from sessionstore.transaction import DAY, Transaction

log = structlog.get_logger()

_EXTRA_COMMANDS = 20
# People write to each other much faster than to a bot, and hearing costs no model call.
_HEARD_FOR_EACH_ASKED = 6


@dataclass(frozen=True)
class _Arrival:
    event: Inbound
    secrets: tuple[str, ...] = ()
    flooding: bool = False


@dataclass(frozen=True)
class _Verdict:
    outcome: str
    session_id: str | None = None
    notice: Reply | None = None
    language: str | None = None


class Intake:
    def __init__(
        self,
        store: Store,
        sender: Sender,
        coordination: Coordination,
        telemetry: Telemetry,
        settings: Settings,
        wake: Callable[[str], None],
        on_heard: Callable[[str], None],
    ) -> None:
        self._store = store
        self._sender = sender
        self._coordination = coordination
        self._telemetry = telemetry
        self._settings = settings
        self._wake = wake
        self._on_heard = on_heard

    async def accept(
        self, arrivals: Sequence[Inbound], checkpoint: Checkpoint | None = None
    ) -> None:
        # What follows a group's move can be sorted only once that is stored.
        moves = [place for place, event in enumerate(arrivals[:-1], 1) if isinstance(event, Moved)]
        for start, end in pairwise([0, *moves, len(arrivals)]):
            await self._accept(arrivals[start:end], checkpoint if end == len(arrivals) else None)

    async def is_approved(self, address: Address) -> bool:
        with as_channel_error():
            return self._is_allowed(*await self._store.read(self._identify, address))

    async def _accept(self, arrivals: Sequence[Inbound], checkpoint: Checkpoint | None) -> None:
        arrivals = [each for event in arrivals if (each := await self._sort(event))]
        if not (arrivals or checkpoint):
            return
        prepared = [
            _Arrival(*_redacted(event))
            if await self._within_rate(event)
            else _Arrival(event, flooding=True)
            for event in arrivals
        ]
        try:
            verdicts = await self._store_all(prepared, checkpoint)
        except StoreUnavailable as error:
            log.error("intake_failed", cause=str(error))
            for event in arrivals:
                if isinstance(event, Message):
                    await self._tell_once(event, _Verdict("unstored", None, notices.CANNOT_STORE))
            raise
        for event, verdict in zip(arrivals, verdicts, strict=True):
            self._telemetry.event(event.address.platform, verdict.outcome)
            if verdict.session_id and verdict.outcome == "heard":
                self._on_heard(verdict.session_id)
            elif verdict.session_id:
                self._wake(verdict.session_id)
                self._coordination.announce(verdict.session_id)
            await self._tell_once(event, verdict)

    async def _sort(self, event: Inbound) -> Inbound | None:
        """Talk that is neither for the bot nor in a room costs no write, and none of any rate."""
        if isinstance(event, Press):
            return hearing.as_command(event) or event
        if isinstance(event, Overheard):
            return event if await self._store.read_inline(_may_be_heard, event) else None
        if not (isinstance(event, Message | Edit | Deletion) and event.unprompted):
            return event

        def look(tx: Transaction) -> bool:
            address, _ = self._identify(tx, event.address)
            return follow_ups.is_meant(tx, event, address, self._settings)

        return event if await self._store.read(look) else await self._sort(Overheard(event))

    async def _store_all(
        self, arrivals: Sequence[_Arrival], checkpoint: Checkpoint | None
    ) -> list[_Verdict]:
        def admit_all(tx: Transaction) -> list[_Verdict]:
            with checkpointing(tx, checkpoint):
                if len(arrivals) > 1 and tx.connection.dialect.name == "postgresql":
                    _lock_in_order(tx, [arrival.event.address for arrival in arrivals])
                return [_with_language(tx, each.event, self._admit(tx, each)) for each in arrivals]

        try:
            return await self._store.write(admit_all)
        except Erased:
            # The sender is being erased right now. Once that is through, they start afresh.
            await erase.reconcile(self._store)
            return await self._store.write(admit_all)

    def _admit(self, tx: Transaction, arrival: _Arrival) -> _Verdict:
        event = arrival.event
        if isinstance(event, Moved):
            return _follow_move(tx, event)
        address, standing = self._identify(tx, event.address)
        if isinstance(event, Overheard):
            if arrival.flooding:
                return _Verdict("flood")
            said = replace(event.event, address=address)
            allowed = self._is_allowed(address, standing)
            return _Verdict(*hearing.overhear(tx, said, standing, self._settings, allowed=allowed))
        event = replace(event, address=address) if address is not event.address else event
        if isinstance(event, Presence):
            return self._note_presence(tx, event, standing)
        if not address.private and _verb(event) == "optout" and not inbox.was_seen(tx, event.id):
            # It needs no approval, and no limit holds it up.
            withdrawals.opt_out(tx, room_id_at(tx, address), address.user)
            if not standing.session_id:
                inbox.first_sight(tx, event.id)
                return _Verdict("opted_out", notice=notices.plain(wording.OPTED_OUT))
        if isinstance(event, Press) and event.value == strangers.ASK:
            return self._ask_to_join(tx, event, standing)
        if self._redeems_invitation(tx, event, standing):
            standing = standing_at(tx, address, self._settings)
        if turned_away := self._turn_away(tx, event, standing):
            return turned_away
        if not inbox.first_sight(tx, event.id):
            return _Verdict("duplicate")
        if standing.erased_at and _sent_before(event, standing.erased_at):
            return _Verdict("erased")
        if arrival.flooding:
            # Slack also reports edits of messages that were never meant for the bot.
            return _Verdict("flood", notice=None if isinstance(event, Edit) else notices.TOO_FAST)
        if isinstance(event, Message | Edit) and size(event.text) > MAX_MESSAGE_BYTES:
            return _Verdict("too_long", notice=notices.TOO_LONG)
        name = clean(event.name) if isinstance(event, Message) else ""
        session_id = standing.session_id or sessions.ensure(tx, event.address.user, name).id
        try:
            tx.keys.seal(session_id)
        except MissingKey:
            return _Verdict("key_missing", notice=notices.KEY_MISSING)
        if isinstance(event, Message) and self._is_allowed(address, standing):
            hearing.note_consent(
                tx, event, replace(standing, session_id=session_id), self._settings
            )
        # Deleting some message in some thread is no use of the bot.
        active = not (isinstance(event, Deletion) and event.unprompted)
        inbox.put(tx, session_id, events.encode(event), activity=active, redacted=arrival.secrets)
        return _Verdict("accepted", session_id)

    def _ask_to_join(self, tx: Transaction, press: Press, standing: access.Standing) -> _Verdict:
        if self._is_allowed(press.address, standing):
            return _Verdict(
                "let_in", notice=notices.plain(phrase("You're in already: just write to me."))
            )
        if isinstance(asked := strangers.ask(tx, press, standing), Reply):
            return _Verdict("not_asked", notice=asked)
        # Their worker finds their name, and passes the request on.
        inbox.put(tx, asked, events.encode(press))
        return _Verdict("asked", asked)

    def _redeems_invitation(
        self, tx: Transaction, event: Inbound, standing: access.Standing
    ) -> bool:
        """It lifts no block, and is not used up by somebody who needs none."""
        if not isinstance(event, Message) or event.anonymous or standing.allowed is False:
            return False
        code = strangers.invitation_in(event)
        if not code or self._is_allowed(event.address, standing):
            return False
        return invitations.redeem(tx, event.address.user, code)

    def _note_presence(
        self, tx: Transaction, event: Presence, standing: access.Standing
    ) -> _Verdict:
        approved = self._is_allowed(event.address, standing)
        if not (approved or room_at(tx, event.address)):
            return _Verdict("ignored")
        if not inbox.first_sight(tx, event.id):
            return _Verdict("duplicate")
        hearing.note_presence(tx, event, approved=approved)
        return _Verdict(event.change)

    def _is_allowed(self, address: Address, standing: access.Standing) -> bool:
        return is_allowed(address.user, standing.allowed, self._settings)

    def _identify(self, tx: Transaction, address: Address) -> tuple[Address, access.Standing]:
        """Somebody who is known only by another of their keys goes on under that one."""
        address = _with_first_chat(tx, address)
        standing, other = standing_at(tx, address, self._settings), address.other_user
        if other and not standing.session_id:
            before, now = access.standing(tx, other), access.standing(tx, address.user)
            decided = before.allowed is not None or other in self._settings.allow
            if before.session_id or (decided and now.allowed is None):
                address = replace(address, user=other, other_user=None)
                return address, standing_at(tx, address, self._settings)
        return address, standing

    def _turn_away(
        self, tx: Transaction, event: Inbound, standing: access.Standing
    ) -> _Verdict | None:
        allowed = self._is_allowed(event.address, standing)
        if isinstance(event, Edit) and not allowed:
            return _Verdict("ignored")
        if not isinstance(event, Message):
            # Edits, deletions and presses only ever bear on what is already kept.
            meant = not isinstance(event, Press) or self._may_press(tx, event)
            return None if standing.session_id and meant else _Verdict("ignored")
        if event.anonymous:
            return _Verdict("anonymous", notice=notices.ANONYMOUS)
        if allowed and (standing.session_id or not event.unprompted):
            return None
        if standing.session_id and _verb(event) in PRIVACY_VERBS:
            return None
        if event.unprompted:
            return _Verdict("ignored")
        if standing.allowed is False:
            return _Verdict("blocked", notice=notices.BLOCKED)
        invited = strangers.invitation_in(event) is not None
        refusal = strangers.not_approved(event.address.user, bad_invitation=invited)
        return _Verdict("bad_invitation" if invited else "not_approved", notice=refusal)

    def _may_press(self, tx: Transaction, press: Press) -> bool:
        if strangers.is_decision(press):
            return press.address.user in self._settings.operator
        return confirmations.meant_for(press, tx.keys)

    async def _within_rate(self, event: Inbound) -> bool:
        per_minute, overheard = self._settings.user_rate_per_minute, isinstance(event, Overheard)
        event = event.event if isinstance(event, Overheard) else event
        if (
            not per_minute
            or not isinstance(event, Message | Edit)
            or event.address.platform == "terminal"
        ):
            return True
        # Commands count apart, so that /stop and /forgetme work for somebody over the limit.
        if isinstance(event, Edit):
            limit = Pace(f"edits {event.address.user}", per_minute + _EXTRA_COMMANDS, 60)
        elif overheard:
            limit = Pace(f"heard {event.address.user}", per_minute * _HEARD_FOR_EACH_ASKED, 60)
        elif events.command_in(event):
            limit = Pace(f"commands {event.address.user}", per_minute + _EXTRA_COMMANDS, 60)
        else:
            limit = Pace(f"messages {event.address.user}", per_minute, 60)
        # However old a backlog is, it was no flood.
        now = self._store.clock()
        at = (
            event.sent_at
            if 0 < event.sent_at < now - DAY
            else events.believed_time(event.sent_at, now)
        )
        return await self._coordination.admit(limit, event.id, at)

    async def _tell_once(self, event: Inbound, verdict: _Verdict) -> None:
        if verdict.notice:
            limit = Pace(f"{verdict.outcome} {event.address.user}", 1, 60)
            # Each oversize message was new, or it would be a duplicate, so each gets its notice.
            if verdict.outcome == "too_long" or await self._coordination.admit(
                limit, secrets.token_hex(8), self._store.clock()
            ):
                language = verdict.language or event.address.language
                self._sender.notify(replace(event.address, language=language), verdict.notice)


def _with_language(tx: Transaction, event: Inbound, verdict: _Verdict) -> _Verdict:
    if not verdict.notice:
        return verdict
    return replace(verdict, language=languages.known_at(tx, event.address))


def _lock_in_order(tx: Transaction, addresses: Sequence[Address]) -> None:
    """Event by event, a batch would hold a room while it waits for the next sender's session."""
    sessions.lock_people(tx, (address.user for address in addresses))
    groups = {(each.platform, each.chat): each for each in addresses if not each.private}
    for room in sorted({room_id_at(tx, _with_first_chat(tx, each)) for each in groups.values()}):
        rooms.find(tx, room, lock=True)


def _may_be_heard(tx: Transaction, overheard: Overheard) -> bool:
    """What was heard earlier is still corrected after listening has ended."""
    room = room_at(tx, _with_first_chat(tx, overheard.address))
    is_new = isinstance(overheard.event, Message)
    return room is not None and (room.listening if is_new else room.last_seq > 0)


def _with_first_chat(tx: Transaction, address: Address) -> Address:
    first = None if address.private else chats.first_id(tx, address.platform, address.chat)
    return replace(address, first_chat=first) if first else address


def _follow_move(tx: Transaction, event: Moved) -> _Verdict:
    chats.move(tx, event.address.platform, event.former_chat, event.address.chat)
    if room := room_at(tx, _with_first_chat(tx, event.address)):
        chat = event.address.chat
        rooms.change(tx, room.id, chat=chat, key=room.key.removesuffix(room.chat) + chat)
    return _Verdict("moved")


def _verb(event: Inbound) -> str | None:
    command = events.command_in(event)
    return command.verb if command else None


def _redacted(event: Inbound) -> tuple[Inbound, tuple[str, ...]]:
    """Before the first write, since a database's log outlives its rows."""
    if isinstance(event, Overheard):
        said = event.event
        if isinstance(said, Message):
            # Whoever is quoted may not have agreed to be heard.
            said = replace(said, quote=None)
        if isinstance(said, Message | Edit) and size(said.text) <= MAX_MESSAGE_BYTES:
            said = replace(said, text=redact(clean(said.text)).text)
        return Overheard(said), ()
    if not isinstance(event, Message | Edit) or size(event.text) > MAX_MESSAGE_BYTES:
        return event, ()
    if isinstance(event, Message) and event.quote:
        event = replace(event, quote=replace(event.quote, text=redact(event.quote.text).text))
    safe, command = redact(event.text), events.command_in(event)
    # These two are stored as they came, and wiped from the log once handled: a number that is to
    # be found and forgotten, and a secret that may go on in the rest of a split paste.
    split = isinstance(event, Message) and event.expects_more and "[redacted" in safe.text[-60:]
    if split or (command and command.verb == "forget"):
        return event, ()
    return replace(event, text=safe.text), safe.kinds


def _sent_before(event: Inbound, moment: float) -> bool:
    # Telegram gives whole seconds, and a message of the erasure's own second may be a new one.
    return event.sent_at < (math.floor(moment) if event.sent_at % 1 == 0 else moment)
