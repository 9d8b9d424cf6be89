"""How fast the viewer is on a made-up run: its first screen, its report, and filtering a long list.

python -m bench.viewer    (needs Chromium on PATH)
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import psutil
from PIL import Image

from docvqa.core.events import Observation
from docvqa.core.messages import user
from docvqa.core.questions import Evidence
from docvqa.reports.viewer.report import write_report
from docvqa.storage import Run
from docvqa.storage.format import Preview
from tests.support.runs import PAGE_SIZE, item, look, write_run
from tests.viewer.samples import address_of, chromium, step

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


def megabytes(paths) -> str:
    return f"{sum(path.stat().st_size for path in paths) / 1e6:.1f} MB"


def main(folder: Path) -> None:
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
    argparse.ArgumentParser(description=__doc__).parse_args()
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
