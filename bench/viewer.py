"""How fast the viewer is on made-up runs: its first screen, its report, a long list and a large collection.

python -m bench.viewer [runs|collection]    (needs Chromium on PATH)
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

import psutil
from PIL import Image

from docvqa.core.documents import SourceFile
from docvqa.core.events import Observation
from docvqa.core.messages import user
from docvqa.core.questions import Evidence
from docvqa.pages import FileDocument
from docvqa.reports.viewer.report import write_report
from docvqa.storage import Run
from docvqa.storage.format import Preview
from docvqa.storage.writer import RunWriter
from docvqa.util.secrets import Redactor
from tests.support.lab import write_pdf
from tests.support.runs import PAGE_SIZE, item, look, record, write_run
from tests.viewer.samples import address_of, chromium, step

DRAWN = "() => document.querySelectorAll('.viewport > .sheet > img, .picture img').length === 4"
FILTER = """async () => {
    const field = document.querySelector("input"), started = performance.now();
    for (const text of ["1", "12", "123", "12", "1", ""]) {
        field.value = text;
        field.dispatchEvent(new Event("input"));
        await new Promise(requestAnimationFrame);
    }
    return (performance.now() - started) / 6;
}"""


def episode(random: Random, page: int) -> dict[str, object]:
    """Ten turns of three looks."""

    def words(count: int) -> str:
        return " ".join(f"w{random.randrange(3000)}" for _ in range(count))

    events = []
    for turn in range(1, 11):
        events.append(step(words(60), f"print(batch_look(crops, {words(20)!r}))", turn=turn))
        for _ in range(3):
            x, y = random.randrange(3400), random.randrange(2500)
            events.append(look((x, y, x + 600, y + 500), turn=turn, query=words(12), reply=words(40)))
        events.append(Observation(messages=(user(words(120)),), turn=turn))
    previews = {0: Preview(file=f"{page}.jpg", page_size=PAGE_SIZE)}
    return {"answer": "yes" if random.random() < page / 70 else "no", "events": events, "previews": previews}


def long_episodes(path: Path, seed: int = 0) -> Run:
    random = Random(seed)
    episodes = {f"q{n}": [episode(random, n) for _ in range(8)] for n in range(80)}
    evidence = (Evidence(page=0, box=(2000, 1500, 2100, 1530)),)
    items = [item(f"q{n}", category=f"kind {n % 8}", evidence=evidence) for n in range(80)]
    run = write_run(path, episodes, items, labels={"solver": f"solver-{seed}"})
    run.images.mkdir()
    Image.effect_noise((1000, 750), 40).resize((2000, 1500)).save(run.images / "0.jpg", quality=80)
    for page in range(1, 80):
        (run.images / f"{page}.jpg").write_bytes((run.images / "0.jpg").read_bytes())
    return run


def timed_view(browser, path: Path, label: str) -> None:
    page, started = browser.new_page(), time.monotonic()
    command = [sys.executable, "-m", "docvqa", "view", str(path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            page.goto(address_of(process))
            page.wait_for_selector(".overview")
            seconds, cpu = time.monotonic() - started, sum(psutil.Process(process.pid).cpu_times()[:2])
            print(f"{label}: first screen {seconds:.2f} s after the command, which used {cpu:.2f} s of CPU")
            print(f"{label}: {page.evaluate(FILTER):.0f} ms for each key typed in the filter")
        finally:
            page.close()
            process.terminate()


def collection(folder: Path, files: int) -> Run:
    """One episode that looks at three pages of the last of so many files, each of 100 pages and 1 MB."""
    folder.mkdir()
    write_pdf(first := folder / "0.pdf", *(f"Page {n}" for n in range(100)))
    paths = [first, *(folder / f"{n}.pdf" for n in range(1, files))]
    content = first.read_bytes()
    for n, path in enumerate(paths):
        path.write_bytes(
            content
            + (b"%" + Random(n).randbytes(500_000).hex().encode() + b"\n")
            + content[content.rindex(b"startxref") :]
        )
    pages, size = range(100 * files - 3, 100 * files), (600, 800)
    document = FileDocument("reports", paths).snapshot()
    fields = {
        "answer": "yes",
        "page_count": 100 * files,
        "document": document.digest,
        "files": tuple(map(str, paths)),
        "sources": tuple(SourceFile(path.name, 100) for path in paths if files > 1),
        "file_digests": {files - 1: document.digests[-1]} if files > 1 else {},
        "previews": dict.fromkeys(pages, Preview(file="page.jpg", page_size=size)),
        "events": [look((200, 300, 400, 500), page, size, turn=1) for page in pages],
    }
    run = write_run(folder / "run", {"q": [None]})
    RunWriter(run, Redactor(())).save(record("q", 1, fields))
    run.images.mkdir()
    Image.new("RGB", size, "white").save(run.images / "page.jpg")
    return run


def timed_episode(browser, run: Run) -> float:
    """The seconds from a click on the question until its page and its crops, made again, are drawn."""
    page = browser.new_page(viewport={"width": 1400, "height": 1200})
    command = [sys.executable, "-m", "docvqa", "view", str(run.path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            page.goto(address_of(process))
            page.wait_for_selector(".overview")
            started = time.monotonic()
            page.locator(".row").click()
            page.wait_for_function(DRAWN)
            return time.monotonic() - started
        finally:
            page.close()
            process.terminate()


def collections(folder: Path) -> None:
    runs = {files: collection(folder / f"files-{files}", files) for files in (1, 500)}
    with chromium() as browser:
        rounds = [[timed_episode(browser, run) for run in runs.values()] for _ in range(5)]
    for files, seconds in zip(runs, zip(*rounds, strict=True), strict=True):
        spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
        print(f"an episode of {100 * files:,} pages opens in {median(seconds):.2f} s ({spread})")


def megabytes(paths) -> str:
    return f"{sum(path.stat().st_size for path in paths) / 1e6:.1f} MB"


def runs_and_reports(folder: Path) -> None:
    run, *others = (long_episodes(folder / "sweep" / str(seed), seed) for seed in range(9))
    many = write_run(folder / "many", {f"q{n}": ["yes" if n % 3 else "no"] for n in range(5000)})
    print(f"records: {megabytes(run.episodes.path.iterdir())}, previews: {megabytes(run.images.iterdir())}")
    with chromium() as browser:
        timed_view(browser, run.path, "80 x 8 x 30 looks")
        timed_view(browser, many.path, "5,000 questions")
        timed_view(browser, folder / "sweep", "9 such runs, without their index.json")
        for one in (run, *others):
            one.results()
            one.episodes.save_index()
        for _ in range(3):
            timed_view(browser, folder / "sweep", "9 such runs, as an evaluation leaves them")
    for budget in (50, 500):
        started = time.process_time()
        notes = write_report(Run(run.path), folder / "report.html", budget)
        size, seconds = megabytes([folder / "report.html"]), time.process_time() - started
        print(f"report within {budget} MB: {size} in {seconds:.1f} s of CPU.", *notes)


if __name__ == "__main__":
    parts = {"runs": runs_and_reports, "collection": collections}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    chosen = parser.parse_args().part
    with TemporaryDirectory() as scratch:
        for name in [chosen] if chosen else parts:
            parts[name](Path(scratch))
