"""A Chat Completions stream, put back together."""

import secrets
from dataclasses import dataclass

from pydantic_core import to_json

from gateway.model.call import Answer, Json, Stop
from gateway.model.contract import ToolCall, Usage

_BYTES_PER_TOKEN = 4
_TOKENS_PER_FILE = 1_000


@dataclass
class _Call:
    id: str
    name: str = ""
    arguments: str = ""


class CompatibleAnswer(Answer):
    def __init__(self, request: Json) -> None:
        super().__init__(request)
        self._calls: list[_Call] = []
        self._open_calls: dict[int | None, _Call] = {}
        self._counts: Json = {}
        self._declined = False

    def take(self, event: Json) -> str:
        self._counts = event.get("usage") or self._counts
        if not event.get("choices"):
            return ""
        choice = event["choices"][0]
        delta = choice.get("delta") or {}
        for fragment in delta.get("tool_calls") or ():
            self._extend_call(fragment)
        self._declined |= bool(delta.get("refusal"))
        self.stop_reason = choice.get("finish_reason") or self.stop_reason
        return str(delta.get("content") or "")

    def _extend_call(self, fragment: Json) -> None:
        """Some servers give a call no id, and some give every call the same index."""
        index, call_id = fragment.get("index"), fragment.get("id")
        call = self._open_calls.get(index)
        if call is None or (call_id and call_id != call.id):
            call = self._open_calls[index] = _Call(call_id or f"call_{secrets.token_hex(6)}")
            self._calls.append(call)
        function = fragment.get("function") or {}
        arguments = function.get("arguments") or ""
        call.name = function.get("name") or call.name
        call.arguments += arguments if isinstance(arguments, str) else to_json(arguments).decode()

    def usage(self) -> Usage:
        if not self._counts.get("prompt_tokens"):
            return self._estimate() if self.began else Usage()
        details = self._counts.get("prompt_tokens_details") or {}
        read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
        return Usage(
            input=max(self._counts["prompt_tokens"] - read - written, 0),
            output=self._counts.get("completion_tokens") or 0,
            cache_read=read,
            cache_write=written,
        )

    def _estimate(self) -> Usage:
        """Budgets must hold on a server that counts nothing."""
        sent = _tokens(self.request.get("tools"))
        for message in self.request["messages"]:
            if isinstance(parts := message["content"], list):
                sent += sum(_tokens(p) if "text" in p else _TOKENS_PER_FILE for p in parts)
            else:
                sent += _tokens(message)
        return Usage(input=sent, output=_tokens(["".join(self.pieces), *self._calls]))

    def stop(self) -> Stop:
        if self._declined or self.stop_reason == "content_filter":
            return "refusal"
        if self.stop_reason == "length":
            return "length"
        # Some servers end a message of tool calls with a plain "stop".
        return "tools" if self._calls and self.stop_reason in ("tool_calls", "stop") else "done"

    def calls(self) -> list[ToolCall]:
        return [ToolCall(c.id, c.name, self._arguments(c.arguments)) for c in self._calls]

    def message(self) -> Json:
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments or "{}"},
            }
            for call in self._calls
        ]
        return {"role": "assistant", "content": "".join(self.pieces), "tool_calls": calls}


def _tokens(value: object) -> int:
    return len(to_json(value, fallback=dict)) // _BYTES_PER_TOKEN + 1
