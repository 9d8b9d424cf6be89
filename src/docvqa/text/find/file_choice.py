"""The files that a model means by a name, a folder or a glob."""

import re
from difflib import get_close_matches
from fnmatch import translate
from pathlib import PurePosixPath

from docvqa.core.documents import FileChoice
from docvqa.core.errors import ToolError
from docvqa.pages import OpenDocument
from docvqa.pages.folders import composed
from docvqa.util.groups import group_by
from docvqa.util.strings import join_truncated

_LONGEST_NAME = 1000
_MOST_GLOBS = 100


def chosen_files(files: FileChoice, document: OpenDocument) -> set[int] | None:
    """Returns their positions, or None for all. A name that matches no file raises `ToolError`."""
    if files is None:
        return None
    if not (wanted := [files] if isinstance(files, str) else list(files)):
        raise ToolError("`files` is empty. Name some files, or leave it out to take all.")
    if not document.sources and document.document.id in wanted:
        return None
    names = [file.name for file in document.names]
    exact = group_by(range(len(names)), names.__getitem__)
    if len(others := set(wanted) - exact.keys()) > _MOST_GLOBS:
        raise ToolError(f"Give the files' whole names, or up to {_MOST_GLOBS} globs.")
    chosen = {position for name in wanted for position in exact.get(name, ())}
    return chosen.union(*(_matching(glob, names) for glob in sorted(others)))


def one_file(name: str, document: OpenDocument) -> int:
    found = sorted(chosen_files(name, document) or ())
    if len({document.files[position].digest for position in found}) > 1:
        names = join_truncated([document.names[position].name for position in found])
        raise ToolError(f"{name!r} matches {len(found):,} files: {names}. Name one.")
    return found[0]


def _matching(glob: str, names: list[str]) -> list[int]:
    """Matches a whole path, its end with or without the suffix, or a folder, whatever their case."""
    plain = composed(glob[:_LONGEST_NAME]).removeprefix("./").replace("**/", "*").strip("/")
    literal = re.compile(rf"(?:^|/){re.escape(plain)}(?:/|(?:\.\w+)?$)", re.IGNORECASE)
    pattern = re.compile(translate(plain), re.IGNORECASE)
    paths = [composed(name) for name in names]
    found = [
        position
        for position, path in enumerate(paths)
        if literal.search(path) or pattern.match(path) or pattern.match(path.rpartition("/")[2])
    ]
    if not found:
        stems = {PurePosixPath(name).stem.lower(): name for name in names[:10_000]}
        close = get_close_matches(PurePosixPath(plain).stem.lower(), stems, 3, 0.4)
        hint = f" The closest names are: {', '.join(stems[stem] for stem in close)}." if close else ""
        raise ToolError(f"No file matches {glob[:200]!r}.{hint}")
    return found
