"""A question as a Messages request.

There are three cache breakpoints: after the system prompt, which everyone shares, after the
person's profile, and after the window. All that changes from reply to reply comes later.
"""

from base64 import b64encode
from collections.abc import Set

from anthropic import transform_schema

from gateway.model.call import Json, Question, result_text
from gateway.model.contract import Media, ToolResult
from gateway.model.provider import FORMAT

EFFORT = "effort"
OPTIONAL = {
    EFFORT: ("effort", "output_config: "),
    FORMAT: ("output_config.format", "output format", "structured output", "output_config: "),
}
_BREAKPOINT = {"cache_control": {"type": "ephemeral"}}


def compose(model: str, question: Question, without: Set[str]) -> Json:
    prompt = question.prompt
    request: Json = {
        "model": model,
        "max_tokens": question.max_tokens,
        "stream": True,
        "messages": _messages(question),
    }
    if system := [text for text in (prompt.system, prompt.profile) if text.strip()]:
        request["system"] = [_block(text) | _BREAKPOINT for text in system]
    if prompt.tools:
        request["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
            for tool in prompt.tools
        ]
        # Leaving the tools out instead would void the cache and every thinking block.
        if not question.allow_tools:
            request["tool_choice"] = {"type": "none"}
    output: Json = {} if EFFORT in without else {"effort": "low"}
    if question.shape and FORMAT not in without:
        output["format"] = {"type": "json_schema", "schema": transform_schema(question.shape)}
    if output:
        request["output_config"] = output
    return request


def _messages(question: Question) -> list[Json]:
    messages: list[Json] = [
        {"role": said.role, "content": [_block(said.text)]} for said in question.window
    ]
    if messages:
        messages[-1]["content"][-1] |= _BREAKPOINT
    messages.append({"role": "user", "content": [_block(part) for part in question.current]})
    for round_ in question.rounds:
        results = [_result(result) for result in round_.results]
        messages += [round_.message, {"role": "user", "content": results}]
    return messages


def _block(part: str | Media) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    data = b64encode(part.data).decode()
    source = {"type": "base64", "media_type": part.media_type, "data": data}
    if part.media_type.startswith("image/"):
        return {"type": "image", "source": source}
    return {"type": "document", "source": source, "title": part.name[:200] or None}


def _result(result: ToolResult) -> Json:
    return {
        "type": "tool_result",
        "tool_use_id": result.call_id,
        "content": result_text(result),
        "is_error": result.failed,
    }
