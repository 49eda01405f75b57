"""Keywords, meaning and dates, added into one score."""

import numpy as np

from gateway.memory.search.dates import named_range
from gateway.memory.search.keywords import Keywords
from gateway.memory.search.records import Hit, Query
from gateway.memory.search.terms import terms
from gateway.memory.search.timeline import UNSEEN, Timeline


def rank(timeline: Timeline, query: Query, limit: int) -> list[Hit]:
    corpus = timeline.corpus
    parts = {"keywords": np.zeros(len(timeline))}
    if keywords := Keywords(timeline, terms(query.text)):
        scores = keywords.by_turn()
        parts["keywords"] = 4 * scores / scores.max()
    if days := named_range(query.text, query.now, query.zone):
        parts["date"] = 4.0 * ((timeline.at >= days[0]) & (timeline.at < days[1]))
    eligible = sum(parts.values(), np.zeros(len(timeline))) > 0
    close = np.zeros(len(corpus.passages))
    if query.vector is not None and len(query.vector) == corpus.vectors.dimensions:
        audience = None if query.audience is None else corpus.audiences[query.audience]
        close = np.append(corpus.vectors.closeness(query.vector, audience), 0)
        close = close[corpus.passages["slot"]]
        best = np.maximum.reduceat(close, corpus.documents["first_passage"])[timeline.rows]
        parts["meaning"] = 8 * best
        eligible |= best != 0
    if query.since is not None:
        eligible &= timeline.at >= query.since
    if query.until is not None:
        eligible &= timeline.at < query.until
    eligible[[place for place in map(timeline.place_of, query.exclude) if place != UNSEEN]] = False
    total = sum(parts.values(), np.zeros(len(timeline)))
    hits = []
    for place in [place for place in np.argsort(-total) if eligible[place]][:limit]:
        row = timeline.rows[place]
        passages = corpus.passages_of(row)
        passage = passages.start + close[passages].argmax()
        span = int(corpus.passages["start"][passage]), int(corpus.passages["end"][passage])
        reasons = {name: float(part[place]) for name, part in parts.items()}
        hits.append(Hit(corpus.keys[row], span, float(total[place]), reasons))
    return hits
