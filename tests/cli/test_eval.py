"""The documented commands, as a user types them."""

import json
import shlex
import shutil
from importlib.metadata import version

import pytest

from docvqa.config.compose import compose_config
from docvqa.core.errors import SetupError
from tests.support.datasets import write_docvqa2026
from tests.support.lab import ROOT, answer_at_once, code, colour_of, quadrants, submit_output, turn_of

DOCUMENTS = ["business_report_3", "engineering_drawing_2", "science_paper_2", "maps_1"]
QWEN = (
    "lm=qwen-3_5-27b-vllm-local vlm=qwen-3_5-27b-vllm-local lm.enable_thinking=false solver=rvlm "
    "data.split=val data.num_samples=null max_concurrency=16 run_id=rvlm-val"
)
GEMINI = (
    "lm=gemini-3_1-pro-openrouter vlm=gemini-3-flash-openrouter solver=rvlm "
    "'data.doc_ids=[business_report_3,engineering_drawing_2,science_paper_2]' max_concurrency=4 "
    "run_id=quick-test"
)
SWEEP = "--multirun solver=rvlm,codeact_chat trials=2 run_id=sweep"


def respond(request):
    if request.images:
        return colour_of(request.images[0])
    if turn_of(request) == 1:
        return code("print(batch_look(pages[1].crop((0, 0, 200, 150)), 'Colour?'))")
    return submit_output(request)


@pytest.fixture
def evals(lab):
    for split, answers in (("val", ["red", "blue"]), ("test", [None, None])):
        documents = [
            {
                "doc_id": name,
                "category": name.rpartition("_")[0],
                "pages": [quadrants().rotate(180), quadrants()],
                "questions": [(f"{name}_q{n}", f"Colour {n}?", answer) for n, answer in enumerate(answers)],
            }
            for name in DOCUMENTS
        ]
        write_docvqa2026(lab.folder / "hub", documents, split)
    lab.server.respond = respond
    (lab.folder / ".env").write_text("OPENROUTER_API_KEY=sk-or-from-dotenv\n")
    where = [f"lm.api_base={lab.server.url}", f"vlm.api_base={lab.server.url}", "data.dataset=hub"]
    return lambda typed, **how: lab.command(*shlex.split(typed), *where, program=[ROOT / "evals.py"], **how)


def read(lab, path):
    return json.loads((lab.folder / "output/runs" / path).read_text())


def test_a_run_then_the_same_again_then_another_model(lab, evals):
    first = evals(QWEN, fresh=True)
    assert first.returncode == 0, first.stderr
    summary = read(lab, "rvlm-val/summary.json")
    assert (summary["score"], summary["final"], summary["by_category"]["maps"]["score"]) == (0.5, 8, 0.5)
    assert "engineering_drawing" in first.stdout and "50.0%" in first.stdout
    assert "[8/8]" in first.stderr and "\x1b" not in first.stderr
    assert len(lab.server.requests) == 24

    assert evals(QWEN).returncode == 0
    other = evals(QWEN.replace("vlm=qwen-3_5-27b", "vlm=qwen-3_5-9b"))
    assert other.returncode == 2
    [line] = other.stderr.splitlines()
    assert 'vlm.model was "hosted_vllm/Qwen/Qwen3.5-27B" and is now "hosted_vllm/Qwen/Qwen3.5-9B"' in line
    assert len(lab.server.requests) == 24
    assert read(lab, "rvlm-val/summary.json") == summary


def test_chosen_documents_through_openrouter_with_a_key_from_dotenv(lab, evals):
    # An address that is not the provider's own gets a key only if it is named.
    key = "${oc.env:OPENROUTER_API_KEY}"
    done = evals(f"{GEMINI} lm.api_key={key} vlm.api_key={key}")
    assert done.returncode == 0, done.stderr
    assert read(lab, "quick-test/summary.json")["final"] == 6
    assert {(r.model, r.headers["authorization"]) for r in lab.server.requests} == {
        ("google/gemini-3.1-pro-preview", "Bearer sk-or-from-dotenv"),
        ("google/gemini-3-flash-preview", "Bearer sk-or-from-dotenv"),
    }


