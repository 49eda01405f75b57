"""Measures recall through chatkeep's own commands, beside keywords alone and embeddings alone.

    python -m tests.benchmarks.recall DATA_DIR [--model multilingual] [--only SET ...]

Every `*.jsonl` file in the folder is a set. If one is `preferences.jsonl`, its statements are also
planted among chats with long replies, as a further set. If one is `dialogues.jsonl`, its questions
are also asked right after an exchange on another subject. The sets of replies and files need
no folder.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sysconfig
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from gateway.memory.search.embedding import DEFAULT_MODEL, Embedder
from tests.benchmarks.compare.drivers.chatkeep import open_chatkeep
from tests.benchmarks.recall_baselines import PlainEmbeddings, fts5
from tests.benchmarks.recall_long_replies import plant_among_long_replies
from tests.benchmarks.recall_replies_and_files import half, views
from tests.benchmarks.recall_scoring import LIMIT, Engine, Found, Recall, measure
from tests.benchmarks.recall_sets import History, Question, read_set
from tests.benchmarks.recall_small_talk import skipped

_COMMAND = Path(sysconfig.get_path("scripts")) / "chatkeep"
_USER = "api:benchmark"
_KEEP_FOREVER = {f"CHATKEEP_{kind}_TTL_DAYS": "0" for kind in ("TURN", "SUMMARY", "IDLE")}


def load_sets(folder: Path, only: Sequence[str] = ()) -> dict[str, list[History]]:
    sets = {path.stem: read_set(path) for path in sorted(folder.glob("*.jsonl"))}
    if "preferences" in sets:
        sets["long replies"] = plant_among_long_replies(sets["preferences"])
    if "dialogues" in sets:
        sets["new subject"] = list(map(after_another_subject, sets["dialogues"]))
    if not sets:
        raise SystemExit("the folder holds no .jsonl file")
    if unknown := set(only) - sets.keys():
        raise SystemExit(f"there is no set {unknown.pop()!r}: choose from {', '.join(sets)}")
    return {name: sets[name] for name in only or sets}


def after_another_subject(history: History) -> History:
    """Each question follows a distant one, and the turn that answers that."""
    texts = {turn["id"]: turn["text"] for turn in history.turns}
    middle = len(history.questions) // 2
    others = history.questions[middle:] + history.questions[:middle]
    questions = [
        replace(asked, before=(("user", other.text), ("assistant", texts[min(other.evidence)])))
        for asked, other in zip(history.questions, others, strict=True)
    ]
    return replace(history, questions=questions)


def chatkeep(history: History, model: str = DEFAULT_MODEL) -> list[list[Found]]:
    """Imports the history into a new store, and asks every question of it."""
    with TemporaryDirectory() as folder:
        file = Path(folder) / "history.jsonl"
        file.write_text("".join(json.dumps(turn) + "\n" for turn in history.turns))
        _run(folder, model, "import", _USER, str(file))
        options = "--with-context", "--json", "--limit", str(LIMIT)
        questions = "".join(map(_line, history.questions))
        lines = _run(folder, model, "recall", _USER, "-", *options, stdin=questions)
    return [
        [Found(hit["source_id"], hit["text"]) for hit in json.loads(line)["hits"]]
        for line in lines.rstrip("\n").split("\n")
    ]


async def replies_and_files(history: History, *, exact: bool = False) -> dict[str, Recall]:
    """In this process, so that each file is kept with its turn as chat keeps it."""
    environment = _inherited() | {"CHATKEEP_EMBED_REPLIES": str(exact)}
    with TemporaryDirectory() as folder, patch.dict(os.environ, environment, clear=True):
        async with open_chatkeep(Path(folder)) as engine:
            await engine.load(history)
            hits = {q.text: await engine.recall(q, rerank=False) for q in history.questions}
    return {
        name: measure(lambda some: [hits[asked.text] for asked in some.questions], [view])
        for name, view in views(history).items()
    }


def _line(asked: Question) -> str:
    before = [{"role": role, "text": text} for role, text in asked.before]
    return json.dumps({"question": asked.text, "before": before}) + "\n"


def _inherited() -> dict[str, str]:
    """The caller's own settings could point at a real database."""
    return {key: value for key, value in os.environ.items() if not key.startswith("CHATKEEP_")}


def _run(folder: str, model: str, *arguments: str, stdin: str = "") -> str:
    settings = {"CHATKEEP_HOME": str(Path(folder) / "home"), "CHATKEEP_EMBEDDING_MODEL": model}
    result = subprocess.run(
        [_COMMAND, *arguments],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        cwd=folder,
        env=_inherited() | _KEEP_FOREVER | settings,
    )
    if result.returncode:
        raise SystemExit(f"chatkeep {arguments[0]} failed: {result.stderr.strip()}")
    return result.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure evidence recall, R@10 / R@4KiB.")
    parser.add_argument("data", type=Path, nargs="?", help="a folder of recall sets")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="embeds the folder's sets")
    parser.add_argument("--only", nargs="+", default=(), metavar="SET", help="these sets alone")
    options = parser.parse_args()
    if options.data:
        _print_sets(load_sets(options.data, options.only), options.model)
        if options.only:
            return
    print("| Half | Set | R@10 / R@4KiB | With exact vectors |\n|---|---|---|---|")
    for history in (half(held_out=False), half(held_out=True)):
        exact = asyncio.run(replies_and_files(history, exact=True))
        for name, figures in asyncio.run(replies_and_files(history)).items():
            print(f"| {history.user} | {name} | {figures} | {exact[name]} |", flush=True)


def _print_sets(sets: dict[str, list[History]], model: str) -> None:
    embedder = Embedder.load(model)
    engines: dict[str, Engine] = {
        "SQLite FTS5": fts5,
        "Embeddings alone": PlainEmbeddings(embedder),
        "chatkeep": partial(chatkeep, model=model),
    }
    print("| R@10 / R@4KiB |", " | ".join(engines), "|")
    print("|---" * (len(engines) + 1) + "|")
    for name, histories in sets.items():
        figures = (str(measure(engine, histories)) for engine in engines.values())
        print(f"| {name} |", " | ".join(figures), "|", flush=True)
    asked = {q.text for histories in sets.values() for each in histories for q in each.questions}
    print(f"\n{skipped(embedder, sorted(asked))}\n")


if __name__ == "__main__":
    main()
