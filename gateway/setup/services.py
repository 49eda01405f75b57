"""Checks of the services that the settings name.

Each function imports its SDK and returns the check to run, so that the seconds an import takes are
not held against the service.
"""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing

from pydantic import BaseModel

from channels.contract import Finding, Pace, Platform
from gateway.chat.operator import addresses
from gateway.errors import BadSettings
from gateway.model.contract import FETCH, SEARCH, Model, ModelError, Tool
from gateway.model.health import remedy
from gateway.model.pool import NEEDS_OPENAI_EXTRA, Models
from gateway.platforms import PLATFORMS
from gateway.runtime.telemetry import Telemetry
from gateway.settings import Settings, reveal

Check = Callable[[], Iterable[Finding]]

REDIS_REMEDY = "start Redis, or correct CHATKEEP_REDIS_URL; a single process needs none"
EMBEDDING_REMEDY = (
    "check the network, or set CHATKEEP_EMBEDDING_MODEL to a model's folder or to off; "
    "until then recall goes by keywords"
)
_REDIS_PATIENCE_SECONDS = 3
# The tools, the rules, the profile, recalled excerpts, tool results and the answer.
_TOKENS_BESIDE_THE_WINDOW = 12_288


def platform(platform: Platform, settings: Settings) -> Check:
    if not (given := settings.variables_of(platform)):
        return list
    if remedy := platform.missing():
        return lambda: [Finding(platform.title, "fault", "its extra is not installed", remedy)]
    diagnosis = platform.diagnose(given)
    return lambda: [*asyncio.run(diagnosis), *platform.notes]


def any_platform(settings: Settings) -> Check:
    if settings.has_platform:
        return list
    titles = " nor ".join(platform.title for platform in PLATFORMS.values())
    detail = f"neither {titles} is set up, so people can talk only in the terminal"
    return lambda: [Finding("Platforms", "warning", detail, "run `chatkeep init`")]


def operator(settings: Settings) -> Check:
    if not settings.operator:
        return list
    in_use = [name for name, platform in PLATFORMS.items() if settings.variables_of(platform)]
    reached = {address.user for address in addresses(settings, in_use)}
    if lost := ", ".join(sorted(settings.operator - reached)):
        detail = f"{lost} cannot be told anything, since the bot is not on that platform"
        return lambda: [Finding("Operator", "warning", detail, "correct CHATKEEP_OPERATOR")]
    detail = f"alerts go to {', '.join(sorted(reached))}"
    if any(user.startswith("telegram:") for user in reached):
        detail += ". Telegram delivers them only to somebody who has written to the bot"
    return lambda: [Finding("Operator", "ok", detail)]


def models(settings: Settings) -> Check:
    if not settings.has_model:
        detail = "ANTHROPIC_API_KEY is not set, so answers only quote memory"
        return lambda: [Finding("Model", "warning", detail, "run `chatkeep init`")]
    try:
        both = Models(settings, Telemetry())
    except BadSettings:
        detail = "CHATKEEP_PROVIDER=openai lacks its SDK"
        return lambda: [Finding("Model", "fault", detail, f"it {NEEDS_OPENAI_EXTRA}")]

    from gateway.memory.upkeep.extraction import Extraction
    from gateway.tools.memory import MEMORY_TOOLS

    tools = [tool.definition() for tool in MEMORY_TOOLS]

    async def try_both() -> Iterable[Finding]:
        try:
            chat, background = await asyncio.gather(
                _try(both.chat, "Chat model", "CHATKEEP_MODEL", settings, tools=tools),
                _try(
                    both.background,
                    "Background model",
                    "CHATKEEP_BACKGROUND_MODEL",
                    settings,
                    shape=Extraction,
                ),
            )
            asks_web = settings.web and chat[0].level != "fault"
            return [*chat, *background, *([await _web(both.chat, settings)] if asks_web else [])]
        finally:
            await both.close()

    return lambda: asyncio.run(try_both())


