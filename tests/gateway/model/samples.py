"""Prompts, files and shapes for the providers' tests."""

from contextlib import asynccontextmanager
from dataclasses import replace

from pydantic import BaseModel, Field

from gateway.model.contract import Media, Model, Prompt, Said, Step, Tool

RECALL = Tool(
    "recall",
    "Search the person's memory.",
    {"type": "object", "properties": {"query": {"type": "string"}}},
)
PHOTO = Media("plant.png", "image/png", b"\x89PNG\r\n\x1a\n")
PDF = Media("lease.pdf", "application/pdf", b"%PDF-1.7\n")


class Pet(BaseModel):
    name: str = Field(min_length=1)
    legs: int = Field(ge=0, le=8)


def prompt(*current: str | Media, **changes: object) -> Prompt:
    usual = Prompt([RECALL], "Be brief.", "Ada lives in Leeds.", [], current or ["Hello"])
    return replace(usual, **changes)


def turns(count: int) -> list[Said]:
    roles = ("user", "assistant")
    return [Said(roles[n % 2], f"Turn {n}. " + "Some more words. " * 11) for n in range(count)]


def ignore(text: str) -> None:
    """An `on_text` for tests that look only at the finished step."""


async def answer(model: Model, *current: str | Media, **changes: object) -> Step:
    return await model.converse(prompt(*current, **changes)).step(ignore)


@asynccontextmanager
async def closing(client):
    try:
        yield client
    finally:
        await client.close()
