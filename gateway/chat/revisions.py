"""A message that is edited is corrected in memory, and one that is deleted is forgotten."""

from dataclasses import replace

from channels.contract import Deletion, Edit
from gateway.chat import notices
from gateway.chat.batching import MAX_MESSAGES
from gateway.chat.visit import Visit
from gateway.memory import forgetting
from gateway.memory.forgetting import Target
from gateway.memory.redaction import redact
from gateway.memory.search.terms import terms
from sessionstore import facts, memories, summaries, turns
from sessionstore.records import Piece, Turn
from sessionstore.store import Store
from sessionstore.tables import FACTS, TRACES, TURNS
from sessionstore.transaction import Transaction
from sessionstore.visibility import INCOGNITO, Scope


async def apply(store: Store, visit: Visit, event: Edit | Deletion) -> None:
    scope = visit.conversation.scope
    turn = await store.read(turns.of_message, scope, event.message_id)
    plan = None
    if turn and isinstance(event, Deletion):
        # What a group heard may have been echoed in private too.
        plan = await store.read(forgetting.plan, Scope(scope.session_id), Target(turns=(turn.ref,)))

    def commit(tx: Transaction) -> None:
        visit.begin(tx)
        notice = None
        if plan:
            # There is nobody to ask, so other days' summaries that would go whole are left.
            same_day = [summary for summary in plan.lost if turn and summary.day == turn.day]
            forgetting.carry_out(tx, replace(plan, lost=same_day))
        elif turn and isinstance(event, Edit):
            safe = redact(event.text.strip())
            if _correct(tx, turn, event.message_id, safe.text) and safe.kinds:
                notice = notices.plain(notices.redacted(safe.kinds))
        visit.end(tx, visit.pack(notice))

    await store.write(commit)


def _correct(tx: Transaction, turn: Turn, message_id: str, text: str) -> bool:
    """Platforms also report edits that change no text. False for those."""
    edited = _spliced(turn, message_id, text)
    if edited.text == turn.text or not edited.text.strip():
        return False
    _drop_echo(tx, turn, edited)
    if turn.audience == INCOGNITO:
        memories.rewrite(tx, edited)
        return True
    memories.rewrite(tx, replace(edited, extract_at=tx.now))
    summaries.redo(tx, turn.session_id, turn.conversation, turn.day)
    _withdraw_facts(tx, turn)
    return True


def _drop_echo(tx: Transaction, turn: Turn, edited: Turn) -> None:
    """The reply goes if it repeats words that the edit took out."""
    removed = set(terms(turn.text)) - set(terms(edited.text))
    following = [*range(turn.seq + 1, turn.exchange + MAX_MESSAGES + 1)]
    query = TURNS.select.where(TURNS.among)
    for later in TURNS.load(tx, query, session=turn.session_id, seqs=following):
        is_reply = later.role == "assistant" and later.exchange == turn.exchange
        if is_reply and removed.intersection(terms(later.text)):
            TURNS.remove(tx, [later.ref])
    TRACES.remove_where(tx, turn.session_id)


def _withdraw_facts(tx: Transaction, turn: Turn) -> None:
    """The turn is read again. Whatever its facts had superseded is current once more."""
    known = facts.readable(tx, Scope(turn.session_id), past=True)
    withdrawn = [fact for fact in known if fact.sources == (turn.ref,)]
    FACTS.remove(tx, [fact.ref for fact in withdrawn])
    for fact in known:
        if ousted_by := next((w for w in withdrawn if w.at == fact.superseded_at), None):
            FACTS.set(tx, [fact.ref], superseded_at=ousted_by.superseded_at)


def _spliced(turn: Turn, message_id: str, text: str) -> Turn:
    old = next(piece for piece in turn.pieces if piece.message_id == message_id)
    if old.start == old.end and text:
        # A caption added to a bare photo.
        text = f"\n{text}" if old.start else f"{text}\n"
    shift = len(text) - (old.end - old.start)

    def moved(piece: Piece) -> Piece:
        if piece[1:] == old[1:]:
            return Piece(piece.message_id, piece.start, piece.end + shift)
        if piece.start >= old.end:
            return Piece(piece.message_id, piece.start + shift, piece.end + shift)
        return piece

    spliced = turn.text[: old.start] + text + turn.text[old.end :]
    return replace(turn, text=spliced, pieces=tuple(map(moved, turn.pieces)))
