"""Makes one PostgreSQL transaction wait behind another, every time."""

import asyncio
import threading

from sqlalchemy import text

_waiting = text("SELECT count(*) FROM pg_locks WHERE NOT granted")


async def behind(store, first, second):
    """`first(tx)` commits only once the coroutine `second` waits for one of its locks."""
    written, commit = threading.Event(), threading.Event()

    def hold(tx):
        tx.run(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
        first(tx)
        written.set()
        commit.wait(60)

    holding = asyncio.ensure_future(store.write(hold))
    assert await asyncio.to_thread(written.wait, 60)
    waiting = asyncio.ensure_future(second)
    while not (waiting.done() or await store.read(lambda tx: tx.run(_waiting).scalar())):
        pass
    commit.set()
    await holding
    return await waiting