async def _try(
    model: Model,
    subject: str,
    variable: str,
    settings: Settings,
    *,
    tools: Sequence[Tool] = (),
    shape: type[BaseModel] | None = None,
) -> list[Finding]:
    try:
        await model.check(tools, shape)
    except ModelError as error:
        return [Finding(subject, "fault", str(error), remedy(error, variable, settings))]
    if model.takes_tools:
        findings = [Finding(subject, "ok", f"{model.name} answers")]
    else:
        detail = f"{model.name} takes no tools, so it cannot search memory or set reminders"
        findings = [Finding(subject, "warning", detail, f"set {variable} to a model that does")]
    if tokens := await model.context_tokens():
        findings.append(_context(f"{subject}'s context", tokens, settings))
    return findings


async def _web(model: Model, settings: Settings) -> Finding:
    try:
        offered = await model.check_web()
    except ModelError as error:
        return Finding("Web", "fault", str(error), remedy(error, "CHATKEEP_WEB", settings))
    abilities = {SEARCH: "search", FETCH: "open links"}
    if not (lacking := [words for tool, words in abilities.items() if tool not in offered]):
        return Finding("Web", "ok", f"{model.name} may search and open links")
    detail = f"{model.name} may not {' or '.join(lacking)}, so it answers without"
    advice = "have an admin turn that on in the Claude Console, or set CHATKEEP_WEB=false"
    return Finding("Web", "warning", detail, advice)


def _context(subject: str, tokens: int, settings: Settings) -> Finding:
    needed = _TOKENS_BESIDE_THE_WINDOW + settings.window_bytes // 2
    if tokens >= needed:
        return Finding(subject, "ok", f"{tokens:,} tokens")
    detail = f"{tokens:,} tokens, beyond which Ollama drops earlier turns without a word"
    return Finding(subject, "warning", detail, f"start Ollama with OLLAMA_CONTEXT_LENGTH={needed}")


def embeddings(settings: Settings) -> Check:
    from gateway.memory.search.embedding import DEFAULT_MODEL, Embedder, EmbeddingUnavailable

    subject, name = "Embedding model", settings.embedding_model or DEFAULT_MODEL
    if name.lower() in ("off", "none"):
        return lambda: [Finding(subject, "ok", "switched off, so recall goes by keywords")]

    def load() -> Iterable[Finding]:
        try:
            if name.startswith("openai:"):
                from gateway.model.remote_embedding import RemoteEmbedder

                key, url = reveal(settings.openai_api_key), settings.openai_base_url
                remote = RemoteEmbedder(name.partition(":")[2], api_key=key, base_url=url)
                with closing(remote):
                    remote.embed(["hello"])
            else:
                Embedder.load(name)
        except ImportError:
            return [Finding(subject, "fault", f"{name} lacks its SDK", f"it {NEEDS_OPENAI_EXTRA}")]
        except (EmbeddingUnavailable, ModelError) as error:
            # The default may be out of reach, and the bot works without it.
            chosen = settings.embedding_model
            return [
                Finding(subject, "fault" if chosen else "warning", str(error), EMBEDDING_REMEDY)
            ]
        return [Finding(subject, "ok", f"{name} works")]

    return load


def redis(settings: Settings) -> Check:
    if not (url := settings.redis_url):
        return list
    from redis import Redis, RedisError

    from gateway.runtime.coordination.shared import SharedCoordination

    async def shares_a_pace() -> bool:
        shared = SharedCoordination(url, lambda *parts: " ".join(["doctor", *parts]))
        try:
            await shared.take("chat", [Pace("chat", 100, 1), Pace("everyone", 100, 1)])
            return shared.reachable
        finally:
            await shared.close()

    def run_a_script() -> Iterable[Finding]:
        wait = _REDIS_PATIENCE_SECONDS
        try:
            with Redis.from_url(url, socket_timeout=wait, socket_connect_timeout=wait) as client:
                client.eval("return 1", 0)
        except RedisError as error:
            return [Finding("Redis", "fault", str(error), REDIS_REMEDY)]
        if not asyncio.run(shares_a_pace()):
            remedy = "let its user write chatkeep:* keys; in a cluster, every node must be in reach"
            return [Finding("Redis", "fault", "it answers, but cannot keep the limits", remedy)]
        return [Finding("Redis", "ok", "it answers, and keeps the limits")]

    return run_a_script
