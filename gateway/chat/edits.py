"""A message that is edited is corrected in memory, and one that is deleted is forgotten."""

from dataclasses import replace

from channels.contract import Deletion, Edit
from gateway.chat import notices
from gateway.chat.job import Job, Result
from gateway.memory import forgetting
from gateway.memory.forgetting import Plan, Target
from gateway.text.redaction import redact
from sessionstore.memory import memories, summaries, turns
from sessionstore.memory.visibility import INCOGNITO, Scope
from sessionstore.records import Piece, Turn
from sessionstore.rooms import rooms
from sessionstore.store import Store
from sessionstore.transaction import Transaction


async def apply(store: Store, job: Job, event: Edit | Deletion) -> Result:
    plan, edited = await store.read(_plan, job.conversation.scope, event)

    def change(tx: Transaction) -> None:
        if plan:
            forgetting.carry_out(tx, plan)
        if edited:
            # It is read for facts again, and its day is summarised again.
            kept = edited.audience != INCOGNITO and not edited.heard
            memories.rewrite(tx, replace(edited, extract_at=tx.now if kept else None))
            summaries.redo(tx, edited.session_id, edited.summary_name, edited.day)

    if edited and not edited.heard and (secrets := job.items[0].row.redacted):
        return Result.of(notices.redacted(secrets, job.tr), change)
    return Result(changes=[change])


def _plan(tx: Transaction, scope: Scope, event: Edit | Deletion) -> tuple[Plan | None, Turn | None]:
    turn = turns.of_message(tx, scope, event.message_id)
    if isinstance(event, Deletion) and not (turn or scope.private):
        # The chat may have been private when it was said.
        turn = turns.of_message(tx, Scope(scope.session_id), event.message_id)
    edited = None
    if isinstance(event, Edit):
        # A queue from an older release holds the text as it came.
        edited = turn and _spliced(turn, event.message_id, redact(event.text.strip()).text)
        # Platforms also report edits that change no text.
        if not (turn and edited) or edited.text == turn.text or not edited.text.strip():
            return None, None
        if turn.heard and not ((room := rooms.find(tx, turn.room or "")) and room.listening):
            # The new words must not be heard, and the old ones are no longer what was said.
            edited = None
    target = Target(turns=(turn.ref,) if turn else (), messages=(event.message_id,))
    # What a group heard may have been echoed in private too.
    plan = forgetting.plan(tx, Scope(scope.session_id), target, edited)
    plan = forgetting.unasked_for(plan, turn.day if turn else None)
    return plan if edited or not plan.empty else None, edited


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
