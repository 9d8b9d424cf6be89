"""LongDocURL, MMLongBench-Doc V2 and FinanceBench, on imitations and on any real files at hand."""

import io
import json
import tarfile

import pytest
from PIL import Image

from docvqa.core.errors import SetupError
from docvqa.storage.find import find_runs
from tests.benchmarks.test_hub import COMMIT, hub, load  # noqa: F401
from tests.reports.test_tables import say, tables
from tests.runs.test_judging import case_of, reviewer, reviews
from tests.support.lab import EYES, REASONER, ROOT, question_of, write_pdf

# ruff: noqa: F811
SHARED = ROOT.parent / "shared"
real_files = pytest.mark.skipif(not (SHARED / "predictions").exists(), reason="needs the published files")
ONE_CALL = "solver=raw_vlm_multi_baseline"
FINANCEBENCH = (
    "data=financebench",
    f"data.dataset={SHARED}/financebench",
    "data.doc_ids=[ULTABEAUTY_2023Q4_EARNINGS]",
)
V2 = (
    "data=mmlongbench-doc-v2",
    f"data.dataset={SHARED}/gold/mmlongbench-v2",
    f"data.documents={SHARED}",
    "data.limit=2",
)
LONGDOCURL = {
    "question_id": "count_41_2_3",
    "doc_no": "41",
    "total_pages": 11,
    "start_end_idx": [2, 3],
    "question": "Which crops?",
    "answer": ["Quince", "Medlar"],
    "evidence_pages": [3],
    "evidence_sources": ["Table"],
    "answer_format": "List",
    "task_tag": "Locating",
    "images": ["/their/machine/41_1.png"],
}


def archive(folder):
    write_pdf(folder / "page.pdf", *"abcdefghijk")
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as packed:
        packed.add(folder / "page.pdf", "../../ccpdf/4000-4999/41.pdf")
    return file.getvalue()


@pytest.fixture(params=["images", "pdf", "archive"])
def longdocurl(lab, request):
    (pages := lab.folder / "set/pdf_pngs/4000-4999/41").mkdir(parents=True)
    (lab.folder / "set/LongDocURL.jsonl").write_text(json.dumps(LONGDOCURL))
    if request.param == "images":
        for page in range(11):
            Image.new("RGB", (100 + page, 100)).save(pages / f"41_{page}.png")
    elif request.param == "pdf":
        write_pdf(pages / "41.pdf", *"abcdefghijk")
    else:
        (lab.folder / "set/pdf_files.tar.gz").write_bytes(archive(lab.folder))
    return "data=longdocurl", f"data.dataset={lab.folder}/set"


def test_longdocurl_shows_the_whole_document_or_the_authors_window(lab, longdocurl):
    lab.server.respond = lambda request: "['Quince']"
    whole = lab.run(ONE_CALL, *longdocurl, "solver.context.max_pages=null", "run_id=whole")
    lab.run(ONE_CALL, *longdocurl, "protocol=longdocurl-official", *reviewer(lab, "extractor"))
    record = lab.saved().episodes.read((LONGDOCURL["question_id"], 1))
    assert [len(request.images) for request in lab.sent_to(EYES)] == [11, 2]
    assert [event.page for event in record.events if event.kind == "look"] == [1, 2]
    assert whole.summary.score == 0.5 and lab.saved().items[record.question_id].evidence[0].page == 2


def test_longdocurl_from_the_hub_fetches_its_pdfs_and_not_its_images(hub, tmp_path):
    hub.files = {
        "LongDocURL_public_with_subtask_category.jsonl": json.dumps(LONGDOCURL).encode(),
        "pdf_files.tar.gz": archive(tmp_path),
        "png_files_p1.tar.gz": b"large",
    }
    assert load(hub, tmp_path, kind="LongDocUrl", split="test") == f"{COMMIT} count_41_2_3 1"
    assert not [path for _, path, _ in hub.requests if "png_files" in path]
    assert not list(tmp_path.glob("ccpdf")) and len(list(tmp_path.glob("cache/*/*/41.pdf"))) == 1


def v2_row(question, answer):
    fields = {"doc_type": "Report", "evidence_pages": "[]", "evidence_sources": "[]", "answer_format": "Str"}
    return {"doc_id": "a.pdf", "question": question, "answer": answer, **fields}


def test_v2_is_judged_on_the_whole_response_and_its_f1_takes_abstention_from_the_judge(lab):
    golds = {"A?": "Quince", "B?": "Not answerable or 0 or none", "C?": "Medlar", "D?": "Sloe"}
    said = {
        "A?": "It is quince, I think.",
        "B?": "The report is silent.",
        "C?": "I cannot tell.",
        "D?": "sloe",
    }
    verdicts = {"A?": "Yes\nAnswered", "B?": "Yes\nDeclined", "C?": "No\nDeclined"}
    (lab.folder / "v2/data").mkdir(parents=True)
    (lab.folder / "v2/data/samples.json").write_text(json.dumps([v2_row(*pair) for pair in golds.items()]))
    (lab.folder / "v1/documents").mkdir(parents=True)
    write_pdf(lab.folder / "v1/documents/a.pdf", "text")
    data = ("data=mmlongbench-doc-v2", f"data.dataset={lab.folder}/v2", f"data.documents={lab.folder}/v1")

    def respond(request):
        return said[question_of(request)] if request.model == EYES else verdicts[case_of(request)["question"]]

    assert lab.run(ONE_CALL, *data, respond=respond).summary.unjudged == 3
    summary = lab.run(ONE_CALL, *data, *reviewer(lab, "judge")).summary
    assert (summary.score, summary.extras["answerable_f1"]) == (0.75, 2 * 2 / (3 + 2))
    assert {case_of(request)["format"] for request in reviews(lab)} == {"Str"}


