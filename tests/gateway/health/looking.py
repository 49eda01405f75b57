"""The ways in which an operator looks at health, and the faults that tests look for."""

import asyncio
import os
import re
from contextlib import chdir, contextmanager
from unittest.mock import patch

import psycopg

from gateway.setup.diagnosis import diagnose
from tests.fakes.chat_service import FOREVER, Refusal
from tests.fakes.model_server import HttpError
from tests.gateway.admin.client import Client
from tests.harness import eventually

REVOKED = HttpError(401)


async def troubles(bot):
    """By part, as "state: cause"."""
    parts = await Client(bot).get("/api/health")
    assert all(part["remedy"] for part in parts if part["cause"])
    # On PostgreSQL, the tests keep the keys with the data.
    parts = [part for part in parts if part["name"] != "keys"]
    return {p["name"]: f"{p['state']}: {p['cause']}" for p in parts if p["cause"]}


async def troubled(bot, part):
    async def look():
        return (await troubles(bot)).get(part)

    return await eventually(look)


async def well(bot):
    async def look():
        return not await troubles(bot)

    await eventually(look)


async def metrics(bot):
    answer = await Client(bot)("GET", "/metrics")
    assert answer.status == 200
    samples = re.findall(r"(?m)^chatkeep_(\S+) (\S+)$", answer.text)
    return {name: float(value) for name, value in samples}


async def doctor(bot):
    """Its findings, a line each. It shares nothing with the bot but the settings."""
    with chdir(bot.home.parent), patch.dict(os.environ, bot.environment, clear=True):
        found = await asyncio.to_thread(lambda: list(diagnose(60)))
    return "\n".join(f"{each.level} {each.subject}: {each.detail}" for each in found)


def fail_sends(platform, fault=None):
    refusals = {
        "sendMessage": Refusal("Bad Request: BOT_RESTRICTED"),
        "chat.postMessage": Refusal("missing_scope"),
        "send": Refusal("M_USER_LOCKED", 401),
    }
    platform.fail(platform.post_method, fault or refusals[platform.post_method], FOREVER)


@contextmanager
def no_room_for(table, url):
    """As on a full disk, new rows fail with PostgreSQL's own error while small updates pass."""
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full"
            " USING MESSAGE = 'could not extend file: No space left on device'; END $$"
        )
        for name in (table, "counters"):
            admin.execute(
                f"CREATE TRIGGER no_room BEFORE INSERT ON {name} EXECUTE FUNCTION no_room()"
            )
        yield
        admin.execute("DROP FUNCTION no_room CASCADE")
