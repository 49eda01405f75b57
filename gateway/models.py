"""The configured models, behind one cap on how many calls run at once."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Self

from gateway.errors import BadSettings
from gateway.model.contract import (
    Dialogue,
    Media,
    Model,
    ModelError,
    Shape,
    Step,
    ToolResult,
    Usage,
)
from gateway.settings import Settings, reveal
from gateway.telemetry import Telemetry

NEEDS_OPENAI_EXTRA = 'needs the openai extra: in a clone of chatkeep, run pip install ".[openai]"'


class Models:
    def __init__(self, settings: Settings, telemetry: Telemetry) -> None:
        self.chat = _connect(settings, settings.model)
        self.background = _connect(settings, settings.background_model)
        self._telemetry = telemetry
        self._calls = asyncio.Semaphore(settings.max_model_calls)

    @classmethod
    def configured(cls, settings: Settings, telemetry: Telemetry) -> Self | None:
        return cls(settings, telemetry) if settings.has_model else None

    async def step(
        self,
        dialogue: Dialogue,
        on_text: Callable[[str], None],
        results: Sequence[ToolResult],
        *,
        allow_tools: bool,
    ) -> Step:
        async with self._call(self.chat):
            step = await dialogue.step(on_text, results, allow_tools=allow_tools)
        self._telemetry.model_call(self.chat.name, step.usage, ok=True)
        return step

    async def fill(
        self, shape: type[Shape], system: str, content: Sequence[str | Media]
    ) -> tuple[Shape, Usage]:
        async with self._call(self.background):
            value, usage = await self.background.fill(shape, system, content)
        self._telemetry.model_call(self.background.name, usage, ok=True)
        return value, usage

    async def close(self) -> None:
        await self.chat.close()
        await self.background.close()

    @asynccontextmanager
    async def _call(self, model: Model) -> AsyncIterator[None]:
        async with self._calls:
            try:
                yield
            except ModelError as error:
                self._telemetry.model_call(model.name, error.usage, ok=False)
                raise


def _connect(settings: Settings, name: str) -> Model:
    # Each SDK takes seconds to import, so only the one in use is loaded.
    if settings.provider == "anthropic":
        from gateway.model.claude import Claude

        key = reveal(settings.anthropic_api_key) or ""
        return Claude(name, api_key=key, base_url=settings.anthropic_base_url)
    try:
        from gateway.model.compatible import Compatible
    except ImportError:
        raise BadSettings(f"CHATKEEP_PROVIDER=openai {NEEDS_OPENAI_EXTRA}") from None
    return Compatible(
        name, api_key=reveal(settings.openai_api_key), base_url=settings.openai_base_url
    )
