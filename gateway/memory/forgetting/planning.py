"""Working out what forgetting something would remove. It only reads."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from gateway.memory.excerpts import searchable
from gateway.memory.forgetting.echoes import Secret
from gateway.memory.patterns import same_claim
from gateway.memory.search.terms import is_question, terms
from gateway.text import counted, one_line, sentences
from sessionstore import facts, memories, reminders, summaries
from sessionstore.records import Fact, Memory, Ref, Summary, Turn
from sessionstore.tables import TURNS
from sessionstore.transaction import Transaction
from sessionstore.visibility import Scope

_SHOWN = 5
DayKey = tuple[str, str, str]


class Target(BaseModel, frozen=True):
    """What to forget: these facts, these turns, and whatever holds all of these words."""

    facts: tuple[Ref, ...] = ()
    turns: tuple[Ref, ...] = ()
    words: str = ""


@dataclass(frozen=True)
class Plan:
    session_id: str
    facts: Sequence[Fact]
    turns: Sequence[Turn]
    quotable: Sequence[Turn]
    """Those of the turns that may still be shown: neither expired nor incognito."""
    rebuilt: Sequence[Summary]
    lost: Sequence[Summary]
    """Summaries that cannot be made again whole, because their turns have expired."""
    unasked: int
    """How many of the person's messages go only because they say the same."""
    reminded: bool
    """A reminder mentions it. That stays, since the person may rely on it."""
    numbered_to: dict[str, int]
    """Each session's last sequence number when the plan was made."""

    @property
    def empty(self) -> bool:
        return not (self.facts or self.turns or self.rebuilt or self.lost)

    def totals(self) -> str:
        parts = [
            (len(self.facts), "fact", ""),
            (len(self.turns), "message", ""),
            (len(self.lost), "daily summary", "daily summaries"),
        ]
        listed = [counted(*part) for part in parts if part[0]] or ["a line of a summary"]
        return " and ".join(filter(None, [", ".join(listed[:-1]), listed[-1]]))

    def describe(self) -> str:
        said = [turn for turn in self.quotable if turn.role == "user"]
        lines = [f"• {one_line(fact.text)}" for fact in self.facts[:_SHOWN]]
        lines += [f"• {turn.day}: {one_line(turn.text, 160)}" for turn in said[:_SHOWN]]
        if self.lost:
            lines.append(
                "The messages behind these summaries have expired, so each would go whole, "
                "with everything else that it says:"
            )
            lines += [f"• {s.day}: {one_line(s.text, 600)}" for s in self.lost[:_SHOWN]]
        return "\n".join([f"This would remove {self.totals()}.", *lines])


def plan(tx: Transaction, scope: Scope, target: Target) -> Plan:
    numbered_to = {p.session_id: p.last_seq for p in memories.progress(tx, scope.session_id)}
    known = facts.readable(tx, scope, past=True)
    turns = _turns_within(tx, scope)
    words = {turn.ref: frozenset(terms(turn.text)) for turn in turns}
    wanted = Secret.of(target.words)

    named = [t for t in turns if t.ref in target.turns or wanted.restated_by(words[t.ref])]
    doomed_facts = _facts_meant(known, target, wanted, {turn.ref for turn in named})
    meant = {turn.ref for turn in named}.union(*(fact.sources for fact in doomed_facts))
    secrets = [Secret.of(fact.text) for fact in doomed_facts]
    secrets += [Secret.of(text) for turn in named for text in _statements(turn, target, wanted)]

    messages = [turn for turn in turns if turn.role == "user"]
    # To delete one message is not to forget each time that the same was said.
    repeats = set() if target.turns else {t.ref for t in messages if _repeats(t, words, secrets)}
    others = [words[turn.ref] for turn in messages if turn.ref not in meant | repeats]
    secrets = [secret.among(others) for secret in secrets]
    if target.turns:
        secrets = [secret for secret in secrets if secret.telling]
    doomed_turns = _exchanges_and_echoes(turns, words, meant | repeats, secrets)

    days = {day_key(memory) for memory in [*doomed_facts, *doomed_turns]}
    covering = [
        summary
        for summary in summaries.readable(tx, scope)
        if day_key(summary) in days or _mentions(summary, wanted, secrets)
    ]
    readable = memories.fetch(tx, scope, "turn", [turn.ref for turn in doomed_turns])
    left = Counter(day_key(turn) for turn in turns if not turn.notice)
    return Plan(
        scope.session_id,
        doomed_facts,
        doomed_turns,
        quotable=sorted(readable, key=lambda turn: (turn.at, turn.seq)),
        rebuilt=[summary for summary in covering if left[day_key(summary)] >= summary.turn_count],
        lost=[summary for summary in covering if left[day_key(summary)] < summary.turn_count],
        unasked=sum(turn.role == "user" and turn.ref not in meant for turn in doomed_turns),
        reminded=any(
            wanted.restated_by(said) or any(secret.echoed_by(said) for secret in secrets)
            for said in (set(terms(r.text)) for r in reminders.of_person(tx, scope.session_id))
        ),
        numbered_to=numbered_to,
    )


