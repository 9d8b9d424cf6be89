"""Where a program and the libraries that it runs on are installed."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from docvqa.core.errors import SetupError

# Never all of /usr or /etc: a project may live in the first, and the second holds secrets.
_SYSTEM = [
    *(
        f"{prefix}/{name}"
        for prefix in ("", "/usr", "/usr/local")
        for name in ("bin", "sbin", "lib", "lib64", "libexec", "share")
    ),
    *(f"/etc/{name}" for name in ("alternatives", "fonts", "ld.so.cache", "localtime", "ssl/certs")),
]


def find_program(name: str) -> Path:
    """Looks beside docvqa's own Python first, and then on PATH."""
    folders = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    if not (found := shutil.which(os.path.expanduser(name), path=folders)):  # noqa: PTH111
        raise SetupError(f"There is no program {name!r}. Install it on PATH, or give its full path.")
    return Path(found).absolute()


def system_paths() -> list[Path]:
    return [Path(path) for path in _SYSTEM]


def installation_of(program: Path) -> Iterator[Path]:
    """Yields the program, what it links to, and the Python environment or the npm packages that it is in."""
    yield program
    if program.is_symlink():
        yield from installation_of(Path(os.path.normpath(program.parent / program.readlink())))
    prefix = program.parent.parent
    if (prefix / "pyvenv.cfg").exists() or any(prefix.glob("lib/python3*/os.py")):
        yield from (prefix / name for name in ("bin", "lib", "lib64", "pyvenv.cfg"))
        if not program.name.startswith("python"):
            yield from installation_of(prefix / "bin" / "python3")
    if packages := [folder for folder in program.parents if folder.name == "node_modules"]:
        yield packages[-1]
        if (node := shutil.which("node")) and "node_modules" not in node:
            yield from installation_of(Path(node))
