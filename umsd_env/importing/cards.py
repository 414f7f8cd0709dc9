"""Replacing card ids by a keyed hash.

Card numbers are few enough to try them all, so the key is what protects them. It never lies in a dataset.
"""

import hashlib
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from umsd_env.arrays import Array
from umsd_env.cache import cache_root
from umsd_env.errors import UmsdError
from umsd_env.files import scratch_folder
from umsd_env.tables import Table

MIN_KEY_BYTES = 16
SHA256_BLOCK = 64


@dataclass(frozen=True)
class CardKey:
    path: Path
    secret: bytes = field(repr=False)

    @classmethod
    def open(cls, path: Path | None, out: Path) -> "CardKey":
        """The key in this file, by default one in the cache folder. A file that is not there gets a random key."""
        if path is None:
            cache_root().mkdir(mode=0o700, parents=True, exist_ok=True)
        path = (path or cache_root() / "card.key").resolve()
        if path.is_relative_to(out.resolve()):
            raise UmsdError(f"The key {path} would be shared along with the dataset. Keep it outside {out}.")
        if not path.exists():
            with scratch_folder(path.parent) as scratch, suppress(FileExistsError):
                (scratch / "key").touch(0o600)
                (scratch / "key").write_text(secrets.token_hex(32) + "\n", encoding="ascii")
                os.link(scratch / "key", path)  # whole or not at all, and never over another import's key
        secret = path.read_bytes().strip()
        if len(secret) < MIN_KEY_BYTES:
            raise UmsdError(
                f"The key in {path} is under {MIN_KEY_BYTES} characters. Name a new file to get a good one."
            )
        return cls(path, secret)

    @property
    def fingerprint(self) -> str:
        """The same for two imports whose cards can be linked."""
        return hashlib.sha256(b"umsd key fingerprint" + self.secret).hexdigest()[:8]

    def hash_cards(self, table: Table, missing: tuple[str, ...]) -> str:
        """A table of each `card` and, if it is an id, `hashed`: the first 64 bits of its HMAC-SHA256 (RFC 2104)."""
        key = hashlib.sha256(self.secret).digest() if len(self.secret) > SHA256_BLOCK else self.secret
        outer, inner = (bytes(byte ^ pad for byte in key.ljust(SHA256_BLOCK, b"\0")) for pad in (0x5C, 0x36))
        digest = "sha256(?::BLOB || unhex(sha256(?::BLOB || encode(tidy(card)))))"
        return table.db.create(
            f"""SELECT card, CASE WHEN NOT list_contains(?::VARCHAR[], tidy(card))
                THEN ('0x' || left({digest}, 16))::UBIGINT END AS hashed
                FROM (SELECT DISTINCT card FROM {table.view})""",
            *(list(missing), outer, inner),
        )


def hex_ids(hashed: Array) -> pa.Array:
    """Hashes as text of 16 hexadecimal digits."""
    digits = hashed.astype(">u8").tobytes().hex().encode()
    offsets = np.arange(0, len(digits) + 1, 16, dtype=np.int32)
    return pa.StringArray.from_buffers(len(hashed), pa.py_buffer(offsets), pa.py_buffer(digits))
