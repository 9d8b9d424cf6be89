"""What a resumed run keeps, asks again and refuses."""

import json
import shutil
import stat

import pytest

from docvqa.core.errors import SetupError
from tests.runs.scripts import asked, contents, correct
from tests.support.lab import ROOT, agent, code, quadrants


@pytest.fixture
def done(lab):
    lab.numbered_questions(3)
    lab.run(respond=correct)
    assert asked(lab) == [0, 1, 2]
    return lab


def refused(lab, message, *overrides):
    before = contents(lab.saved().path)
    with pytest.raises(SetupError, match=message):
        lab.run(*overrides)
    assert contents(lab.saved().path) == before and not lab.server.requests


def edit(path, change):
    stored = json.loads(path.read_text())
    change(stored)
    path.write_text(json.dumps(stored))


def test_a_cut_episode_is_run_again_with_a_warning(done):
    path = done.saved().episodes.file(("q1", 1))
    path.write_bytes(path.read_bytes()[:500])
    assert done.run().summary.score == 1 and asked(done) == [1]
    assert "q1.t1.json is damaged" in (done.saved().path / "run.log").read_text()


def test_a_finished_run_is_scored_again_only_when_something_has_changed(done):
    results = done.saved().path / "results.jsonl"
    written, rows = results.stat().st_mtime_ns, results.read_text()
    assert done.run().summary.score == 1 and results.stat().st_mtime_ns == written
    results.write_text("")
    assert done.run().summary.score == 1 and results.read_text() == rows
    edit(done.saved().episodes.file(("q1", 1)), lambda record: record.update(answer="7"))
    assert done.run().summary.score == pytest.approx(2 / 3) and not done.server.requests


def test_another_model_or_other_content_is_refused(done):
    refused(done, "lm.model was", "lm.model=hosted_vllm/other")
    done.questions({"id": "q0", "question": "Say 7", "answer": "0"})
    refused(done, "has changed: q0")
    done.numbered_questions(3)
    quadrants((200, 200)).save(done.folder / "page.png")
    refused(done, "has changed: q0, q1")


def test_concurrency_address_trials_and_questions_may_change(done):
    done.numbered_questions(4)
    summary = done.run("max_concurrency=2", "trials=2", f"lm.api_base={done.server.url}/").summary
    assert summary.final == 8 and asked(done) == [0, 1, 2, 3, 3]
    done.numbered_questions(1)
    assert done.run().summary.wanted == 8 and asked(done) == []
    assert len(done.saved().episodes.outcomes()) == 8


def test_redo_keeps_the_old_record_and_is_noted(done):
    assert done.run("redo=[q1]").summary.redone == ["q1"] and asked(done) == [1]
    assert [outcome.key for outcome in done.saved().set_aside.outcomes()] == [("q1", 1)]
    assert done.run().summary.redone == ["q1"] and asked(done) == []


def test_a_prompt_of_the_users_own_is_refused(done):
    (done.folder / "mine/loop").mkdir(parents=True)
    (done.folder / "mine/loop/task.md").write_text("Mine")
    refused(done, "'loop/task' was edited", f"prompt_dir={done.folder / 'mine'}")


def test_an_edited_shipped_prompt_is_refused_and_a_released_one_gives_way(done):
    copy = done.folder / "checkout"
    for name in ("src", "configs", "archive"):
        shutil.copytree(ROOT / name, copy / name)
    with (copy / "src/docvqa/prompts/templates/loop/task.md").open("a") as template:
        template.write("Reworded.")
    env = {"PYTHONPATH": str(copy / "src")}
    edited = done.eval("trials=2", env=env)
    assert edited.returncode == 2 and "'loop/task' was edited" in edited.stderr
    assert done.command(program=("-m", "docvqa.prompts"), env=env).returncode == 0
    assert done.eval("trials=2", env=env).returncode == 0
    assert ["Reworded." in request.text for request in done.server.requests] == [False] * 3


def test_a_key_missing_from_an_older_manifest_counts_as_its_default(done):
    edit(done.saved().path / "manifest.json", lambda manifest: manifest["setup"]["budget"].pop("looks"))
    refused(done, "budget.looks was 500", "budget.looks=7")
    assert done.run().summary.complete and asked(done) == []


@pytest.mark.parametrize("name", ["manifest.json", "episodes/q0.t1.json"])
def test_a_newer_format_is_refused_untouched(done, name):
    edit(done.saved().path / name, lambda stored: stored.update(format_version=99))
    refused(done, "Upgrade docvqa")


def test_a_newer_run_with_no_result_yet_is_refused_too(done):
    shutil.rmtree(done.saved().episodes.path)
    edit(done.saved().path / "manifest.json", lambda stored: stored.update(format_version=99))
    refused(done, "Upgrade docvqa")


def test_a_damaged_manifest_is_refused_before_the_kept_prompts_are_forgotten(done):
    shutil.rmtree(done.saved().episodes.path)
    (done.saved().path / "manifest.json").write_text("{")
    refused(done, "missing or damaged")


def test_awkward_ids_get_distinct_files_and_a_repeat_is_named(lab):
    ids = ["a/b", "../../up", "..", "Größe", "Q", "q"]
    lab.questions(*({"id": name, "question": "Say 1", "answer": "1"} for name in ids))
    lab.run(respond=correct)
    assert [row["question_id"] for row in lab.rows()] == ids
    assert len({path.name.lower() for path in lab.saved().episodes.path.iterdir()}) == len(ids)
    lab.questions(*[{"id": "twice", "question": "Say 1"}] * 2)
    with pytest.raises(SetupError, match="twice"):
        lab.run()


def test_asking_for_less_leaves_the_derived_files_whole(done):
    done.run("trials=2")
    before = done.rows()
    summary = done.run("data.limit=1").summary
    assert (summary.wanted, summary.complete) == (6, True) and done.rows() == before


@pytest.mark.parametrize("name", ["config.yaml", "manifest.json", "notes.txt", "episodes/first.json"])
def test_a_folder_of_the_users_is_no_place_for_a_run(lab, name):
    (own := lab.saved().path / name).parent.mkdir(parents=True)
    own.write_text('{"mine": true}')
    refused(lab, "exists and is not a run")


@pytest.mark.parametrize("made_before", [False, True])
def test_only_its_owner_can_enter_a_run(lab, made_before):
    if made_before:
        lab.saved().path.mkdir(0o755, parents=True)
    lab.run("lm.cache=true", respond=agent(code("SUBMIT(1)")))
    created = [lab.saved().path, *lab.saved().path.rglob("*/"), *(lab.folder / "cache").rglob("*/")]
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in created} == {0o700}
