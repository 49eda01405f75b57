"""Pages that show one person's content, once it has been opened."""

from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response

from gateway.admin import content, opening, set_aside, traces
from gateway.admin.opening import OPEN_SECONDS, Opened, Reason
from gateway.admin.page.login import CONTENT_COOKIE, Admin, with_cookie
from gateway.admin.page.rendering import path_of, redirect, render
from gateway.admin.shapes import PAGE_SIZE, Named, Offset, User

_HITS = 10
_LONG_ITEMS = 15

router = APIRouter(prefix="/people/{key}")


async def _opened(request: Request, desk: Admin, user: User) -> Opened:
    return await opening.redeem(desk, user, request.cookies.get(CONTENT_COOKIE, ""))


Theirs = Annotated[Opened, Depends(_opened)]


@router.post("/open")
async def open_content(
    request: Request, desk: Admin, user: User, reason: Annotated[Reason, Form()]
) -> Response:
    issued = await opening.issue_pass(desk, user, reason)
    response = redirect(f"{path_of(user)}/facts")
    return with_cookie(request, response, CONTENT_COOKIE, issued.content_pass, OPEN_SECONDS)


@router.post("/close")
async def close_content(user: User) -> Response:
    response = redirect(path_of(user), done="closed")
    response.delete_cookie(CONTENT_COOKIE)
    return response


@router.get("/facts")
async def show_facts(request: Request, opened: Theirs, offset: Offset = 0) -> Response:
    page = await content.list_facts(opened, offset, PAGE_SIZE)
    return await _show(request, opened, "facts", page=page)


@router.post("/facts/{fact}")
async def correct(opened: Theirs, fact: str, text: Annotated[str, Form()] = "") -> Response:
    correction = await content.correct(opened, fact, text)
    return _to_facts(opened, "redacted" if correction.redacted else "corrected")


@router.get("/facts/{fact}/remove")
async def ask_before_removing(request: Request, opened: Theirs, fact: str) -> Response:
    return await _show(request, opened, "removal", plan=await content.preview_removal(opened, fact))


@router.post("/facts/{fact}/remove")
async def remove(
    request: Request, opened: Theirs, fact: str, accept_loss: Annotated[bool, Form()] = False
) -> Response:
    plan = await content.remove(opened, fact, accept_loss=accept_loss)
    if plan.removed:
        return _to_facts(opened, "removed")
    return await _show(request, opened, "removal", plan=plan)


@router.get("/summaries")
async def show_summaries(request: Request, opened: Theirs, offset: Offset = 0) -> Response:
    page = await content.list_summaries(opened, offset, _LONG_ITEMS)
    return await _show(request, opened, "summaries", page=page)


@router.get("/recall")
async def show_recall(request: Request, opened: Theirs) -> Response:
    return await _show(request, opened, "recall", question="", hits=None)


# Posted, to keep the question out of the browser's history.
@router.post("/recall")
async def try_recall(
    request: Request,
    opened: Theirs,
    question: Annotated[str, Form(max_length=content.MAX_QUESTION)],
) -> Response:
    hits = await content.recall(opened, question, _HITS)
    return await _show(request, opened, "recall", question=question, hits=hits)


@router.get("/traces")
async def show_traces(request: Request, opened: Theirs, offset: Offset = 0) -> Response:
    page = await traces.of_person(opened, offset, _LONG_ITEMS)
    return await _show(request, opened, "traces", page=page)


@router.get("/set-aside")
async def show_set_aside(request: Request, opened: Theirs) -> Response:
    return await _show(request, opened, "set_aside", messages=await set_aside.of_person(opened))


async def _show(request: Request, opened: Opened, name: str, **values: object) -> Response:
    person = Named.of(opened.session)
    return await render(request, f"opened/{name}", status=200, person=person, **values)


def _to_facts(opened: Opened, done: str) -> Response:
    return redirect(f"{path_of(opened.user)}/facts", done=done)
