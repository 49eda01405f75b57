"""`chatkeep import`, `recall` and `compact`."""

import asyncio
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.running import ACTOR, fail, load_embeddings, note, print_json, run
from gateway.cli.users import Key, checked
from gateway.text.strings import counted

if TYPE_CHECKING:
    from gateway.settings import Settings

_COMPACTION_ROUNDS = 3


def import_history(
    key: Key,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="PATH",
            help="An export as it came, whether a file, a zip or a folder; or JSON Lines.",
        ),
    ],
    speaker: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Which of the file's speakers this person is."),
    ] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2026.")
    ] = None,
    chat: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Take only this Telegram or Slack chat. Repeatable."),
    ] = None,
    all_chats: Annotated[
        bool, typer.Option("--all-chats", help="Take Telegram's channels and login codes too.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be kept and spent, and store nothing.")
    ] = False,
) -> None:
    """Add history to a person's memory, from chatkeep or another product.

    It reads ChatGPT, Claude, Telegram Desktop, Slack, WhatsApp, Mem0, Hermes and OpenClaw.
    """
    from zoneinfo import ZoneInfo

    from gateway.cli.importing import import_file
    from gateway.memory.importing import Choices

    user, chats = checked(key), frozenset(chat or ())

    async def work(settings: "Settings") -> str:
        choices = Choices(ZoneInfo(settings.timezone), day_first, user, speaker, chats, all_chats)
        return await import_file(settings, file, choices, dry_run=dry_run)

    print(run(work))


def recall(
    key: Key,
    question: Annotated[
        str, typer.Argument(metavar="QUESTION", help="Or - to read a question a line.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line a question.")] = False,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many hits.")] = 10,
    with_context: Annotated[
        bool,
        typer.Option(
            "--with-context",
            help='Each question is JSON: {"question": …, "before": [{"role": …, "text": …}]}.',
        ),
    ] = False,
) -> None:
    """Search all of a person's memory, ranked as chat ranks it."""
    from channels.terminal import printable
    from gateway.cli.questions import read_questions
    from gateway.core import open_core
    from gateway.memory.recall.finder import CANDIDATES, QUESTION_CHARACTERS, Question
    from gateway.people.access import known
    from sessionstore.memory.visibility import Scope

    user = checked(key)
    questions = read_questions(sys.stdin if question == "-" else [question], with_context)

    async def search(settings: "Settings") -> None:
        async with open_core(settings, with_models=False) as core:
            session = await core.store.read(known, user)
            await load_embeddings(core)
            await core.embeddings.catch_up(session.id)
            await core.open_engine()
            zone, most = settings.zone_of(session.profile), max(limit, CANDIDATES)
            for asked, before in questions:
                query = Question(
                    asked[:QUESTION_CHARACTERS], zone, most, before=before, own_words=True
                )
                hits = (await core.recall.find(Scope(session.id), query))[:limit]
                if as_json:
                    print_json(
                        {"question": asked, "hits": [h.as_json() for h in hits]}, indent=None
                    )
                elif hits:
                    shown = (hit.line(person="user", assistant="assistant") for hit in hits)
                    print(printable("\n".join(shown)), flush=True)
                else:
                    note("Nothing was found.")

    run(search)


def compact(
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Go ahead with a deletion that was held back.")
    ] = False,
) -> None:
    """Do now what is due: extract facts, summarise finished days, digest rooms, and prune."""
    from gateway.core import open_core
    from gateway.runtime import pruning

    async def work(settings: "Settings") -> tuple[list[str], pruning.HeldDeletion | None]:
        async with open_core(settings, with_servers=False) as core:
            facts = summaries = digests = periods = 0
            for rounds_left in range(_COMPACTION_ROUNDS - 1, -1, -1):
                report = await core.upkeep.run_due(eager=True)
                facts, summaries = facts + report.facts, summaries + report.summaries
                digests, periods = digests + report.digests, periods + report.periods
                if not (report.problems and rounds_left):
                    break
                await asyncio.sleep(settings.timing.retry)
            if confirm:
                await core.store.write(pruning.confirm, ACTOR)
            outcome = await pruning.run(core.store)
            pruned = outcome.pruned
            report.problems += await core.tend_engine()
            await load_embeddings(core)
            await core.embeddings.catch_up_everyone()
        written = counted(summaries, "summary", "summaries")
        if digests:
            written += f" and {counted(digests, 'room digest')}"
        if periods:
            written += f", with {periods:,} of weeks and months"
        print(
            f"Read {counted(facts, 'fact')} and wrote {written}."
            f"\nPruned {counted(pruned['turns'], 'turn')} and "
            f"{counted(pruned['summaries'], 'summary', 'summaries')}, and erased "
            f"{counted(pruned['people'], 'idle person', 'idle people')}."
        )
        return report.problems, outcome.held

    problems, held = run(work)
    if held:
        fail(f"{held}: {pruning.REMEDY}")
    if problems:
        people = counted(len(problems), "person", "people")
        fail(
            f"work for {people} is left, with their turns kept: {problems[0]}; run this again later"
        )
