import base64
import shutil
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from docvqa.benchmarks.page_cache import ExtractedPages, TableDocument
from docvqa.benchmarks.submissions import Prediction, submission_rows
from docvqa.benchmarks.table_files import Columns, read_rows
from docvqa.core.errors import PageError, SetupError
from tests.support.datasets import png, write_docvqa2026


def page(shade):
    return png(Image.new("L", (8, 8), shade))


def document(name, shades, answer="42"):
    questions = [(f"{name}_q{n}", f"Question {n}?", answer) for n in (1, 2)]
    return {"doc_id": name, "category": "maps", "pages": list(map(page, shades)), "questions": questions}


DOCUMENTS = [document("a", [1]), document("b", range(10, 22)), document("c", [3, 4])]


def contents(document):
    return [path.read_bytes() for path in document.files()]


@pytest.fixture
def load(tmp_path, configured):
    def load(dataset, **overrides):
        return configured("docvqa-2026", dataset=str(dataset), **overrides).load(tmp_path / "cache").samples

    return load


@pytest.fixture
def folder(tmp_path):
    return write_docvqa2026(tmp_path / "set", DOCUMENTS)


@pytest.fixture
def file(folder):
    return next(folder.rglob("*.parquet"))


def test_listing_copies_no_page(load, folder, tmp_path):
    samples = load(folder)
    item = samples[3].item
    assert (item.id, item.doc_id, item.category, item.text) == ("b_q2", "b", "maps", "Question 2?")
    assert item.gold.answers == ("42",)
    assert samples[2].document is samples[3].document
    assert [sample.document.weight() for sample in samples[::2]] == [1, 12, 2]
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("rows_per_group", [None, 1, 2])
def test_threads_of_two_loads_all_get_their_pages(load, tmp_path, rows_per_group):
    folder = write_docvqa2026(tmp_path / "set", DOCUMENTS, rows_per_group=rows_per_group)
    with ThreadPoolExecutor(12) as pool:
        found = list(pool.map(contents, [sample.document for sample in load(folder) + load(folder)]))
    assert found == [document["pages"] for document in DOCUMENTS for _ in (1, 2)] * 2


def test_one_pass_copies_the_chosen_documents_and_no_others(load, folder, file, tmp_path):
    samples = load(folder, doc_ids=["a", "c"])
    samples[0].document.files()
    file.unlink()
    assert contents(samples[-1].document) == DOCUMENTS[2]["pages"]
    assert len(list((tmp_path / "cache").rglob("page-*"))) == 3


def test_one_id_in_two_splits(load, folder):
    write_docvqa2026(folder, [document("a", [99], answer=None)], split="test")
    val, test = load(folder)[0], load(folder, split="test")[0]
    assert (contents(val.document), contents(test.document)) == ([page(1)], [page(99)])
    assert test.item.gold is None


def test_the_digest_follows_the_content(load, folder, tmp_path):
    before = load(folder)[0].document.snapshot().digest
    assert load(shutil.copytree(folder, tmp_path / "copy"))[0].document.snapshot().digest == before
    write_docvqa2026(folder, [document("a", [2]), *DOCUMENTS[1:]])
    changed = load(folder)[0].document
    assert changed.snapshot().digest != before
    assert contents(changed) == [page(2)]


def test_a_file_that_changes_during_a_run_is_not_mixed_in(load, folder):
    [sample, *_] = load(folder)
    write_docvqa2026(folder, DOCUMENTS[1:])
    with pytest.raises(PageError, match="changed"):
        sample.document.files()


def test_max_pages(load, folder):
    assert contents(load(folder, max_pages=2)[2].document) == [page(10), page(11)]


def test_a_row_without_pages_fails_alone(load, tmp_path):
    samples = load(write_docvqa2026(tmp_path / "set", [document("empty", []), *DOCUMENTS]))
    with pytest.raises(PageError, match=r"empty.*no pages"):
        samples[0].document.files()
    assert contents(samples[2].document) == [page(1)]


def test_answers_are_matched_by_id_or_absent(load, file):
    table = pq.read_table(file).slice(0, 1)
    answers = pa.array([{"question_id": ["a_q2", "a_q1"], "answer": ["two", "one"]}])
    pq.write_table(table.drop_columns("answers").append_column("answers", answers), file)
    assert [sample.item.gold.answers for sample in load(file)] == [("one",), ("two",)]
    pq.write_table(table.drop_columns("answers"), file)
    assert [sample.item.gold for sample in load(file)] == [None, None]


def test_a_save_to_disk_folder(load, file, tmp_path):
    import datasets

    saved = datasets.Dataset(pq.read_table(file))
    assert saved.features["document"] == datasets.List(datasets.Image())
    datasets.DatasetDict(val=saved).save_to_disk(tmp_path / "saved")
    for place in (tmp_path / "saved", tmp_path / "saved" / "val"):
        assert [contents(sample.document) for sample in load(place)[::2]] == [d["pages"] for d in DOCUMENTS]
    with pytest.raises(SetupError, match="It has: val"):
        load(tmp_path / "saved", split="test")


def test_faults_are_named(load, folder, file, tmp_path):
    with pytest.raises(SetupError, match=r"no split 'test'. It has: data/val-\*"):
        load(folder, split="test")
    with pytest.raises(SetupError, match="does not exist"):
        load(tmp_path / "absent")
    pq.write_table(pq.read_table(file).drop_columns(["doc_category", "document"]), file)
    with pytest.raises(SetupError, match="lacks the columns doc_category, document"):
        load(folder)
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(SetupError, match=f"Cannot read .*{file.name}"):
        load(folder)
    with pytest.raises(SetupError, match="repeats: a_q1, a_q2"):
        load(write_docvqa2026(folder, [DOCUMENTS[0], DOCUMENTS[0] | {"doc_id": "other"}]))
    with pytest.raises(SetupError, match="repeats the document id a"):
        load(write_docvqa2026(folder, [DOCUMENTS[0], DOCUMENTS[1] | {"doc_id": "a"}]))


def test_other_ways_of_holding_images(tmp_path):
    path = tmp_path / "table.parquet"
    images = {
        "struct": [{"bytes": page(1), "path": "1.png"}],
        "empty": pa.nulls(1, pa.struct({"bytes": pa.binary(), "path": pa.string()})),
        "text": [base64.b64encode(page(2)).decode()],
        "raw": [page(3)],
    }
    pq.write_table(pa.table({"id": ["x"], **images}), path)
    [row] = read_rows(path, Columns(required=("id",), images=tuple(images)))
    assert row.cells == {"id": "x"}
    found = contents(TableDocument("x", row, ExtractedPages(row.group, tuple(images), tmp_path)))
    assert found == [page(1), page(2), page(3)]


def test_submission(load, folder, configured):
    name = configured("docvqa-2026").grading.submission
    assert submission_rows(name, [Prediction(load(folder)[0].item, "7", "It is 7.")]) == [
        {"category": "maps", "question_id": "a_q1", "answer": "7", "full_answer": "It is 7."}
    ]
