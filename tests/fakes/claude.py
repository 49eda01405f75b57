"""A strict stand-in for Anthropic's Messages API, which the real SDK talks to over loopback.

It refuses what the API is documented to refuse, signs its thinking blocks over all that precedes
them, and counts cached tokens by prefix. `FakeModelServer` has the scenario API.
"""

import json
import re
from base64 import b64decode
from collections.abc import Iterator
from hashlib import sha256
from itertools import count, groupby

from aiohttp import web
from pydantic_core import to_json

from tests.fakes import claude_web
from tests.fakes.claude_web import Browsing, FakeWeb
from tests.fakes.model_server import (
    Call,
    Cut,
    FakeModelServer,
    Frame,
    Hangup,
    HttpError,
    Json,
    Reply,
    Request,
    Turn,
    echo,
    looks_like,
    refusal,
    require,
    schema_in,
    tokens,
    too_long,
    words,
)

__all__ = [
    "NO_CREDIT",
    "OVERLOADED",
    "SPEND_CAP",
    "Call",
    "Cut",
    "FakeClaude",
    "Hangup",
    "HttpError",
    "Reply",
    "Request",
    "echo",
    "refusal",
    "too_long",
]

OVERLOADED = HttpError(529, "Overloaded")
SPEND_CAP = HttpError(429, "Usage is paused until next month.", "enforced_spend_limit_reached")
NO_CREDIT = HttpError(400, "Your credit balance is too low to access the Anthropic API.")

_THINKING_MODELS = {"claude-sonnet-5-6", "claude-opus-5-6", "claude-sonnet-5-5", "claude-haiku-5-5"}
_THINKING_MODELS |= {"claude-next"}  # Made up: one that is newer than the table of prices.
_OLDER_MODELS = {"claude-haiku-4-5"}
_PARAMETERS = {
    *("model", "max_tokens", "messages", "system", "stream", "tools", "tool_choice"),
    *("thinking", "output_config", "cache_control", "metadata", "stop_sequences"),
}
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_LOOK_BACK = 20


