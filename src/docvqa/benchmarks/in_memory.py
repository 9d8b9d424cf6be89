"""Questions and images that a Python caller holds in memory. They are saved, since a run names its files."""

import hashlib
import io
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from docvqa.core.errors import SetupError
from docvqa.util.files import write_atomic

_PNG_MODES = ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")


def document_files(document: object, cache_dir: Path) -> list[Path]:
    """Returns the files of a path, a Pillow image or a list of those."""
    from PIL import Image, ImageOps

    if isinstance(document, str | os.PathLike):
        return [Path(document)]
    if isinstance(document, Image.Image):
        image, file = ImageOps.exif_transpose(document), io.BytesIO()
        (image if image.mode in _PNG_MODES else image.convert("RGB")).save(file, "PNG", compress_level=1)
        return [_saved(file.getvalue(), cache_dir, ".png")]
    if isinstance(document, Iterable) and not isinstance(document, bytes | Mapping):
        return [path for part in document for path in document_files(part, cache_dir)]
    raise SetupError(
        f"A document is a path, a Pillow image or a list of those, not {type(document).__name__}."
    )


def question_file(table: Any, cache_dir: Path) -> Path:
    """Saves a pandas data frame, or any rows that are mappings, such as a `datasets.Dataset`."""
    # With a gap in a column of whole numbers, pandas would otherwise give 12.0 for 12.
    rows = table.convert_dtypes().to_dict("records") if hasattr(table, "convert_dtypes") else table
    rows = list(rows) if isinstance(rows, Iterable) else [rows]
    if not all(isinstance(row, Mapping) for row in rows):
        raise SetupError(
            "data is a benchmark's name, a data frame, or a list of dicts with one for each question."
        )

    def plain(value: Any) -> Any:
        if hasattr(value, "getpixel"):
            return str(document_files(value, cache_dir)[0])
        return value.tolist() if hasattr(value, "tolist") else str(value)

    lines = "".join(json.dumps(dict(row), default=plain) + "\n" for row in rows)
    return _saved(lines.encode(), cache_dir, ".jsonl")


def _saved(content: bytes, cache_dir: Path, suffix: str) -> Path:
    from docvqa.pages.own_cache import located

    path = located(
        cache_dir.expanduser().absolute() / "inputs" / f"{hashlib.sha256(content).hexdigest()[:16]}{suffix}"
    )
    if not path.exists():
        write_atomic(path, content)
    return path
