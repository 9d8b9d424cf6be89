"""Resources that have run out. That is no fault of one episode, so it stops the run."""

import errno
import resource
import sys
from contextlib import suppress

from docvqa.core.errors import DocvqaError, SetupError

_FIXES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Free some space."),
    **dict.fromkeys((errno.EMFILE, errno.ENFILE), "Raise `ulimit -n`, or lower max_concurrency."),
}
# The usual soft limit is 256 or 1024.
_WANTED_FILES = 8192
_FILES_AT_REST = 32
# A REPL's two, and a connection.
_FILES_PER_EPISODE = 3


def exhaustion(error: BaseException | None) -> str | None:
    """Returns a line for the user, if this error or its cause says that a resource has run out."""
    said = str(error) if isinstance(error, DocvqaError) else None
    while error is not None:
        if isinstance(error, OSError) and error.errno in _FIXES:
            return f"{said} {_FIXES[error.errno]}" if said else describe_os_error(error)
        error = error.__cause__
    return None


def describe_os_error(error: OSError) -> str:
    place = error.filename2 or error.filename
    cause = f"Cannot {f'use {place}' if place else 'go on'}: {error.strerror or error}."
    return f"{cause} {_FIXES.get(error.errno or 0, '')}".rstrip()


def allow_open_files() -> int | None:
    """Raises the soft limit as far as is useful, and returns it. None is no limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_FILES if hard == resource.RLIM_INFINITY else min(_WANTED_FILES, hard)
    if 0 <= soft < wanted:
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return wanted
    return None if soft < 0 else soft


def most_episodes(with_repl: bool) -> int:
    """Returns how many episodes can run at once under the limit on open files."""
    limit = allow_open_files() or sys.maxsize
    return (limit - _FILES_AT_REST) // (_FILES_PER_EPISODE if with_repl else 1)


def check_open_files(episodes: int, with_repl: bool) -> None:
    if episodes > (most := most_episodes(with_repl)):
        needed = _FILES_AT_REST + (_FILES_PER_EPISODE if with_repl else 1) * episodes
        raise SetupError(
            f"{episodes:,} episodes at once need about {needed:,} open files, and the limit is "
            f"{allow_open_files():,}. Raise `ulimit -n`, or set max_concurrency={max(1, most)}."
        )
