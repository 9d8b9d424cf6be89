"""Writing files and folders so that a crash leaves the old content or the new, and naming them safely."""

import hashlib
import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from docvqa.core.errors import SetupError

PARTIAL_SUFFIX = ".partial"
_PLAIN = re.compile(r"[a-z0-9_][a-z0-9_.-]{0,99}")
_ABANDONED_SECONDS = 600


@contextmanager
def reading_text(path: Path | str, first_line: int = 1) -> Iterator[None]:
    """Turns a failure to read or decode `path` into an error that names the cause and the fix."""
    try:
        yield
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror or error}.") from None
    except UnicodeDecodeError as error:
        line = first_line + error.object.count(b"\n", 0, error.start)
        excel = ' (in Excel, "CSV UTF-8")' if str(path).lower().endswith("sv") else ""
        raise SetupError(f"{path} is not UTF-8 text, from line {line}. Save it as UTF-8{excel}.") from None


def make_folder(folder: Path) -> None:
    """Creates a folder and its missing parents, each for its owner alone. One that exists keeps its mode."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def write_atomic(path: Path, content: bytes | str, *, durable: bool = False) -> None:
    """Writes a file whole or not at all. `durable` waits for the disk, to survive a power cut too."""
    make_folder(path.parent)
    partial = path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def safe_name(name: str) -> str:
    """Makes a path component of a name. Different names stay different, also where case is ignored."""
    if _PLAIN.fullmatch(name) and not name.endswith("."):
        return name
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:60]
    return f"{readable}~{hashlib.sha256(name.encode(errors='surrogatepass')).hexdigest()[:12]}"


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Yields a folder to fill, then renames it. All writers make the same content, so the first wins."""
    partial = folder.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    make_folder(partial)
    try:
        yield partial
        try:
            partial.rename(folder)
        except OSError:
            if not folder.is_dir():
                raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def remove_abandoned(folder: Path) -> None:
    """Removes what a killed process left half written. A recent file may be a living one's."""
    for path in folder.glob(f".*{PARTIAL_SUFFIX}"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()
