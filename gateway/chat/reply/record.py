"""What an exchange leaves behind: its replies, its turns, its tools' effects and its trace."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from gateway.chat import approvals, confirmations, notices
from gateway.chat.job import Job, Result
from gateway.chat.reminders import tasks, timezone
from gateway.chat.reply import answer
from gateway.chat.reply.context import Context
from gateway.chat.reply.incoming import Incoming
from gateway.chat.reply.progress import Answered, Notice, Outcome, Progress, Stopped
from gateway.memory.facts import learn
from gateway.memory.files import OpenFile, bytes_of, keep_file
from gateway.memory.rooms import notes, sharing
from gateway.memory.rooms import replies as drawn
from gateway.memory.rooms.reach import Reach
from gateway.model import budgets
from gateway.settings import Settings
from gateway.text.redaction import redact
from gateway.text.strings import size
from gateway.tools.toolbox import Effects
from sessionstore import sessions
from sessionstore.memory import facts, files, turns
from sessionstore.memory.memories import Vectors
from sessionstore.queue import reminders
from sessionstore.records import FilePage, Json, Ref, Reminder, Trace, Turn
from sessionstore.rooms.rooms import Room
from sessionstore.sql.database import scrub_after
from sessionstore.tables import REMINDERS, TRACES
from sessionstore.transaction import Transaction

EXCHANGES_IN_VIEW = 3
_HITS_EXPLAINED = 10
_OUTCOMES = {Answered: "answered", Stopped: "stopped", Notice: "notice"}


class Written(NamedTuple):
    """By the model, as it is kept."""

    text: str
    vectors: Vectors | None


def record(
    job: Job,
    incoming: Incoming,
    context: Context,
    outcome: Outcome,
    written: Written,
    progress: Progress,
    settings: Settings,
) -> Result:
    conversation, session_id, reach = job.conversation, job.session.id, context.reach
    effects = answer.effects_of(outcome)
    quota = settings.file_bytes
    kept = {file.handle: file for file in incoming.files if bytes_of(file) <= quota}
    replies = answer.replies(job, incoming, outcome, effects)
    if quota and (large := [f.info.name for f in incoming.files if f.handle not in kept]):
        replies.append(notices.not_kept(large, settings.file_megabytes))
    by_model = bool(written.text)
    kept_answer = written.text or redact(replies[0].text if replies else "(Stopped.)").text
    in_window = (not isinstance(outcome, Notice) or outcome.in_window) and not effects.silent
    # The question's vector also serves its turn, where the two have the same text.
    same = [each.for_memory for each in incoming.utterances] == [incoming.text]
    asked = context.embedded.for_storing if context.embedded and same else None
    vectors = [*[asked] * len(incoming.utterances), written.vectors]
    files_seen = _files_seen(context, kept, effects) if by_model else {}
    if reach.here and reach.heard and incoming.utterances:
        reach.drew_on.add(reach.here.id)
    # With no model, the gateway's own answer quotes what was recalled.
    stands_in = bool(reach.drew_on) and (by_model or not settings.has_model)

    def keep(tx: Transaction) -> None:
        made = _turns(tx, job, reach, incoming, in_window, kept)
        at = max(made[-1].at, tx.now)
        reply = conversation.turn(
            "assistant",
            drawn.STAND_IN if stands_in else kept_answer,
            at,
            notice=stands_in or not by_model,
            stands_in=stands_in and by_model,
            thread=made[-1].thread,
            outside=bool(progress.outside),
            **files_seen,
        )
        stored = turns.add_exchange(tx, [*made, reply], vectors)
        if reply.stands_in:
            drawn.keep(tx, reach, stored[-1], kept_answer)
        if reach.here:
            _change_room(tx, job, reach.here, effects, stored)
        if kept:
            _keep_files(tx, stored, kept, quota)
        _carry_out(tx, job, effects, stored[:-1])
        if context.window and context.window.cut_through:
            turns.cut_window(tx, session_id, conversation.id, context.window.cut_through)
        if not conversation.incognito:
            facts.refresh(tx, context.used)
        if settings.trace_hours and not conversation.incognito:
            detail = _trace(job, context, outcome, progress, stored, tx.now)
            if error := notices.error_in(replies):
                detail |= {"outcome": "notice", "cause": error}
            until = tx.now + settings.trace_hours * 3600
            TRACES.add(tx, Trace(session_id=session_id, at=tx.now, expires_at=until, detail=detail))
        if incoming.queued_a_secret:
            scrub_after(tx.connection)

    question = _questions(job, reach, effects)
    changes = [keep, *question.changes] if incoming.utterances else []
    costs, spent = progress.costs(settings), progress.spent_before
    share = budgets.share_to_warn_of(spent, costs, settings) if spent and replies else None
    warning = [notices.running_out(budgets.percent(share))] if share else []
    said = [*replies, *warning, *question.replies]
    result = Result(said, changes, costs, progress.preview, reach, warns=bool(warning))
    more = kept or effects.remembered or reach.drew_on or reach.here
    result = replace(result, lacks_vectors=bool(more) or not all(vectors))
    return tasks.report(job, approvals.report(job, result, by_model=by_model))


def _questions(job: Job, reach: Reach, effects: Effects) -> Result:
    questions = [approvals.ask(job, reach, wish, effects) for wish in effects.wishes]
    if effects.to_forget:
        target, plan = effects.to_forget
        action = confirmations.Forget(target=target, audience=job.conversation.scope.audience)
        questions.append(confirmations.ask(job, plan.describe(job.tr), action))
    replies = [reply for question in questions for reply in question.replies]
    return Result(replies, [change for question in questions for change in question.changes])


def _turns(
    tx: Transaction,
    job: Job,
    reach: Reach,
    incoming: Incoming,
    in_window: bool,
    kept: Mapping[str, OpenFile],
) -> list[Turn]:
    conversation = job.conversation
    # Time never runs backwards, so a message sent during the last reply is read after that reply.
    at = min(turns.last_time(tx, job.session.id, conversation.id), tx.now)
    made = []
    for said in incoming.utterances:
        at = max(at, said.at)
        fields = {"pieces": said.pieces, "own": said.own, "in_window": in_window}
        fields["spoken"] = said.spoken
        fields["files"] = tuple(
            o.file.handle for o in said.files if o.file and o.file.handle in kept
        )
        if job.task or job.approved:
            # It is there for the window's sake, and is nothing that the person said.
            fields |= {"notice": True, "pieces": ()}
        elif reach.here and reach.heard:
            fields |= sharing.label(reach.here, job.session, said.first)
        made.append(conversation.turn("user", said.for_memory, at, **fields))
    return made


def _change_room(
    tx: Transaction, job: Job, room: Room, effects: Effects, stored: Sequence[Turn]
) -> None:
    if stored[0].room:
        sharing.note_day(tx, room, stored[0].at)
    notes.mark_done(tx, effects.notes_done)
    if effects.notes:
        notes.add(tx, room, job.session, effects.notes)


def _files_seen(context: Context, new: Iterable[str], effects: Effects) -> Json:
    """Which files a reply drew on, and so which stay in view and which replies go with a file."""
    earlier = context.window.in_view if context.window else {}
    in_view = dict.fromkeys(effects.opened, 0) | {name: left - 1 for name, left in earlier.items()}
    in_view |= dict.fromkeys(new, EXCHANGES_IN_VIEW)
    pages = (each.memory for each in context.recalled if isinstance(each.memory, FilePage))
    return {"in_view": in_view, "cited": tuple({page.handle: None for page in pages})}


def _keep_files(
    tx: Transaction, stored: Sequence[Turn], new: Mapping[str, OpenFile], quota: int
) -> None:
    for turn in stored:
        for handle in dict.fromkeys(turn.files):
            keep_file(tx, turn, new[handle])
    files.keep_within(tx, stored[0].session_id, quota)


def _carry_out(tx: Transaction, job: Job, effects: Effects, messages: Sequence[Turn]) -> None:
    sources = tuple(turn.ref for turn in messages)
    ids = tuple(name for turn in messages for name in turn.messages)
    remembered = [
        replace(claim, fact=replace(claim.fact, sources=sources, messages=ids))
        for claim in effects.remembered
    ]
    learn(tx, remembered)
    if effects.reminders:
        _change_reminders(tx, job, effects.reminders)
    if effects.timezone:
        timezone.save(tx, job, effects.timezone)


def _change_reminders(tx: Transaction, job: Job, changes: Mapping[Ref, Reminder | None]) -> None:
    sessions.lock_person(tx, job.session.id)
    REMINDERS.add_all(tx, [new for ref, new in changes.items() if new and ref.seq < 0])
    stored = {ref: new for ref, new in changes.items() if ref.seq > 0}
    REMINDERS.remove(tx, [ref for ref, new in stored.items() if not new])
    for changed in filter(None, stored.values()):
        reminders.change(tx, changed)
    if stored:
        scrub_after(tx.connection)


def _trace(
    job: Job,
    context: Context,
    outcome: Outcome,
    progress: Progress,
    stored: Sequence[Turn],
    now: float,
) -> Json:
    """It names what was recalled instead of quoting it, so it expires with the memory.

    Of a room it only counts, since it is the asker's alone. A tool's arguments could quote one.
    """
    window, calls = context.window, progress.tool_calls
    in_rooms = {}
    if context.reach.drew_on:
        calls = [call | {"arguments": ""} for call in calls]
        recalled = sum(bool(excerpt.where) for excerpt in context.recalled)
        in_rooms = {"rooms": {"recent": len(context.room.lines), "recalled": recalled}}
    waited = now - job.items[0].row.received_at - sum(progress.seconds.values())
    return {
        "turns": [turn.seq for turn in stored],
        "private": job.address.private,
        "outcome": _OUTCOMES[type(outcome)],
        "window": window and {"turns": len(window.said), "bytes": window.bytes},
        "profile_facts": len(context.profile),
        "profile": [fact.ref for fact in context.profile],
        "used": context.used,
        "searched": outcome.effects.facts_found if isinstance(outcome, Answered) else [],
        "recalled": [
            {
                "kind": excerpt.memory.kind,
                "ref": excerpt.memory.ref,
                "bytes": size(excerpt.text),
                "score": round(excerpt.score, 2),
                "reasons": _rounded(excerpt.reasons) if place < _HITS_EXPLAINED else {},
            }
            for place, excerpt in enumerate(context.recalled)
            if not excerpt.where
        ],
        **in_rooms,
        "tools": calls,
        "tokens": vars(progress.usage),
        "seconds": {"queue": max(waited, 0), **progress.seconds},
    }


def _rounded(reasons: Mapping[str, float]) -> dict[str, float]:
    # round(part, 2) goes through decimal digits, and a trace has a hundred of these.
    return {name: round(part * 100) / 100 for name, part in reasons.items()}
