"""Measures recall through chatkeep's own commands, beside keywords alone and embeddings alone.

    python -m tests.benchmarks.recall DATA_DIR

Every `*.jsonl` file in the folder is a set. If one is `preferences.jsonl`, its statements are also
planted among chats with long replies, as a further set.
"""

import argparse
import json
import os
import subprocess
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from gateway.memory.search.embedding import DEFAULT_MODEL, Embedder
from tests.benchmarks.recall_baselines import PlainEmbeddings, fts5
from tests.benchmarks.recall_long_replies import plant_among_long_replies
from tests.benchmarks.recall_scoring import LIMIT, Engine, Found, measure
from tests.benchmarks.recall_sets import History, read_set

_COMMAND = Path(sysconfig.get_path("scripts")) / "chatkeep"
_USER = "api:benchmark"
_KEEP_FOREVER = {f"CHATKEEP_{kind}_TTL_DAYS": "0" for kind in ("TURN", "SUMMARY", "IDLE")}


def load_sets(folder: Path) -> dict[str, list[History]]:
    sets = {path.stem: read_set(path) for path in sorted(folder.glob("*.jsonl"))}
    if "preferences" in sets:
        sets["long replies"] = plant_among_long_replies(sets["preferences"])
    return sets


def chatkeep(history: History) -> list[list[Found]]:
    """Imports the history into a new store, and asks every question of it."""
    with TemporaryDirectory() as folder:
        file = Path(folder) / "history.jsonl"
        file.write_text("".join(json.dumps(turn) + "\n" for turn in history.turns))
        _run(folder, "import", _USER, str(file))
        questions = "".join(" ".join(asked.text.split()) + "\n" for asked in history.questions)
        lines = _run(folder, "recall", _USER, "-", "--json", "--limit", str(LIMIT), stdin=questions)
    return [
        [Found(hit["source_id"], hit["text"]) for hit in json.loads(line)["hits"]]
        for line in lines.rstrip("\n").split("\n")
    ]


def _run(folder: str, *arguments: str, stdin: str = "") -> str:
    # The caller's own settings could point at a real database.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("CHATKEEP_")}
    result = subprocess.run(
        [_COMMAND, *arguments],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        cwd=folder,
        env=inherited | _KEEP_FOREVER | {"CHATKEEP_HOME": str(Path(folder) / "home")},
    )
    if result.returncode:
        raise SystemExit(f"chatkeep {arguments[0]} failed: {result.stderr.strip()}")
    return result.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure evidence recall, R@10 / R@4KiB.")
    parser.add_argument("data", type=Path, help="a folder of recall sets")
    sets = load_sets(parser.parse_args().data)
    if not sets:
        parser.error("the folder holds no .jsonl file")
    engines: dict[str, Engine] = {
        "SQLite FTS5": fts5,
        "Embeddings alone": PlainEmbeddings(Embedder.load(DEFAULT_MODEL)),
        "chatkeep": chatkeep,
    }
    print("| R@10 / R@4KiB |", " | ".join(sets), "|")
    print("|---" * (len(sets) + 1) + "|")
    for name, engine in engines.items():
        figures = (str(measure(engine, histories)) for histories in sets.values())
        print(f"| {name} |", " | ".join(figures), "|", flush=True)


if __name__ == "__main__":
    main()
