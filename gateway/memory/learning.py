"""Adding facts to memory: repeats merge, changes supersede, and related facts are linked.

All of it happens within one audience, so nothing said in private alters what a group can recall.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import regex

from gateway.memory.conversations import Conversation
from gateway.memory.patterns import find_facts, same_claim
from gateway.memory.redaction import redact
from gateway.text import shorten
from sessionstore import facts, memories, sessions
from sessionstore.records import Fact, Ref
from sessionstore.tables import FACTS
from sessionstore.transaction import Transaction
from sessionstore.visibility import Scope

MAX_FACT_BYTES = 2000
ALWAYS_IN_PROFILE = ("name", "instruction")
_ASKED_FOR = 8
_LINKS = 5
_NAME = regex.compile(r"(?<=[\p{L},] )\p{Lu}\p{L}{2,}")


@dataclass(frozen=True)
class Claim:
    """A new fact, and whatever the extractor saw of its bearing on known ones."""

    fact: Fact
    repeats: Ref | None = None
    replaces: Sequence[Ref] = ()
    related: Sequence[Ref] = ()


def known_in(tx: Transaction, scope: Scope) -> list[Fact]:
    return [fact for fact in facts.readable(tx, scope) if fact.audience == scope.audience]


def stated(text: str, conversation: Conversation, at: float) -> Claim:
    """Something that the person asked, in so many words, to have remembered."""
    fact = Fact(text=text, importance=_ASKED_FOR, **conversation.stamp(at))
    found = find_facts(text, date.fromisoformat(fact.day))
    if len(found) == 1:
        fact = replace(fact, category=found[0].category, slot=found[0].slot)
    return Claim(fact)


def learn(tx: Transaction, claims: Sequence[Claim]) -> list[Fact]:
    """Store claims of one session and audience. Returns the fact that now holds each."""
    if not claims:
        return []
    scope = Scope(claims[0].fact.session_id, claims[0].fact.audience)
    sessions.lock_person(tx, scope.session_id)
    known = {fact.ref: fact for fact in known_in(tx, scope)}
    learned = [_learn(tx, claim, known) for claim in claims]
    for claim, fact in zip(claims, learned, strict=True):
        related = [ref for ref in claim.related if ref in known] or _sharing_a_name(fact, known)
        facts.link(tx, scope, fact.ref, related[:_LINKS])
    return learned


def _learn(tx: Transaction, claim: Claim, known: dict[Ref, Fact]) -> Fact:
    new = replace(
        claim.fact,
        text=shorten(redact(claim.fact.text.strip()).text, MAX_FACT_BYTES),
        pinned=claim.fact.category in ALWAYS_IN_PROFILE,
        used_at=claim.fact.at,
    )
    same = _repeated(claim, new, known)
    rivals = [
        fact
        for fact in known.values()
        if fact is not same and (fact.ref in claim.replaces or (new.slot and fact.slot == new.slot))
    ]
    # History can be imported late, so the newer statement wins, not the one read last.
    if not same and (newer := [rival.at for rival in rivals if rival.at > new.at]):
        return memories.add(tx, [replace(new, superseded_at=min(newer))])[0]
    for rival in rivals:
        if rival.at <= new.at:
            FACTS.save(tx, replace(known.pop(rival.ref), superseded_at=new.at))
    if same:
        stored = replace(
            same,
            sources=tuple(dict.fromkeys([*same.sources, *new.sources])),
            importance=max(same.importance, new.importance),
            used_at=max(same.used_at, new.at),
        )
        FACTS.save(tx, stored)
    else:
        (stored,) = memories.add(tx, [new])
    known[stored.ref] = stored
    return stored


def _repeated(claim: Claim, new: Fact, known: dict[Ref, Fact]) -> Fact | None:
    if claim.repeats in known and claim.repeats not in claim.replaces:
        return known[claim.repeats]
    candidates = (
        fact
        for fact in known.values()
        if fact.ref not in claim.replaces and fact.happened_on == new.happened_on
    )
    return next((fact for fact in candidates if same_claim(fact.text, new.text)), None)


def _sharing_a_name(fact: Fact, known: dict[Ref, Fact]) -> list[Ref]:
    names = names_in(fact.text)
    return [
        other.ref
        for other in known.values()
        if other.ref != fact.ref
        and (
            any(name in other.text for name in names)
            or any(name in fact.text for name in names_in(other.text))
        )
    ]


def names_in(text: str) -> list[str]:
    """Capitalised words that do not begin a sentence."""
    return _NAME.findall(text)
