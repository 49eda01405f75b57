"""What a clause claims, and whether two clauses claim the same."""

import regex

from gateway.memory.patterns import english, other_languages
from gateway.memory.patterns.rules import Claim, gist
from gateway.memory.patterns.sentences import assertions, sentences
from gateway.memory.search.terms import fold

_RULES = (*english.RULES, *other_languages.RULES)
_PREAMBLE = regex.compile(
    r"(?i)(?:(?:now|nowadays|these days|(?:due to|because of) [^,]{1,80}(?=,)),? )?"
)
_NEGATION = regex.compile(
    r"n't\b|\b(?:not|no|never|cannot|stop|nunca|nicht|nie|kein\w*|не|нет)\b|[不没]|ない|ません"
)
_FORMERLY = regex.compile(r"\b(?:used to|was|were|formerly|previously|\w{3,}ed)\b")
_PARTICULAR = regex.compile(r"\d+|(?<=\s)\p{Lu}\p{L}+")
_EMPHASIS = gist("really very absolutely totally actually definitely please still also")


def claim_in(clause: str) -> Claim | None:
    clause = " ".join(clause.replace("’", "'").split())
    if preamble := _PREAMBLE.match(clause):
        clause = clause[preamble.end() :]
    return next(filter(None, (rule.read(clause) for rule in _RULES)), None)


def same_claim(a: str, b: str) -> bool:
    """Whether one only repeats the other. In doubt, no: a repeat costs less than a lost change.

    Dates are not compared, so "I ran a race yesterday" repeats itself on whatever day it is said.
    """
    if fold(a) == fold(b):
        return True
    essence = _essence(a)
    return essence is not None and essence == _essence(b)


def _essence(text: str) -> tuple[object, ...] | None:
    """What stays the same when the text is reworded."""
    clauses = [clause for sentence in sentences(text) for clause in assertions(sentence)]
    if len(clauses) == 1 and (claim := claim_in(clauses[0])) and claim.slot:
        return claim.slot, claim.affirms, claim.value
    if not (words := gist(text) - _EMPHASIS):
        return None
    folded = fold(text)
    is_negated, is_past = bool(_NEGATION.search(folded)), bool(_FORMERLY.search(folded))
    # Names and numbers keep their order: who owes whom matters.
    return words, is_negated, is_past, _PARTICULAR.findall(text)
