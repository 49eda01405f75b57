"""Taking things out of memory, or putting them right. Each raises the revision."""

from dataclasses import replace
from datetime import date

from gateway.memory.forgetting.planning import DayKey, Plan, day_key
from gateway.memory.patterns import find_facts
from sessionstore import memories, sessions, summaries
from sessionstore.records import Ref
from sessionstore.tables import CONFIRMATIONS, FACTS, IMPORTS, INBOX, SUMMARIES, TRACES, TURNS
from sessionstore.transaction import Transaction
from sessionstore.visibility import Scope

_SET_ASIDE = INBOX.c.set_aside_at.is_not(None)


def carry_out(tx: Transaction, plan: Plan) -> None:
    sessions.revise(tx, plan.session_id)
    gone = {turn.ref for turn in plan.turns}
    TURNS.remove(tx, gone)
    FACTS.remove(tx, [fact.ref for fact in plan.facts])
    for day in {day_key(memory) for memory in [*plan.turns, *plan.rebuilt, *plan.lost]}:
        summaries.redo(tx, *day)
    for session_id, last_seq in plan.numbered_to.items():
        # Extraction may have read the same turns since the plan was made.
        newer = FACTS.select.where(FACTS.of_session, FACTS.c.seq > last_seq)
        late = FACTS.load(tx, newer, session=session_id)
        FACTS.remove(tx, [fact.ref for fact in late if gone.intersection(fact.sources)])
        _drop_copies(tx, session_id, {day_key(memory) for memory in [*plan.turns, *plan.lost]})


def correct(tx: Transaction, scope: Scope, ref: Ref, text: str) -> bool:
    """Replace what a fact says. It keeps its sources, so forgetting it later removes them too."""
    for fact in memories.fetch(tx, scope, "fact", [ref]):
        found = find_facts(text, date.fromisoformat(fact.day))
        slot = found[0].slot if len(found) == 1 else None
        changed = replace(
            fact, text=text, slot=slot, at=tx.now, used_at=tx.now, happened_on=None, corrected=True
        )
        memories.rewrite(tx, changed)
        return True
    return False


def clear(tx: Transaction, session_id: str) -> None:
    """Forget everything, but keep the person's settings, links and reminders."""
    sessions.revise(tx, session_id)
    for name in sessions.lock_person(tx, session_id):
        for rows in (TURNS, FACTS, SUMMARIES, IMPORTS, TRACES, CONFIRMATIONS):
            rows.remove_where(tx, name)
        INBOX.remove_where(tx, name, _SET_ASIDE)


def _drop_copies(tx: Transaction, session_id: str, days: set[DayKey]) -> None:
    """Traces, questions and set-aside messages may quote it. A fingerprint confirms a guess."""
    TRACES.remove_where(tx, session_id)
    CONFIRMATIONS.remove_where(tx, session_id)
    INBOX.remove_where(tx, session_id, _SET_ASIDE)
    imported = IMPORTS.all(tx, session_id)
    IMPORTS.remove(tx, [i.ref for i in imported if (session_id, i.conversation, i.day) in days])