def test_a_sweep_gives_each_job_its_own_run_and_resumes(lab, evals):
    for fresh in (True, False):
        done = evals(SWEEP, fresh=fresh)
        assert done.returncode == 0, done.stderr
        assert len(lab.server.requests) == 2 * 16 * 3
    for solver in ("rvlm", "codeact_chat"):
        assert read(lab, f"sweep/solver={solver}/summary.json")["score_by_trial"] == {"1": 0.5, "2": 0.5}
    listed = lab.command("runs").stdout
    assert "sweep/solver=codeact_chat" in listed and "16/16" in listed and "50.0%" in listed


def test_unnamed_runs_that_start_together_are_apart_and_a_sweeps_jobs_are_together(lab, evals):
    names = [compose_config([])[0]["run_id"] for _ in range(4)]
    assert names == sorted(set(names))
    done = evals("--multirun solver=rvlm,codeact_chat data.limit=1")
    assert done.returncode == 0, done.stderr
    [sweep] = {path.parents[1] for path in lab.folder.rglob("summary.json")}
    assert {path.name for path in sweep.glob("solver=*")} == {"solver=rvlm", "solver=codeact_chat"}


def test_a_test_split_is_unscored_and_yields_a_complete_submission(lab, evals):
    done = evals("data.split=test trials=3 run_id=entry")
    assert done.returncode == 0 and "unscored" in done.stdout
    assert read(lab, "entry/summary.json")["score"] is None
    assert read(lab, "entry/submission.json") == [
        {
            "category": name.rpartition("_")[0],
            "question_id": f"{name}_q{n}",
            "answer": "red",
            "full_answer": "red",
        }
        for name in DOCUMENTS
        for n in range(2)
    ]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("lm.tempreture=1", "There is no setting lm.tempreture. Did you mean lm.temperature?"),
        ("+lm.tempreture=1", "There is no setting lm.tempreture. Did you mean lm.temperature?"),
        ("trails=2", "Did you mean trials?"),
        ("+solver.max_iteration=2", "Did you mean solver.max_iterations?"),
        ("solver=rlvm", "There is no solver config 'rlvm'. Did you mean rvlm"),
        ("trials=0", "trials=0: Input should be greater than 0."),
        ("solver.reasoning=loud", "solver.reasoning=loud: Input should be 'prose', 'none' or 'native'."),
        ("vlm.images.format=gif", "vlm.images.format=gif: Input should be 'jpeg' or 'png'."),
        ("lm.api_base=localhost", "lm.api_base=localhost: expected a URL"),
        ("data.scorer=anlz", "There is no scorer 'anlz'"),
        ("trials=1,2", "Add --multirun"),
        ("run_id=../x", "a run_id is a name under output_dir"),
        ("judge=null", "chosen by its name"),
        ("shard=4/4", "write I/N"),
        ("redo=[nope]", "not among those asked for: nope"),
        ("solver.history._target_=no.Such", "solver.history._target_: cannot import no.Such"),
        ("solver.sections.tips=nope", "There is no prompt template 'nope'"),
        ("max_cost=5", "the price of hosted_vllm/reasoner is not known"),
        ("data.limit=[", "Cannot read the override"),
    ],
)
def test_a_mistake_is_one_clear_line_before_any_call(lab, override, message):
    try:
        said = lab.run(override).stop.message
    except SetupError as error:
        said = str(error)
    assert message in said and "\n" not in said
    assert lab.server.requests == []


def test_a_mistake_on_the_command_line_prints_that_line_alone(lab):
    done = lab.eval("lm.tempreture=1")
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert not (lab.folder / "runs").exists()


