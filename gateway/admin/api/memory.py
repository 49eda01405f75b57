"""Routes for one person's content. All but the first need the pass that it gives."""

from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Response
from pydantic import Field

from gateway.admin import content, opening, set_aside, traces
from gateway.admin.api.bearer import Admin
from gateway.admin.content import Correction, Fact, RankedMemory, Removal, Summary
from gateway.admin.opening import ContentPass, Opened, Reason
from gateway.admin.shapes import PAGE_SIZE, Limit, Offset, Page, Shape, User

router = APIRouter(prefix="/users/{key}", tags=["One person's content"])


class Opening(Shape, frozen=True):
    reason: Reason


class NewText(Shape, frozen=True):
    text: str


class RecallQuestion(Shape, frozen=True):
    question: str = Field(min_length=1, max_length=content.MAX_QUESTION)
    limit: int = Field(10, ge=1, le=100)


async def _opened(
    desk: Admin,
    user: User,
    x_content_pass: Annotated[str, Header(description="From /open. Without it: 403.")] = "",
) -> Opened:
    return await opening.redeem(desk, user, x_content_pass)


Theirs = Annotated[Opened, Depends(_opened)]


@router.post("/open")
async def open_content(desk: Admin, user: User, why: Opening) -> ContentPass:
    """Record that this person's content is opened, and get a pass to it for 15 minutes."""
    return await opening.issue_pass(desk, user, why.reason)


@router.get("/facts")
async def list_user_facts(
    opened: Theirs, offset: Offset = 0, limit: Limit = PAGE_SIZE
) -> Page[Fact]:
    """Facts, newest first, with those that were superseded."""
    return await content.list_facts(opened, offset, limit)


@router.put("/facts/{fact}")
async def correct_user_fact(opened: Theirs, fact: str, new: NewText) -> Correction:
    """Replace what a fact says. It is cut to 2,000 bytes, and secrets are taken out."""
    return await content.correct(opened, fact, new.text)


@router.get("/facts/{fact}/removal")
async def preview_fact_removal(opened: Theirs, fact: str) -> Removal:
    """What removing a fact would take with it."""
    return await content.preview_removal(opened, fact)


@router.delete(
    "/facts/{fact}",
    responses={409: {"model": Removal, "description": "Summaries would be lost. Nothing went."}},
)
async def remove_user_fact(
    opened: Theirs,
    fact: str,
    response: Response,
    accept_loss: Annotated[bool, Query(description="Even if whole summaries go.")] = False,
) -> Removal:
    """Remove a fact, the exchanges that it came from, and the replies that echo it."""
    removal = await content.remove(opened, fact, accept_loss=accept_loss)
    response.status_code = 200 if removal.removed else 409
    return removal


@router.get("/summaries")
async def list_user_summaries(
    opened: Theirs, offset: Offset = 0, limit: Limit = PAGE_SIZE
) -> Page[Summary]:
    """Daily summaries, newest first."""
    return await content.list_summaries(opened, offset, limit)


@router.post("/recall")
async def try_recall(opened: Theirs, asked: RecallQuestion) -> list[RankedMemory]:
    """What a private chat would recall for a question, and why. It changes nothing."""
    return await content.recall(opened, asked.question, asked.limit)


@router.get("/traces")
async def list_user_traces(
    opened: Theirs, offset: Offset = 0, limit: Limit = PAGE_SIZE
) -> Page[traces.Trace]:
    """This person's recent replies, with what was said, recalled and called."""
    return await traces.of_person(opened, offset, limit)


@router.get("/set-aside")
async def list_user_set_aside(opened: Theirs) -> list[set_aside.SetAsideText]:
    """The texts of this person's messages that were set aside."""
    return await set_aside.of_person(opened)
