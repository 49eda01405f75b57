"""The admin page: plain links and forms, with no script."""

from fastapi import APIRouter, Depends

from gateway.admin.page import bot, erasure, login, memory, people

router = APIRouter(include_in_schema=False)
router.include_router(login.router)
for part in (bot, people, memory, erasure):
    router.include_router(part.router, dependencies=[Depends(login.logged_in)])