def test_v2_takes_its_pdfs_from_the_first_edition_on_the_hub(hub, tmp_path):
    (tmp_path / "samples.json").write_text(json.dumps([v2_row("A?", "x")]))
    hub.files |= {"data/train-0.parquet": b"", "documents/a.pdf": b"%PDF", "documents/b.pdf": b"%PDF"}
    hub.files["README.md"] = hub.files["README.md"].replace(b"test", b"train")
    keys = {"dataset": str(tmp_path / "samples.json"), "documents": "owner/set", "split": "train"}
    assert load(hub, tmp_path, kind="MmLongBenchDocV2", **keys) == "None 0 1"
    assert not [path for _, path, _ in hub.requests if path.endswith("b.pdf")]


def test_financebench_counts_its_pages_from_0_and_needs_a_judge_or_a_label(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    row = {
        "financebench_id": "id_1",
        "doc_name": "ACME_10K",
        "question_type": "metrics",
        "question": "Capex?",
    }
    row |= {"answer": "$1577.00", "evidence": [{"doc_name": "ACME_10K", "evidence_page_num": 1}]}
    for name in ("data", "pdfs"):
        (lab.folder / "clone" / name).mkdir(parents=True)
    (lab.folder / "clone/data/financebench_open_source.jsonl").write_text(json.dumps(row))
    write_pdf(lab.folder / "clone/pdfs/ACME_10K.pdf", "one", "two")
    report = lab.run(ONE_CALL, "data=financebench", "data.dataset=./clone", respond=lambda r: "It was 1,577.")
    assert report.unfinished == 1 and lab.saved().items["id_1"].evidence[0].page == 1
    (lab.folder / "labels.csv").write_text("financebench_id,label\nid_1,Correct Answer\n")
    printed = say("score", "runs/run", "--labels", "labels.csv")
    assert "100.0%" in printed and "1 answer scored by people's labels" in printed
    lab.server.respond = lambda request: "No"
    assert "0.0%" in say("score", "runs/run", *reviewer(lab, "judge"))
    scorer, judge = tables("report", "runs/run", "--only", "agreement")["agreement"]
    assert (scorer["false_failures"], judge["false_failures"], judge["corrected"]) == (1, 1, 1)


@pytest.mark.parametrize("name", ["financebench", "mmlongbench-doc-v2"])
def test_a_benchmark_from_a_repository_asks_for_its_clone(lab, name):
    with pytest.raises(SetupError, match="name your clone"):
        lab.job(f"data={name}")


@real_files
@pytest.mark.real
@pytest.mark.parametrize("solver", ["full_text", "full_document", "native_pdf", "page_rag"])
@pytest.mark.parametrize("data", [FINANCEBENCH, V2], ids=["financebench", "v2"])
def test_each_baseline_runs_on_the_real_files(lab, data, solver):
    settings = (f"solver={solver}_baseline", "ocr=text-layer", *data, *reviewer(lab, "judge"))
    report = lab.run(*settings, respond=lambda request: "x" if request.model in (EYES, REASONER) else "No")
    assert report.unfinished == 0 and report.summary.statuses.keys() == {"answered"}


@real_files
def test_longdocurl_runs_on_the_real_files(lab):
    data = (
        "data=longdocurl",
        f"data.dataset={SHARED}/longdocurl",
        "data.window=true",
        "solver.context.max_pages=1",
    )
    assert lab.run(ONE_CALL, *data, respond=lambda request: "5").summary.score == pytest.approx(1 / 3)
    first = lab.saved().episodes.read(("free_gemini15_pro_4055915_42_71_8", 1))
    assert first.page_count == 84 and [event.page for event in first.events if event.kind == "look"] == [41]


@real_files
@pytest.mark.real
def test_the_published_files_are_imported_as_they_are(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in SHARED.glob("financebench/results/*.jsonl"):
        say("score", str(path), "data=financebench", f"data.dataset={SHARED}/financebench")
    rows = {
        row["configuration"]: row for row in tables("report", "scored", "--only", "agreement")["agreement"]
    }
    assert len(rows) == 6 and (rows["gpt-4_oracle"]["labelled_right"], rows["gpt-4_oracle"]["labels"]) == (
        126,
        150,
    )

    for path in SHARED.glob("predictions/docvqa-*.json"):
        say("score", str(path), "data=docvqa", f"data.dataset={SHARED}/gold/docvqa")
        assert [len(run.results()) for run in find_runs([f"scored/{path.stem}*"])] == [1000]
    say(
        "score",
        str(SHARED / "predictions/longdocurl-gpt4o.jsonl"),
        "data=longdocurl",
        f"data.dataset={SHARED}/longdocurl",
    )
    assert [result.score for result in find_runs(["scored/longdocurl*"])[0].results()] == [1, 0, 0]

    both = [
        row
        for path in sorted(SHARED.glob("mmlongbench*/samples.json"))
        for row in json.loads(path.read_text())
    ]
    (tmp_path / "samples.json").write_text(json.dumps(both))
    say(
        "score",
        str(SHARED / "predictions/colqwen3-rankings.jsonl"),
        "data=mmlongbench-doc",
        "data.dataset=samples.json",
    )
    [row] = tables("report", "scored/colqwen*", "--only", "evidence")["evidence"]
    assert (row["questions"], round(row["cited@5_any"] * 112), round(row["cited@5_recall"], 3)) == (
        112,
        106,
        0.877,
    )
