"""Local sentence embeddings, and the compact form in which they are stored."""

import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gateway.memory.search.inference import open_session
from gateway.memory.search.model_files import ModelFiles, full_name, locate
from gateway.memory.search.tokens import load_tokenizer

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

Vectors = NDArray[np.float32]

_MAX_TOKENS = 256
_BATCH_TOKENS = 256
_DIMENSIONS = struct.Struct("<H")
_INPUTS: dict[str, Callable[[NDArray[np.int64]], NDArray[np.int64]]] = {
    "input_ids": lambda ids: ids,
    "attention_mask": np.ones_like,
    "token_type_ids": np.zeros_like,
    "position_ids": lambda ids: np.indices(ids.shape, np.int64)[1],
}
_POOLINGS: dict[str, Callable[[Vectors], Vectors]] = {
    "mean": lambda tokens: tokens.mean(axis=1),
    "max": lambda tokens: tokens.max(axis=1),
    "cls": lambda tokens: tokens[:, 0],
    "lasttoken": lambda tokens: tokens[:, -1],
}


class EmbeddingUnavailable(Exception):
    """The model could not be found, downloaded or run. The message gives the cause."""


class Embedder:
    """An ONNX sentence model. Threads may share one, and each call uses only its caller's."""

    @classmethod
    def load(cls, name: str) -> Self:
        """Load `multilingual`, a hub id or a folder. Blocks, to download and convert if need be."""
        try:
            return cls(full_name(name), locate(name))
        except Exception as error:  # The hub and the runtime share no narrower base class.
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise EmbeddingUnavailable(f"cannot load embedding model {name}: {cause}") from error

    def __init__(self, name: str, files: ModelFiles) -> None:
        self.name = name
        self._files = files
        self._pool = _POOLINGS[files.pooling]
        self._tokenize = load_tokenizer(
            files.tokenizer, min(files.max_tokens or _MAX_TOKENS, _MAX_TOKENS)
        )
        self._session = open_session(files.graph)
        self._inputs = [node.name for node in self._session.get_inputs()]
        outputs = [node.name for node in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        # Also proves that the graph is a sentence model, before anything relies on it.
        self.dimensions: int = self.run([self.tokenize("hello")]).shape[1]

    @property
    def symmetric(self) -> bool:
        """Whether `embed_query` and `embed` give a text the same vector."""
        return self._files.query_prefix == self._files.document_prefix

    def embed(self, texts: Sequence[str]) -> Vectors:
        """A unit vector for each text that is to be stored."""
        return self._embed([self._files.document_prefix + text for text in texts])

    def embed_query(self, text: str) -> Vectors:
        """The unit vector to search with."""
        return self.embed_queries([text]).ravel()

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        return self._embed([self._files.query_prefix + text for text in texts])

    def _embed(self, texts: Sequence[str]) -> Vectors:
        tokens = [self.tokenize(text) or [0] for text in texts]
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        for batch in _batches([len(ids) for ids in tokens]):
            vectors[batch] = self.run([tokens[row] for row in batch])
        return normalised(vectors)

    def tokenize(self, text: str) -> list[int]:
        # JSON can carry half of a surrogate pair, which the tokenizer refuses.
        return self._tokenize(text.encode(errors="replace").decode())

    def run(self, tokens: list[list[int]]) -> Vectors:
        """Rows of one length, pooled and not yet of unit length."""
        ids = np.array(tokens, np.int64)
        inputs = {name: _INPUTS[name](ids) for name in self._inputs}
        output: Vectors
        (output,) = self._session.run([self._output], inputs)
        return self._pool(output) if output.ndim == 3 else output


def pack(vectors: Vectors) -> bytes:
    """One vector or a row of them, as their dimension and then a byte a number.

    Only direction matters, so each is scaled to fill the byte and the scale is not kept.
    """
    rows = np.atleast_2d(vectors)
    peaks = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-12)
    scaled: NDArray[np.int8] = np.rint(rows / peaks * 127).astype(np.int8)
    return _DIMENSIONS.pack(rows.shape[1]) + scaled.tobytes()


def unpack(packed: bytes) -> Vectors:
    """The unit vectors that were packed, a row each."""
    return normalised(codes(packed).astype(np.float32))


def codes(packed: bytes) -> NDArray[np.int8]:
    """The packed rows as they are stored, without a copy."""
    (dimensions,) = _DIMENSIONS.unpack_from(packed)
    return np.frombuffer(packed, np.int8, offset=_DIMENSIONS.size).reshape(-1, dimensions)


def _batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Rows of equal length, so that no time is spent on padding, a few at once to bound memory."""
    rows_by_length: dict[int, list[int]] = {}
    for row, length in enumerate(lengths):
        rows_by_length.setdefault(length, []).append(row)
    for length, rows in rows_by_length.items():
        size = max(1, _BATCH_TOKENS // length)
        for start in range(0, len(rows), size):
            yield rows[start : start + size]


def normalised(vectors: Vectors) -> Vectors:
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return vectors
