"""How many cells of known tables land in their right row and column.

python -m bench.tables [--scans] [--held-out] [--show]    (needs chromium and LibreOffice)

A cell counts only at its own row and column of the page's largest table, so one row that is split or lost
costs all the rows below it. The header's whole names are cells too, and empty cells are not counted. From a
text layer the text must be the same but for spaces. From a scan, four fifths of its characters must be.
"""

import argparse
import asyncio
import tempfile
from collections import Counter
from difflib import SequenceMatcher
from pathlib import Path
from random import Random

from bench.tables.grids import KINDS
from bench.tables.printing import printed, scanned
from bench.tables.styles import HELD_OUT, TUNED
from docvqa.pages import FileDocument, PagesConfig, PageStore
from docvqa.text import Auto, OpenText, TextLayer, TextStore

ROUNDS = 4
ALIKE = 0.8


def grids_for(style, seed):
    random = Random(f"{style.name} {seed}")
    return [kind(random) for _ in range(ROUNDS) for kind in KINDS]


def misplaced(wanted, found, is_scan):
    """Returns the wanted cells that were not found in their places, and how many there are in all."""

    def is_right(row, column, text):
        own = found[row][column] if row < len(found) and column < len(found[row]) else ""
        a, b = ("".join(one.split()) for one in (text, own))
        return SequenceMatcher(None, a, b).ratio() >= ALIKE if is_scan else a == b

    cells = [(r, c, text) for r, row in enumerate(wanted) for c, text in enumerate(row) if text]
    return [cell for cell in cells if not is_right(*cell)], len(cells)


async def read(path, engine, folder):
    """Returns the largest table of each page, with its header first."""
    with PageStore(PagesConfig(), folder / "cache", folder / "images") as pages:
        document = await pages.open(FileDocument(path.name, [path]))
        text = OpenText(TextStore(engine, folder / "cache"), document)
        await text.page_texts()
        found = [
            [[one.columns, *one.rows] for one in await text.tables(view.page)] for view in document.views
        ]
    return [max(tables, key=len, default=[]) for tables in found]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scans", action="store_true", help="read a scan of one table of each kind instead")
    parser.add_argument("--held-out", action="store_true", help="use the styles that were kept out of tuning")
    parser.add_argument("--show", action="store_true", help="print each table that is not wholly right")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    jobs = [(style, grids_for(style, options.seed)) for style in (HELD_OUT if options.held_out else TUNED)]
    totals = Counter()
    with tempfile.TemporaryDirectory() as name:
        for (style, grids), path in zip(jobs, printed(folder := Path(name), jobs), strict=True):
            if options.scans:
                grids, path = grids[: len(KINDS)], scanned(path, range(len(KINDS)), Random(style.name))
            own = Counter()
            for grid, found in zip(
                grids, asyncio.run(read(path, Auto() if options.scans else TextLayer(), folder)), strict=True
            ):
                wrong, cells = misplaced(grid.wanted, found, options.scans)
                own.update(cells=cells, right=cells - len(wrong), tables=1, whole=not wrong)
                if wrong and options.show:
                    print(f"Wanted {wrong[0]} in", *map(" | ".join, found), sep="\n  ")
            report(f"{style.name} ({style.program})", own)
            totals += own
    report("All", totals)


def report(name, counts):
    share = 100 * counts["right"] / counts["cells"]
    whole = f"{counts['whole']} of {counts['tables']} tables whole"
    print(f"{name:28} {share:5.1f}% of {counts['cells']:5} cells; {whole}")


if __name__ == "__main__":
    main()
