"""A person who uses encryption, through a client that shares no code with the bot's."""

import asyncio
import json
from pathlib import Path

from tests.fakes.chat_service import Chat, Person, Post
from tests.matrix.service import Matrix
from tests.matrix.synapse import VENV
from tests.servers import program

ENCRYPTION = {
    "type": "m.room.encryption",
    "state_key": "",
    "content": {"algorithm": "m.megolm.v1.aes-sha2"},
}


class Client:
    def __init__(self, matrix: Matrix, person: Person) -> None:
        self._matrix = matrix
        self._person = person

    async def __aenter__(self):
        # Run as text, the script finds its packages in the folder that it is started in.
        script = Path(__file__).with_suffix(".mjs").read_text()
        self._process = await asyncio.create_subprocess_exec(
            *(program("node", "nodejs"), "--input-type=module", "--eval", script),
            cwd=VENV,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            limit=1 << 24,
        )
        await self.call("start", self._matrix.synapse.url, *self._matrix.login(self._person))
        return self

    async def __aexit__(self, *_):
        self._process.kill()
        await self._process.wait()

    async def call(self, *call):
        self._process.stdin.write(f"{json.dumps(call)}\n".encode())
        answer = json.loads(await asyncio.wait_for(self._process.stdout.readline(), 60))
        assert "error" not in answer, answer["error"]
        return answer["result"]

    async def say(self, text: str, chat: Chat | None = None, **more) -> str:
        """Once it knows the bot's device as cross-signed. Returns the event's id."""
        room, bot = self._matrix.chat_id(chat or self._person), self._matrix.bot
        content = {"msgtype": "m.text", "body": text} | more
        return await self.call("say", room, content, [[bot.user, bot.device]])

    async def read(self, post: Post, *, patient: bool = True):
        assert "ciphertext" in post.raw
        return await self.call("read", post.chat, post.id, patient)

    async def ask(self, text: str, chat: Chat | None = None, **more):
        """The content of the bot's next message there."""
        before = len(self._matrix.sent_to(chat or self._person))
        await self.say(text, chat, **more)
        return await self.read(
            (await self._matrix.replies(chat or self._person, before + 1))[before]
        )
