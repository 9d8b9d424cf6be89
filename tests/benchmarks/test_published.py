"""Each benchmark from its files to its headline metric."""

import base64
import json

import pytest
from PIL import Image

from docvqa.benchmarks.submissions import Prediction, submission_answers, submission_rows
from docvqa.core.errors import SetupError
from docvqa.core.geometry import Box
from docvqa.core.questions import Evidence
from docvqa.scoring import Scored, metric, scorer
from tests.support import datasets as sets
from tests.support.datasets import image_cell, shade, write_file, write_rows

PUBLISHED = "docvqa-2026 docvqa infographicvqa mp-docvqa mmlongbench-doc vstar hrbench-4k hrbench-8k"
PUBLISHED += " mme-realworld-lite cv-bench visualneedle needles local"


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "copy"


@pytest.fixture
def load(configured, copy, tmp_path):
    def read(config, **keys):
        benchmark = configured(config, **{"dataset": str(copy)} | keys)
        return benchmark.grading, benchmark.load(tmp_path / "cache").samples

    return read


def headline(loaded, answers, name=None):
    grading, samples = loaded
    answers = [answers] * len(samples) if isinstance(answers, str) else answers
    rows = [
        Scored(sample.item, answer, scorer(grading.scorer).score(answer, sample.item))
        for sample, answer in zip(samples, answers, strict=True)
    ]
    return pytest.approx(metric(name or grading.metric)(rows))


def pages(sample):
    return [path.read_bytes() for path in sample.document.files()]


@pytest.mark.parametrize("config", PUBLISHED.split())
def test_a_config_has_every_key_of_its_class(shipped, config):
    keys, kind = shipped(config)
    assert set(keys) == set(kind.model_fields)
    assert keys["name"] == config


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("config", ["docvqa", "infographicvqa"])
def test_anls_keeps_partial_credit_and_averages_over_questions(load, copy, config, as_json):
    golds = [(1, ["12 May 1998", "May 12, 1998"]), (1, ["paris"]), (2, ["abcd"])]
    rows = []
    for number, (page, answers) in enumerate(golds):
        row = {"questionId": number if as_json else str(number), "question": "?", "answers": answers}
        if config == "docvqa":
            row |= {"docId": page, "question_types": ["form"], "image": f"documents/{page}.png"}
        else:
            row |= {"answer_type": ["form"], "image_url": f"url-{page}"}
            row |= {"image_local_name": f"{page}.png"} if as_json else {}
        rows.append(row if as_json else row | {"image": image_cell(page)})
        write_file(copy / "images" / f"{page}.png", shade(page))
    prefix, subset = ("", "DocVQA") if config == "docvqa" else ("infographicsVQA_", "InfographicVQA")
    if as_json:
        write_rows(copy / f"{prefix}val_v1.0_withQT.json", {"data": rows})
    else:
        write_rows(copy / subset / "validation-00000-of-00001.parquet", rows)
    grading, samples = loaded = load(config)
    assert headline(loaded, ["12 May 1993", "porto", "abxy"]) == (10 / 11 + 0 + 0.5) / 3
    assert [pages(sample) for sample in samples] == [[shade(1)], [shade(1)], [shade(2)]]
    assert samples[0].document is samples[1].document
    assert list(samples[0].item.tags.values()) == [("form",)]
    written = submission_rows(grading.submission, [Prediction(samples[1].item, "x", "It is x.")])
    assert written == [{"questionId": 1, "answer": "x"}]
    assert submission_answers(grading.submission, written) == {"1": "x"}


@pytest.mark.parametrize("as_json", [False, True])
def test_mp_docvqa_tells_documents_apart_by_their_pages(load, copy, as_json):
    lists, rows = [[1, 2], [2, 3, 4], [1, 2]], []
    for number, shown in enumerate(lists):
        row = {"questionId": number, "question": "?", "doc_id": "d", "answer_page_idx": 1}
        row |= {"page_ids": [f"d_p{page}" for page in shown], "answers": [str(shown[1])]}
        images = {f"image_{n + 1}": image_cell(shown[n]) if n < len(shown) else None for n in range(20)}
        rows.append(row if as_json else {key: str(value) for key, value in row.items()} | images)
    if as_json:
        write_rows(copy / "qas" / "val.json", {"data": rows})
        for page in range(5):
            write_file(copy / "images" / f"d_p{page}.jpg", shade(page))
    else:
        write_rows(copy / "data" / "val-0.parquet", rows)
        write_rows(copy / "data" / "test-0.parquet", [rows[0] | {"answers": "[]", "answer_page_idx": "0"}])
        [hidden] = load("mp-docvqa", split="test")[1]
        assert (hidden.item.gold, hidden.item.evidence) == (None, ())
    grading, samples = loaded = load("mp-docvqa")
    assert [pages(sample) for sample in samples] == [list(map(shade, shown)) for shown in lists]
    numbers = {shade(page): str(page) for page in range(5)}
    assert headline(loaded, [numbers[pages(one)[one.item.evidence[0].page]] for one in samples]) == 1
    assert samples[0].document.id == samples[2].document.id != samples[1].document.id
    assert {sample.item.cluster for sample in samples} == {"d"}
    written = submission_rows(grading.submission, [Prediction(samples[1].item, "x", "x", page=1)])
    assert written == [{"questionId": 1, "answer": "x", "answer_page": 1}]