class FakeClaude(FakeModelServer):
    api_key = "sk-ant-fake-key"
    min_cached_tokens = 512
    piece_characters = 1 << 30
    """Of a delta of text, where nothing is recorded. Otherwise each word is one."""
    workspace: str | None = None
    """Set it for a key that spans workspaces, and may use this one."""

    def __init__(self, *, record: bool = True, delay: float = 0) -> None:
        super().__init__(record=record, delay=delay)
        self.web = FakeWeb()
        self.usage: Json | None = None
        """Reported for every call, in place of what is counted."""
        self._cached: set[str] = set()
        self._ids = count(1)

    @property
    def url(self) -> str:
        return self.root

    @property
    def environment(self) -> dict[str, str]:
        return {"ANTHROPIC_API_KEY": self.api_key, "ANTHROPIC_BASE_URL": self.url}

    def _routes(self) -> list[web.RouteDef]:
        return [web.post("/v1/messages", self._in_workspace)]

    async def _in_workspace(self, http: web.Request) -> web.StreamResponse:
        named = http.headers.get("anthropic-workspace-id")
        if named is None:
            require(not self.workspace, "anthropic-workspace-id is required for this API key.")
        else:
            valid = named.startswith("wrkspc_")
            require(valid, "anthropic-workspace-id header must be a valid workspace ID.")
            require(named == self.workspace, f"Workspace `{named}` not found.", 404)
        return await self._complete(http)

    def _validate(self, body: Json) -> None:
        _check_parameters(body)
        for tool in body.get("tools", ()):
            if "type" in tool:
                self.web.check_tool(tool, body)
        _check_conversation(body)
        self.web.check_replay(body)
        marks = sum("cache_control" in part for _, part in _parts(body)) + ("cache_control" in body)
        require(marks <= 4, "A maximum of 4 blocks with cache_control may be provided.")

    def _read(self, body: Json) -> Request:
        system = "\n\n".join(_texts(body.get("system", [])))
        messages = body["messages"] if self.record else body["messages"][-3:]
        blocks = [block for message in messages for block in _blocks(message["content"])]
        return Request(
            body,
            system,
            turns=[Turn(message["role"], _texts(message["content"])) for message in messages],
            tools=[tool["name"] for tool in body.get("tools", ())],
            tool_results=[
                "".join(_texts(block.get("content", [])))
                for block in blocks
                if block["type"] == "tool_result"
            ],
            media_types=[block["source"]["media_type"] for block in blocks if "source" in block],
            schema=body.get("output_config", {}).get("format", {}).get("schema")
            or schema_in(system),
        )

    def _whole(self, request: Request, reply: Reply) -> Json:
        content = self.web.left_over(request.body) if self.record else []
        if request.model in _THINKING_MODELS:
            so_far = [*request.body["messages"], {"role": "assistant", "content": content}]
            seen = request.body | {"messages": so_far}
            signature = _sign(_prefixes(seen)[-1], "") if self.record else "unchecked"
            content.append({"type": "thinking", "thinking": "", "signature": signature})
        if isinstance(reply, Browsing):
            self.web.act(reply, request.body, content)
        if reply.text:
            content.append({"type": "text", "text": reply.text})
        for call in reply.calls:
            use = {"id": f"toolu_{next(self._ids)}", "name": call.name, "input": call.arguments}
            content.append({"type": "tool_use", **use})
        natural = "tool_use" if reply.calls else "end_turn"
        return {
            "id": f"msg_{next(self._ids)}",
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": content,
            "stop_reason": "max_tokens" if reply.stop == "length" else reply.stop or natural,
            "stop_sequence": None,
            "usage": self.usage
            or self._input_usage(request.body) | {"output_tokens": tokens(content)},
        }

    def _input_usage(self, body: Json) -> Json:
        if not self.record:
            return {"input_tokens": 100}
        parts, prefixes = [part for _, part in _parts(body)], _prefixes(body)
        sizes = [tokens(_unmarked(part)) for part in parts]
        marks = [end for end, part in enumerate(parts, 1) if "cache_control" in part]
        marks += [len(parts)] if "cache_control" in body else []
        marks = [end for end in marks if sum(sizes[:end]) >= self.min_cached_tokens]
        nearby = (end for mark in marks for end in range(max(mark - _LOOK_BACK, 0), mark + 1))
        read = max(
            (end for end in nearby if body["model"] + prefixes[end] in self._cached), default=0
        )
        written = max(marks, default=0)
        self._cached.update(body["model"] + prefixes[end] for end in marks)
        return {
            "cache_read_input_tokens": sum(sizes[:read]),
            "cache_creation_input_tokens": sum(sizes[read:written]),
            "input_tokens": sum(sizes[written:]),
        }

    def _frames(self, request: Request, reply: Reply, *, finish: bool) -> Iterator[Frame]:
        message = self._whole(request, reply)
        usage = message["usage"]
        opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        yield _event("message_start", message=message | opening)
        yield _event("ping")
        for index, block in enumerate(message["content"]):
            start, deltas = self._split(block)
            yield _event("content_block_start", index=index, content_block=start)
            for delta in deltas:
                yield _event("content_block_delta", delta.get("text", ""), index=index, delta=delta)
            if finish or block["type"] == "thinking":
                # `hold(after="[web_search]")` is the silence while a search runs.
                mark = f"[{block['name']}]" if block["type"] == "server_tool_use" else ""
                yield _event("content_block_stop", mark, index=index)
        if finish:
            totals = dict.fromkeys(usage) | {"output_tokens": usage["output_tokens"]}
            totals |= claude_web.usage(message["content"])
            yield _event(
                "message_delta", delta={"stop_reason": message["stop_reason"]}, usage=totals
            )
            yield _event("message_stop")

    def _split(self, block: Json) -> tuple[Json, list[Json]]:
        if block["type"] == "thinking":
            signature = {"type": "signature_delta", "signature": block["signature"]}
            return block | {"signature": ""}, [signature]
        if block["type"] == "text":
            text, step = block["text"], self.piece_characters
            cut = [text[start : start + step] for start in range(0, len(text), step)]
            pieces = words(text) if self.record else cut
            cites = [{"type": "citations_delta", "citation": c} for c in block.get("citations", ())]
            texts = [{"type": "text_delta", "text": text} for text in pieces]
            return block | {"text": ""} | ({"citations": []} if cites else {}), cites + texts
        if block["type"] in claude_web.RESULTS:
            return block, []
        given = block["input"]
        pieces = ["", *words(given if isinstance(given, str) else json.dumps(given))]
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        return block | {"input": {}}, deltas if given else deltas[:1]

    def _error(self, error: HttpError) -> web.Response:
        usual = "api_error" if error.status >= 500 else "invalid_request_error"
        fields: Json = {"type": _ERROR_TYPES.get(error.status, usual), "message": error.message}
        if error.code:
            fields["details"] = {"error_code": error.code}
        headers = {"retry-after": "30"} if error.status == 429 and not error.code else {}
        body = {"type": "error", "error": fields}
        return web.json_response(body, status=error.status, headers=headers | error.headers)

    def _error_event(self) -> bytes:
        return _event("error", error={"type": "overloaded_error", "message": "Overloaded"}).data


