"""Parquet, Arrow and TSV files, read a few columns and one group of rows at a time."""

import csv
import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from docvqa.core.errors import DocvqaError, SetupError
from docvqa.util.files import short_hash

Cells = dict[str, Any]

_BUFFER_BYTES = 1 << 20
_LONGEST_CELL = 2**31 - 1
# In VLMEvalKit's files, an image cell this short is the `index` of the row that holds the image.
_LONGEST_REFERENCE = 64


@dataclass(frozen=True)
class RowGroup:
    """Rows that can only be read from the first on. `version` changes when their file does."""

    path: Path
    version: str
    number: int

    def stream(self, columns: Sequence[str]) -> Generator[Any, None, None]:
        """Yields its rows as Arrow batches of one, so that a row's bytes are copied only when used."""
        import pyarrow

        try:
            with _opened(self.path) as file:
                yield from file.single_rows(self.number, columns)
        finally:
            pyarrow.default_memory_pool().release_unused()


@dataclass(frozen=True)
class ArrowRow:
    """A row of a table. `images` counts its images, where that can be told without reading them."""

    group: RowGroup
    position: int
    cells: Cells
    images: int


@dataclass(frozen=True)
class Columns:
    """The columns that a benchmark uses. Listing reads `required` and `optional`, and never `images`."""

    required: tuple[str, ...]
    images: tuple[str, ...]
    optional: tuple[str, ...] = ()

    def check(self, path: Path, present: Sequence[str]) -> None:
        if missing := [name for name in (*self.required, *self.images) if name not in present]:
            raise SetupError(
                f"{path} lacks the column{'s' * (len(missing) > 1)} {', '.join(missing)}. "
                f"It has: {', '.join(present)}."
            )


def file_version(path: Path) -> str:
    status = path.stat()
    return short_hash([str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns])


@contextmanager
def reading(path: Path, fault: type[DocvqaError]) -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except (OSError, UnicodeDecodeError, ArrowException) as error:
        raise fault(f"Cannot read {path}: {' '.join(str(error).split())}") from error


def read_rows(path: Path, columns: Columns) -> Iterator[ArrowRow]:
    with reading(path, SetupError), _opened(path) as file:
        version = file_version(path)
        columns.check(path, file.names)
        plain = [name for name in (*columns.required, *columns.optional) if name in file.names]
        for number in range(file.groups):
            group = RowGroup(path, version, number)
            table = file.without_bytes(number, plain, columns.images)
            counts = [_counts(table[name]) for name in columns.images if name in table.column_names]
            for position, cells in enumerate(table.select(plain).to_pylist()):
                yield ArrowRow(group, position, cells, sum(count[position] for count in counts))


def _counts(column: Any) -> list[int]:
    if hasattr(column.type, "value_type"):
        return [len(cell) if cell.is_valid else 0 for cell in column]
    return [int(cell.is_valid) for cell in column]


class _Parquet:
    def __init__(self, source: Any) -> None:
        from pyarrow.parquet import ParquetFile

        self._file = ParquetFile(source, pre_buffer=False, buffer_size=_BUFFER_BYTES)
        self.names: list[str] = self._file.schema_arrow.names
        self.groups: int = self._file.num_row_groups
        self._leaves: list[str] = [column.path for column in self._file.schema]

    def without_bytes(self, group: int, plain: Sequence[str], images: Sequence[str]) -> Any:
        # An image's `path` is stored apart from its `bytes`, and has one entry for each image.
        paths = [leaf for leaf in self._leaves if leaf.endswith(".path") and leaf.split(".")[0] in images]
        return self._file.read_row_group(group, [*plain, *paths], use_threads=False)

    def single_rows(self, group: int, columns: Sequence[str]) -> Iterator[Any]:
        yield from self._file.iter_batches(1, [group], list(columns), use_threads=False)


class _Arrow:
    """A file of `save_to_disk`. It is mapped, so a batch costs nothing until it is read."""

    def __init__(self, source: Any) -> None:
        from pyarrow.ipc import open_stream

        stream = open_stream(source)
        self._batches = list(stream)
        self.names: list[str] = stream.schema.names
        self.groups = len(self._batches)

    def without_bytes(self, group: int, plain: Sequence[str], images: Sequence[str]) -> Any:
        # Counting a column of text or bytes would touch, and so load, every row of it.
        batch = self._batches[group]
        return batch.select([*plain, *(name for name in images if batch[name].type.num_fields)])

    def single_rows(self, group: int, columns: Sequence[str]) -> Iterator[Any]:
        batch = self._batches[group].select(list(columns))
        return (batch.slice(position, 1) for position in range(batch.num_rows))


@contextmanager
def _opened(path: Path) -> Iterator[_Parquet | _Arrow]:
    import pyarrow

    if path.suffix == ".arrow":
        with pyarrow.memory_map(str(path)) as source:
            yield _Arrow(source)
    else:
        with pyarrow.OSFile(str(path)) as source:
            yield _Parquet(source)


@dataclass(frozen=True)
class LineGroup(RowGroup):
    """The one row that starts at the byte `number`."""

    def stream(self, columns: Sequence[str]) -> Generator[Any, None, None]:
        import pyarrow

        with self.path.open("rb") as file:
            header = _tsv_record(file) if self.path.suffix == ".tsv" else None
            file.seek(self.number)
            if header is None:
                cells = json.loads(file.readline().strip().removesuffix(b","))
            else:
                cells = dict(zip(header, _tsv_record(file), strict=True))
        yield pyarrow.record_batch({name: [cells[name]] for name in columns})


def tsv_rows(path: Path, columns: Columns) -> list[ArrowRow]:
    [image] = columns.images
    rows: list[tuple[Cells, str]] = []
    offsets: dict[str, int] = {}
    with reading(path, SetupError), path.open("rb", _BUFFER_BYTES) as file:
        version, header = file_version(path), _tsv_record(file)
        columns.check(path, header)
        while file.peek(1):  # type: ignore[attr-defined]
            offset, record = file.tell(), _tsv_record(file)
            if record == [""]:
                continue
            if len(record) != len(header):
                raise SetupError(f"Row {len(rows) + 1} of {path} has {len(record)} of {len(header)} cells.")
            cells = dict(zip(header, record, strict=True))
            held, own = cells.pop(image), cells.get("index", str(offset))
            offsets[own] = offset
            rows.append((cells, held if len(held) <= _LONGEST_REFERENCE and held.isdigit() else own))
    if absent := [holder for _, holder in rows if holder not in offsets]:
        raise SetupError(f"{path} takes an image from the row with index {absent[0]}, and has no such row.")
    return [ArrowRow(LineGroup(path, version, offsets[holder]), 0, cells, 1) for cells, holder in rows]


def _tsv_record(file: BinaryIO) -> list[str]:
    line = file.readline().decode("utf-8-sig")
    # Splitting is many times faster than `csv` on megabytes of base64, and the same without quotes.
    if '"' not in line:
        return line.rstrip("\r\n").split("\t")
    csv.field_size_limit(_LONGEST_CELL)
    return next(csv.reader(chain([line], map(bytes.decode, file)), delimiter="\t"))
