"""What the host sends to a PDF worker."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

WATCH_SECONDS = 0.1


class PdfTarget(NamedTuple):
    """A page of a PDF, or with no `page` the file itself."""

    path: Path
    digest: str
    page: int | None = None

    def __str__(self) -> str:
        return str(self.path) if self.page is None else f"page {self.page + 1} of {self.path}"


class PdfJob(NamedTuple):
    """A worker's task. `function` is given the loaded page or document, and then `arguments`."""

    place: PdfTarget
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