def _check_parameters(body: Json) -> None:
    for name in body:
        require(name in _PARAMETERS, f"{name}: Extra inputs are not permitted")
    model = body.get("model")
    require(model in _THINKING_MODELS | _OLDER_MODELS, f"model: {model}", 404)
    require(body.get("max_tokens", 0) > 0, "max_tokens: Field required")
    output = body.get("output_config", {})
    choice = body.get("tool_choice", {}).get("type")
    require(not choice or body.get("tools"), "tool_choice may only be given with tools")
    if model in _THINKING_MODELS:
        thinking = body.get("thinking", {}).get("type", "adaptive")
        require(thinking == "adaptive", f"thinking.type.{thinking} is not supported")
        require(choice in (None, "auto", "none"), "This model does not support forced tool use.")
    else:
        require("effort" not in output, "This model does not support the effort parameter.")
    if "format" in output:
        _check_schema(output["format"]["schema"])
    names = [tool["name"] for tool in body.get("tools", ())]
    require(len(set(names)) == len(names), "tools: Tool names must be unique.")
    for tool in body.get("tools", ()):
        require(re.fullmatch(r"[\w-]{1,128}", tool["name"], re.ASCII), "tools: invalid name")
        takes_object = "type" in tool or tool["input_schema"].get("type") == "object"
        require(takes_object, "tools: the input must be an object")


def _check_schema(schema: Json) -> None:
    limits = schema.keys() & {"minimum", "maximum", "minLength", "maxLength", "maxItems"}
    require(not limits, f"output_config.format.schema: {sorted(limits)} is not supported")
    closed = schema.get("type") != "object" or schema.get("additionalProperties") is False
    require(closed, "output_config.format.schema: additionalProperties must be false")
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for part in [*inner, *schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
        _check_schema(part)


def _check_conversation(body: Json) -> None:
    messages = body.get("messages")
    require(messages, "messages: at least one message is required")
    require(all(m["role"] in ("user", "assistant") for m in messages), "messages: unexpected role")
    require(all(m["content"] for m in messages), "messages: content must not be empty")
    require(messages[0]["role"] == "user", "messages: the first message must be the user's")
    last = {block["type"] for block in _blocks(messages[-1]["content"])}
    resumes = last & {"server_tool_use", *claude_web.RESULTS} and "tool_use" not in last
    ends_well = messages[-1]["role"] == "user" or resumes
    require(ends_well, "This model does not support assistant prefill.")

    for (role, part), prefix in zip(_parts(body), _prefixes(body), strict=False):
        if role != "tool":
            _check_block(part, prefix)

    awaited: list[str] = []
    for _, run in groupby(messages, lambda message: message["role"]):
        blocks = [block for message in run for block in _blocks(message["content"])]
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        first = all(block["type"] == "tool_result" for block in blocks[: len(results)])
        paired = first and sorted(results) == sorted(awaited)
        require(paired, "Each tool_use needs its tool_result first in the next message.")
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]


def _check_block(block: Json, prefix: str) -> None:
    match block["type"]:
        case "text":
            require(block["text"].strip(), "text content blocks must contain non-whitespace text")
        case "thinking":
            signed = block["signature"] == _sign(prefix, block["thinking"])
            require(signed, "Invalid signature: the block is bound to a different conversation.")
        case "image" | "document" as kind:
            media_type, data = block["source"]["media_type"], block["source"]["data"]
            fits = media_type.startswith("image/") == (kind == "image")
            require(fits and looks_like(media_type, b64decode(data)), f"Could not process {kind}")
            require(kind == "document" or len(data) <= 5 << 20, "image exceeds 5 MB maximum")
        case "tool_result":
            has_content = block.get("content") or not block.get("is_error")
            require(has_content, "tool_result: content cannot be empty if is_error is true")
            if isinstance(inner := block.get("content"), list):
                for each in inner:
                    _check_block(each, prefix)
        case kind:
            known = ("tool_use", "server_tool_use", *claude_web.RESULTS)
            require(kind in known, f"unknown block type {kind}")


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _texts(content: str | list[Json]) -> list[str]:
    return [block["text"] for block in _blocks(content) if block["type"] == "text"]


def _parts(body: Json) -> Iterator[tuple[str, Json]]:
    """The prompt in the order that caching and signatures see it."""
    yield from (("tool", tool) for tool in body.get("tools", ()))
    yield from (("system", block) for block in _blocks(body.get("system", [])))
    for message in body["messages"]:
        yield from ((message["role"], block) for block in _blocks(message["content"]))


def _unmarked(part: Json) -> Json:
    return {name: value for name, value in part.items() if name != "cache_control"}


def _prefixes(body: Json) -> list[str]:
    """Item n is a digest of the first n parts."""
    digest = sha256()
    prefixes = [digest.hexdigest()]
    for role, part in _parts(body):
        digest.update(to_json([role, _unmarked(part)]))
        prefixes.append(digest.hexdigest())
    return prefixes


def _sign(prefix: str, thinking: str) -> str:
    return sha256((prefix + thinking).encode()).hexdigest()


def _event(kind: str, text: str = "", /, **fields: object) -> Frame:
    data = to_json({"type": kind, **fields})
    return Frame(b"event: %s\ndata: %s\n\n" % (kind.encode(), data), text)
