"""What goes into the index, and what comes out."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal
from zoneinfo import ZoneInfo

from gateway.memory.search.embedding import Vectors
from gateway.memory.search.landmarks import Landmarks

Kind = Literal["turn", "fact", "summary", "file"]
Role = Literal["user", "assistant"]


@dataclass(frozen=True, slots=True)
class Document:
    key: Hashable
    kind: Kind
    role: Role | None
    speaker: str | None
    text: str
    at: float
    conversation: str
    audience: str
    vectors: bytes | None = None
    """Packed, one for each of the text's passages, or for its first ones."""
    name: str = ""
    heading: str = ""
    """For a page of a file: the file's name, and the last heading before the page."""


@dataclass(frozen=True, slots=True)
class Earlier:
    """The first passage of a message that a query may follow on from."""

    text: str
    share: float = 1
    """How likely it is to be what "that" means, beside the last reply."""
    vector: Vectors | None = None
    is_reply: bool = False


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    now: float
    zone: ZoneInfo
    vector: Vectors | None = None
    audience: str | None = None
    """Only this audience's documents are ranked or counted. None sees them all."""
    also: Collection[str] = ()
    """Further audiences, beside that one."""
    exclude: Collection[Hashable] = ()
    """Keys that must not be returned. They still give their neighbours context."""
    since: float | None = None
    until: float | None = None
    """Hits lie in `since <= at < until`."""
    not_before: Mapping[Kind, float] = field(default_factory=dict)
    """Documents of a kind that are older than this have expired."""
    characters: int | None = None
    """Hits end once their passages hold about this much, since reading them is the larger cost."""
    choosy: bool = False
    """There are no hits unless one fits the query well, and is not merely the best there is."""
    weights: Mapping[Hashable, float] = field(default_factory=dict)
    """Importance from 0 to 1. It lifts a document a little, and never makes it a match."""
    asker: str | None = None
    """The speaker who is "I" in the text, where the documents have several."""
    landmarks: Landmarks | None = None
    """Of the model that made the vector. Without them, every query is a lookup."""
    before: Sequence[Earlier] = ()


@dataclass(frozen=True, slots=True)
class Ranked:
    key: Hashable
    span: tuple[int, int]
    """The best passage, as a slice of the document's text."""
    score: float
    reasons: dict[str, float]
    """The named parts that add up to the score."""
