"""A cache that cannot be written is still read, and what it lacks goes into a cache of the user's own.

That one repeats the absolute path of the other, so any file has one known place in each.
"""

import atexit
import logging
import os
import shutil
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

log = logging.getLogger(__name__)


def writable(folder: Path) -> Path:
    """Returns `folder` if it can be written or created, and otherwise its place in the user's own cache."""
    if _can_write(folder):
        return folder
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return _own_root(Path(home, "docvqa")).joinpath(*folder.resolve().parts[1:])


def located(path: Path) -> Path:
    """Returns where a cached file or folder is, or else where to make it."""
    return path if os.access(path, os.R_OK) else writable(path.parent) / path.name


def _can_write(folder: Path) -> bool:
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    return os.access(nearest, os.W_OK | os.X_OK)


@cache
def _own_root(root: Path) -> Path:
    if not (root.is_absolute() and _can_write(root)):
        root = Path(mkdtemp(prefix="docvqa-cache-"))
        atexit.register(shutil.rmtree, root, ignore_errors=True)
    log.warning("cache_dir cannot be written, so what it lacks is kept under %s.", root)
    return root
