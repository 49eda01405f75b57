"""Sending stored replies: in order, at least once, and within the platforms' limits.

Not every platform has an idempotent send. So each success is recorded at once, and a part whose
fate is unknown is sent again only as a possible repeat, a bounded number of times.
"""

import asyncio
import math
import random
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import structlog
from pydantic import TypeAdapter, ValidationError

from channels.contract import (
    Address,
    Channel,
    ChannelError,
    CountsEvents,
    Delivery,
    KnowsContext,
    MaybeSent,
    Pace,
    Rejected,
    Reply,
    RetryLater,
)
from channels.reception import cause_of
from gateway.chat import drawn, undelivered
from gateway.chat.job import HeldLease, Postponed
from gateway.people import languages
from gateway.runtime.coordination import Coordination
from gateway.runtime.logs import fault
from gateway.runtime.tasks import Tasks
from gateway.runtime.telemetry import Telemetry
from gateway.settings import Settings
from sessionstore.errors import LeaseLost, Stale
from sessionstore.queue import leases
from sessionstore.records import Json, Outgoing
from sessionstore.store import Store
from sessionstore.tables import OUTBOX
from sessionstore.transaction import Transaction

log = structlog.get_logger()

MAX_REPEATS = 3
_SHORT_WAIT_SECONDS = 2
# No longer wait is stored. Where a platform asks for more, the coordination keeps the rest of it.
_LONGEST_WAIT_SECONDS = 60
# Calls that left a second apart can arrive less than a second apart.
_JITTER_MARGIN = 1.05
_SPARE_SHARE = 0.5
_NOTICE_ATTEMPTS = 5
_NOTICES_AT_ONCE = 1000

_deliveries = TypeAdapter(Delivery)


@dataclass(frozen=True)
class _Attempt:
    outcome: str
    cause: str = ""
    again: Outgoing | None = None
    """The row as it must be tried again, unless it is done with."""


