import signal
import time

import pytest
from PIL import Image

from docvqa.core.errors import EndpointDown, SetupError
from docvqa.text import DoclingServe
from tests.support.lab import ROOT, agent, code, quadrants, submit_output
from tests.text.docling_server import DoclingServer

SEARCHING = agent(code("print(search('harbour')[0]['text'])"), submit_output)


@pytest.fixture
def docling():
    with DoclingServer() as server:
        yield server
        server.shutdown()


@pytest.fixture
def served(docling, text_of, tmp_path):
    quadrants().save(tmp_path / "one.png")
    settings = {"url": docling.url, "retry_wait": 0.01}
    return lambda **more: text_of(tmp_path / "one.png", DoclingServe(**settings | more))


def three_pages(lab):
    (lab.folder / "doc").mkdir()
    for page in range(3):
        Image.new("RGB", (200 + page, 300), "white").save(lab.folder / "doc" / f"{page}.png")
    lab.questions({"id": "q", "question": "What?", "answer": "x", "document": "doc"})


async def test_a_page_comes_back_with_boxes_in_page_pixels(served, docling):
    text = await served()
    assert await text.page_texts() == ["## Harbour dues"]
    assert [hit.box for hit in await text.search("dues", 5)] == [(20, 40, 120, 60)]
    (form,) = docling.forms
    assert (form["to_formats"], form["target_type"]) == ([b"json"], [b"inbody"])


async def test_transient_faults_are_retried_and_a_lost_task_is_sent_again(served, docling):
    docling.faults = [503, None, 502, 404]
    assert await (await served()).page_texts() == ["## Harbour dues"]
    assert len(docling.forms) == 2


async def test_a_server_that_stays_down_is_an_outage_that_names_the_page(served, docling):
    docling.faults = [503] * 3
    with pytest.raises(EndpointDown, match=r"page 0 of Doc 1.*503"):
        await (await served(retries=2)).page_texts()


async def test_the_key_comes_from_a_variable(served, docling, monkeypatch):
    docling.key = "a-key-for-the-test"
    with pytest.raises(SetupError, match="DOCLING_SERVE_API_KEY"):
        await (await served()).page_texts()
    monkeypatch.setenv("DOCLING_SERVE_API_KEY", docling.key)
    assert await (await served()).page_texts() == ["## Harbour dues"]


def test_ocr_time_is_not_charged_and_the_address_may_change(lab, docling):
    docling.seconds = 2
    run = ("solver=rvlm_ocr_ablation", "ocr=docling-serve", "budget.seconds=1.5")
    record = lab.solve(SEARCHING, *run, f"ocr.url={docling.url}")
    assert (record.answer, record.exhausted) == ("Harbour dues", None)
    assert lab.run(*run, f"ocr.url={docling.url}/", "trials=2").unfinished == 0
    assert len(docling.forms) == 1


def test_a_failed_page_is_an_error_where_it_is_asked_for_and_is_not_cached(lab, docling):
    three_pages(lab)
    docling.bad_widths = {201}
    asking = agent(code("search('page')\nSUBMIT(page_texts[1])"))
    record = lab.solve(asking, "solver=rvlm_ocr_ablation", "ocr=docling-serve", f"ocr.url={docling.url}")
    assert record.status == "error" and "page 1 of doc" in record.error and "out of memory" in record.error
    assert len(list(lab.folder.rglob("page_*.md"))) == 2


def test_the_command_goes_on_past_a_bad_page_and_resumes(lab, docling):
    three_pages(lab)
    docling.bad_widths, docling.key = {200}, "a-key-for-the-test"
    (lab.folder / ".env").write_text(f"DOCLING_SERVE_API_KEY={docling.key}\n")
    arguments = ("--split", "test", "--docling-url", docling.url, *lab.overrides())
    first = lab.command("ocr", *arguments)
    assert first.returncode == 1 and "page 0 of doc" in first.stderr and "2 of 3 pages" in first.stdout
    docling.bad_widths = set()
    second = lab.command(*arguments, program=[ROOT / "scripts/run_ocr.py"])
    assert (second.returncode, len(docling.forms)) == (0, 4)
    assert len(list(lab.folder.glob("cache/text-v2/ocr-docling-serve/*/page_*.md"))) == 3


def test_ctrl_c_ends_the_command_while_a_page_is_being_read(lab, docling):
    docling.seconds = 600
    process = lab.start("ocr", "--docling-url", docling.url, *lab.overrides())
    while not docling.tasks and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    _, stderr = process.communicate(timeout=60)
    assert process.returncode == 130 and "Traceback" not in stderr
