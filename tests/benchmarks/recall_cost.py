"""Measures what one person's index costs to build, hold and search, as their history grows.

    python -m tests.benchmarks.recall_cost DATA_DIR

Each set's first history is repeated to the size wanted. Times are CPU times, so that a busy machine
disturbs them less, and a search includes embedding the question but not reading the hits' text.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from statistics import quantiles
from zoneinfo import ZoneInfo

from gateway.memory.search.embedding import DEFAULT_MODEL, Embedder, pack
from gateway.memory.search.index import Document, Index, Query
from gateway.memory.search.passages import spans
from tests.benchmarks.recall import load_sets
from tests.benchmarks.recall_sets import History, Turn

_SIZES = (600, 6_000, 60_000)
_SEARCHES = 200
_TURNS_A_DAY = 20
_START = 1_500_000_000


def _documents(turns: list[Turn], vectors: list[bytes]) -> Iterator[Document]:
    for number, (turn, packed) in enumerate(cycle(zip(turns, vectors, strict=True))):
        at = _START + number // _TURNS_A_DAY * 86_400
        speaker = turn.get("speaker")
        yield Document(number, "turn", turn["role"], speaker, turn["text"], at, "chat", "", packed)


def _search_seconds(index: Index, embedder: Embedder, question: str) -> float:
    start = time.process_time()
    index.search(Query(question, time.time(), ZoneInfo("UTC"), embedder.embed_query(question)), 30)
    return time.process_time() - start


def _report(name: str, history: History, embedder: Embedder) -> None:
    texts = [turn["text"] for turn in history.turns]
    vectors = [pack(embedder.embed([text[a:b] for a, b in spans(text)])) for text in texts]
    for size in _SIZES:
        index, start = Index(), time.process_time()
        index.add(islice(_documents(history.turns, vectors), size))
        build = time.process_time() - start
        questions = islice(cycle(history.questions), _SEARCHES)
        times = [_search_seconds(index, embedder, question.text) for question in questions]
        p95 = quantiles(times, n=20)[-1]
        print(f"| {name} | {size:,} | {build:.2f} | {index.nbytes / 1e6:.1f} | {p95 * 1e3:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the time and memory that recall takes.")
    parser.add_argument("data", type=Path, help="a folder of recall sets")
    sets = load_sets(parser.parse_args().data)
    embedder = Embedder.load(DEFAULT_MODEL)
    print("| Set | Turns | Cold build, s | Index, MB | Warm p95, ms |\n|---|---|---|---|---|")
    for name, histories in sets.items():
        _report(name, histories[0], embedder)


if __name__ == "__main__":
    main()
