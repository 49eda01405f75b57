"""What is said in a benchmark: short questions, and replies as long as a model's usually are."""

import random
from zlib import crc32

from tests.benchmarks.recall_long_replies import chat_sittings

# About ten tokens. The API does not say how it cuts a stream, and finer pieces would flatter us.
PIECE_CHARACTERS = 40

_EXCHANGES = [
    (question, reply)
    for seed in range(5)
    for sitting in chat_sittings(random.Random(seed))
    for _, question, reply in sitting
]
_REPLIES = [reply for _, reply in _EXCHANGES if 1050 <= len(reply) <= 1350]


def question(chance):
    """About 90 characters. Hardly two are the same, so nothing is saved by a cache."""
    return f"{chance.choice(_EXCHANGES)[0]} {chance.randrange(1000)}"


def reply_to(text):
    """About 1,250 characters of Markdown, which end with the question's own end."""
    return f"{_REPLIES[crc32(text.encode()) % len(_REPLIES)]} {text[-16:].strip()}"