@pytest.mark.parametrize(
    ("file", "overrides"),
    [
        (".env", []),
        ("prompt.txt", ["solver=official_baseline", "solver.prompt_file=prompt.txt"]),
        ("mine/loop/task.md", ["prompt_dir=mine"]),
        ("mine/lm/own.yaml", ["lm=own", "--config-dir", "mine"]),
    ],
)
def test_a_file_in_another_encoding_is_one_line(lab, file, overrides):
    (lab.folder / file).parent.mkdir(parents=True, exist_ok=True)
    (lab.folder / file).write_text("# café", encoding="utf-16")
    done = lab.eval(*overrides)
    assert done.returncode == 2 and "is not UTF-8 text" in done.stderr and "Traceback" not in done.stderr


def test_a_sweep_into_a_file_is_one_line(lab):
    done = lab.eval("output_dir=page.png", "trials=1,2", "--multirun")
    assert done.returncode == 2 and done.stderr.endswith("Not a directory.\n")
    assert done.stderr.count("\n") == 1


def test_one_job_of_a_sweep_is_not_run_again_beside_it(lab):
    lab.server.respond = answer_at_once("red")
    assert lab.eval("solver=rvlm,codeact_chat", "--multirun").returncode == 0
    done = lab.eval("solver=rvlm", "--multirun")
    assert done.returncode == 2 and """'run_id="run/solver=codeact_chat"'""" in done.stderr
    assert lab.eval("solver=rvlm", 'run_id="run/solver=rvlm"').returncode == 0
    assert len(lab.server.requests) == 2 and not lab.saved().exists


@pytest.mark.parametrize("shown", [False, True])
def test_a_category_reaches_the_model_only_on_request(lab, shown):
    lab.questions({"id": "q", "question": "Who?", "answer": "Unknown", "category": "no-such-person"})
    lab.run(*["data.show_category=true"] * shown, respond=answer_at_once("x"))
    assert ("no-such-person" in lab.server.requests[0].text) == shown


def test_the_manuals_own_solver_with_overrides_after_the_flag(lab):
    example = ROOT / "examples" / "own_solver"
    shutil.copytree(example, lab.folder, dirs_exist_ok=True)
    lab.server.respond = lambda request: "red"
    done = lab.eval("solver=first_page", "--config-dir", "configs", "trials=2")
    assert done.returncode == 0 and [row["score"] for row in lab.rows()] == [1, 1]
    assert (example / "first_page.py").read_text() in (ROOT / "docs" / "own-solvers.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        (["eval", "--solver", "rvlm"], "write solver=VALUE"),
        (["eval", "data.path=questions.jsonl"], "add data=local"),
        (["ask", "page.png", "What", "was", "it", "--lm", "custom-openai"], "question in quotes"),
    ],
)
def test_a_newcomers_mistake_names_its_fix(lab, arguments, fix):
    done = lab.command(*arguments)
    assert done.returncode == 2 and fix in done.stderr


def test_the_version(lab):
    assert lab.command("--version").stdout == f"docvqa {version('docvqa')}\n"


def test_a_sweep_over_a_model_that_the_solver_does_not_use_is_refused(lab):
    swept = ("solver=raw_vlm_multi_baseline", "lm.temperature=0.1,0.2")
    done = lab.command("eval", "--multirun", *lab.overrides(*swept))
    assert done.returncode == 2 and "varies lm.temperature" in done.stderr and "It uses vlm" in done.stderr
    assert not lab.server.requests


def test_in_a_sweep_over_solvers_each_varies_only_what_it_uses(lab):
    lab.server.respond = answer_at_once("red")
    swept = ("solver=rvlm,raw_vlm_multi_baseline", "lm.temperature=0.1,0.2")
    assert lab.command("eval", "--multirun", *lab.overrides(*swept)).returncode == 0
    assert sorted(request.model for request in lab.server.requests) == ["eyes", "reasoner", "reasoner"]
