import json

import pytest
from pydantic import ValidationError

from docvqa.core.errors import PageError, SetupError
from docvqa.core.fingerprint import describe
from docvqa.core.geometry import Box
from docvqa.core.questions import Evidence


@pytest.fixture
def load(tmp_path, configured):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "a.pdf").write_bytes(b"%PDF-")

    def load(*lines, **overrides):
        path = tmp_path / "questions.jsonl"
        rows = [
            line if isinstance(line, str) else json.dumps({"question": "Q?", "document": "docs/a.pdf"} | line)
            for line in lines
        ]
        path.write_bytes("\n".join(rows).encode())
        return configured("local", path=str(path), **overrides).load(tmp_path / "cache")

    return load


def ids(selection):
    return [sample.item.id for sample in selection.samples]


def test_every_field(load, tmp_path):
    evidence = [2, {"page": 3, "box": [30, 40, 10, 20.5]}]
    row = {"id": 7, "answer": ["A", "red"], "category": "c", "options": ["red", "None"], "evidence": evidence}
    [sample] = load(row | {"notes": "mine"}).samples
    item = sample.item
    assert (item.id, item.doc_id, item.category) == ("7", "docs/a.pdf", "c")
    assert item.text == "Q?\n(A) red\n(B) None"
    assert item.gold.answers == ("A", "red")
    assert item.evidence == (Evidence(page=1), Evidence(page=2, box=Box(10, 20.5, 30, 40)))
    assert sample.document.files() == [tmp_path / "docs" / "a.pdf"]


@pytest.mark.parametrize(
    ("written", "kept"),
    [('"007"', "007"), ("1.10", "1.10"), ("1e3", "1e3"), ('"NA"', "NA"), ("0", "0"), ("false", "false")],
)
def test_answers_are_kept_as_written(load, written, kept):
    [sample] = load(f'{{"question": "Q?", "document": "docs/a.pdf", "answer": {written}}}').samples
    assert sample.item.gold.answers == (kept,)


@pytest.mark.parametrize("answer", [None, "", [], float("nan")])
def test_a_blank_answer_is_no_gold(load, answer):
    assert load({"answer": answer}).samples[0].item.gold is None


def test_an_untidy_file_reads_as_the_clean_one(load):
    clean = load({"question": "One\u2028two?"}, {})
    untidy = load(
        '\ufeff{"Question ": "One\u2028two?", "document": "docs\\\\a.pdf"}\r',
        "\r",
        {"document": "./docs/a.pdf"},
    )
    assert [sample.item for sample in untidy.samples] == [sample.item for sample in clean.samples]
    assert untidy.samples[0].document is untidy.samples[1].document


def test_all_problems_are_listed_with_their_lines(load):
    lines = [
        {"id": "x"},
        "{broken",
        "",
        '{"document": "a"}',
        {"id": "x"},
        {"evidence": 0},
        "[1]",
        {"anwser": 1},
    ]
    with pytest.raises(SetupError) as raised:
        load(*lines, {"question": "\ud800"})
    for expected in [
        "7 problems",
        "line 2: not valid JSON",
        "line 4: `question` is missing",
        "line 5: the id 'x' is already used on line 1",
        "line 6: `evidence` must be a page counted from 1",
        "line 7: not a JSON object",
        "line 8: `anwser` is not a field; did you mean `answer`?",
        "line 9: `question` has a \\u escape",
    ]:
        assert expected in str(raised.value)


def test_default_ids_survive_an_inserted_line_and_a_corrected_answer(load):
    before = ids(load({"question": "A?", "answer": "1"}, {}, {}))
    after = ids(load({"question": "New?"}, {"question": "A?", "answer": "2"}, {}, {}))
    assert len(set(before)) == 3
    assert after[1:] == before


def test_one_missing_document_fails_only_when_it_is_used(load):
    missing = load({}, {"document": "gone.pdf"}).samples[1]
    with pytest.raises(PageError, match=r"gone\.pdf"):
        missing.document.snapshot()
    with pytest.raises(SetupError, match="None of the documents"):
        load({"document": "gone.pdf"})


def test_a_file_that_cannot_be_used(load, configured, tmp_path):
    with pytest.raises(SetupError, match="no questions"):
        load("")
    with pytest.raises(SetupError, match=r"absent\.jsonl"):
        configured("local", path=tmp_path / "absent.jsonl").load(tmp_path)
    with pytest.raises(ValidationError, match=r"data\.path="):
        configured("local")
    with pytest.raises(ValidationError, match="Choose from: anls, choice, docvqa2026, exact"):
        configured("local", path="q.jsonl", scorer="anl")


def test_identity_rules_and_cache_key(configured):
    first = configured("local", path="a/q.jsonl")
    second = configured("local", path="b/q.jsonl", scorer="exact", limit=3, doc_ids="x")
    assert describe(first) == describe(second) != describe(configured("local", path="a/q.jsonl", max_pages=2))
    assert first.cache_key != second.cache_key
    assert first.rules.template == "rules/short"
    assert configured("local", path="q.jsonl", scorer="docvqa2026").rules.template == "rules/docvqa2026"


ROWS = [
    {"id": f"q{n}", "document": ["docs/a.pdf", "12", "c"][n // 4], "category": ["ocr/sign", "count"][n % 2]}
    for n in range(12)
]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"doc_ids": [12]}, [4, 5, 6, 7]),
        ({"doc_ids": "c", "categories": "count"}, [9, 11]),
        ({"num_samples": 2, "categories": ["count"]}, [1, 3, 5, 7]),
        ({"doc_ids": ["c"], "indices": [3, 0]}, [8, 11]),
        ({"indices": [1, 2, 4, 6], "task_patterns": "ocr/*", "limit": 2}, [2, 4]),
    ],
)
def test_filters(load, filters, expected):
    selection = load(*ROWS, **filters)
    assert ids(selection) == [f"q{n}" for n in expected]
    assert len(selection.split_ids) == 12


def test_samples_per_task_is_seeded_and_grows_by_adding(load):
    two = load(*ROWS, samples_per_task=2)
    assert sorted(sample.item.category for sample in two.samples) == ["count"] * 2 + ["ocr/sign"] * 2
    assert set(ids(two)) < set(ids(load(*ROWS, samples_per_task=3)))
    assert ids(two) != ids(load(*ROWS, samples_per_task=2, sample_seed=1))


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"doc_ids": ["c", "d"]}, "matches d. Available: docs/a.pdf, 12, c"),
        ({"categories": "maps"}, "Available: ocr/sign, count"),
        ({"indices": 12}, "0 to 11"),
        ({"task_patterns": "x*"}, "Available: ocr/sign, count"),
    ],
)
def test_a_filter_that_matches_nothing_lists_what_exists(load, filters, message):
    with pytest.raises(SetupError, match=message):
        load(*ROWS, **filters)
