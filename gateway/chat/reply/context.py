"""What memory has for a new message: the window, the profile, the room, files and excerpts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from channels.contract import Quote
from gateway.chat.batching import MAX_MESSAGES
from gateway.chat.job import Job
from gateway.chat.reply import window
from gateway.chat.reply.incoming import Incoming
from gateway.chat.reply.progress import Progress
from gateway.chat.reply.window import Window
from gateway.memory.conversations import Conversation
from gateway.memory.files import OpenFile, reopen
from gateway.memory.recall import followups, profile
from gateway.memory.recall.embeddings import Embedded, Embeddings
from gateway.memory.recall.excerpts import BUDGET_BYTES, Excerpt, with_a_whole_reply, within_budget
from gateway.memory.recall.finder import QUESTION_CHARACTERS, Question, Recall
from gateway.memory.rooms import quotes, recall, recent, replies
from gateway.memory.rooms.reach import Reach
from gateway.memory.rooms.recent import Allowance, Recent
from gateway.memory.search.records import Earlier
from gateway.settings import Settings
from sessionstore.memory import turns
from sessionstore.records import Fact, FilePage, Ref
from sessionstore.store import Store
from sessionstore.transaction import Transaction


@dataclass(frozen=True)
class Context:
    reach: Reach
    window: Window | None = None
    """None where the reply ended before anything was gathered."""
    profile: Sequence[Fact] = ()
    recalled: Sequence[Excerpt] = ()
    used: Sequence[Ref] = ()
    """The facts that bear on the message, whose importance it refreshes."""
    embedded: Embedded | None = None
    files: Sequence[OpenFile] = ()
    """Earlier ones that are still in view."""
    room: Recent = field(default_factory=Recent)


class Contexts:
    def __init__(
        self, store: Store, embeddings: Embeddings, recall: Recall, settings: Settings
    ) -> None:
        self._store = store
        self._embeddings = embeddings
        self._recall = recall
        self._settings = settings

    async def gather(
        self, job: Job, reach: Reach, incoming: Incoming, progress: Progress
    ) -> Context:
        if not incoming.utterances:
            return Context(reach)
        conversation, has_model = job.conversation, self._settings.has_model
        with progress.timing("recall"):
            asked = incoming.text[:QUESTION_CHARACTERS]
            embedding = self._embeddings.begin(asked)
            small = self._recall.is_small(conversation.session.id)
            read = self._store.read_inline if small else self._store.read
            shown, before, important = await read(self._read, conversation, reach)
            room = Recent()
            if reach.here and has_model:
                room = await self._store.read(self._read_room, job, reach, shown, incoming.quotes)
            in_view = await self._reopen(conversation, shown)
            in_view += [file for file in room.files if file.handle not in shown.in_view]
            embedded = await self._embeddings.finish(embedding, asked)
            # With no model to read the window, what it holds must be found like anything else.
            known = important if has_model else []
            leave_out = [*shown.whole, *room.whole, *known] if has_model else []
            if has_model and incoming.quotes:
                before.append(followups.earlier(incoming.quotes[-1].text))
            question = Question(
                asked,
                conversation.zone,
                # Some will be repeats, or pages that are in view.
                characters=BUDGET_BYTES * 3 // 2,
                leave_out=leave_out,
                before=before,
                own_words=not (job.approved or job.task),
            )
            found: list[Excerpt] = []
            if not (has_model and embedded and embedded.is_small_talk):
                scope = conversation.scope
                found = await recall.find(self._recall, scope, reach, question, embedded)
            seen = {(f.handle, n) for f in in_view for n in range(1, len(f.pages) + 1)}
            unseen = [excerpt for excerpt in found if _page_of(excerpt) not in seen]
            recalled = within_budget(unseen, known)
            recalled = with_a_whole_reply(recalled) if has_model else recalled
            recall.shown(reach, recalled)
            used = profile.used_by(asked, important, recalled)
        reusable = embedded if asked == incoming.text else None
        return Context(reach, shown, important, recalled, used, reusable, in_view, room)

    async def _reopen(self, conversation: Conversation, shown: Window) -> list[OpenFile]:
        if not (shown.in_view and self._settings.has_model):
            return []
        return await self._store.read(reopen, conversation.own_scope, list(shown.in_view))

    def _read(
        self, tx: Transaction, conversation: Conversation, reach: Reach
    ) -> tuple[Window, list[Earlier], list[Fact]]:
        # In a room, the person's own conversation leaves at least half to the others'.
        share = 2 if reach.here else 1
        limits = self._settings.window_turns // share, self._settings.window_bytes // share
        shown, before = Window(), []
        if conversation.session.profile.history:
            most = limits[0] + MAX_MESSAGES + 1
            latest = turns.window(tx, conversation.own_scope, conversation.id, most)
            behind = replies.behind(tx, reach, latest)
            latest = [replies.restored(turn, behind.get(turn.ref)) for turn in latest]
            shown = window.fit(latest, *limits, tx.now, conversation.zone)
            for ref in behind.keys() & shown.refs:
                reach.inherit(behind[ref])
            if self._settings.has_model:
                before = followups.last_stored(tx, latest, self._embeddings.name)
        return shown, before, profile.of(tx, conversation.scope)

    def _read_room(
        self, tx: Transaction, job: Job, reach: Reach, own: Window, quoted: Sequence[Quote]
    ) -> Recent:
        settings, room = self._settings, reach.here
        assert room
        quotes.account_for(tx, reach, room, quoted, own.whole)
        turns_left = (settings.window_turns - len(own.refs)) * job.session.profile.history
        allowance = Allowance(max(turns_left, 0), settings.window_bytes - own.bytes, own.refs)
        return recent.read(tx, reach, room, allowance, job.conversation)


def _page_of(excerpt: Excerpt) -> tuple[str, int] | None:
    page = excerpt.memory
    return (page.handle, page.number) if isinstance(page, FilePage) else None
