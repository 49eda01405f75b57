"""Memories as they are shown, to a model or to the person."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import zip_longest
from typing import Any

from gateway.memory.passing import is_past, last_day, today_everywhere, told_on
from gateway.memory.search.terms import terms
from gateway.text.days import iso
from gateway.text.strings import size
from gateway.text.tables import header_at, under_columns
from gateway.text.translation import ENGLISH, Translator
from sessionstore.periods import Period
from sessionstore.records import Fact, FilePage, Memory, RoomText, Shareable, Summary, Turn

BUDGET_BYTES = 4096
_LONGEST_PADDING = 500
_LEADING_HITS = 3
# No line of a text may pass for the start of another excerpt.
_LIKE_A_LABEL = re.compile(r"(?m)^\s*?\[(?=\d{4}-\d\d-\d\d, )")


@dataclass(frozen=True)
class Excerpt:
    memory: Memory
    text: str
    """The passage that matched, with its speaker where it has one."""
    score: float = 0
    reasons: Mapping[str, float] = field(default_factory=dict)
    span: tuple[int, int] | None = None
    """Where the passage is in the memory's text. None for the whole."""
    where: str = ""
    """Set for what was read from a room: "in this group"."""
    noted: bool = False
    """The text is an outside engine's own wording of the exchange that `memory` begins."""

    @property
    def is_part(self) -> bool:
        memory = self.memory
        whole = self.span is None or self.span[1] - self.span[0] >= len(memory.text.strip())
        return not whole or (isinstance(memory, FilePage) and memory.count > 1)

    def for_model(self) -> str:
        """With its line breaks, and with the reference that opens what is missing."""
        memory = self.memory
        notes = [self._label("the person", "you")]
        if isinstance(memory, FilePage) and self.is_part:
            notes.append(f"a part of {memory.handle} page {memory.number}")
        elif isinstance(memory, Turn | RoomText):
            notes += [f"a part of {reference(memory)}"] * self.is_part
        if isinstance(memory, Turn):
            notes += [f"with file {handle}" for handle in memory.files]
        notes += self._links
        text = self.text.strip("\n")
        if isinstance(memory, FilePage):
            columns = header_at(memory.text, self.span[0] if self.span else 0, memory.columns)
            text = under_columns(columns, text)
        text = _LIKE_A_LABEL.sub("(", text) if "[" in text else text
        return f"[{'; '.join(notes)}] {text}"

    def line(self, person: str = "the person", assistant: str = "you") -> str:
        label = self._label(person, assistant)
        return " ".join([f"[{label}]", *self.text.split(), *self._links])

    def _label(self, person: str, assistant: str) -> str:
        memory = self.memory
        if self.noted:
            return f"{memory.day}, a note on that day's talk"
        if self.where:
            return f"{memory.day}, {source_in_room(memory, assistant)} {self.where}"
        return f"{memory.day}, {source(memory, person, assistant)}"

    @property
    def _links(self) -> list[str]:
        memory = self.memory
        return [memory.link] if self.where and isinstance(memory, Shareable) and memory.link else []

    def as_json(self) -> dict[str, Any]:
        memory = self.memory
        return {
            "kind": memory.kind,
            "text": self.text,
            "time": iso(memory.at),
            "source_id": memory.source_id if isinstance(memory, Turn) else None,
        }


def reference(turn: Turn | RoomText) -> str:
    """The name by which a model opens a turn. It grants nothing by itself."""
    return f"m{turn.session_id[:4]}-{turn.seq}"


def profile_line(fact: Fact) -> str:
    """A date and not an age, which would change and so spoil the cached prefix."""
    return f"{fact_text(fact)} (said {told_on(fact)})"


def with_a_whole_reply(excerpts: Sequence[Excerpt]) -> list[Excerpt]:
    """A script or a recipe is no use in part, so the best such reply is shown whole."""
    for place, excerpt in enumerate(excerpts[:_LEADING_HITS]):
        turn = excerpt.memory
        by_words = any(name.startswith("keywords") for name in excerpt.reasons)
        if is_reply(turn) and "\n" in turn.text and by_words and size(turn.text) <= BUDGET_BYTES:
            whole = replace(excerpt, text=turn.text, span=None)
            return [*excerpts[:place], whole, *excerpts[place + 1 :]]
    return list(excerpts)


def in_turns(*lists: Sequence[Excerpt]) -> list[Excerpt]:
    return [excerpt for rank in zip_longest(*lists) for excerpt in rank if excerpt]


def was_heard(memory: Memory) -> bool:
    """Such words are read only through their room, so that whatever is made of them is known."""
    return isinstance(memory, Shareable) and memory.heard


