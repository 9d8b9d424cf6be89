import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from docvqa.benchmarks.filters import Filters
from docvqa.core.errors import SetupError
from docvqa.core.questions import Item, Sample
from docvqa.prompts import Prompts
from docvqa.prompts.tuned import question_digest, tuned_on, tuned_template
from docvqa.reports.tables.rows import rows_of
from tests.support.lab import answer_at_once, caveats_of


def samples(documents, each=2, **fields):
    numbers = ((d, n) for d in range(documents) for n in range(each))
    return [Sample(Item(id=f"{d}.{n}", doc_id=f"d{d}", text="?", **fields), None) for d, n in numbers]


def chosen(among, key="id", **filters):
    return [getattr(sample.item, key) for sample in Filters(**filters).select(among)]


def test_the_parts_share_no_document_and_leave_none_out():
    dev, held = (
        set(chosen(samples(400), "doc_id", part=p, held_out_share=0.25)) for p in ("dev", "held_out")
    )
    assert not dev & held and len(dev | held) == 400
    assert 75 < len(held) < 125


def test_a_document_keeps_its_side_whatever_else_is_added_or_drawn():
    held = set(chosen(samples(30), "doc_id", part="held_out"))
    more = chosen(samples(60, each=5)[::-1], "doc_id", part="held_out", sample_seed=7)
    assert {name for name in more if int(name[1:]) < 30} == held
    assert held < set(chosen(samples(30), "doc_id", part="held_out", held_out_share=0.8))
    assert held != set(chosen(samples(30), "doc_id", part="held_out", part_seed=1))


def test_the_split_is_the_same_in_every_release():
    assert chosen(samples(10, each=1), "doc_id", part="held_out") == ["d1", "d3", "d6", "d9"]


def test_questions_of_one_cluster_stay_together():
    together = samples(20, cluster="one report")
    assert len(chosen(together, part="held_out")) == 40
    with pytest.raises(SetupError, match="dev gets none of the 1 document"):
        chosen(together, part="dev")


def test_a_limit_counts_within_the_part():
    assert chosen(samples(30), part="held_out", limit=5) == chosen(samples(30), part="held_out")[:5]


def test_ids_choose_and_exclude_in_the_datasets_order():
    assert chosen(samples(3), ids=["2.0", "0.1", "1.0"], exclude_ids=["1.0", "1.1"]) == ["0.1", "2.0"]
    assert chosen(samples(1), exclude_ids="0.0") == ["0.1"]
    assert chosen(samples(1), exclude_ids=[]) == ["0.0", "0.1"]


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"ids": ["0.0", "9"]}, "data.ids: nothing matches 9. Available: 0.0, 0.1"),
        ({"exclude_ids": ["9"]}, "data.exclude_ids: nothing matches 9"),
        ({"ids": "0.0", "exclude_ids": "0.0"}, "leaves no question"),
    ],
)
def test_a_wrong_id_is_named(filters, message):
    with pytest.raises(SetupError, match=message):
        chosen(samples(1), **filters)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from([*'{}%#-+ \n"a', "{% endraw %}", "{{ 7 * 7 }}"])).map("".join))
@example(tuned_template("A tuned template, quoted.", ["ffff"]))
def test_tuned_text_renders_as_itself(text):
    template = tuned_template(text, ["ab12", "cd34"])
    assert Prompts(texts={"t": template}).render("t") == text.strip()
    assert tuned_on(template) == {"ab12", "cd34"}


def test_a_row_says_how_many_of_its_questions_its_prompts_were_tuned_on(lab):
    lab.numbered_questions(4)
    seen = [question_digest(Item(id=f"q{n}", doc_id="moved.png", text=f"Say {n}")) for n in (0, 1, 9)]
    (lab.folder / "mine").mkdir()
    (lab.folder / "mine" / "ask.md").write_text(tuned_template("Say 1.", seen))
    tuned = ["solver=raw_vlm_multi_baseline", f"prompt_dir={lab.folder / 'mine'}", "solver.prompt=ask"]
    flag = "its prompts were tuned on 2 of the questions that it is scored on"

    assert flag in lab.run(*tuned, respond=answer_at_once("1")).summary.caveats
    assert flag in rows_of([lab.saved()])[0].flags
    assert not caveats_of(lab.run(*tuned, "run_id=unseen", "data.exclude_ids=[q0,q1]").summary)
