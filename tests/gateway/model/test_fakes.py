"""Other tests trust the fakes to be strict and sturdy, so that is checked here."""

import asyncio
import json
import sys

import aiohttp
import anthropic
import openai
import pytest

from tests.fakes.claude import Call, FakeClaude
from tests.fakes.openai import FakeOpenAI
from tests.gateway.model.samples import Pet

HELLO = {"role": "user", "content": "Hello"}
USUAL = {"model": "claude-sonnet-5-6", "max_tokens": 100, "messages": [HELLO]}
USE = {"type": "tool_use", "id": "a", "name": "recall", "input": {}}
MARKED = {"type": "text", "text": "x", "cache_control": {"type": "ephemeral"}}


@pytest.fixture
async def claude():
    async with FakeClaude() as claude:
        yield claude


@pytest.fixture
async def client(claude):
    async with anthropic.AsyncAnthropic(api_key=claude.api_key, base_url=claude.url) as client:
        yield client


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"temperature": 0}, "Extra inputs"),
        ({"thinking": {"type": "disabled"}}, "not supported"),
        ({"messages": [{"role": "user", "content": " "}]}, "non-whitespace"),
        ({"messages": [HELLO, {"role": "assistant", "content": "So"}]}, "prefill"),
        ({"messages": [HELLO, {"role": "assistant", "content": [USE]}, HELLO]}, "tool_result"),
        ({"system": [MARKED] * 5}, "maximum of 4"),
        ({"output_config": {"format": {"schema": Pet.model_json_schema()}}}, "must be false"),
    ],
)
async def test_claude_refuses_what_the_api_refuses(claude, changes, reason):
    async with (
        aiohttp.ClientSession(claude.url, headers={"x-api-key": claude.api_key}) as http,
        http.post("/v1/messages", json=USUAL | changes) as response,
    ):
        assert response.status == 400
    assert reason in claude.rejections[0]


async def test_thinking_is_bound_to_its_prefix(claude, client):
    claude.script(Call("recall", {"query": "my bike"}))
    async with client.messages.stream(**USUAL, system="It is noon.") as stream:
        message = await stream.get_final_message()
    result = {"type": "tool_result", "tool_use_id": message.content[-1].id, "content": "Red"}
    replay = USUAL | {
        "messages": [HELLO, message.to_param(), {"role": "user", "content": [result]}]
    }
    assert (await client.messages.create(**replay, system="It is noon.")).stop_reason == "end_turn"
    with pytest.raises(anthropic.BadRequestError, match="different conversation"):
        await client.messages.create(**replay, system="It is one.")


async def test_shapes_have_their_own_script_and_a_valid_default(claude, client):
    claude.script("For chat only.")
    message = await client.messages.parse(**USUAL, output_format=Pet)
    assert message.parsed_output == Pet(name="x", legs=0)
    assert (claude.requests[0].shape, claude.chats) == ("Pet", [])


async def test_a_hold_can_pick_its_requests(claude, client):
    claude.hold(when=lambda request: request.structured)
    held = asyncio.create_task(client.messages.parse(**USUAL, output_format=Pet))
    assert (await claude.called()).structured
    assert (await client.messages.create(**USUAL)).content[-1].text == "You said: Hello"
    assert not held.done()
    claude.release()
    await held


async def test_a_client_killed_in_mid_stream_does_no_harm(claude, client, caplog):
    program = f"""
from http.client import HTTPConnection
http = HTTPConnection({claude.url.removeprefix("http://")!r})
headers = {{"x-api-key": {claude.api_key!r}, "content-type": "application/json"}}
http.request("POST", "/v1/messages", {json.dumps(USUAL | {"stream": True})!r}, headers)
http.getresponse().read()
"""
    claude.hold(after="You")
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", program)
    await claude.called()
    process.kill()
    await process.wait()
    claude.release()
    assert (await client.messages.create(**USUAL)).stop_reason == "end_turn"
    assert [record for record in caplog.records if record.name.startswith("aiohttp")] == []


async def test_openai_refuses_a_tool_message_that_answers_no_call():
    async with (
        FakeOpenAI() as server,
        openai.AsyncOpenAI(api_key=server.api_key, base_url=server.url) as client,
    ):
        create = client.chat.completions.create
        completion = await create(model=server.model, messages=[HELLO])
        assert completion.choices[0].message.content == "You said: Hello"
        stray = {"role": "tool", "tool_call_id": "a", "content": "Red"}
        with pytest.raises(openai.BadRequestError, match="must answer a call"):
            await create(model=server.model, messages=[HELLO, stray])
