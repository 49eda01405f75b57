"""`chatkeep mcp`, through the official client."""

import asyncio
import json
import socket

from mcp import Client, StdioServerParameters

from gateway.service import Memory
from gateway.service.mcp_server import server_for
from tests.fakes import chat_service
from tests.fakes.telegram import FakeTelegram
from tests.gateway.service.client import ADA, set_incognito
from tests.harness import PROGRAM, Bot, environment_for


async def use(agent, tool, *, fails=False, **arguments):
    result = await agent.call_tool(tool, arguments)
    assert result.is_error == fails, result.content
    return result.content[0].text


async def test_an_agent_shares_the_bots_memory_until_the_person_is_erased(tmp_path):
    async with FakeTelegram() as telegram, Bot(tmp_path / "home", telegram) as bot:
        user = telegram.key(chat_service.ADA)
        await bot.ask(telegram, chat_service.ADA, "The staging box is called heron")
        program = StdioServerParameters(
            command=PROGRAM, args=["mcp", "--user", user], env=bot.environment, cwd=tmp_path
        )
        async with Client(program) as agent:
            tools = (await agent.list_tools()).tools
            assert [tool.name for tool in tools] == ["recall", "remember", "forget"]
            assert "heron" in await use(agent, "recall", query="staging box")
            await use(agent, "remember", text="I indent with tabs")
            assert "tabs" in await bot.ask(telegram, chat_service.ADA, "/memory")

            offer = await use(agent, "forget", words="heron")
            assert "The staging box is called heron" in offer
            assert "heron" in await use(agent, "recall", query="staging box")
            await use(agent, "forget", words="heron", confirmation=offer.rpartition("=")[2])
            assert "heron" not in await use(agent, "recall", query="staging box")

            await bot.people.erase(user)
            assert "erased" in await use(agent, "remember", text="I am back", fails=True)
            assert "erased" in await use(agent, "recall", query="tabs", fails=True)
        assert await bot.rows() == {}


async def test_refusals_reach_the_agent_in_words(bot):
    async with Client(server_for(await Memory.of(bot.core, ADA))) as agent:
        assert "card number" in await use(agent, "remember", text="Card\0 4111 1111 1111 1111")
        assert "1000" in await use(agent, "remember", text="x" * 1001, fails=True)
        guess = await use(agent, "forget", words="card", confirmation="yes", fails=True)
        assert "nothing was forgotten" in guess
        await set_incognito(bot, True)
        assert "incognito" in await use(agent, "remember", text="I keep bees", fails=True)
        await bot.people.decide(ADA, allowed=False)
        assert "blocked" in await use(agent, "recall", query="card", fails=True)
    assert await bot.texts(ADA, "facts") == ["Card� [redacted card number]"]


async def test_it_speaks_only_protocol_and_works_while_a_download_hangs(tmp_path):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {
            "id": 2,
            "method": "tools/call",
            "params": {"name": "remember", "arguments": {"text": "I keep bees"}},
        },
        {
            "id": 3,
            "method": "tools/call",
            "params": {"name": "recall", "arguments": {"query": "bees"}},
        },
    ]
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        environment = environment_for(
            tmp_path / "home",
            embedding_model="nobody/model",
            HF_ENDPOINT=f"http://127.0.0.1:{silent_hub.getsockname()[1]}",
            HF_HOME=tmp_path / "hub",
            HF_HUB_OFFLINE=0,
        )
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], asyncio.subprocess.PIPE)
        server = await asyncio.create_subprocess_exec(
            PROGRAM, "mcp", "--user", ADA, env=environment, cwd=tmp_path, **pipes
        )
        try:
            silent_hub.setblocking(False)
            download, _ = await asyncio.get_running_loop().sock_accept(silent_hub)
            with download:
                for message in messages:
                    server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
                    if "id" in message:
                        answer = json.loads(await server.stdout.readline())
                        assert answer["id"] == message["id"]
                server.stdin.close()
                out, errors = await server.communicate()
        finally:
            if server.returncode is None:
                server.kill()
    assert "I keep bees" in answer["result"]["content"][0]["text"]
    assert (server.returncode, out) == (0, b"")
    assert b"bees" not in errors