def test_mmlongbench_accuracy_f1_and_slices(load, copy):
    golds = [("12", "Int", "[1]"), ("['a', 'b']", "List", "[0, 3]"), *[("Not answerable", "None", "[]")] * 3]
    shared = {"doc_id": "a.pdf", "doc_type": "Guide", "question": "?", "evidence_sources": "['Chart']"}
    rows = [
        shared | {"answer": text, "answer_format": kind, "evidence_pages": at} for text, kind, at in golds
    ]
    write_rows(copy / "data" / "samples.json", rows)
    write_file(copy / "data" / "documents" / "a.pdf", b"%PDF-")
    grading, samples = loaded = load("mmlongbench-doc")
    answers = ["12.9", "['a']", "5", "Not answerable", "Not answerable"]
    assert headline(loaded, answers) == 3 / 5
    # Recall is 1 of 2 answerable questions, and precision 1 of 3 attempts.
    assert headline(loaded, answers, *grading.extras) == 0.4
    assert headline(loaded, "Not answerable", *grading.extras) == 0
    assert [one.item.tags["evidence"] for one in samples[:3]] == [
        ("single-page",),
        ("cross-page",),
        ("unanswerable",),
    ]
    assert [one.item.evidence for one in samples[:2]] == [(Evidence(page=0),), (Evidence(page=2),)]
    assert [one.item.id for one in load("mmlongbench-doc", indices=[3])[1]] == ["3"]


def test_vstar_averages_over_rows_not_categories(load, copy):
    sets.write_vstar(copy)
    loaded = load("vstar")
    assert headline(loaded, "rubber") == 3 / 4
    item = loaded[1][0].item
    assert item.text == "What is it made of?\n(A) rubber\n(B) cotton"
    assert item.evidence == (Evidence(page=0, box=Box(10, 20, 15, 28)),)


@pytest.mark.parametrize("suffix", [".parquet", ".tsv"])
def test_hrbench_averages_over_cycles(load, copy, suffix):
    sets.write_hrbench(copy, suffix)
    # Cycle 0 has two of these five rows, so the mean over rows would be 2/5.
    assert headline(load("hrbench-4k", limit=5), "A") == 1 / 4
    assert headline(load("hrbench-4k", indices=[0, 1, 4]), "A") == 1 / 2
    assert headline(load("hrbench-8k"), "None") == 1
    _, samples = load("hrbench-4k")
    clusters = [sample.item.cluster for sample in samples]
    assert clusters == [clusters[0]] * 4 + [clusters[4]] * 4 != [clusters[0]] * 8
    assert samples[0].item.options == ("None", "007", 'a "b"\tc', "d0")
    assert [pages(sample) for sample in samples[3:5]] == [[shade(0)], [shade(1)]]


def test_a_tsv_row_may_point_at_the_image_of_another(load, copy):
    rows = sets.hrbench_rows()
    write_rows(copy / "HRBench4K.tsv", [rows[0] | {"image": 4}, *rows[1:]])
    assert pages(load("hrbench-4k")[1][0]) == [shade(1)]


@pytest.mark.parametrize("as_parquet", [False, True])
def test_mme_averages_over_rows_not_tasks(load, copy, as_parquet):
    sets.write_mme(copy, as_parquet)
    assert headline(load("mme-realworld-lite"), "A") == 3 / 4
    _, samples = load("mme-realworld-lite", task_patterns=["*remote?sensing*"])
    assert [pages(sample) for sample in samples] == [[shade(number)] for number in range(3)]
    item = samples[0].item
    assert (item.category, item.task) == ("Perception", "Perception/Remote Sensing")
    assert item.options == ("1", "2", "3", "(4)", "The image does not show it.")


def test_cv_bench_weighs_its_sources(load, copy):
    sets.write_cv_bench(copy)
    assert headline(load("cv-bench"), "A") == 0.25 * 3 / 4 + 0.25 * 0 + 0.5 * 1
    assert headline(load("cv-bench", categories="2D"), "A") == (3 / 4 + 0) / 2
    assert headline(load("cv-bench", indices=[4, 6]), "A") == 2 / 3


def needle(number, **cells):
    row = {"id": number, "category": "colour", "question": "?", "answer": "红色", "bbox": [1, 2, 3, 4]}
    return row | {"image_bbox_path": "outlined.png"} | cells


