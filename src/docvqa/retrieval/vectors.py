"""The vectors of one file's pages, as they are kept on disk."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from docvqa.core.errors import PageError, SetupError
from docvqa.util.files import write_atomic


@dataclass(frozen=True)
class Vectors:
    """A row of length 1 for each page in `pages`. Its key names what was embedded.

    `stamp` is that of the file's text when all its pages had been embedded, and otherwise empty.
    """

    pages: list[int]
    keys: list[str]
    rows: Any
    stamp: str

    @classmethod
    def of(cls, keys: Sequence[str], known: Mapping[str, Sequence[float]], stamp: str) -> "Vectors":
        pages = [page for page, key in enumerate(keys) if key in known]
        if len({len(known[keys[page]]) for page in pages}) > 1:
            raise SetupError(
                "The retriever's vectors differ in length. Do its replicas serve the same model?"
            )
        rows = np.array([_unit(known[keys[page]]) for page in pages], np.float32)
        return cls(pages, [keys[page] for page in pages], rows, stamp)

    @classmethod
    def load(cls, path: Path) -> "Vectors":
        """A file that is missing or damaged holds none."""
        try:
            with path.open("rb") as file, np.load(file) as stored:
                return cls(
                    stored["pages"].tolist(), stored["keys"].tolist(), stored["rows"], str(stored["stamp"])
                )
        except (OSError, ValueError, KeyError, EOFError, BadZipFile):
            return cls.of([], {}, "")

    def save(self, path: Path) -> None:
        content = io.BytesIO()
        np.savez(content, pages=self.pages, keys=self.keys, rows=self.rows, stamp=self.stamp)
        try:
            write_atomic(path, content.getvalue())
        except OSError as error:
            raise PageError(f"Cannot keep the vectors in {path.parent}: {error.strerror}.") from error

    @property
    def size(self) -> int | None:
        return int(self.rows.shape[1]) if self.pages else None

    def by_key(self) -> dict[str, Any]:
        return dict(zip(self.keys, self.rows, strict=True))

    def cosines(self, query: Sequence[float], first_page: int) -> dict[int, float]:
        scores = (self.rows @ _unit(query)).tolist() if self.pages else []
        return {first_page + page: score for page, score in zip(self.pages, scores, strict=True)}


def _unit(vector: Sequence[float]) -> Any:
    array = np.asarray(vector, np.float32)
    return array / (np.linalg.norm(array) or 1)
