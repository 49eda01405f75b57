"""The admin listener."""

from fastapi import FastAPI

from gateway.app import Gateway
from gateway.health import Health


def create_app(gateway: Gateway, health: Health) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.include_router(health.routes())
    return app
