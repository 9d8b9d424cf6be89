"""Retrievers in whole runs, against a scripted server. That shows the plumbing, and nothing of accuracy."""

import base64
import hashlib
import io
import json
import re
import shutil

import pytest
from PIL import Image

from docvqa.core.errors import SetupError
from tests.solvers.navigating import values
from tests.support.lab import ROOT, answer_at_once, write_pdf
from tests.support.server import Fail, Raw, ScriptedServer

TOPICS = [("leaves", "depart"), ("ferry", "boat"), ("tea",), ("cows",)]
RAG = ("solver=page_rag_baseline", "solver.context.k=2", "ocr=text-layer")


def text_vector(text):
    noise = [byte / 2550 for byte in hashlib.sha256(text.encode()).digest()[:4]]
    return [
        sum(word in text.lower() for word in topic) + extra
        for topic, extra in zip(TOPICS, noise, strict=True)
    ]


def image_vector(url):
    image = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB")
    return [1, *image.resize((1, 1)).getpixel((0, 0))]


def serve(request, sees=True):
    body = request.body
    if request.path.endswith("/rerank"):
        scores = [
            len(str(one)) if "founded" in str(one) or "nine" in str(one) else 0 for one in body["documents"]
        ]
        results = [{"index": n, "relevance_score": score} for n, score in enumerate(scores)]
        return Raw({"results": results[::-1], "usage": {"total_tokens": 7}})
    if "messages" in body:
        vectors = [image_vector(body["messages"][0]["content"][0]["image_url"]["url"])]
    else:
        vectors = list(map(image_vector if sees and body.get("modality") else text_vector, body["input"]))
    data = [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)]
    return Raw({"data": data[::-1], "usage": {"prompt_tokens": 1000}})


@pytest.fixture
def server():
    with ScriptedServer(serve) as server:
        yield server


def using(server, name="embeddings", provider="hosted_vllm"):
    return f"retriever={name}", f"retriever.model={provider}/m", f"retriever.api_base={server.url}"


def shown(lab, *overrides):
    """Runs the one-call baseline, and returns its record and the pages that it showed."""
    run = f"run_id=r{len(list(lab.folder.glob('runs/*')))}"
    record = lab.solve(answer_at_once("x"), *RAG, run, *overrides)
    assert record.status == "answered", record.error
    return record, [event.page for event in record.events if event.kind == "look"]


def embedded(server):
    texts = sorted(text for request in server.requests for text in request.body["input"] if "?" not in text)
    server.requests.clear()
    return texts


def test_pages_are_embedded_once_for_each_model_and_metered(lab, folder, server):
    prices = "retriever.input_price=1", "retriever.output_price=0", "budget.tokens=1500"
    record, pages = shown(lab, *using(server), *prices)
    assert pages == [2, 3] and len(embedded(server)) == 4
    assert (record.usage["retriever"].calls, record.usage["retriever"].cost) == (3, pytest.approx(0.003))
    write_pdf(folder / "a new one.pdf", "A boat")
    (folder / "port.pdf").rename(folder / "renamed.pdf")
    [page] = (path for path in lab.folder.glob("cache/text-v2/ocr*/*/*.md") if "Cows" in path.read_text())
    page.write_text("Goats")
    assert shown(lab, *using(server))[1][0] == 3 and embedded(server) == ["A boat", "Goats"]
    shown(lab, *using(server), "retriever.page_prefix='passage: '")
    assert [text[:9] for text in embedded(server)] == ["passage: "] * 5


def test_the_index_command_embeds_ahead_and_the_navigator_keeps_to_its_files(lab, folder, server):
    done = lab.command("index", folder, "ocr=text-layer", f"cache_dir={lab.folder / 'cache'}", *using(server))
    assert "Embedding took 2 calls" in done.stdout and len(embedded(server)) == 4, done.stderr
    [[hit, _]] = values(lab, ["search('cows on a boat?', files='farm')"], *using(server))
    assert (hit["file"], hit["file_page"], hit["text"]) == ("farm.pdf", 2, "Cows are milked at dawn")
    assert embedded(server) == []


def test_a_failure_is_retried_and_what_was_paid_for_is_kept(lab, server):
    write_pdf(lab.folder / "one.pdf", "Tea", "Cows", "Ferry")
    lab.questions({"id": "q", "question": "Boat?", "document": "one.pdf"})
    faults = iter([Fail(503), Raw({"data": []}), None, Fail(400)])
    server.respond = lambda request: next(faults, None) or serve(request)
    one_by_one = *using(server), "retriever.batch_size=1", "retriever.max_in_flight=1"
    assert lab.solve(answer_at_once("x"), *RAG, *one_by_one).status == "error"
    assert embedded(server)[-3:] == ["Tea"] * 3
    assert shown(lab, *one_by_one)[1][0] == 2 and "Tea" not in embedded(server)


@pytest.mark.parametrize(("provider", "calls"), [("hosted_vllm", 4), ("infinity", 2)])
def test_images_are_sent_as_each_server_takes_them(lab, folder, server, provider, calls):
    record, pages = shown(lab, *using(server, provider=provider), "retriever.form=images")
    key = "messages" if provider == "hosted_vllm" else "modality"
    of_pages = [request for request in server.requests if key in request.body and b"jpeg" in request.data]
    assert len(of_pages) == calls and len(pages) == record.looks == 2