class Sender:
    def __init__(
        self,
        store: Store,
        channels: Mapping[str, Channel],
        coordination: Coordination,
        telemetry: Telemetry,
        settings: Settings,
    ) -> None:
        self._store = store
        self.channels = channels
        self._coordination = coordination
        self._telemetry = telemetry
        self._settings = settings
        self.counting = {
            name: channel for name, channel in channels.items() if isinstance(channel, CountsEvents)
        }
        self.notices = Tasks()

    def render(self, address: Address, replies: Sequence[Reply], preview: str | None) -> list[Json]:
        """The outbox rows of replies. The first part takes the preview's place."""
        parts = self._parts(address, replies, preview)
        return [_deliveries.dump_python(part, mode="json") for part in parts]

    async def deliver(self, held: HeldLease, unsent: Sequence[Outgoing]) -> None:
        """Raises Postponed where the wait would be long."""
        for row in unsent:
            # A time further off than that was written by a clock that ran fast.
            if 0 < row.not_before - self._store.clock() <= _LONGEST_WAIT_SECONDS:
                raise Postponed(row.not_before)
            if not (delivery := await self._unpack(held, row)):
                await self._drop_damaged(held, row)
                continue
            waited = await self._take_turn(delivery)
            if waited or not held.safe:
                await self._store.read_inline(leases.check, held.lease)
                await self._stored(held, row)
            held.sending = True
            attempt = await self._attempt(row, delivery)
            again = attempt.again
            if not await self._store.write_retrying(_settle, row, attempt) and not again:
                raise LeaseLost(row.session_id)
            held.sending = False
            if again:
                raise Postponed(again.not_before)

    async def spare(self, address: Address) -> bool:
        """Take allowance for a call that can be skipped, unless replies may need it."""
        return not await self._take(address, share=_SPARE_SHARE)

    async def obey(self, address: Address, error: RetryLater) -> None:
        if error.seconds and error.chat_wide:
            await self._coordination.block(_chat(address), error.seconds)

    def notify(self, address: Address, reply: Reply) -> None:
        """Say something that has no outbox to wait in, with no promise that it arrives."""
        if len(self.notices) < _NOTICES_AT_ONCE:
            self.notices.start(self._tell(address, reply))

    async def send_once(self, address: Address, reply: Reply) -> None:
        """For a caller that keeps its own record. Raises ChannelError, or Postponed."""
        for delivery in self._parts(address, [reply]):
            await self._take_turn(delivery)
            await self.channels[address.platform].send(delivery)

    async def _tell(self, address: Address, reply: Reply) -> None:
        channel = self.channels[address.platform]
        if not address.language and isinstance(channel, KnowsContext):
            with suppress(ChannelError):
                address = replace(address, language=(await channel.profile(address.user)).language)
        (delivery, *_) = self._parts(address, [reply])
        for attempt in range(_NOTICE_ATTEMPTS):
            await self._take_turn(delivery, patience=math.inf)
            try:
                await channel.send(delivery)
                return
            except RetryLater as error:
                await self.obey(address, error)
                await asyncio.sleep(error.seconds or self._pause(attempt))
            except (Rejected, MaybeSent):
                return

    def _parts(
        self, address: Address, replies: Sequence[Reply], preview: str | None = None
    ) -> list[Delivery]:
        # By the real clock, since a channel looks for the message among the platform's own times.
        now, deliveries = time.time(), []
        tr = languages.translator(address.platform, self._settings, address.language)
        for reply in map(tr.reply, replies):
            for part in self.channels[address.platform].render(reply):
                deliveries.append(Delivery(secrets.token_hex(8), address, part, now, preview))
                # Only the first part points at the question.
                address = replace(address, question=None) if address.question else address
                preview = None
        return deliveries

    async def _stored(self, held: HeldLease, row: Outgoing) -> Json:
        """Raises Stale where the reply has had to be withdrawn."""
        if not row.drawn:
            return row.delivery
        if delivery := await self._store.read_inline(drawn.delivery_of, row):
            return delivery
        await self._store.write_retrying(drawn.withdraw, held.lease, row)
        raise Stale("the reply drew on words that were taken back")

    async def _unpack(self, held: HeldLease, row: Outgoing) -> Delivery | None:
        try:
            delivery = _deliveries.validate_python(await self._stored(held, row))
        except ValidationError:
            return None
        known = delivery.address.platform in self.channels
        return replace(delivery, maybe_sent=row.maybe_sent) if known else None

    async def _drop_damaged(self, held: HeldLease, row: Outgoing) -> None:
        session = await self._store.read_inline(leases.check, held.lease)
        await self._store.write_retrying(_settle, row, _Attempt("damaged", "its row was damaged"))
        log.error("send_damaged", platform=session.platform, session=session.id, seq=row.seq)
        self._telemetry.send(session.platform, "damaged")

    async def _attempt(self, row: Outgoing, delivery: Delivery) -> _Attempt:
        platform = delivery.address.platform
        channel = self.channels[platform]
        pause, cause = self._pause(row.failures), ""
        try:
            with undelivered.noting(self._telemetry.evidence, delivery.address):
                await channel.send(delivery)
        except RetryLater as error:
            await self.obey(delivery.address, error)
            outcome, cause, pause = "delayed", str(error), error.seconds or pause
            log.warning("send_delayed", platform=platform, cause=str(error))
        except Rejected as error:
            outcome, cause = "rejected", str(error)
            log.warning("send_rejected", platform=platform, cause=str(error))
        except Exception as error:  # Whatever else went wrong, the outcome is unknown.
            repeats_harm = not (channel.finds_own_messages and isinstance(error, MaybeSent))
            spent = repeats_harm and row.unknown_outcomes >= MAX_REPEATS
            outcome, cause = "abandoned" if spent else "unknown", cause_of(error)
            row = replace(row, maybe_sent=True, unknown_outcomes=row.unknown_outcomes + 1)
            log.warning(f"send_{outcome}", platform=platform, **fault(error))
        else:
            outcome = "sent"
        self._telemetry.send(platform, outcome)
        if outcome not in ("delayed", "unknown"):
            return _Attempt(outcome, cause)
        again = replace(row, failures=row.failures + 1, not_before=self._after(pause))
        return _Attempt(outcome, cause, again)

    async def _take_turn(self, delivery: Delivery, patience: float = _SHORT_WAIT_SECONDS) -> bool:
        """Whether there was a wait."""
        counting, waited = self.counting.get(delivery.address.platform), False
        calls = counting.events_in(delivery.part) if counting else 1
        while wait := await self._take(delivery.address, calls):
            if wait > patience:
                raise Postponed(self._after(wait))
            await asyncio.sleep(wait + random.uniform(0, 0.05))
            waited = True
        return waited

    async def _take(self, address: Address, calls: int = 1, share: float = 1) -> float:
        limits = self.channels[address.platform].paces(address)
        paces = [
            Pace(pace.key, max(1, int(pace.count * share)), pace.seconds * _JITTER_MARGIN)
            for pace in (limits if self._settings.pace_sends else ())
        ]
        return await self._coordination.take(_chat(address), paces, calls)

    def _after(self, seconds: float) -> float:
        return self._store.clock() + min(seconds, _LONGEST_WAIT_SECONDS)

    def _pause(self, failures: int) -> float:
        return self._settings.timing.retry * min(2.0 ** min(failures, 5) / 2, 15)


def _settle(tx: Transaction, row: Outgoing, attempt: _Attempt) -> bool:
    """False if the row is gone."""
    here = OUTBOX.save(tx, attempt.again) if attempt.again else OUTBOX.remove(tx, [row.ref])
    if here and (row.failures or attempt.outcome != "sent"):
        undelivered.mark_trace(tx, row, attempt.outcome, attempt.cause)
    return bool(here)


def _chat(address: Address) -> str:
    return f"{address.platform} {address.chat}"
