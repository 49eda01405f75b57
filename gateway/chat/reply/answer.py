"""What the person is sent when a reply ends, and what memory keeps of that."""

from collections.abc import Sequence

from channels.contract import Reply
from gateway.chat import approvals, notices
from gateway.chat.job import Job
from gateway.chat.reply.incoming import Incoming
from gateway.chat.reply.progress import Answered, Notice, Outcome, Stopped
from gateway.text.redaction import redact
from gateway.text.strings import MAX_MESSAGE_BYTES, shorten
from gateway.tools.toolbox import Effects


def replies(job: Job, incoming: Incoming, outcome: Outcome, effects: Effects) -> list[Reply]:
    if effects.silent:
        return []
    # The model was told of files that could not be read, and passes that on in its answer.
    told = isinstance(outcome, Answered) and outcome.text.strip()
    problems = () if told else map(job.tr.text, incoming.problems)
    remarks = "\n".join([*problems, *incoming.remarks, *effects.remarks])
    after = [Reply(file.name, markdown=False, file=file) for file in effects.files]
    after += [notices.plain(remarks)] if remarks else []
    if isinstance(outcome, Notice):
        return [outcome.reply, *after]
    if outcome.text.strip():
        return [Reply(outcome.text + _tools_used(effects.used)), *after]
    confirmed = effects.reminders or effects.timezone or effects.notes or effects.notes_done
    asks = effects.to_forget or effects.wishes
    if isinstance(outcome, Stopped) or asks or confirmed or effects.files:
        return after
    if effects.remembered:
        return [notices.plain(job.tr("Remembered.")), *after]
    if incoming.utterances:
        return [notices.NOTHING_SAID, *after]
    return after or [notices.plain(job.tr("I'm listening. {slash}help shows what I can do."))]


def effects_of(outcome: Outcome) -> Effects:
    return outcome.effects if isinstance(outcome, Answered) else Effects()


def by_model(outcome: Outcome) -> str:
    """All that the model wrote for the person, so that it can go on from there. It may be empty."""
    effects = effects_of(outcome)
    if isinstance(outcome, Notice) or effects.silent:
        return ""
    parts = [
        outcome.text if outcome.text.strip() else "",
        *(f"(Sent as the file {file.name}:)\n{file.content}" for file in effects.files),
        *(f"(Asked for approval to call {w.tool}: {approvals.shown(w)})" for w in effects.wishes),
    ]
    limit = len(outcome.text.encode()) + MAX_MESSAGE_BYTES
    return redact(shorten("\n\n".join(filter(None, parts)), limit)).text


def _tools_used(names: Sequence[str]) -> str:
    listed = ", ".join(f"`{name}`" for name in dict.fromkeys(names))
    return f"\n\n🔧 {listed}" if names else ""
