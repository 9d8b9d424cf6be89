"""`docvqa view`: serves runs to a browser, or writes them as one HTML file."""

import asyncio
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from docvqa.cli.output import printable
from docvqa.core.errors import SetupError
from docvqa.reports.overwriting import check_output
from docvqa.reports.viewer.page import is_report
from docvqa.reports.viewer.report import write_report
from docvqa.storage import Run
from docvqa.storage.find import find_runs


def view(
    run: Annotated[list[str], Argument(help="Run folders, folders of runs, globs or run ids.")],
    html: Annotated[Path | None, Option(help="Write this one file instead of serving.")] = None,
    max_mb: Annotated[float, Option(min=0.1, max=500, help="The size budget of that file.")] = 50,
    port: Annotated[int, Option(min=0, max=65535, help="On 127.0.0.1; 0 is any free one.")] = 0,
    flips: Annotated[bool, Option("--flips", help="Open on the questions that flipped.")] = False,
) -> None:
    found = find_runs(run)
    start = "#outcome=flipped" if flips else ""
    if html is None:
        asyncio.run(_serve(found, lambda: find_runs(run), port, start))
        return
    if html.suffix.lower() not in (".html", ".htm"):
        raise SetupError(f"--html takes the name of a file that ends in .html, not {html}.")
    try:
        check_output(html, found, is_report)
        notes = write_report(found, html, max_mb)
    except OSError as error:
        raise SetupError(f"Cannot write {html}: {error.strerror or error}.") from error
    print(*notes, printable(f"Wrote {html}{start} ({html.stat().st_size / 1e6:.1f} MB)."), sep="\n")


async def _serve(runs: list[Run], find: Callable[[], list[Run]], port: int, start: str) -> None:
    from docvqa.reports.viewer.server import serving

    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    async with serving(runs, port, find) as address:
        shown = f"{len(runs)} runs" if len(runs) > 1 else runs[0].path
        print(printable(f"Showing {shown} at {address}{start} (Ctrl-C stops)"), flush=True)
        await stopped.wait()
