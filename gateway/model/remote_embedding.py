"""Embeddings from an OpenAI-compatible server. Needs the `openai` extra."""

from collections.abc import Sequence

import numpy as np
import openai
from numpy.typing import NDArray

from gateway.model.complaint import Complaint
from gateway.model.contract import BadOutput, ModelError, ModelUnavailable, Usage

# Small requests, so that one short timeout suits both a question and a long history.
_BATCH = 32
# Servers refuse a text that is longer than the model's context. A token is at least one byte.
_MAX_BYTES = 8_000


class RemoteEmbedder:
    def __init__(
        self, name: str, *, api_key: str | None, base_url: str | None, timeout: float = 10
    ) -> None:
        self.name = name
        self._client = openai.OpenAI(
            api_key=api_key or "none", base_url=base_url, max_retries=0, timeout=timeout
        )

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row of unit length for each text. Blocks, and raises ModelError."""
        if not texts:
            return np.empty((0, 0), np.float32)
        inputs = [_acceptable(text) for text in texts]
        batches = (inputs[start : start + _BATCH] for start in range(0, len(inputs), _BATCH))
        try:
            rows = [row for batch in batches for row in self._fetch(batch)]
            vectors = np.array(rows, np.float32)
        except (AttributeError, TypeError, ValueError):
            raise BadOutput(f"{self.name} did not answer with embeddings", Usage()) from None
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise BadOutput(f"{self.name} did not give one embedding for each text", Usage())
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        vectors /= np.where(lengths > 0, lengths, 1)
        return vectors

    def _fetch(self, batch: list[str]) -> list[list[float]]:
        failure: ModelError
        try:
            response = self._client.embeddings.create(model=self.name, input=batch)
        except openai.APIStatusError as error:
            failure = Complaint.read(error.status_code, error.body).error(self.name)
        except openai.APIError:
            failure = ModelUnavailable(f"{self.name} could not be reached in time")
        else:
            return [item.embedding for item in sorted(response.data, key=lambda item: item.index)]
        raise failure  # Out here, the SDK's error, which may quote a text, is not attached.

    def close(self) -> None:
        self._client.close()


def _acceptable(text: str) -> str:
    return text.encode(errors="replace")[:_MAX_BYTES].decode(errors="ignore").strip() or "."