def test_visualneedle_never_shows_the_outlined_image(load, copy):
    write_file(copy / "plain.png", shade(1))
    write_file(copy / "outlined.png", shade(99))
    inline = "data:image/png;base64," + base64.b64encode(shade(2)).decode()
    rows = [
        needle(0, image_path="plain.png", image=inline, alt_answers=["red"]),
        needle(1, image_path="absent.png", image=inline),
        needle(2, image_path="./outlined.png", image="plain.png", alt_answers=["red"], neg_answers=["Red"]),
    ]
    write_rows(copy / "set.jsonl", rows)
    _, samples = loaded = load("visualneedle")
    assert headline(loaded, ["Red.", "红色。", "red"]) == 2 / 3
    assert [pages(sample) for sample in samples] == [[shade(1)], [shade(2)], [shade(1)]]
    assert samples[0].item.evidence == (Evidence(page=0, box=Box(1, 2, 3, 4)),)
    assert not any("outlined" in sample.item.model_dump_json() for sample in samples)
    write_rows(copy / "set.jsonl", [needle(0, image="outlined.png")])
    with pytest.raises(SetupError, match=r"Line 1 .* no image_path"):
        load("visualneedle")


def test_visualneedle_fetches_an_address_only_when_allowed(load, copy, file_server):
    write_file(copy / "served.png", shade(7))
    address, requests = file_server
    write_rows(copy / "set.jsonl", [needle(0, image_url=f"{address}/copy/served.png")])
    with pytest.raises(SetupError, match="fetch_urls=true"):
        load("visualneedle")
    assert requests == []
    [sample] = load("visualneedle", fetch_urls=True)[1]
    assert pages(sample) == pages(sample) == [shade(7)]
    assert requests == ["/copy/served.png"]


def test_an_evidence_file_replaces_the_benchmarks_own(load, copy, tmp_path):
    sets.write_vstar(copy)
    lines = [{"id": 0, "evidence": {"page": 1, "box": [4, 3, 2, 1]}}, {"id": "1", "evidence": [1, 2]}]
    file = write_rows(tmp_path / "evidence.jsonl", lines)
    assert [sample.item.evidence for sample in load("vstar", evidence_file=file, limit=3)[1]] == [
        (Evidence(page=0, box=Box(2, 1, 4, 3)),),
        (Evidence(page=0), Evidence(page=1)),
        (Evidence(page=0, box=Box(10, 20, 15, 28)),),
    ]
    write_rows(file, [{"id": "nine", "evidence": 1}, {"id": 0, "evidence": 0}, lines[1], lines[1]])
    with pytest.raises(SetupError, match=r"line 1 .*'nine'.*line 2 .*line 4 .*repeated"):
        load("vstar", evidence_file=file)


def test_faults_in_a_copy_are_named(load, copy):
    write_file(copy / "data.zip", b"")
    with pytest.raises(SetupError, match=r"Unpack .*data\.zip"):
        load("mme-realworld-lite")
    file = sets.write_mme(copy) / "data" / "MME-RealWorld-Lite.json"
    first = json.loads(file.read_text())[0]
    for rows, message in [
        ([first | {"Ground truth": "F"}], "Row 1 .*'F' is not the letter"),
        ([first, {}], "Row 2 .*no 'Question_id'"),
        ([first | {"Image": "absent.png"}], "no page .*absent.png"),
        ("text", "not a list of questions"),
    ]:
        write_rows(file, rows)
        with pytest.raises(SetupError, match=message):
            load("mme-realworld-lite")


@pytest.mark.parametrize("rows", [{}, [1], [{"answer": "x"}], [{"questionId": 1, "answer": "x"}] * 2])
def test_a_faulty_submission_is_refused(rows):
    with pytest.raises(SetupError, match="submission"):
        submission_answers("docvqa", rows)


def test_ten_of_five_thousand_rows_decode_no_image(load, copy, tmp_path):
    """No row holds an image that could be decoded, and only the ten are ever copied."""
    shared = {"question": "?", "answers": ["x"]}
    rows = [
        shared | {"questionId": str(n), "docId": n, "image": {"bytes": b"no image %d" % n, "path": None}}
        for n in range(5000)
    ]
    write_rows(copy / "validation.parquet", rows)
    _, samples = load("docvqa", samples_per_task=10)
    assert not (tmp_path / "cache").exists()
    assert [pages(sample) for sample in samples] == [[b"no image " + one.item.id.encode()] for one in samples]
    assert len(list((tmp_path / "cache").rglob("page-*"))) == len(samples) == 10
    with pytest.raises(Image.UnidentifiedImageError):
        Image.open(samples[0].document.files()[0])


def test_the_page_cache_drops_the_least_recently_used_that_no_run_holds(load, copy):
    image = {"bytes": bytes(400_000), "path": None}
    rows = [{"questionId": n, "docId": n, "question": "?", "image": image} for n in range(5)]
    write_rows(copy / "validation.parquet", rows)

    def use(index, limit=1):
        [sample] = load("docvqa", indices=index, page_cache_mb=limit)[1]
        return sample, sample.document.files()[0]

    first, second = use(0)[1], use(1)[1]
    use(0)
    held, third = use(2)
    assert [path.exists() for path in (first, second, third)] == [True, False, True]
    fourth = use(3, limit=0)[1]
    assert [path.exists() for path in (first, third, fourth)] == [False, True, True]
    del held
    assert use(1, limit=0)[1].read_bytes() == image["bytes"]
    assert not third.exists()
