"""The hot queries cost the same however much is stored, for this person or for others.

Each runs against a crowded store while the database counts its own effort, so a plan that walks
other people's rows, or all of one person's, fails whatever it is called. A failure prints the plan.
"""

from contextlib import closing

import pytest
from sqlalchemy import event, insert, select, text

from sessionstore import schema
from sessionstore.accounts import access
from sessionstore.accounts import usage as budgets
from sessionstore.erasure import retention
from sessionstore.keys.masterkey import MasterKey
from sessionstore.memory import facts, memories, turns, upkeep
from sessionstore.memory.visibility import Scope
from sessionstore.queue import inbox, leases
from sessionstore.records import Fact, Ref
from sessionstore.store import Store
from sessionstore.transaction import DAY, Transaction
from tests.conftest import Clock
from tests.sessionstore.people import ADA, PLATFORMS, fill, keep, say

OTHERS, ROWS = 2000, 4000
ROWS_VISITED = text(
    "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class"
    " WHERE relnamespace = 'public'::regnamespace"
)
ROWS_ALLOWED, STEPS_ALLOWED = 200, 2000


def claim_and_work(tx, ada):
    (lease,) = leases.claim(tx, PLATFORMS, 10, 600)
    assert leases.next_work(tx, lease)
    assert leases.renew(tx, [lease], 600)
    leases.release(tx, lease, tx.now, 0)
    return lease


def prune(table):
    return lambda tx, _: retention.delete_batch(tx, table, retention.EXPIRY[table](tx)) == 0


QUERIES = {
    "standing": lambda tx, _: access.standing(tx, ADA),
    "accept": lambda tx, ada: (inbox.first_sight(tx, "new"), inbox.put(tx, ada, {})),
    "claim and next_work": claim_and_work,
    "window": lambda tx, ada: turns.window(tx, Scope(ada), "chat", 40),
    "progress": memories.progress,
    "recallable": lambda tx, ada: memories.recallable(tx, ada, range(1, 20), "model"),
    "vectors_since": lambda tx, ada: memories.vectors_since(tx, ada, 0, "model") == [],
    "fetch": lambda tx, ada: memories.fetch(tx, Scope(ada), "turn", [Ref(ada, 3), Ref(ada, 4)]),
    "most_important": lambda tx, ada: facts.most_important(tx, Scope(ada), 10),
    "spent": budgets.spent,
    "lacking_vectors": lambda tx, ada: memories.lacking_vectors(tx, ada, "model", 0, 64),
    "sessions_lacking_vectors": lambda tx, _: memories.sessions_lacking_vectors(tx, "model"),
    "due_sessions": lambda tx, _: upkeep.due_sessions(tx),
    "due_sessions eagerly": lambda tx, _: upkeep.due_sessions(tx, eager=True),
    "unread_conversations": lambda tx, ada: upkeep.unread_conversations(tx, ada, eager=False),
    "unread_turns": lambda tx, ada: upkeep.unread_turns(tx, ada, "chat", 50),
    "unsummarised_days": lambda tx, ada: upkeep.unsummarised_days(tx, ada, tx.now),
    **{
        f"prune {table.name}": prune(table)
        for table in (schema.turns, schema.summaries, schema.traces, schema.seen)
    },
}


def populate(tx):
    """Ada has a long, settled history and a little that is new. So have many others."""
    ada = fill(tx, ADA, "hello")
    session = tx.run(select(schema.sessions)).one()._asdict() | {"due_at": None}
    others = [f"other {number}" for number in range(OTHERS)]
    rows = [session | {"id": name, "sender_hash": name, "person_id": name} for name in others]
    tx.run_for_each(insert(schema.sessions), rows)
    settled = {
        schema.turns: {"in_window": False},
        schema.facts: {"superseded_at": tx.now},
        schema.summaries: {},
        schema.traces: {},
    }
    for table, columns in settled.items():
        row = tx.run(select(table)).one()._asdict()
        copies = [row | columns | {"session_id": ada, "seq": 1000 + n} for n in range(ROWS)]
        copies += [row | {"session_id": name, "seq": n} for name in others for n in (3, 4)]
        if table is schema.summaries:
            copies = [copy | {"day": str(copy["seq"])} for copy in copies]
        tx.run_for_each(insert(table), copies)
    for day in (budgets.day_of(tx.now - ago * DAY) for ago in range(7)):
        spending = [
            {"sender_hash": name, "day": day, "chat": 1, "background": 1} for name in others
        ]
        tx.run_for_each(insert(schema.usage), spending)
    tx.run_for_each(insert(schema.seen), [{"event_hash": name, "at": tx.now} for name in others])
    say(tx, ADA, "new", extract_at=tx.now, summarise_at=tx.now)
    keep(tx, Fact, ada, "new")
    return ada


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def crowded(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("crowded")
    urls = [f"sqlite:///{folder}/{name}.db" for name in ("data", "keys")]
    if request.param == "postgresql":
        urls[0] = request.getfixturevalue("postgresql").create_database()
    with closing(Store.open(*urls, MasterKey(folder / "master.key"), clock=Clock())) as store:
        ada = store.database.write(lambda c: populate(transaction(store, c)))
        # PostgreSQL gathers statistics by itself. SQLite has to do without.
        if not store.database.file:
            store.database.write(lambda c: c.execute(text("ANALYZE")))
        yield store, ada


def transaction(store, connection):
    return Transaction(connection, store.clock(), store.keys, store.lifetimes)


def explained(connection, statements):
    explain = "EXPLAIN QUERY PLAN" if connection.dialect.name == "sqlite" else "EXPLAIN"
    return "\n".join(
        row[-1]
        for statement, values in list(statements)
        for row in connection.exec_driver_sql(f"{explain} {statement}", values)
    )


def effort_on_sqlite(connection, work):
    steps = []
    connection.connection.set_progress_handler(lambda: steps.append(1), 1)
    assert work()
    connection.connection.set_progress_handler(None, 1)
    return len(steps) / STEPS_ALLOWED


def effort_on_postgresql(connection, work):
    # A statement that is used often gets prepared, and then planned without its values.
    visited = []
    for _ in range(12):
        before = connection.scalar(ROWS_VISITED)
        assert work()
        visited.append(connection.scalar(ROWS_VISITED) - before)
    return max(visited) / ROWS_ALLOWED


@pytest.mark.parametrize("name", QUERIES)
def test_a_hot_query_reads_little_of_a_crowded_store(crowded, name):
    store, ada = crowded
    statements = []

    def note(connection, cursor, statement, values, context, many):
        if not many and "pg_class" not in statement:
            statements.append((statement, values))

    with store.database.engine.connect() as connection:
        connection.exec_driver_sql("BEGIN")
        if store.database.file:
            effort = effort_on_sqlite
            connection.connection.set_trace_callback(lambda sql: statements.append((sql, ())))
        else:
            effort = effort_on_postgresql
            event.listen(connection, "before_cursor_execute", note)
        share = effort(connection, lambda: QUERIES[name](transaction(store, connection), ada))
        assert share < 1, explained(connection, statements[:12])
