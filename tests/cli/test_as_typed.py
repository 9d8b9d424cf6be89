"""Ids, run ids and splits are used as they were typed."""

import json

import pytest

from docvqa.config.as_typed import with_names_quoted
from docvqa.config.compose import compose_config
from docvqa.core.errors import SetupError
from tests.runs.scripts import asked, correct
from tests.support.datasets import write_docvqa2026
from tests.support.lab import quadrants

NAMES = ["1.10", "2026_12_26", "1e3", "007", "true", "False", "nan", "+1", "12", "1.", ".5", "1.2.3", "a b"]


def test_names_that_look_like_numbers_survive_hydra():
    listed = f"[{', '.join(NAMES)}]"
    config, _ = compose_config([f"redo={listed}", f"data.doc_ids={listed}", "data.split=1.10"])
    assert [*map(str, config["redo"])] == [*map(str, config["data"]["doc_ids"])] == NAMES
    assert config["data"]["split"] == "1.10"


@pytest.mark.parametrize("override", ["run_id='a,1.10'", "redo=[1,q]", "lm.top_p=0.90", "run_id=range(1,03)"])
def test_other_overrides_are_left_alone(override):
    assert with_names_quoted(override) == override


@pytest.mark.real
def test_redo_and_run_id(lab):
    lab.questions(*({"id": key, "question": f"Say {n}"} for n, key in enumerate(["1.1", "1.10"])))
    lab.run("run_id=1.1", respond=correct)
    done = lab.eval("run_id=1.10")
    assert done.returncode == 0 and asked(lab) == [0, 0, 1, 1]
    done = lab.eval("run_id=1.10", "redo=[1.10]")
    assert done.returncode == 0 and asked(lab) == [1]
    assert [lab.saved(name).manifest.run_id for name in ("1.1", "1.10")] == ["1.1", "1.10"]


@pytest.mark.parametrize("form", ["folder", "file", "json", pytest.param("saved", marks=pytest.mark.real)])
def test_a_local_copy_does_not_take_the_name_of_another_split(lab, form):
    document = {"doc_id": "d", "category": "c", "pages": [quadrants()], "questions": [("q", "Say 1", "1")]}
    place, data = write_docvqa2026(lab.folder / "copy", [document], "train"), "docvqa-2026"
    if form == "file":
        [place] = place.rglob("*.parquet")
    elif form == "json":
        place, data = lab.folder / "json", "mp-docvqa"
        place.mkdir()
        (place / "train.json").write_text(json.dumps({"data": []}))
    elif form == "saved":
        import datasets

        table = datasets.Dataset.from_parquet(str(next(place.rglob("*.parquet"))), cache_dir=str(lab.tmp))
        table.save_to_disk(place := lab.folder / "saved")
    own = [f"data={data}", f"data.dataset={place}"]
    with pytest.raises(SetupError, match=r"has no split 'test'\. It has: .*train"):
        lab.run(*own, "data.split=test")
    if form != "json":
        assert lab.run(*own, "data.split=train", respond=correct).summary.score == 1
