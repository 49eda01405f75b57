"""An HTTP client for the admin listener, as a script or as a browser that keeps cookies."""

import json
import re
from dataclasses import dataclass

import aiohttp
from multidict import CIMultiDictProxy
from yarl import URL

from tests.harness import ADMIN_TOKEN


@dataclass(frozen=True)
class Answer:
    status: int
    headers: CIMultiDictProxy
    text: str

    @property
    def json(self):
        assert self.status < 300, self.text
        return json.loads(self.text)

    @property
    def problem(self):
        return self.status, json.loads(self.text)["detail"]


class Client:
    def __init__(self, bot, token=ADMIN_TOKEN):
        self.bot = bot
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.cookies = {}

    async def __call__(self, method, path, body=None, *, headers=None, **options):
        async with aiohttp.request(
            method,
            URL(self.bot.url + path, encoded=True),
            json=body,
            headers=self.headers | (headers or {}),
            cookies=self.cookies,
            allow_redirects=False,
            **options,
        ) as response:
            self.cookies |= {name: cookie.value for name, cookie in response.cookies.items()}
            return Answer(response.status, response.headers, await response.text())

    async def get(self, path):
        return (await self("GET", path)).json

    async def items(self, path):
        return (await self.get(path))["items"]

    async def open(self, user):
        opened = await self("POST", f"/api/users/{user}/open", {"reason": "support request"})
        self.headers["X-Content-Pass"] = opened.json["content_pass"]

    async def log_in(self, token=ADMIN_TOKEN):
        return await self("POST", "/login", data={"token": token})

    async def csrf(self):
        return re.search(r'name="csrf" value="(\w+)"', (await self("GET", "/audit")).text)[1]