def _turns_within(tx: Transaction, scope: Scope) -> list[Turn]:
    """Expired turns too: one that still awaits its summary would otherwise end up in it."""
    return [
        turn
        for progress in memories.progress(tx, scope.session_id)
        for turn in TURNS.all(tx, progress.session_id)
        if scope.private or turn.audience == scope.audience
    ]


def _facts_meant(
    known: Sequence[Fact], target: Target, wanted: Secret, named: set[Ref]
) -> list[Fact]:
    meant = [
        fact
        for fact in known
        if fact.ref in target.facts
        or wanted.restated_by(set(terms(fact.text)))
        or (fact.sources and set(fact.sources) <= set(target.turns))
        or (named.intersection(fact.sources) and wanted.words.intersection(terms(fact.text)))
    ]
    if target.turns:
        return meant
    # The same may also be kept as the past, or for another audience.
    return [f for f in known if f in meant or any(same_claim(f.text, m.text) for m in meant)]


def _repeats(turn: Turn, words: dict[Ref, frozenset[str]], secrets: Sequence[Secret]) -> bool:
    """It says a secret again, or holds its words and could yet be read as a fact."""
    held = [secret for secret in secrets if secret.restated_by(words[turn.ref])]
    if held and turn.extract_at is not None:
        return True
    return any(
        secret.marked or len(secret.words) > 2 or secret.words == set(terms(sentence))
        for secret in held
        for sentence in sentences(turn.text)
    )


def _exchanges_and_echoes(
    turns: Sequence[Turn],
    words: dict[Ref, frozenset[str]],
    sources: set[Ref],
    secrets: Sequence[Secret],
) -> list[Turn]:
    exchanges: defaultdict[tuple[str, int], list[Turn]] = defaultdict(list)
    for turn in turns:
        exchanges[turn.session_id, turn.exchange].append(turn)
    doomed: list[Turn] = []
    for exchange in exchanges.values():
        messages = [turn for turn in exchange if turn.role == "user"]
        asked = frozenset().union(*(words[turn.ref] for turn in messages))
        from_here = any(turn.ref in sources for turn in messages)
        doomed += [
            turn
            for turn in exchange
            if turn.ref in sources
            or (
                turn.role == "assistant"
                and (from_here or any(s.echoed_by(words[turn.ref], asked) for s in secrets))
            )
        ]
    return doomed


def _statements(turn: Turn, target: Target, wanted: Secret) -> list[str]:
    """What a named message says that a reply could repeat."""
    if turn.role != "user":
        return []
    return [
        sentence
        for sentence in sentences(turn.text)
        if not is_question(sentence)
        and len(terms(sentence)) > 1
        and (turn.ref in target.turns or wanted.words.intersection(terms(sentence)))
    ]


def _mentions(summary: Summary, wanted: Secret, secrets: Sequence[Secret]) -> bool:
    words = frozenset(terms(" ".join([searchable(summary), *summary.topics])))
    return wanted.restated_by(words) or any(secret.echoed_by(words) for secret in secrets)


def day_key(memory: Memory) -> DayKey:
    return memory.session_id, memory.conversation, memory.day
