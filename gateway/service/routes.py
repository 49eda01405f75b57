from fastapi import APIRouter

from gateway.core import Core


def router(core: Core) -> APIRouter:
    return APIRouter()
