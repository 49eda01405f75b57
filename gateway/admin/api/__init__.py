"""The admin API. A route's docstring is its description in the OpenAPI document."""

from fastapi import APIRouter, Depends

from gateway.admin.api import bot, erasure, memory, tokens, users
from gateway.admin.api.bearer import admitted
from gateway.admin.shapes import Shape


class Problem(Shape, frozen=True):
    detail: str
    """One line, with the cause and the remedy."""


_PROBLEMS = {
    401: "The admin token is missing or wrong.",
    404: "The user, or the thing named, is unknown.",
    422: "A parameter or the body is not valid.",
    429: "Too many wrong tokens. Retry-After says how long to wait.",
    503: "The store is unavailable, or lacks a key.",
}

router = APIRouter(
    prefix="/api",
    dependencies=[Depends(admitted)],
    responses={code: {"model": Problem, "description": why} for code, why in _PROBLEMS.items()},
)
for part in (users, memory, erasure, bot, tokens):
    router.include_router(part.router)
