"""The one-call baselines that show the whole text, the whole document, the PDF itself or retrieved pages."""

import base64

import pypdfium2
import pytest

from docvqa.training.transcripts import transcripts
from tests.models.test_providers import KEY, gemini_says
from tests.models.test_services import claude_says
from tests.support.lab import write_pdf
from tests.support.server import Fail

PAGES = [f"Page about {word} and nothing else" for word in ("apples", "quinces", "medlars")] * 4
TEXT = "ocr=text-layer"


@pytest.fixture(autouse=True)
def report(lab):
    write_pdf(lab.folder / "secret-name.pdf", *PAGES[:11], "The harvest of damsons was 412 crates")
    question = {"question": "How large was the harvest of damsons?", "answer": "412", "evidence": 12}
    lab.questions({"id": "q", "document": "secret-name.pdf", **question})
    lab.server.respond = lambda request: "412"


@pytest.mark.parametrize(("solver", "images"), [("full_text", 0), ("full_document", 12)])
def test_every_page_is_shown_in_one_call(lab, solver, images):
    record = lab.solve(None, f"solver={solver}_baseline", TEXT)
    [request] = lab.server.requests
    assert len(request.images) == images and "Page 12:" in request.text and "not shown" not in request.text
    assert request.text.count("nothing else") == 11 and "412 crates" in request.text
    assert record.answer == "412" and 11 in {place.page for place in record.read}


def test_retrieval_shows_the_best_k_pages_under_their_own_numbers(lab):
    record = lab.solve(None, "solver=page_rag_baseline", "solver.context.k=1", TEXT)
    [request] = lab.server.requests
    assert len(request.images) == 1 and request.text.startswith("Page 12:") and "412" not in request.text
    assert [event.page for event in record.events if event.kind == "look"] == [11]


@pytest.mark.parametrize(
    ("solver", "refusal"),
    [
        ("full_text", "This model's maximum context length is 262144 tokens."),
        ("full_document", "At most 4 image(s) may be provided in one prompt."),
        ("native_pdf", "A maximum of 100 PDF pages may be provided."),
        ("native_pdf", "The document contains 1400 pages which exceeds the supported page limit of 1000."),
    ],
)
def test_a_document_that_does_not_fit_is_an_overflow_and_is_never_cut(lab, solver, refusal):
    record = lab.solve(lambda request: Fail(400, refusal), f"solver={solver}_baseline", TEXT)
    assert record.status == "error" and "did not fit" in record.error and len(lab.server.requests) == 1


def test_more_pages_than_looks_is_an_overflow_too(lab):
    record = lab.solve(None, "solver=full_document_baseline", "budget.looks=5", TEXT)
    assert record.status == "error" and "budget.looks" in record.error and not lab.server.requests


def attached(request):
    [part] = [part["file"] for part in request.messages[-1]["content"] if part["type"] == "file"]
    assert b"secret-name" not in request.data
    return base64.b64decode(part["file_data"].removeprefix("data:application/pdf;base64,"))


def test_the_pdf_itself_is_sent_and_is_no_transcript(lab):
    record = lab.solve(None, "solver=native_pdf_baseline")
    assert attached(lab.server.requests[0]) == (lab.folder / "secret-name.pdf").read_bytes()
    assert [one.messages for one in transcripts(record, per_turn=True)] == [[]]


@pytest.mark.parametrize(
    ("setting", "words"), [("data.max_pages=2", ["apples", "quinces"]), ("diagnostic=oracle", ["of"])]
)
def test_only_the_pages_that_may_be_seen_are_sent_and_the_reply_is_cached(lab, setting, words):
    for run_id in "ab":
        lab.run("solver=native_pdf_baseline", setting, "vlm.cache=true", f"run_id={run_id}")
    [request] = lab.server.requests
    with pypdfium2.PdfDocument(attached(request)) as pdf:
        assert [page.get_textpage().get_text_range().split()[2] for page in pdf] == words


def test_another_pdf_is_another_request_to_the_cache(lab):
    lab.run("solver=native_pdf_baseline", "vlm.cache=true")
    write_pdf(lab.folder / "secret-name.pdf", "Revised")
    lab.run("solver=native_pdf_baseline", "vlm.cache=true", "run_id=revised")
    assert len(lab.server.requests) == 2


@pytest.mark.parametrize(
    ("model", "respond", "mark"),
    [
        ("gemini/gemini-3-flash-preview", lambda request: gemini_says({"text": "A"}), b'"application/pdf"'),
        ("anthropic/claude-sonnet-4-5", claude_says, b'"document"'),
        ("openai/gpt-5.2", lambda request: "A", b'"file_data"'),
    ],
)
def test_a_provider_gets_the_pdf_in_its_own_form(lab, model, respond, mark):
    config = [f"vlm={model}", f"vlm.model={model}", f"vlm.api_key={KEY}"]
    assert lab.solve(respond, "solver=native_pdf_baseline", *config).answer == "A"
    sent = lab.server.requests[0].data
    assert mark in sent and base64.b64encode((lab.folder / "secret-name.pdf").read_bytes()) in sent


def test_an_image_is_no_pdf(lab):
    lab.questions({"id": "q", "question": "Colour?"})
    assert "solver=full_document_baseline" in lab.solve(None, "solver=native_pdf_baseline").error
