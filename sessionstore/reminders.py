"""Reminders. One fires by entering the inbox in the transaction that moves it on, so only once."""

from dataclasses import replace

from sqlalchemy import select

from sessionstore import inbox, schema, sessions
from sessionstore.records import Json, Reminder
from sessionstore.tables import REMINDERS
from sessionstore.transaction import Transaction


def due(tx: Transaction, most: int) -> list[Reminder]:
    query = REMINDERS.select.where(REMINDERS.c.due_at <= tx.now).order_by(REMINDERS.c.due_at)
    rows = tx.run(query.limit(most)).all()
    seals = tx.keys.seals([row.session_id for row in rows])
    return [REMINDERS.decode(tx, row) for row in rows if seals.get(row.session_id)]


def of_person(tx: Transaction, session_id: str) -> list[Reminder]:
    """The soonest first."""
    person = select(schema.sessions.c.id).where(sessions.same_person, sessions.live)
    query = REMINDERS.select.where(REMINDERS.c.session_id.in_(person))
    return REMINDERS.load(tx, query.order_by(REMINDERS.c.due_at), session=session_id)


def fire(tx: Transaction, reminder: Reminder, event: Json, next_at: float | None) -> bool:
    """False if it was cancelled, or fired by another process, since it was read."""
    sessions.lock(tx, reminder.session_id)
    query = REMINDERS.select.where(REMINDERS.among, REMINDERS.c.due_at == reminder.due_at)
    if not tx.run(query, session=reminder.session_id, seqs=[reminder.seq]).first():
        return False
    if next_at is None:
        REMINDERS.remove(tx, [reminder.ref])
    else:
        REMINDERS.save(tx, replace(reminder, due_at=next_at))
    inbox.put(tx, reminder.session_id, event, activity=False)
    return True