def test_a_server_that_embeds_an_images_url_as_text_is_caught(lab, folder, server):
    settings = *RAG, *using(server, provider="infinity"), "retriever.form=images"
    assert "embeds images in 4 numbers" in lab.command("doctor", *lab.overrides(*settings)).stdout
    server.respond = lambda request: serve(request, sees=False)
    done = lab.command("doctor", *lab.overrides(*settings))
    assert done.returncode and "embeds an image's URL as text" in " ".join(done.stdout.split())
    assert "URL as text" in lab.eval(*settings).stderr and not list(lab.folder.rglob("*.npz"))


def test_a_reranker_orders_the_pages_of_bm25(lab, folder, server):
    lab.questions({"id": "q", "question": "Which ferry leaves?", "document": "all"})
    assert shown(lab)[1] == [2, 3]
    record, pages = shown(lab, *using(server, "rerank"))
    assert pages == [3, 2] and record.usage["retriever"].tokens == 7
    assert server.requests[0].body["query"] == "Which ferry leaves?"


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ({"question_id": "q", "pages": [4, 9, 4, 1, 2]}, [3, 0]),
        ({"doc_id": "all", "question": "when does my  boat depart?", "pages": [2]}, [1]),
        (
            {"question_id": "q", "pages": [{"file": "port", "page": 1}, {"document": "farm.pdf", "page": 3}]},
            [2],
        ),
        ({"question_id": "q", "doc_id": "port.pdf", "pages": [2]}, [3]),
    ],
)
def test_rankings_come_from_a_file(lab, folder, line, wanted):
    (path := lab.folder / "rankings.jsonl").write_text(json.dumps(line))
    assert shown(lab, "retriever=rankings", f"retriever.path={path}")[1] == wanted


def test_rankings_that_are_wrong_missing_or_changed_are_named(lab, folder):
    path = lab.folder / "rankings.jsonl"
    settings = *RAG, "retriever=rankings", f"retriever.path={path}"
    path.write_text('{"question_id": "q", "pages": [0]}')
    with pytest.raises(SetupError, match=r"wrong at line 1.*from 1"):
        lab.run(*settings)
    path.write_text('{"question_id": "other", "pages": [1]}')
    assert "no ranking for the question q" in lab.solve(answer_at_once("x"), *settings).error
    path.write_text('{"question_id": "q", "pages": [1]}')
    assert lab.solve(answer_at_once("x"), *settings, "run_id=good").status == "answered"
    path.write_text('{"question_id": "q", "pages": [2]}')
    with pytest.raises(SetupError, match=r"retriever\.content was"):
        lab.run(*settings, "run_id=good")


def test_a_published_baseline_keeps_its_own_search_and_a_report_names_the_retriever(
    lab, folder, server, caplog
):
    lab.run("solver=ocr_bm25_baseline", "ocr=text-layer", *using(server), respond=answer_at_once("x"))
    assert not server.requests and "The retriever is not used" in caplog.text
    assert "retriever" not in lab.saved().manifest.setup
    lab.questions({"id": "q", "question": "Ferry?", "document": "all", "answer": "x"})
    lab.run(*RAG, "run_id=both/a")
    lab.run(*RAG, "run_id=both/b", *using(server))
    assert "embeddings" in lab.command("report", lab.folder / "runs/both", "--only", "scores").stdout


def test_the_manuals_own_retriever(lab, folder):
    [source] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/retrievers.md").read_text(), re.S)
    (lab.folder / "backwards.py").write_text(source)
    lab.server.respond = answer_at_once("x")
    done = lab.eval(*RAG, "retriever._target_=backwards.LastPagesFirst")
    events = lab.saved().episodes.read(("q", 1)).events
    assert [event.page for event in events if event.kind == "look"] == [3, 2], done.stderr


@pytest.mark.parametrize("form", ["text", "images"])
def test_a_file_with_no_readable_page_stops_no_search(lab, folder, server, form, caplog):
    shutil.copy(ROOT / "tests/pages/files/xfa-form.pdf", folder)
    (folder / "zero.pdf").touch()
    assert len(shown(lab, *using(server), f"retriever.form={form}")[1]) == 2
    assert "The retriever cannot find 1 page of xfa-form.pdf" in caplog.text


def test_a_run_with_a_retriever_is_previewed_resumed_viewed_and_exported(lab, folder, server):
    lab.questions({"id": "q", "question": "Boat?", "document": "all", "answer": "x"})
    lab.server.respond = answer_at_once("x")
    settings = *RAG, *using(server), "retriever.api_key=sk-retriever-0123456789"
    assert "Boat?" in lab.eval(*settings, "dry_run=true").stdout and not server.requests
    lab.run(*settings)
    assert server.requests[0].headers["authorization"] == "Bearer sk-retriever-0123456789"
    assert lab.run(*settings, "retriever.batch_size=3", "trials=2").summary.final == 2
    with pytest.raises(SetupError, match=r"retriever\.query_prefix was"):
        lab.run(*settings, "retriever.query_prefix=q", "trials=3")
    run = lab.saved().path
    assert (run / "report.html").exists()
    assert not [path for path in run.rglob("*.*") if b"sk-retriever" in path.read_bytes()]
    exported = lab.command("export", run, "-o", "export")
    assert exported.returncode == 0, exported.stderr
