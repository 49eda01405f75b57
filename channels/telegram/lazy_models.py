"""Importing aiogram without building the validators of its hundreds of models.

aiogram marks its models to be built on first use, and then builds them all as it is imported, to
resolve their references to each other. That takes two seconds and 100 MB, and chatkeep reads plain
data instead. Here each is built on first use after all, with the same references at hand.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel

_NAMESPACE = "_types_namespace"


@contextmanager
def built_on_first_use() -> Iterator[None]:
    """For the import of aiogram. If it was imported before, this changes nothing."""
    original = vars(BaseModel)["model_rebuild"]
    references: dict[str, Any] = {}

    def postpone(model: type[BaseModel], /, **options: Any) -> Any:
        if not (model.__module__.startswith("aiogram.types") and _NAMESPACE in options):
            return original.__func__(model, **options)
        references[_NAMESPACE] = options[_NAMESPACE]
        return None

    def build(model: type[BaseModel], /, **options: Any) -> Any:
        return original.__func__(model, **references | options)

    _set_rebuild(BaseModel, classmethod(postpone))
    try:
        yield
    finally:
        _set_rebuild(BaseModel, original)
    if references:
        from aiogram.client.context_controller import BotContextController

        _set_rebuild(BotContextController, classmethod(build))


def _set_rebuild(base: type[BaseModel], method: Any) -> None:
    base.model_rebuild = method  # type: ignore[method-assign]
