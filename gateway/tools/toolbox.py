"""What a tool is, and how a model's call of one is run.

Whose memory it is, and who is listening, is fixed when the toolbox is made: no argument can name
another. A tool changes nothing by itself. It leaves its wish in `effects`, which is committed
together with the reply, so a crash or a fresh start can neither repeat it nor promise it in vain.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationError

from channels.contract import Address, File
from gateway.memory.conversations import Conversation
from gateway.memory.facts import Claim
from gateway.memory.files import OpenFile
from gateway.memory.forgetting import Plan, Target
from gateway.memory.recall.finder import Recall
from gateway.memory.rooms.notes import NewNote
from gateway.memory.rooms.reach import Reach, in_own_words
from gateway.model.contract import Media, Tool, ToolCall, ToolResult
from gateway.text.strings import clean, shorten
from gateway.text.translation import ENGLISH, Translator
from sessionstore.records import Json, Ref, Reminder
from sessionstore.store import Store

RESULT_BYTES = 8000
_OWN_WORDS_BYTES = 1000


class ToolFailed(Exception):
    """With words for the model to act on."""


@dataclass(frozen=True)
class Wish:
    """A call that is made only once the person approves it."""

    tool: str
    arguments: Json
    local: bool = False
    reason: str = ""
    """Why they are asked, where they usually would not be."""
    asked: str = ""
    """The message that led to it."""


@dataclass
class Effects:
    remembered: list[Claim] = field(default_factory=list)
    reminders: dict[Ref, Reminder | None] = field(default_factory=dict)
    """What each is to become: None cancels it. A new one has a negative number until stored."""
    confirmations: dict[Ref, str] = field(default_factory=dict)
    """For each of those, what the person is to be told."""
    listed_reminders: bool = False
    timezone: str | None = None
    remarks: list[str] = field(default_factory=list)
    """Said to the person in the gateway's own words, so they hold whatever the model says."""
    to_forget: tuple[Target, Plan] | None = None
    """Done only once the person says yes."""
    opened: list[str] = field(default_factory=list)
    """The handles of the files that the model opened."""
    facts_found: list[Ref] = field(default_factory=list)
    """Those that a search showed the model, for the trace."""
    notes: list[NewNote] = field(default_factory=list)
    notes_done: list[Ref] = field(default_factory=list)
    outside: set[str] = field(default_factory=set)
    """Where text that nobody here wrote has come from: "web", or a server's name."""
    used: list[str] = field(default_factory=list)
    """The servers' tools that were called."""
    wishes: list[Wish] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    silent: bool = False

    @property
    def end_the_turn(self) -> bool:
        return bool(self.wishes) or self.silent


@dataclass(frozen=True)
class Shown:
    """A tool's result with a picture or a PDF."""

    text: str
    media: Media


@dataclass(frozen=True)
class ToolContext:
    store: Store
    recall: Recall
    conversation: Conversation
    effects: Effects = field(default_factory=Effects)
    address: Address | None = None
    """Where the conversation is, if it is in a chat."""
    files: Sequence[OpenFile] = ()
    """Those that came with the new message."""
    zone_stated: bool = True
    """False where the conversation's zone is only the default."""
    reach: Reach = field(default_factory=Reach)
    asked: str = ""
    """The new message."""
    said_before: str = ""
    """The person's messages in the window."""
    links: tuple[str, ...] = ()
    """With the web on: the addresses that the person wrote."""
    tr: Translator = ENGLISH
    """For what the person is told. The model is told in English."""

    def is_own(self, text: str) -> bool:
        """Whether a text of the model's can hold nobody's words but the person's."""
        others = self.reach.authors - {self.conversation.session.id}
        alone = not (others or self.reach.quoted_at)
        return alone or in_own_words(text, f"{self.asked}\n{self.said_before}")

    def own_words(self, text: str) -> str:
        """For what is kept under the person's key alone: the text, or else their own message."""
        return clean(text) if self.is_own(text) else shorten(self.asked, _OWN_WORDS_BYTES)

    @property
    def knows_zone(self) -> bool:
        return self.zone_stated or self.effects.timezone is not None


class BaseTool(BaseModel, ABC):
    """A subclass is one tool: its docstring and fields are what the model reads."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)
    name: ClassVar[str]
    lasting: ClassVar[bool] = False
    """Its effect outlives the reply, so text from outside must not be able to bring it about."""

    @abstractmethod
    async def run(self, context: ToolContext) -> Shown | str: ...

    @classmethod
    def definition(cls) -> Tool:
        schema = cls.model_json_schema()
        description = " ".join(schema.pop("description").split())
        schema.pop("title")
        schema["properties"] = {name: _brief(each) for name, each in schema["properties"].items()}
        return Tool(cls.name, description, schema)


def _brief(field: dict[str, Any]) -> dict[str, Any]:
    """Every prompt holds it. That a field may be left out says enough about null."""
    kinds = [kind for kind in field.get("anyOf", ()) if kind != {"type": "null"}]
    idle = {"title", "anyOf"} if len(kinds) == 1 else {"title"}
    kept = {name: value for name, value in field.items() if name not in idle and value is not None}
    return kinds[0] | kept if len(kinds) == 1 else kept


class Toolbox:
    def __init__(self, *tools: type[BaseTool]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self.definitions = tuple(tool.definition() for tool in tools)

    def __contains__(self, name: str) -> bool:
        return name in self._tools

    def is_lasting(self, name: str) -> bool:
        return name in self._tools and self._tools[name].lasting

    async def run(self, call: ToolCall, context: ToolContext) -> ToolResult:
        try:
            if call.name not in self._tools:
                raise ToolFailed(f"There is no such tool. Use one of: {', '.join(self._tools)}.")
            text = await self._tools[call.name].model_validate(call.arguments).run(context)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            return ToolResult(call.id, clean("; ".join(faults)), failed=True)
        except ToolFailed as error:
            return ToolResult(call.id, str(error), failed=True)
        if isinstance(text, Shown):
            return ToolResult(call.id, text.text, media=text.media)
        return ToolResult(call.id, shorten(text, RESULT_BYTES, "\n[…there is more]"))


def refuse_incognito(context: ToolContext) -> None:
    if context.conversation.incognito:
        raise ToolFailed("Nothing is kept while the person is incognito.")
