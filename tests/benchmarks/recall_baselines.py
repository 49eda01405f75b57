"""What keywords alone and embeddings alone achieve, each used in the usual way on whole turns."""

import re
import sqlite3
from contextlib import closing

import numpy as np

from gateway.memory.search.embedding import Embedder, Vectors
from tests.benchmarks.recall_scoring import LIMIT, Found
from tests.benchmarks.recall_sets import History, Turn


def fts5(history: History) -> list[list[Found]]:
    """SQLite's BM25 with Porter stems, matching any word of the question."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE VIRTUAL TABLE turns USING fts5(text, tokenize='porter unicode61')")
        database.executemany(
            "INSERT INTO turns (rowid, text) VALUES (?, ?)",
            enumerate(map(_labelled, history.turns)),
        )
        search = "SELECT rowid FROM turns WHERE turns MATCH ? ORDER BY rank LIMIT ?"
        return [
            [
                _found(history.turns[row])
                for (row,) in database.execute(search, (_any_word(question.text), LIMIT))
            ]
            for question in history.questions
        ]


class PlainEmbeddings:
    """The cosine of the question and each turn."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._vectors: dict[str, Vectors] = {}

    def __call__(self, history: History) -> list[list[Found]]:
        texts = [_labelled(turn) for turn in history.turns]
        new = sorted(set(texts) - self._vectors.keys())
        self._vectors.update(zip(new, self._embedder.embed(new), strict=True))
        turns = np.array([self._vectors[text] for text in texts])
        cosines = (turns @ self._embedder.embed_query(asked.text) for asked in history.questions)
        return [[_found(history.turns[row]) for row in np.argsort(-c)[:LIMIT]] for c in cosines]


def _labelled(turn: Turn) -> str:
    """Neither baseline has another way to know who spoke, and both do much worse without it."""
    return f"{turn['speaker']}: {turn['text']}" if turn.get("speaker") else turn["text"]


def _any_word(question: str) -> str:
    return " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))


def _found(turn: Turn) -> Found:
    return Found(turn["id"], turn["text"])