def is_reply(memory: Memory) -> bool:
    if isinstance(memory, RoomText):
        return memory.sort == "reply"
    return isinstance(memory, Turn) and memory.role == "assistant"


def period_of(memory: Memory) -> Period | None:
    """The week or month that it sums up."""
    span = memory.span if isinstance(memory, Summary) else None
    if isinstance(memory, RoomText) and memory.sort in ("week", "month"):
        span = memory.sort
    return span and Period(span, date.fromisoformat(memory.day))


def when(memory: Memory) -> str:
    period = period_of(memory)
    return period.label if period else memory.day


def searchable(memory: Memory) -> str:
    if isinstance(memory, Summary):
        return "\n".join([memory.text, *(h for h in memory.highlights if h not in memory.text)])
    return memory.text


def passage(memory: Memory, span: tuple[int, int] | None = None) -> str:
    text = searchable(memory)[slice(*span) if span else slice(None)]
    if isinstance(memory, Turn) and memory.speaker:
        return f"{memory.speaker}: {text}"
    if isinstance(memory, RoomText) and memory.sort == "note":
        on = f"{memory.list_name}: " if memory.list_name else ""
        return f"{on}{text} (added by {memory.speaker})"
    if isinstance(memory, Fact):
        text = fact_text(memory, text)
    return text


def fact_text(fact: Fact, text: str | None = None, tr: Translator = ENGLISH) -> str:
    text = text or fact.text
    if fact.happened_on and fact.happened_on not in text:
        text = tr("{fact} (on {date})", fact=text, date=fact.happened_on)
    if (until := last_day(fact)) and until not in text:
        text = tr("{fact} (until {date})", fact=text, date=until)
    if fact.corrected:
        text = tr("{fact} (a correction)", fact=text)
    if fact.superseded_at:
        return tr("No longer true: {fact}", fact=text)
    past = until and is_past(fact, today_everywhere(fact.read_at))
    return tr("Past: {fact}", fact=text) if past else text


def source(memory: Memory, person: str, assistant: str) -> str:
    if isinstance(memory, FilePage):
        return f"file {memory.name}"
    if period := period_of(memory):
        return f"summary of the {period.span} from that day"
    if not isinstance(memory, Turn):
        return memory.kind
    if memory.event:
        return "event"
    if memory.role == "assistant":
        return f"{assistant} said"
    if memory.own:
        return f"{person} said"
    return "imported chat" if memory.imported else "forwarded"


def source_in_room(memory: Memory, assistant: str) -> str:
    """A member's name is not here, but before their words, where it cannot pass for a label."""
    if isinstance(memory, FilePage):
        return f"file {memory.name}, posted"
    if isinstance(memory, Turn):
        return "said" if memory.own else "forwarded"
    if not isinstance(memory, RoomText) or memory.sort == "reply":
        return f"{assistant} said"
    if period_of(memory):
        return source(memory, "", assistant)
    if memory.sort == "note":
        return "note, now done," if memory.done_at else "open note"
    return "name of a list" if memory.sort == "list" else "digest of the day"


def within_budget(excerpts: Sequence[Excerpt], known: Sequence[Fact] = ()) -> list[Excerpt]:
    """The best that fit, with nothing twice: not a text, and not a fact beside its own source."""
    facts = [*known, *(e.memory for e in excerpts if isinstance(e.memory, Fact))]
    said_by = {source: fact for fact in facts for source in fact.sources}
    shown = {fact.text.casefold() for fact in known}
    chosen: list[Excerpt] = []
    room = BUDGET_BYTES
    for excerpt in excerpts:
        fact = said_by and said_by.get(excerpt.memory.ref)
        if fact and not excerpt.noted and _says_no_more(excerpt.memory, fact):
            excerpt = Excerpt(fact, passage(fact), excerpt.score, excerpt.reasons)
        if (length := size(excerpt.text)) > room:
            continue
        identity = (
            excerpt.memory.text if excerpt.memory.kind == "fact" else excerpt.text
        ).casefold()
        if identity not in shown:
            shown.add(identity)
            chosen.append(excerpt)
            room -= length
    return chosen


def _says_no_more(source: Memory, fact: Fact) -> bool:
    if len(source.text) > len(fact.text) + _LONGEST_PADDING:
        return False
    # A repeat or a mistake is bound to differ by a word or two.
    leeway = 2 if fact.corrected or len(fact.sources) > 1 else 0
    return len(set(terms(source.text)) - set(terms(fact.text))) <= leeway
