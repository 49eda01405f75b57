"""Which of a session's waiting events to handle next.

Events go in order, and a run of messages in one conversation gets one reply. /stop and /new act
at once without reordering anything: the messages before them are kept, but not answered.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from channels.contract import Press
from gateway.chat.events import Queued, same_conversation
from gateway.text import MAX_MESSAGE_BYTES, size

MAX_MESSAGES = 20
CRASHES_BEFORE_SETTING_ASIDE = 3

# These do not depend on the messages before them, so they need not wait out a model's outage.
_OVERTAKING = {"forgetme", "yes", "no", "confirm", "cancel", "export", "usage", "help", "start"}


@dataclass(frozen=True)
class Batch:
    items: Sequence[Queued]
    stopped: bool = False
    hold_until: float = 0
    """The rest of an album or a paste may still come until then."""


def next_batch(queue: Sequence[Queued], hold_seconds: float) -> Batch:
    first = queue[0]
    if not first.speech:
        return Batch([first])
    run = _run_of_messages(queue)
    later = queue[len(run) :]
    if any(_stops(item, first) for item in later):
        return Batch(run, stopped=True)
    if first.row.failing_since and (urgent := next(filter(_overtakes, later), None)):
        return Batch([urgent])
    last = run[-1]
    expects_more = last.speech and last.speech.expects_more and not later
    return Batch(run, hold_until=last.row.received_at + hold_seconds if expects_more else 0)


def _run_of_messages(queue: Sequence[Queued]) -> list[Queued]:
    first = queue[0]
    # Before one is set aside, each is tried alone, so that it is the right one.
    if first.row.crashes >= CRASHES_BEFORE_SETTING_ASIDE - 1:
        return [first]
    run: list[Queued] = []
    room = 2 * MAX_MESSAGE_BYTES
    for item in queue[:MAX_MESSAGES]:
        message = item.speech
        if not message or not same_conversation(message.address, first.event.address):
            break
        if (room := room - size(message.text)) < 0 and run:
            break
        run.append(item)
    return run


def _stops(item: Queued, message: Queued) -> bool:
    here = same_conversation(item.event.address, message.event.address)
    return item.verb == "stop" or (item.verb == "new" and here)


def _overtakes(item: Queued) -> bool:
    return isinstance(item.event, Press) or item.verb in _OVERTAKING
