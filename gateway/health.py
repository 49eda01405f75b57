"""Whether this process is doing its job: /healthz, /readyz and /metrics."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import dataclass, field

from fastapi import APIRouter
from fastapi.responses import JSONResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy import select

from gateway.app import Gateway
from gateway.storage import KEYS_WITH_DATA
from sessionstore import roles, schema, statistics
from sessionstore.errors import StoreUnavailable

_STORE_PATIENCE_SECONDS = 3


@dataclass
class Status:
    problems: dict[str, str] = field(default_factory=dict)
    """By part. Any of these makes the process unready."""
    warnings: dict[str, str] = field(default_factory=dict)


class Health:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._core = gateway.core
        self._write_problem: str | None = None

    async def keep_present(self) -> None:
        """Hold a role that says a server is running. Its renewal also finds a full disk."""
        store, lease = self._core.store, self._core.settings.timing.lease
        me = secrets.token_hex(8)
        try:
            while True:
                try:
                    await store.write(roles.hold, f"serving:{me}", me, lease)
                    self._write_problem = None
                except StoreUnavailable as error:
                    self._write_problem = str(error)
                await asyncio.sleep(lease / 5)
        finally:
            with suppress(StoreUnavailable):
                await store.write(roles.give_up, f"serving:{me}", me)

    async def status(self) -> Status:
        status, embeddings = Status(), self._core.embeddings
        if problem := await self._read_problem() or self._write_problem:
            status.problems["store"] = problem
        for receiver in self._gateway.receivers:
            if problem := receiver.problem():
                status.problems[receiver.channel.platform] = problem
        if embeddings.state == "loading":
            status.problems["embeddings"] = f"loading {embeddings.name}"
        if embeddings.problem:
            status.warnings["embeddings"] = embeddings.problem
        if not self._gateway.coordination.reachable:
            status.warnings["redis"] = "Redis is away, so each process keeps the limits by itself"
        if self._core.store.keeps_keys_with_data:
            status.warnings["keys"] = KEYS_WITH_DATA
        return status

    def routes(self) -> APIRouter:
        router = APIRouter(include_in_schema=False)

        @router.get("/healthz")
        async def alive() -> dict[str, bool]:
            return {"alive": True}

        @router.get("/readyz")
        async def ready() -> JSONResponse:
            status = await self.status()
            body = {"ready": not status.problems, **vars(status)}
            return JSONResponse(body, 503 if status.problems else 200)

        @router.get("/metrics")
        async def metrics() -> Response:
            await self._measure()
            registry = self._core.telemetry.registry
            return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

        return router

    async def _read_problem(self) -> str | None:
        try:
            async with asyncio.timeout(_STORE_PATIENCE_SECONDS):
                await self._core.store.read(lambda tx: tx.run(select(schema.installation)).all())
        except StoreUnavailable as error:
            return str(error)
        except TimeoutError:
            return f"the database {self._core.store.database} does not answer"
        return None

    async def _measure(self) -> None:
        gauge, status = self._core.telemetry.gauge, await self.status()
        parts = ["store", "embeddings", *self._gateway.channels]
        for part in parts + (["redis"] if self._core.settings.redis_url else []):
            working = part not in status.problems and part not in status.warnings
            gauge("up", "Whether a part is working", working, part=part)
        if "store" in status.problems:
            return
        backlog = await self._core.store.read(statistics.backlog)
        gauge("inbox_depth", "Events waiting for a reply", backlog.waiting)
        gauge("inbox_oldest_seconds", "Age of the oldest", backlog.oldest_waiting_seconds)
        gauge("outbox_depth", "Parts waiting to be sent", backlog.unsent)
        gauge("set_aside", "Messages that were set aside", backlog.set_aside)
        gauge("compaction_lag_seconds", "Oldest day due a summary", backlog.compaction_lag_seconds)
        gauge("upkeep_failing", "People whose upkeep fails", sum(backlog.upkeep_problems.values()))
        gauge("erasure_requests", "Open requests for erasure", backlog.erasure_requests)
        oldest = backlog.oldest_erasure_request_seconds
        gauge("erasure_request_oldest_seconds", "Age of the oldest", oldest)
