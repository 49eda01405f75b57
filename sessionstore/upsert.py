"""`INSERT ... ON CONFLICT`, which both databases speak but SQLAlchemy spells once for each."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from sqlalchemy import Connection, Executable, Table


class Upsert:
    def __init__(self, table: Table, on_conflict: Callable[[Any], Executable]) -> None:
        self._built = cache(
            lambda name: on_conflict(import_module(f"sqlalchemy.dialects.{name}").insert(table))
        )

    def on(self, connection: Connection) -> Executable:
        return self._built(connection.dialect.name)


def unless_present(table: Table) -> Upsert:
    """Returns a row only where it inserted one."""
    return Upsert(table, lambda new: new.on_conflict_do_nothing().returning(*table.primary_key))


def adding(table: Table, *columns: str) -> Upsert:
    return Upsert(
        table,
        lambda new: new.on_conflict_do_update(
            index_elements=list(table.primary_key),
            set_={name: table.c[name] + new.excluded[name] for name in columns},
        ),
    )


def overwriting(table: Table, *columns: str) -> Upsert:
    return Upsert(
        table,
        lambda new: new.on_conflict_do_update(
            index_elements=list(table.primary_key),
            set_={name: new.excluded[name] for name in columns},
        ),
    )


def if_later(table: Table, measure: Callable[[Any], Any]) -> Upsert:
    """Replaces the whole row, unless `measure` of its columns would fall."""
    return Upsert(
        table,
        lambda new: new.on_conflict_do_update(
            index_elements=list(table.primary_key),
            set_={c.name: new.excluded[c.name] for c in table.c if not c.primary_key},
            where=measure(new.excluded) >= measure(table.c),
        ),
    )
