import asyncio
import threading
from functools import partial

import pytest

from docvqa.core.errors import PageError
from docvqa.core.geometry import Box
from docvqa.core.models import ImageLimits
from docvqa.pages import FileDocument, PagesConfig, PageStore
from docvqa.pages.pdf.fair_queue import FairQueue
from tests.pages.endless import never_ends
from tests.pages.samples import drawn_by, pdf, pdf_workers
from tests.support.lab import agent, code, write_pdf
from tests.support.waiting import alive, descendants, kill, wait_until

pytestmark = pytest.mark.own_processes

LIMITS = ImageLimits()
LOOK = agent(code("SUBMIT(batch_look(pages[0], 'Colour?'))"))


def slow(path):
    return drawn_by(path, b"0 0 m 600 1 l 599 800 l 1 799 l f\n" * 60_000)


def huge(path):
    """A worker can just hold half as many strokes in 2 GB."""
    return drawn_by(path, b"0 0 m 1 1 l S\n" * 12_000_000)


async def look(store, path, box=(0, 0, 600, 800)):
    document = await store.open(FileDocument(path.name, [path]))
    return await document.encode(document.views[0].crop(box), LIMITS)


async def test_small_pdfs_finish_while_a_slow_page_is_drawn_and_closing_ends_it(tmp_path):
    path = slow(tmp_path / "slow.pdf")
    with PageStore(PagesConfig(threads=1, pdf_timeout=3600), tmp_path, tmp_path) as store:
        await store.open(FileDocument(path.name, [path]))
        waiting = [asyncio.create_task(look(store, path, Box(0, 0, 600, 800 + n))) for n in range(5)]
        await asyncio.gather(*(look(store, pdf(tmp_path / f"{n}.pdf", [(9, 9, f"{n}")])) for n in range(6)))
        assert not any(task.done() for task in waiting) and len(pdf_workers()) == 2
    await asyncio.gather(*waiting, return_exceptions=True)
    assert pdf_workers() == []


@pytest.mark.parametrize(
    ("make", "config", "message"),
    [
        (slow, {"pdf_timeout": 0.7}, "0.7 s of CPU time. Raise pages.pdf_timeout"),
        (huge, {"pdf_memory_mb": 400}, "400 MB of memory. Raise pages.pdf_memory_mb"),
    ],
)
async def test_a_page_over_a_limit_is_an_error_and_is_tried_once(tmp_path, make, config, message):
    path = make(tmp_path / "bad.pdf")
    with PageStore(PagesConfig(threads=1, **config), tmp_path, tmp_path) as store:
        for height in (800, 700):
            with pytest.raises(PageError, match=f"page 1 of .*bad.pdf: it takes over {message}"):
                await look(store, path, Box(0, 0, 600, height))
            assert pdf_workers() == []
        assert await look(store, pdf(tmp_path / "good.pdf", []))


async def test_one_operation_over_a_limit_spoils_no_other_on_that_page(tmp_path, monkeypatch):
    monkeypatch.setattr("docvqa.pages.pdf.pdfium.shapes", never_ends)
    path = pdf(tmp_path / "a.pdf", [(9, 20, "text")])
    with PageStore(PagesConfig(threads=1, pdf_timeout=0.7), tmp_path, tmp_path) as store:
        document = await store.open(FileDocument("a", [path]))
        for _ in range(2):
            with pytest.raises(PageError, match="s of CPU time"):
                await document.shapes(0)
            assert pdf_workers() == []
        assert await look(store, path) and (await document.layer(0)).blocks[0].text == "text"


async def test_a_worker_that_is_killed_costs_no_look(tmp_path, store):
    path = pdf(tmp_path / "a.pdf", [(9, 20, "text")])
    await look(store, path)
    [worker] = pdf_workers()
    worker.kill()
    assert await look(store, path, Box(0, 0, 50, 50))


def test_a_page_takes_one_thread_and_a_file_leaves_one():
    queue, release, started = FairQueue(3), threading.Event(), []

    def submit(file, page):
        return queue.submit(file, page, lambda: (started.append((file, page)), release.wait(60)))

    futures = [submit("a", page) for page in (0, 0, 1, 2, 3)]
    assert [future.running() for future in futures] == [True, False, True, False, False]
    assert queue.submit("b", 0, lambda: "done").result(60) == "done"
    assert futures.pop(3).cancel()
    release.set()
    assert all(future.result(60) for future in futures)
    assert sorted(started) == [("a", 0), ("a", 0), ("a", 1), ("a", 3)]
    queue.close()


def test_a_file_has_a_turn_of_several_jobs_and_then_gives_way():
    queue, release, started = FairQueue(2), threading.Event(), []
    holding = [queue.submit(file, 0, lambda: release.wait(60)) for file in "xy"]
    futures = [
        queue.submit(file, page, partial(started.append, file)) for file in "abc" for page in range(40)
    ]
    release.set()
    assert all(future.result(60) for future in holding) and not any(one.result(60) for one in futures)
    assert "c" not in started[:8] and "c" in started[:60]
    queue.close()


def test_a_worker_in_the_middle_of_a_page_goes_when_the_host_is_killed(lab):
    slow(lab.folder / "slow.pdf")
    lab.questions({"id": "q", "question": "Colour?", "document": "slow.pdf"})
    lab.server.respond = LOOK
    host = lab.start("eval", *lab.overrides("pages.pdf_timeout=3600"))
    [worker] = wait_until(lambda: lab.server.requests and pdf_workers(host.pid))
    idle = worker.cpu_times().user
    wait_until(lambda: worker.cpu_times().user > idle + 0.5)
    processes = descendants(host.pid)
    host.kill()
    try:
        wait_until(lambda: not alive(processes))
    finally:
        kill(processes)


@pytest.mark.real
def test_under_a_cap_on_memory_only_the_questions_on_a_page_that_exhausts_it_are_errors(lab):
    huge(lab.folder / "huge.pdf")
    write_pdf(lab.folder / "good.pdf", "text")
    lab.questions(
        *({"id": name, "question": "Colour?", "document": f"{name}.pdf"} for name in ("huge", "good"))
    )
    lab.server.respond = LOOK
    cap = "import resource; resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)"
    lab.eval(program=("-c", f"{cap}; from docvqa.cli.main import main; main()"))
    rows = {row["question_id"]: row for row in lab.rows()}
    assert (rows["good"]["answer"], rows["huge"]["status"]) == ("red", "error")
    assert "huge.pdf: it crashes PDFium, or needs more memory" in rows["huge"]["error"]
