"""A folder of values by key, with a size limit, that processes on several machines can share.

It takes no locks, which cluster file systems often lack. A value is written whole and then linked into
place, so the first writer of a key wins and a reader never sees a part.
"""

import hashlib
import json
import logging
import os
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from docvqa.util.files import PARTIAL_SUFFIX, make_folder

log = logging.getLogger(__name__)

_SUBFOLDERS = 256
_BLOCK_BYTES = 4096
# Subfolders are trimmed in groups, each with room for many of the largest values.
_SMALLEST_SHARE = 16 * 2**20
# A group is cut to 90% of its share, and looked at again once about 2% of that share has been added.
_KEPT, _BETWEEN_TRIMS = 0.9, 0.02


class CacheFolder:
    """Stores JSON values by hex digests. No method raises, since a cache that fails only costs a call."""

    def __init__(self, path: Path, max_bytes: float) -> None:
        self._path = path
        self._groups = _SUBFOLDERS
        while self._groups > 1 and max_bytes / self._groups < _SMALLEST_SHARE:
            self._groups //= 2
        self._share = max_bytes / self._groups
        self._trimmer = ThreadPoolExecutor(1)
        self._warned = False

    def close(self) -> None:
        self._trimmer.shutdown()

    def get(self, key: str) -> Any:
        """Returns the value, or None if the entry is missing or damaged."""
        try:
            checksum, _, body = self._file(key).read_bytes().partition(b"\n")
        except OSError:
            return None
        if checksum != _checksum(key, body):
            return None
        with suppress(OSError):
            os.utime(self._file(key))
        return json.loads(body)

    def setdefault(self, key: str, value: Any, usable: Callable[[Any], object] = lambda value: True) -> Any:
        """Stores `value` unless the key has one that is `usable`. Returns the value that stands."""
        file, body = self._file(key), json.dumps(value).encode()
        partial = file.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
        try:
            make_folder(file.parent)
            partial.write_bytes(_checksum(key, body) + b"\n" + body)
            try:
                os.link(partial, file)
            except OSError:
                if (earlier := self.get(key)) is not None and usable(earlier):
                    return earlier
                partial.replace(file)
        except OSError as error:
            if not self._warned:
                log.warning("Cannot write to %s, so new replies are not cached: %s", self._path, error)
            self._warned = True
        finally:
            with suppress(OSError):
                partial.unlink()
        # The key stands in for a random draw, so that writers need not share a count of what they added.
        if int(key[-8:], 16) / 16**8 < _on_disk(len(body)) / (self._share * _BETWEEN_TRIMS):
            self._trimmer.submit(self._trim, int(key[:2], 16) % self._groups)
        return value

    def _file(self, key: str) -> Path:
        return self._path / key[:2] / key[2:]

    def _trim(self, group: int) -> None:
        """Removes the entries that were used longest ago."""
        found = []
        for subfolder in range(group, _SUBFOLDERS, self._groups):
            for file in self._path.glob(f"{subfolder:02x}/*"):
                with suppress(OSError):
                    found.append((file.stat(), file))
        size = 0
        for stat, file in sorted(found, key=lambda pair: -pair[0].st_mtime_ns):
            size += _on_disk(stat.st_size)
            if size > self._share * _KEPT:
                with suppress(OSError):
                    file.unlink()


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).hexdigest().encode()


def _on_disk(size: int) -> int:
    return -(-size // _BLOCK_BYTES) * _BLOCK_BYTES
