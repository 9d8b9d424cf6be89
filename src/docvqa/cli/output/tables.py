"""Where a report goes: the terminal, standard output or files. No number is ever cut to fit."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich.cells import cell_len
from rich.table import Table as RichTable
from rich.text import Text

from docvqa.cli.output import console
from docvqa.core.errors import SetupError
from docvqa.reports.cells import Table, plain
from docvqa.reports.formats import FORMATS, holds_tables
from docvqa.reports.overwriting import check_output
from docvqa.reports.tables.rows import ReportRow
from docvqa.storage import Run
from docvqa.util.files import write_atomic

_SUFFIXES = {".md": "markdown", ".tex": "latex", ".csv": "csv", ".json": "json"}
_GAP = 3
_NARROWEST_PROSE = 16


def deliver(tables: Sequence[Table], form: str | None, output: Path | None, runs: Sequence[Run] = ()) -> None:
    """Shows the tables, or writes them to `output`, which may not be a file of the `runs` they are from."""
    if output is not None:
        form = form or _SUFFIXES.get(output.suffix.lower())
        if form is None or form not in FORMATS:
            raise SetupError(f"End {output} in {', '.join(_SUFFIXES)}, or give --format {'|'.join(FORMATS)}.")
        with _writing(output):
            check_output(output, runs, holds_tables)
            write_atomic(output, FORMATS[form](tables))
        console(stderr=True).print(f"Wrote {output}", soft_wrap=True)
    elif form is not None and form in FORMATS:
        sys.stdout.write(FORMATS[form](tables))
    else:
        for table in tables:
            _show(table)


def draw(rows: Sequence[ReportRow], folder: Path, suffix: str, abstain_weight: float) -> None:
    from docvqa.reports.tables.plots import write_plots

    with _writing(folder):
        paths = write_plots(rows, folder, suffix, abstain_weight)
    for message in [f"Wrote {path}" for path in paths] or ["There are no scores to plot."]:
        console(stderr=True).print(message, soft_wrap=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(f"Cannot write to {path}: {error.strerror}. Choose another place.") from error


def _show(table: Table) -> None:
    terminal, headings, grid = console(), table.headings, table.grid()
    terminal.print(plain(table.caption or table.title), style="bold")
    widths = []
    for n, heading in enumerate(headings):
        widest = max(cell_len(plain(heading)), *(cell_len(line[n]) for line in grid))
        most = max(_NARROWEST_PROSE, terminal.width // (3 if n == 0 else 5))
        widths.append(min(widest, most) if table.is_prose(heading) or widest > most else widest)
    for columns in _blocks(widths, terminal.width):
        block = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for n in columns:
            prose = table.is_prose(headings[n])
            block.add_column(
                plain(headings[n]), justify="left" if prose else "right", width=widths[n], overflow="fold"
            )
        for line, words in zip(table.lines, grid, strict=True):
            bold = {heading for heading, cell in line.cells.items() if cell.bold}
            block.add_row(*(Text(words[n], "bold" if headings[n] in bold else "") for n in columns))
        terminal.print(block)
        terminal.print()
    for note in table.footnotes():
        terminal.print(note, soft_wrap=not terminal.is_terminal)
    if table.footnotes():
        terminal.print()


def _blocks(widths: Sequence[int], room: int) -> list[list[int]]:
    """Splits the columns into blocks that fit the terminal, each beginning with the first column."""
    blocks = [[0]] if widths else []
    for n in range(1, len(widths)):
        if len(blocks[-1]) > 1 and sum(widths[m] + _GAP for m in blocks[-1]) + widths[n] > room:
            blocks.append([0])
        blocks[-1].append(n)
    return blocks
