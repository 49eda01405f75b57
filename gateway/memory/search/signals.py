"""The evidence for and against each place on a timeline. `index` says what each is worth."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from gateway.memory.search import cues
from gateway.memory.search.dates import Range, possible_ranges
from gateway.memory.search.keywords import Keywords
from gateway.memory.search.meaning import Meaning
from gateway.memory.search.records import Query
from gateway.memory.search.speakers import Named
from gateway.memory.search.terms import script, terms
from gateway.memory.search.timeline import UNSEEN, Mask, Places, Scores, Timeline

# Cosines differ by about half as much as shares of keywords do.
_COSINE_WORTH = 2
# A question that names a speaker has much of its own subject.
_SHARE_IF_NAMED = 0.45
# One that has no subject resembles some turns by accident, which what it follows must outweigh.
_GAIN_IF_VAGUE, _LOSS_IF_VAGUE = 2, 0.7

_DAY = 24 * 60 * 60
# People tell of things for some days afterwards, and of plans only shortly before.
_FADE_AFTER = 7 * _DAY
_FADE_BEFORE = 2 * _DAY
_END_CHARACTERS = 500

Signal = Callable[["Signals"], Scores | Mask | None]
"""A value for each place, or None where the query gives it nothing to go on."""


class Signals:
    def __init__(self, timeline: Timeline, query: Query, wanted: Mask) -> None:
        self._timeline = timeline
        self._query = query
        self._wanted = wanted
        text = _ends(query.text)
        self._intent = cues.intent(text)
        self._named = named = Named(timeline, text, query)
        # People seldom say their own name, so as a keyword it would find only the other speakers.
        topic = terms(named.rest)
        self._keywords = Keywords(timeline, topic or named.terms, wanted)
        self._meaning = Meaning(timeline, query, named.terms if topic else ())
        self._earlier = [
            (said.share, found)
            for said in query.before
            if (found := Keywords(timeline, terms(said.text), wanted))
        ]
        self._days = _named_days(timeline, possible_ranges(text, query.now, query.zone))

    @property
    def request_share(self) -> float:
        """From 0, if it asks for something that was said, to 1, if it asks for something new."""
        query = self._query
        if self._named or self._intent.about == "assistant" or not self._meaning.known.any():
            return 0
        assert query.vector is not None
        return query.landmarks.request_share(query.vector) if query.landmarks else 0

    def any_evidence(self) -> Mask:
        """Where the query has a bearing at all: the other signals only reorder these places."""
        timeline, matched = self._timeline, self._keywords.in_turn
        evidence = self._meaning.known | (matched > 0)
        if not evidence.all():
            for _, earlier in self._earlier:
                evidence |= earlier.in_turn > 0
            evidence |= timeline.shifted(matched * timeline["asks"], 1) > 0
            if self._days:
                evidence |= (timeline.at >= self._days[0]) & (timeline.at < self._days[1])
        return evidence

    def best_spans(self, places: Places) -> list[tuple[int, int]]:
        """The passage of each of these documents that fits the query best."""
        corpus = self._timeline.corpus
        rows = self._timeline.rows[places]
        chosen, counts = corpus.documents["first_passage"][rows], corpus.documents["passages"][rows]
        if len(long := (counts > 1).nonzero()[0]):
            fit = self._keywords.in_passages() + _COSINE_WORTH * self._meaning.in_passages
            for hit in long:
                chosen[hit] += fit[corpus.passages_of(rows[hit])].argmax()
        starts, ends = corpus.passages["start"][chosen], corpus.passages["end"][chosen]
        return list(zip(starts.tolist(), ends.tolist(), strict=True))

    def fit(self, *, by_meaning: bool) -> Scores:
        """How well each place's best passage fits, on a scale that is the same for any corpus."""
        fit = self._keywords.in_passages() * self._keywords.known_share()
        if by_meaning:
            fit = fit + _COSINE_WORTH * self._meaning.in_passages
        firsts = self._timeline.corpus.documents["first_passage"]
        best: Scores = np.maximum.reduceat(fit, firsts)[self._timeline.rows]
        return best

    @property
    def embedded(self) -> Mask:
        return self._meaning.known

    def keywords(self) -> Scores:
        return self._keywords.in_turn

    def keywords_nearby(self) -> Scores | None:
        return self._keywords.nearby() if self._keywords else None

    def keywords_in_sitting(self) -> Scores | None:
        return self._keywords.in_sitting() if self._keywords else None

    def keywords_in_file(self) -> Scores | None:
        return self.keywords_in_sitting()

    def meaning(self) -> Scores | None:
        return self._closeness

    def meaning_nearby(self) -> Scores | None:
        """The closest of a turn, the two before it and the one after it."""
        if self._closeness is None:
            return None
        best = self._closeness
        for steps in (2, 1, -1):
            best = np.maximum(best, self._timeline.shifted(self._closeness, steps))
        return best

    def answers_like_question(self) -> Scores | None:
        """An answer often resembles the query less than the question that drew it out does."""
        if self._closeness is None:
            return None
        return self._timeline.shifted(self._closeness * self._timeline["asks"], 1)

    def meaning_of_reply(self) -> Scores | None:
        """People ask for the bot's answers in their own words, or in those that drew them out."""
        if self._closeness is None or not (by_bot := self._timeline["by_bot"]).any():
            return None
        closest = np.maximum(self._closeness, self._timeline.shifted(self._closeness, 1))
        # "My" may still mean a reply about my affairs, but my own words come first.
        lifted: Scores = closest.clip(0) * by_bot * (0.4 if self._intent.about == "user" else 1)
        return lifted

    def meaning_of_exchange(self) -> Scores | None:
        """A reply can resemble a query by accident, but seldom together with what it answers."""
        if self._closeness is None or not (by_bot := self._timeline["by_bot"]).any():
            return None
        both = np.minimum(self._closeness, self._timeline.shifted(self._closeness, 1))
        lifted: Scores = both.clip(0) * by_bot
        return lifted

    def meaning_across_scripts(self) -> Scores | None:
        """Keywords cannot speak for a text in another script than the query's."""
        own = self._timeline.corpus.scripts.get(script(self._query.text), UNSEEN)
        if self._closeness is None or not (others := self._timeline["script"] != own).any():
            return None
        lifted: Scores = self._closeness.clip(0) * others
        return lifted

    def earlier_keywords(self) -> Scores | None:
        return self._of_earlier([share * found.in_turn for share, found in self._earlier])

    def earlier_keywords_nearby(self) -> Scores | None:
        return self._of_earlier([share * found.nearby() for share, found in self._earlier])

    def earlier_meaning(self) -> Scores | None:
        closeness = self._meaning.to_earlier
        return None if closeness is None else self._of_earlier([closeness])

    def date(self) -> Scores | None:
        if self._days is None:
            return None
        (start, end), at = self._days, self._timeline.at
        distance = np.maximum((start - at) / _FADE_BEFORE, (at - end) / _FADE_AFTER)
        nearness: Scores = np.exp(-distance.clip(0, 50))
        return nearness

    def speaker(self) -> Mask | None:
        return self._named.spoke if self._named else None

    def speaker_nearby(self) -> Mask | None:
        """What somebody was told, or what was said of them, is in other people's turns."""
        return self._named.took_part() if self._named else None

    def role(self) -> Mask | None:
        """Said by the one that the query calls "I" or "you", if it names nobody."""
        if self._named or self._intent.about is None:
            return None
        by_assistant = self._timeline["by_assistant"]
        if self._intent.about == "assistant":
            return by_assistant
        asker = self._timeline.corpus.speakers.numbers.get(self._query.asker, UNSEEN)
        return ~by_assistant if self._query.asker is None else self._timeline["speaker"] == asker

    def tells_when(self) -> Mask | None:
        return self.tells_time() if self._intent.asks_when else None

    def tells_time(self) -> Mask:
        return self._timeline["tells_time"]

    def about_self(self) -> Mask:
        return self._timeline["about_self"]

    def states_taste(self) -> Scores | None:
        return self._meaning.to_tastes

    def taste_on_topic(self) -> Scores | None:
        """People have many tastes and say much on any topic, but few texts are both."""
        if self._meaning.to_tastes is None:
            return None
        both: Scores = np.minimum(self._meaning.in_turn, self._meaning.to_tastes).clip(0)
        return both

    def opens_sitting(self) -> Mask:
        return self._timeline.opens

    def asks(self) -> Mask:
        return self._timeline["asks"]

    def further_reply(self) -> Mask:
        """Every assistant turn but the closest. One earlier answer is useful, and six crowd."""
        replies = self._timeline["by_assistant"].copy()
        fit = self.keywords() + (0 if self._closeness is None else self._closeness)
        replies[np.where(replies & self._wanted, fit, -np.inf).argmax()] = False
        return replies

    def length(self) -> Scores:
        """A text of many passages has as many chances to resemble a query by accident."""
        length: Scores = np.log(self._timeline["passages"])
        return length

    def importance(self) -> Scores | None:
        if not self._query.weights:
            return None
        importance = np.zeros(len(self._timeline))
        for key, weight in self._query.weights.items():
            if (place := self._timeline.place_of(key)) != UNSEEN:
                importance[place] = weight
        return importance

    def _of_earlier(self, scores: Sequence[Scores]) -> Scores | None:
        if not scores:
            return None
        total: Scores = np.sum(scores, axis=0)
        total *= 1 + _GAIN_IF_VAGUE * self._vagueness
        return total * _SHARE_IF_NAMED if self._named else total

    @cached_property
    def _vagueness(self) -> float:
        query = self._query
        if not (query.before and query.landmarks) or query.vector is None:
            return 0
        return query.landmarks.vagueness(query.vector)

    @cached_property
    def _closeness(self) -> Scores | None:
        """A document that still waits for its vectors is taken to be as close as its words are."""
        known, matched = self._meaning.known, self.keywords()
        closeness = self._meaning.in_turn * (1 - _LOSS_IF_VAGUE * self._vagueness)
        if known.all():
            return closeness
        if not known.any():
            return None
        return np.where(known, closeness, closeness.max() * matched / (matched.max() or 1))


def _ends(text: str) -> str:
    """Whoever pastes a long text says what they want before it or after it."""
    if len(text) <= 2 * _END_CHARACTERS:
        return text
    return f"{text[:_END_CHARACTERS]}\n{text[-_END_CHARACTERS:]}"


def _named_days(timeline: Timeline, readings: list[Range]) -> Range | None:
    """Of the years that "in March" could mean, the latest in which something was said then."""
    for start, end in readings:
        if ((timeline.at >= start - _FADE_BEFORE) & (timeline.at < end + _FADE_AFTER)).any():
            return start, end
    return readings[0] if readings else None
