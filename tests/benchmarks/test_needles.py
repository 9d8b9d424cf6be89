import re
from random import Random

import pypdfium2
import pytest
import Stemmer
from pydantic import ValidationError

from docvqa.benchmarks.needles import NeedleSettings, geometry, write_needles
from docvqa.benchmarks.needles.canvas import label_width, value_width
from docvqa.benchmarks.needles.puzzles import FEWEST_LABELS, FIRST, SECOND, make_puzzle
from docvqa.core.fingerprint import describe
from tests.support.lab import agent, code, submit_output

SMALL = {"count": 12, "page_size": [1200, 700], "pages": 2}


@pytest.fixture(scope="module")
def samples(configured, tmp_path_factory):
    return configured("needles", **SMALL).load(tmp_path_factory.mktemp("cache")).samples


def pdf(sample):
    return pypdfium2.PdfDocument(sample.document.files()[0])


def labels(sample):
    return [line for page in pdf(sample) for line in page.get_textpage().get_text_range().splitlines()]


def test_every_kind_meets_every_layout(samples):
    assert len({(sample.item.category, sample.item.tags["layout"]) for sample in samples}) == 12


def test_the_text_layer_holds_unique_labels_and_no_value(samples):
    for sample in samples:
        found = labels(sample)
        assert len(found) == len(set(found)) >= 24
        assert all(re.fullmatch(r"[A-Z][a-z]+ [A-Z][a-z]+", label) for label in found)
        named = sample.item.text.split('"')[1]
        unanswerable = sample.item.category == "unanswerable"
        assert (named not in found) == (sample.item.gold.answers == ("Unknown",)) == unanswerable
        assert (
            len(sample.item.evidence) == {"direct": 1, "two_hop": 2, "unanswerable": 0}[sample.item.category]
        )


def test_the_documented_crop_holds_the_evidence_and_nothing_else(samples):
    for sample in (sample for sample in samples if sample.item.evidence):
        evidence = sample.item.evidence[0]
        page = pdf(sample)[evidence.page]
        text = page.get_textpage()
        text.count_rects(*text.search(sample.item.text.split('"')[1]).get_next())
        left, bottom, right, top = (2 * side for side in text.get_rect(0))
        x1, y1, x2, y2 = map(round, (left, 700 - top, right, 700 - bottom))
        image = page.render(scale=2).to_pil().convert("L")
        assert image.crop((x2 + 10, y1, evidence.box.x2, y2)).getextrema()[0] < 100
        assert evidence.box.x2 < x2 + 100
        image.paste(255, evidence.box.rounded())
        assert image.crop((x1 - 18, y1 - 18, x2 + 118, y2 + 18)).getextrema()[0] > 200


@pytest.mark.parametrize("size", [FEWEST_LABELS, 400, 4095, 4096, 9000])
@pytest.mark.parametrize("kind", ["direct", "two_hop", "unanswerable"])
def test_following_the_question_gives_the_answer(kind, size):
    puzzle = make_puzzle(kind, size, Random(size))
    label, *pattern = puzzle.question.split('"')[1::2]
    if pattern:
        label = pattern[0].replace("___", puzzle.values[label])
    assert len(puzzle.values) == size
    assert puzzle.values.get(label, "Unknown") == puzzle.answer
    for word in label.split()[:2]:
        assert sum(word in other.split() for other in puzzle.values if other != label) >= 2


def test_every_word_is_distinct_to_a_search_and_fits_its_plate():
    words = [word.lower() for word in FIRST + SECOND]
    assert len(set(Stemmer.Stemmer("english").stemWords(words))) == len(words)
    assert max(label_width(f"{a} {b} 99", 1) for a in FIRST for b in SECOND) <= geometry.LABEL_WIDTH
    assert max(geometry.GAP + value_width(value, 1) for value in [*FIRST, "W888"]) < 4.75


def test_a_seed_fixes_the_files_and_a_larger_count_only_adds(tmp_path):
    def written(name, **settings):
        folder = write_needles(NeedleSettings(**SMALL | settings), tmp_path / name).parent
        return (folder / "001-table.pdf").read_bytes()

    assert written("a", count=2) == written("b", count=3) != written("c", count=2, seed=1)


def test_local_reads_what_was_written(configured, tmp_path, samples):
    path = write_needles(NeedleSettings(**SMALL), tmp_path / "set")
    local = configured("local", path=path).load(tmp_path).samples
    assert [one.item for one in local] == [one.item.model_copy(update={"tags": {}}) for one in samples]


def test_a_set_is_generated_once_whatever_the_filters(configured, tmp_path):
    first, second = (configured("needles", **SMALL | {"count": 2}, limit=limit) for limit in (1, 2))
    [path] = first.load(tmp_path).samples[0].document.files()
    written = path.stat().st_mtime_ns
    assert second.load(tmp_path).samples[0].document.files() == [path]
    assert path.stat().st_mtime_ns == written
    other = configured("needles", **SMALL | {"count": 2}, seed=1)
    assert describe(first) == describe(second) != describe(other)
    assert first.cache_key == second.cache_key != other.cache_key


@pytest.mark.parametrize("settings", [{"page_size": [300, 200]}, {"pages": 10_000}, {"detail_size": 500}])
def test_impossible_sizes_are_refused(configured, settings):
    with pytest.raises(ValidationError, match="change page_size, pages or detail_size"):
        configured("needles", **settings)


def test_on_every_layout_a_labels_hit_ends_where_its_code_begins(lab):
    """The worked example of the demo crops just right of the hit."""
    find = """
hit = search(question.split('"')[1])[0]
print(hit["text"] in question, hit["box"][2] - hit["box"][0] < 200)"""
    needles = ("data=needles", "data.count=4", "data.kinds=[direct]", "data.page_size=[1600,1200]")
    lab.run(*needles, "solver=rvlm_ocr_ablation", respond=agent(code(find), submit_output))
    assert [row["answer"] for row in lab.rows()] == ["True True"] * 4
