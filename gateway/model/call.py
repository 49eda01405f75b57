"""One call to a model: the question in no provider's dialect, and the answer as it arrives."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from gateway.model.contract import BadOutput, Media, Prompt, Said, Step, ToolCall, ToolResult, Usage

Json = dict[str, Any]
Stop = Literal["done", "tools", "length", "refusal"]

# Providers refuse blank text, and a conversation that the user did not open.
_OPENING = Said("user", "(The assistant spoke first.)")
_BLANK = "(empty)"


@dataclass(frozen=True)
class Round:
    """A message in which the model called tools, as it must be sent back, and their results."""

    message: Json
    results: Sequence[ToolResult]


@dataclass(frozen=True)
class Question:
    prompt: Prompt
    max_tokens: int
    rounds: Sequence[Round] = ()
    allow_tools: bool = True
    shape: type[BaseModel] | None = None

    @property
    def window(self) -> list[Said]:
        """Has no blank turn, and begins with the user even where a reminder came first."""
        turns = [said for said in self.prompt.window if said.text.strip()]
        return [_OPENING, *turns] if turns and turns[0].role == "assistant" else turns

    @property
    def current(self) -> list[str | Media]:
        """Has at least one part, and no blank one."""
        parts = [part for part in self.prompt.current if isinstance(part, Media) or part.strip()]
        return parts or [_BLANK]


def result_text(result: ToolResult) -> str:
    return result.text if result.text.strip() else _BLANK


class Answer(ABC):
    """Gathers the events of one stream."""

    def __init__(self, request: Json) -> None:
        self.request = request
        self.began = False
        self.pieces: list[str] = []
        self.stop_reason: str | None = None

    @abstractmethod
    def take(self, event: Json) -> str:
        """Note one event, and return the text that it adds for the reader."""

    @abstractmethod
    def usage(self) -> Usage: ...

    @abstractmethod
    def stop(self) -> Stop: ...

    @abstractmethod
    def calls(self) -> list[ToolCall]: ...

    @abstractmethod
    def message(self) -> Json:
        """The answer as the provider wants it back, ahead of the results of its calls."""

    def step(self, *, allow_tools: bool) -> Step:
        text, stop = "".join(self.pieces), self.stop()
        if stop != "tools":
            return Step(text, stop, self.usage())
        # Some servers call a tool although they were told not to.
        calls = tuple(self.calls()) if allow_tools else ()
        return Step(text, "tools" if calls else "done", self.usage(), calls)

    def _arguments(self, text: str) -> Json:
        try:
            arguments = json.loads(text or "{}")
        except ValueError:
            arguments = None
        if not isinstance(arguments, dict):
            raise BadOutput("a tool call's arguments are not a JSON object", self.usage())
        return arguments
