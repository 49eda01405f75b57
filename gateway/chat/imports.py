"""The imports that people make by themselves: reading their file, and the work in the background.

The file is only ever in memory, and is fetched again once they confirm. An import can be repeated,
so after a crash any process simply starts it again.
"""

import asyncio
import hashlib
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import structlog

from channels.contract import Channel, ChannelError, Reply, TooLarge
from gateway.chat import import_wording
from gateway.chat.confirmations import ImportFile
from gateway.chat.reply.attachments import Attachments
from gateway.errors import BadInput
from gateway.files import MAX_BYTES
from gateway.memory.importing import BadHistory, Choices, History, HistoryItem, open_history
from gateway.memory.importing.admission import ImportReport
from gateway.memory.importing.bundle import Upload
from gateway.memory.importing.importer import Import
from gateway.memory.importing.records import WhichSpeaker
from gateway.memory.importing.survey import Survey
from gateway.memory.recall.embeddings import Embeddings
from gateway.people import languages
from gateway.people.relaying import relay
from gateway.runtime.tasks import Tasks, renewing, surviving
from gateway.settings import Settings
from sessionstore import sessions
from sessionstore.errors import Erased, StoreUnavailable
from sessionstore.queue import import_requests
from sessionstore.queue.import_requests import Withdrawn
from sessionstore.records import ImportRequest, Session
from sessionstore.store import Store
from sessionstore.tables import IMPORT_REQUESTS
from sessionstore.transaction import Transaction

log = structlog.get_logger()

MAX_ENTRIES = 1_000_000
FAULTS = BadHistory, BadInput, ChannelError
_AT_ONCE = 2
_ATTEMPTS = 3
_LEASES = 3
_STINT_SECONDS = 0.002


class Imports:
    def __init__(
        self,
        store: Store,
        channels: Mapping[str, Channel],
        attachments: Attachments,
        embeddings: Embeddings,
        settings: Settings,
    ) -> None:
        self._store = store
        self._channels = channels
        self._attachments = attachments
        self._embeddings = embeddings
        self._settings = settings
        self._lease = settings.timing.lease * _LEASES
        self._previews = asyncio.Semaphore(_AT_ONCE)
        self._starting = asyncio.Lock()
        self._rested = threading.local()
        self._stopped = False
        self.tasks = Tasks()

    async def preview(
        self, session: Session, order: ImportFile
    ) -> tuple[ImportFile, Survey, ImportReport]:
        """With the order as it is to be confirmed. Raises one of FAULTS."""
        async with self._previews:
            upload = await self._fetch(order)
            order = order.model_copy(update={"sha256": await asyncio.to_thread(_digest, upload)})
            try:
                history, survey = await self._survey(session, order, upload)
            except WhichSpeaker as asked:
                if order.speaker or session.profile.name not in asked.names:
                    raise
                order.speaker = session.profile.name
                history, survey = await self._survey(session, order, upload)
            given = self._store, self._settings, session.profile.user, survey, history.speaker
            report = await Import(*given, request=lambda _: None).preview(history.items())
        return order, survey, report

    async def keep_up(self) -> None:
        while True:
            with surviving():
                await self.start_due()
            await asyncio.sleep(self._settings.timing.poll)

    async def start_due(self) -> None:
        async with self._starting:
            for due in await self._store.read(import_requests.due, list(self._channels)):
                if len(self.tasks) >= _AT_ONCE:
                    break
                if request := await self._store.write(import_requests.claim, due, self._lease):
                    self.tasks.start(self._work_on(request))

    async def stop(self) -> None:
        await self.tasks.stop()
        self._stopped = True

    def _pause(self) -> None:
        """In a thread that parses. That holds the interpreter's lock, so it rests half the time."""
        if self._stopped:
            raise BadHistory("The server is stopping.")
        worked = time.thread_time() - getattr(self._rested, "at", 0)
        if worked > _STINT_SECONDS:
            time.sleep(min(worked, 10 * _STINT_SECONDS))
            self._rested.at = time.thread_time()

    async def _work_on(self, request: ImportRequest) -> None:
        order = ImportFile.model_validate(request.order)
        tr = languages.translator(order.address.platform, self._settings, order.address.language)
        renew = partial(self._store.write, import_requests.renew, request, self._lease)
        try:
            with suppress(Withdrawn, Erased), renewing(renew, self._lease):
                try:
                    last_word = import_wording.done(await self._import(request, order), order, tr)
                except FAULTS as fault:
                    last_word = import_wording.refusal(fault, order, self._settings, tr)
                await self._store.write_retrying(_finish, request, order, last_word)
        except asyncio.CancelledError:
            with suppress(StoreUnavailable):
                await self._store.write(import_requests.hand_back, request)
            raise
        finally:
            self._embeddings.note(request.session_id)

    async def _import(self, request: ImportRequest, order: ImportFile) -> ImportReport:
        if request.attempts > _ATTEMPTS:
            log.error("import_given_up", session=request.session_id)
            raise BadHistory("It kept failing; ask an admin to import it.")
        session = await self._store.read(sessions.get, request.session_id)
        upload = await self._fetch(order)
        if await asyncio.to_thread(_digest, upload) != order.sha256:
            raise BadHistory("It has changed since the preview; send it again.")
        history, survey = await self._survey(session, order, upload)
        given = self._store, self._settings, session.profile.user, survey, history.speaker
        still_wanted = partial(import_requests.renew, request=request, seconds=self._lease)
        return (await Import(*given, request=still_wanted).run(history.items()))[1]

    async def _fetch(self, order: ImportFile) -> Upload:
        if (order.file.size or 0) > MAX_BYTES:
            raise TooLarge
        channel = self._channels[order.address.platform]
        return Upload(
            order.file.name, await self._attachments.download(order.file, channel, MAX_BYTES)
        )

    async def _survey(
        self, session: Session, order: ImportFile, upload: Upload
    ) -> tuple[History, Survey]:
        zone, user = self._settings.zone_of(session.profile), session.profile.user
        choices = Choices(zone, order.day_first, user, order.speaker)
        history = await asyncio.to_thread(open_history, upload, choices, self._pause)
        survey = await asyncio.to_thread(Survey.of, _limited(history.items()))
        if history.speaker and not survey.has_speaker(history.speaker):
            if survey.speakers:
                raise WhichSpeaker("That name is not in the file", survey.speakers)
            history = replace(history, choices=replace(choices, speaker=None))
        return history, survey


def _digest(upload: Upload) -> str:
    return hashlib.sha256(upload.data).hexdigest()


def _limited(items: Iterator[HistoryItem]) -> Iterator[HistoryItem]:
    for count, item in enumerate(items):
        if count >= MAX_ENTRIES:
            raise BadHistory(f"It has over {MAX_ENTRIES:,} entries; export a shorter period.")
        yield item


def _finish(tx: Transaction, request: ImportRequest, order: ImportFile, last_word: Reply) -> None:
    sessions.lock(tx, request.session_id)
    if IMPORT_REQUESTS.remove(tx, [request.ref]):
        relay(tx, request.session_id, order.address, last_word)
