"""A Messages stream, put back together."""

from collections import defaultdict

from gateway.model.call import Answer, Json, Stop
from gateway.model.contract import BadOutput, ToolCall, Usage

_STOPS: dict[str | None, Stop] = {
    "end_turn": "done",
    "stop_sequence": "done",
    "tool_use": "tools",
    "refusal": "refusal",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    # Only tools that Anthropic runs can pause a turn, and we offer none. It would be unfinished.
    "pause_turn": "length",
}
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


class ClaudeAnswer(Answer):
    def __init__(self, request: Json) -> None:
        super().__init__(request)
        self._blocks: dict[int, Json] = {}
        self._deltas: defaultdict[int, defaultdict[str, str]] = defaultdict(
            lambda: defaultdict(str)
        )
        self._counts: dict[str, int] = {}

    def take(self, event: Json) -> str:
        match event["type"]:
            case "content_block_delta":
                delta = event["delta"]
                if field := _DELTA_FIELDS.get(delta["type"]):
                    piece: str = delta[field]
                    self._deltas[event["index"]][field] += piece
                    return piece if field == "text" else ""
            case "content_block_start":
                block = self._blocks[event["index"]] = event["content_block"]
                return str(block["text"]) if block["type"] == "text" else ""
            case "message_start":
                self._count(event["message"].get("usage"))
            case "message_delta":
                self._count(event.get("usage"))
                self.stop_reason = event["delta"].get("stop_reason") or self.stop_reason
        return ""

    def _count(self, usage: Json | None) -> None:
        """Counters are running totals, and a later event may leave any of them null."""
        self._counts |= {name: n for name, n in (usage or {}).items() if isinstance(n, int)}

    def usage(self) -> Usage:
        return Usage(
            input=self._counts.get("input_tokens", 0),
            output=self._counts.get("output_tokens", 0),
            cache_read=self._counts.get("cache_read_input_tokens", 0),
            cache_write=self._counts.get("cache_creation_input_tokens", 0),
        )

    def stop(self) -> Stop:
        if self.stop_reason == "schema_enforcement_failed":
            raise BadOutput("the model could not keep to the schema", self.usage())
        return _STOPS.get(self.stop_reason, "done")

    def calls(self) -> list[ToolCall]:
        return [
            ToolCall(block["id"], block["name"], block["input"])
            for block in self.message()["content"]
            if block["type"] == "tool_use"
        ]

    def message(self) -> Json:
        """Keeps every block, empty thinking included, except blank text, which would be refused."""
        blocks = (self._whole(index) for index in self._blocks)
        content = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
        return {"role": "assistant", "content": content}

    def _whole(self, index: int) -> Json:
        block = dict(self._blocks[index])
        for field, text in self._deltas[index].items():
            if field != "partial_json":
                block[field] = (block.get(field) or "") + text
            elif text:
                block["input"] = self._arguments(text)
        if block["type"] == "tool_use":
            block.setdefault("input", {})
        return block
