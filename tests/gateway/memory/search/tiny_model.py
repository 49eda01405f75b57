"""A real ONNX model, small enough to reason about: each word's vector is one axis."""

import json

import numpy as np

WORDS = ["[UNK]", "cat", "dog", "query", "passage"]
_FLOAT, _INT64 = 1, 7


def write_model(folder, graph="onnx/model.onnx", settings=None):
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {
            "type": "WordLevel",
            "vocab": {word: number for number, word in enumerate(WORDS)},
            "unk_token": "[UNK]",
        },
    }
    files = {"tokenizer.json": tokenizer, **(settings or {})}
    contents = {name: json.dumps(value).encode() for name, value in files.items()}
    for name, content in {**contents, graph: _lookup_graph()}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return str(folder)


def _lookup_graph():
    """One Gather node. The numbers are the field numbers of onnx.proto."""
    size = len(WORDS)
    axes = np.eye(size, dtype="<f4").tobytes()
    table = _message((1, size), (1, size), (2, _FLOAT), (8, b"table"), (9, axes))
    node = _message((1, b"table"), (1, b"input_ids"), (2, b"tokens"), (4, b"Gather"))
    ends = (11, _tensor(b"input_ids", _INT64)), (12, _tensor(b"tokens", _FLOAT))
    graph = _message((1, node), (2, b"lookup"), (5, table), *ends)
    return _message((1, 8), (7, graph), (8, _message((2, 13))))


def _tensor(name, element):
    return _message((1, name), (2, _message((1, _message((1, element))))))


def _message(*fields):
    return b"".join(
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2) + _varint(len(value)) + value
        for number, value in fields
    )


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
