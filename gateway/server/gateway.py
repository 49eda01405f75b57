"""The gateway: channels in, workers in the middle, channels out."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from channels.contract import (
    Channel,
    Inbound,
    KeepsHistory,
    Message,
    Presence,
    Speaks,
    TakesInvitations,
)
from channels.state import Checkpoint
from gateway.chat.commands.catchup import Catchup
from gateway.chat.commands.connecting import Connecting
from gateway.chat.commands.conversation import ConversationCommands
from gateway.chat.commands.forgetting import Forgetting
from gateway.chat.commands.importing import Importing
from gateway.chat.commands.language import LanguageCommand
from gateway.chat.commands.linking import Linking
from gateway.chat.commands.listening import Listening
from gateway.chat.commands.memory import MemoryCommands
from gateway.chat.commands.notes import NoteCommands
from gateway.chat.commands.privacy import Privacy
from gateway.chat.commands.requests import Requests
from gateway.chat.commands.router import Commands
from gateway.chat.commands.usage import UsageCommand
from gateway.chat.delivery import Sender
from gateway.chat.dispatcher import Dispatcher
from gateway.chat.events import command_in
from gateway.chat.imports import Imports
from gateway.chat.intake import Intake
from gateway.chat.reply.attachments import Attachments
from gateway.chat.reply.context import Contexts
from gateway.chat.reply.flow import Replies
from gateway.chat.reply.generate import Generator
from gateway.chat.reply.incoming import Reader
from gateway.chat.rooms.announcements import Announcer
from gateway.chat.rooms.membership import Memberships
from gateway.chat.worker import Worker
from gateway.core import Core
from gateway.memory.recall.finder import QUESTION_CHARACTERS
from gateway.model.transcription import Transcriber
from gateway.people import languages
from gateway.runtime import channel_state
from gateway.runtime.coordination import Coordination
from gateway.runtime.coordination.local import LocalCoordination
from gateway.runtime.tasks import Tasks, wait_for
from gateway.server.receivers import ChannelRunner
from gateway.server.recovery import Recovery
from gateway.settings import reveal
from sessionstore.errors import StoreUnavailable
from sessionstore.queue import import_requests, leases
from sessionstore.transaction import Transaction

_LAST_NOTICES_SECONDS = 2


class Gateway:
    def __init__(self, core: Core, channels: Mapping[str, Channel]) -> None:
        settings, store, telemetry = core.settings, core.store, core.telemetry
        self.core = core
        self.channels = channels
        self.coordination = _coordination(core)
        self._attachments = Attachments(core.models, _transcriber(core), settings.timing.retry)
        self.sender = Sender(store, channels, self.coordination, telemetry, settings)
        self._memberships = Memberships(store, channels)
        self.imports = Imports(store, channels, self._attachments, core.embeddings, settings)
        self._announcer = Announcer(store, self.sender, settings)
        self._worker = Worker(
            store, self.sender, self._replies(), self._commands(), core.servers, settings
        )
        self.dispatcher = Dispatcher(store, list(channels), settings, self._worker.run)
        self.intake = Intake(
            store,
            self.sender,
            self.coordination,
            telemetry,
            settings,
            self.dispatcher.wake,
            core.embeddings.note,
        )
        for name, channel in channels.items():
            channel_state.lend(store, channel)
            if isinstance(channel, Speaks):
                channel.use_phrasebook(languages.phrasebook(name, settings))
            if isinstance(channel, TakesInvitations):
                channel.use_approval(self.intake.is_approved)
        self.receivers = [
            ChannelRunner(channel, self.accept, store, settings.timing)
            for channel in channels.values()
        ]
        self._recoveries = [
            Recovery(name, channel, channel.problem, self.accept, store, settings.timing)
            for name, channel in channels.items()
            if isinstance(channel, KeepsHistory)
        ]

    @property
    def stopping(self) -> bool:
        return self._worker.stopping

    async def accept(self, batch: Sequence[Inbound | Checkpoint]) -> None:
        """Store events durably. Meanwhile the other core can start on the first one's vector."""
        arrivals = [each for each in batch if not isinstance(each, Checkpoint)]
        checkpoint = next((each for each in batch if isinstance(each, Checkpoint)), None)
        if arrivals and isinstance(first := arrivals[0], Message) and not command_in(first):
            self.core.embeddings.anticipate(first.text.strip()[:QUESTION_CHARACTERS])
        try:
            await self.intake.accept(arrivals, checkpoint)
        except StoreUnavailable:
            for event in arrivals:
                self.core.telemetry.event(event.address.platform, "unstored")
            raise
        for event in arrivals:
            if isinstance(event, Presence):
                self._memberships.forget(event.address.user)
                self._announcer.due.set()

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        """Sessions can be claimed within this. At its end, work is finished or handed back."""
        heartbeat = Tasks()
        async with AsyncExitStack() as closing:
            for opened in self.channels.values():
                closing.push_async_callback(opened.close)
            closing.push_async_callback(self._attachments.close)
            closing.push_async_callback(self.coordination.close)
            closing.push_async_callback(self.sender.notices.stop, _LAST_NOTICES_SECONDS)
            closing.push_async_callback(heartbeat.stop)
            closing.push_async_callback(self.imports.stop)
            heartbeat.start(self.dispatcher.renew_forever())
            try:
                yield
            finally:
                self._worker.stopping = True
                await self.dispatcher.workers.stop(self.core.settings.timing.shutdown)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Receive and answer. At the end, intake stops first."""
        intake = Tasks()
        async with self.working():
            intake.start(self.core.embeddings.keep_up())
            intake.start(self.coordination.listen(self.dispatcher.wake))
            intake.start(self.dispatcher.claim_forever())
            intake.start(self._announcer.run())
            intake.start(self.imports.keep_up())
            for receiver in self.receivers:
                intake.start(receiver.run())
            for recovery in self._recoveries:
                intake.start(recovery.run())
            try:
                yield
            finally:
                await intake.stop()

    async def settle(self, only: str | None = None) -> None:
        """Return once nothing is left to answer or send, for anybody or for one session."""
        dispatcher = self.dispatcher
        while True:
            dispatcher.worker_ended.clear()
            if (
                not await self.core.store.read(_has_work, only, self.channels)
                and not dispatcher.busy
            ):
                break
            await self.imports.start_due()
            await dispatcher.claim(only)
            await wait_for(dispatcher.worker_ended, self.core.settings.timing.poll / 4)
        await self._announcer.say_what_is_due()
        await self.sender.notices.stop(self.core.settings.timing.shutdown)

    def _replies(self) -> Replies:
        core, store, settings = self.core, self.core.store, self.core.settings
        return Replies(
            store,
            Reader(self.channels, self._attachments),
            self._memberships,
            Contexts(store, core.embeddings, core.recall, settings),
            Generator(store, core.recall, core.models, core.servers, core.telemetry, settings),
            self.sender,
            core.embeddings,
            core.telemetry,
            settings,
        )

    def _commands(self) -> Commands:
        core = self.core
        return Commands(
            core.store,
            ConversationCommands(core.store, core.settings).handlers
            | UsageCommand(core.store, core.settings).handlers
            | LanguageCommand(core.store, self.sender, core.settings).handlers
            | Listening(core.store, self.sender, core.settings).handlers
            | NoteCommands(core.store, self.sender, self._memberships).handlers
            | Connecting(core.store, core.servers).handlers
            | Catchup(core.store, core.models, self._memberships, core.settings).handlers
            | MemoryCommands(
                core.store,
                core.recall,
                core.embeddings,
                core.upkeep,
                core.settings.timing.tell_after / 2,
            ).handlers,
            Forgetting(core.store, core.embeddings),
            Linking(core.store, core.settings),
            Privacy(core.store, self.sender, core.settings),
            Requests(core.store, self.channels, core.settings),
            Importing(core.store, self.imports, core.settings),
        )


def _has_work(tx: Transaction, only: str | None, platforms: Collection[str]) -> bool:
    # An import's last commit leaves a reply to be sent, so imports are looked at first.
    return import_requests.any_open(tx, list(platforms), only) or leases.has_work(tx, only)


def _coordination(core: Core) -> Coordination:
    if not core.settings.redis_url:
        return LocalCoordination()
    from gateway.runtime.coordination.shared import SharedCoordination

    return SharedCoordination(core.settings.redis_url, core.store.keys.hash)


def _transcriber(core: Core) -> Transcriber | None:
    settings = core.settings
    if not settings.transcription_url:
        return None
    key = reveal(settings.transcription_key)
    return Transcriber(settings.transcription_url, model=settings.transcription_model, api_key=key)
