"""The hub path, through the real libraries, against a loopback server that speaks the hub's API."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests.support import forked
from tests.support.datasets import write_docvqa2026, write_rows, write_vstar
from tests.support.hub import COMMIT, environment, serving
from tests.support.lab import answer_at_once, write_pdf

CARD = """---
configs:
- config_name: default
  data_files:
  - {split: val, path: data/val-*}
  - {split: test, path: data/test-*}
---
"""


@pytest.fixture
def hub(tmp_path):
    folder = tmp_path / "repository"
    for split in ("val", "test"):
        questions = [(f"{split}_q", "Why?", None)]
        document = {
            "doc_id": "a",
            "category": "maps",
            "pages": [Image.new("L", (8, 8))],
            "questions": questions,
        }
        write_docvqa2026(folder, [document], split)
    files = {f"data/{path.name}": path.read_bytes() for path in folder.rglob("*.parquet")}
    with serving(files | {"README.md": CARD.encode()}) as server:
        yield server


def load(hub, tmp_path, revision=None, kind="Docvqa2026", cache="cache", offline=False, **keys):
    """In a process of its own, since the libraries read their variables on import."""
    variables = environment(hub, tmp_path, offline)
    script = Path(__file__).with_name("load_from_hub.py")
    arguments = [str(tmp_path / cache), kind, json.dumps(keys | {"revision": revision})]
    done = forked.run([script], arguments, tmp_path, variables, timeout=100)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_only_the_split_is_downloaded_and_a_pinned_commit_then_needs_no_hub(hub, tmp_path):
    expected = f"{COMMIT} val_q 1"
    assert load(hub, tmp_path, COMMIT) == expected
    downloads = {
        path.rpartition("/")[2] for verb, path, _ in hub.requests if verb == "GET" and "/resolve/" in path
    }
    assert downloads == {"README.md", "val-00000-of-00001.parquet"}
    assert all("owner/set" in path and token == "Bearer dummy" for _, path, token in hub.requests)
    hub.requests.clear()
    assert load(hub, tmp_path, COMMIT) == expected
    assert hub.requests == []


def test_a_hub_that_cannot_be_reached_is_one_line(hub, tmp_path):
    hub.shutdown()
    hub.server_close()
    [line] = load(hub, tmp_path).splitlines()
    assert line.startswith("Cannot get owner/set")
    assert "data.dataset=PATH" in line


def downloads(hub):
    return {path.split("/", 6)[6] for verb, path, _ in hub.requests if verb == "GET" and "/resolve/" in path}


def test_only_the_pdfs_that_the_filters_leave_are_downloaded(hub, tmp_path):
    row = {"doc_type": "t", "question": "?", "answer": "1", "evidence_pages": "[1]", "evidence_sources": "[]"}
    rows = [row | {"doc_id": name, "answer_format": "Int"} for name in ("a.pdf", "b.pdf", "lost.pdf")]
    hub.files["data/val-00000-of-00001.parquet"] = write_rows(tmp_path / "rows.parquet", rows).read_bytes()
    hub.files |= {"documents/a.pdf": b"%PDF-a", "documents/b.pdf": b"%PDF-b"}
    assert load(hub, tmp_path, kind="MmLongBenchDoc", indices=[1, 2]) == f"{COMMIT} 0 1 2 1"
    assert downloads(hub) == {"README.md", "data/val-00000-of-00001.parquet", "documents/b.pdf"}


def test_vstar_downloads_the_chosen_images_with_their_boxes(hub, tmp_path):
    folder = write_vstar(tmp_path / "vstar")
    hub.files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}
    assert load(hub, tmp_path, kind="VStar", split="test", limit=1) == f"{COMMIT} 0 1 2 3 1 (10, 20, 15, 28)"
    assert downloads(hub) == {
        "test_questions.jsonl",
        "direct_attributes/sa_0.jpg",
        "direct_attributes/sa_0.json",
    }


@pytest.mark.parametrize("revision", [None, "main"])
def test_a_downloaded_split_starts_with_no_request(hub, tmp_path, revision):
    expected = load(hub, tmp_path, revision)
    hub.refusal = 429
    hub.requests.clear()
    assert load(hub, tmp_path, revision) == expected == f"{COMMIT} val_q 1"
    assert load(hub, tmp_path, revision, cache="another") == expected
    assert hub.requests == []


def test_offline_a_download_is_found_by_its_commit_and_without_a_record_of_its_branch(hub, tmp_path):
    expected = load(hub, tmp_path)
    # The releases recorded no branch in the library's cache.
    shutil.rmtree(tmp_path / "home/hub/datasets--owner--set/refs")
    assert load(hub, tmp_path, COMMIT, cache="second", offline=True) == expected == f"{COMMIT} val_q 1"
    assert load(hub, tmp_path, cache="third", offline=True) == expected
    assert "without HF_HUB_OFFLINE" in load(hub, tmp_path, "a" * 40, offline=True)


@pytest.mark.parametrize("has_card", [True, False])
def test_offline_a_copy_that_load_dataset_made_is_found(hub, tmp_path, has_card):
    if has_card:
        hub.files["data/val-all.parquet"] = hub.files.pop("data/val-00000-of-00001.parquet")
    else:
        del hub.files["README.md"]
    script = "import datasets; datasets.config.USE_PARQUET_EXPORT = False; datasets.load_dataset('owner/set')"
    subprocess.run([sys.executable, "-c", script], env=environment(hub, tmp_path), check=True)
    hub.requests.clear()
    assert load(hub, tmp_path, offline=True) == f"{COMMIT} val_q 1"
    assert hub.requests == []


def test_half_a_download_is_never_taken_for_the_split(hub, tmp_path):
    hub.files["data/val-00000-of-00002.parquet"] = hub.files.pop("data/val-00000-of-00001.parquet")
    hub.files["data/val-00001-of-00002.parquet"] = b"broken off"
    hub.wrong_size.add("val-00001-of-00002.parquet")
    assert "Consistency check failed" in load(hub, tmp_path)
    assert "without HF_HUB_OFFLINE" in load(hub, tmp_path, COMMIT, offline=True)


def publish(hub, lab, answer, *documents):
    row = {"doc_type": "t", "question": "?", "evidence_pages": "[1]", "evidence_sources": "[]"}
    rows = [row | {"doc_id": name, "answer": answer, "answer_format": "Int"} for name in documents]
    table = write_rows(lab.folder / "rows.parquet", rows).read_bytes()
    hub.files = {f"data/{split}-00000-of-00001.parquet": table for split in ("val", "test")}
    hub.files["README.md"] = CARD.encode()
    for name in documents:
        write_pdf(lab.folder / name, f"{name} says {answer}")
        hub.files[f"documents/{name}"] = (lab.folder / name).read_bytes()


def evaluate(hub, lab, *overrides):
    lab.server.respond = answer_at_once("1")
    data = ("data=mmlongbench-doc", "data.dataset=owner/set", "data.split=val", "report_html=false")
    quick = ("solver=raw_vlm_multi_baseline", "pages.threads=1")
    return lab.eval(*data, *quick, *overrides, env=environment(hub, lab.folder))


def test_a_file_of_the_wrong_size_fails_only_its_own_questions(hub, lab):
    publish(hub, lab, "1", "a.pdf", "mi_phone.pdf", "b.pdf")
    hub.wrong_size.add("mi_phone.pdf")
    for hub.refusal, cause in ((None, "mi_phone.pdf of owner/set"), (429, "429")):
        assert evaluate(hub, lab).returncode == 1
        assert [row["status"] for row in lab.rows()] == ["answered", "error", "answered"]
        assert cause in lab.rows()[1]["error"]
        assert hub.refusal or "should be of size" in lab.rows()[1]["error"]
    hub.refusal, hub.wrong_size = None, set()
    assert evaluate(hub, lab).returncode == 0


def test_a_resume_stays_with_the_commit_that_the_run_recorded(hub, lab):
    publish(hub, lab, "1", "a.pdf", "b.pdf")
    assert evaluate(hub, lab, "data.limit=1").returncode == 0
    hub.earlier[COMMIT], hub.commit = hub.files, "b" * 40
    publish(hub, lab, "2", "a.pdf", "b.pdf")
    script = "import huggingface_hub as hub; hub.snapshot_download('owner/set', repo_type='dataset')"
    subprocess.run([sys.executable, "-c", script], env=environment(hub, lab.folder), check=True)
    for run_id, commit, score in (("new", hub.commit, 0), ("run", COMMIT, 1)):
        hub.requests.clear()
        assert evaluate(hub, lab, f"run_id={run_id}").returncode == 0
        assert {one.dataset_revision for one in lab.saved(run_id).manifest.environments} == {commit}
        assert [row["score"] for row in lab.rows(run_id)] == [score, score]
        assert bool(hub.requests) == (run_id == "run")
