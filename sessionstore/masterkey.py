"""Where the master key comes from.

A setting or the file may list several keys, newest first, and whichever fits the key store is
used. That is what lets a rotation be killed at any point.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from sessionstore import secretfile
from sessionstore.sealing import KEY_BYTES, Seal

MIN_LENGTH = 32


@dataclass(frozen=True)
class MasterKey:
    file: Path
    configured: str | None = field(default=None, repr=False)

    def candidates(self) -> list[str]:
        if self.configured:
            return split(self.configured)
        return split(self.file.read_text(encoding="utf-8")) if self.file.exists() else []

    def for_empty_store(self) -> str:
        return split(self.configured or secretfile.read_or_generate(self.file))[0]


def split(listed: str) -> list[str]:
    return re.findall(r"[^\s,]+", listed)


def seal_of(master: str) -> Seal:
    derive = HKDF(SHA256(), KEY_BYTES, salt=None, info=b"chatkeep master key").derive
    return Seal(derive(master.encode()))
