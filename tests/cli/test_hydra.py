"""What Hydra offers besides composing: sweepers and tab completion."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.lab import ROOT, agent, code
from tests.support.server import Fail

UV = os.environ.get("UV") or shutil.which("uv")
PRESS_TAB = """
eval "$($PROGRAM -sc install=bash)"
COMP_POINT=${#COMP_LINE}
typed=(${COMP_LINE}x)
COMP_CWORD=$((${#typed[@]} - 1))
hydra_bash_completion
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("program", "line", "offered"),
    [
        ("docvqa eval", "docvqa eval solver=crop_re", "solver=crop_react"),
        ("docvqa eval", "docvqa eval judge=gpt-5_2-openai lm=ollama/small lm.temp", "lm.temperature="),
        ("docvqa eval", "docvqa sub", "submit"),
        ("docvqa eval", "docvqa report sol", ""),
        ("python evals.py", "python evals.py lm=gemma-4-3", "lm=gemma-4-31b-vllm-local"),
    ],
)
def test_tab_completion_in_bash(program, line, offered):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "PROGRAM": program, "COMP_LINE": line}
    done = subprocess.run(["bash", "-c", PRESS_TAB], cwd=ROOT, env=env, capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == (offered, "")


@pytest.mark.parametrize("sweep", [(), ("trials=1,2", "--multirun")])
def test_hydra_adds_no_line_to_a_failure(lab, sweep):
    lab.server.respond = lambda request: Fail(401)
    done = lab.eval(*sweep)
    assert done.returncode == 2 and "HTTP 401" in done.stderr.splitlines()[-1]
    assert "Error executing job" not in done.stderr


@pytest.mark.real
def test_optuna_seeks_the_highest_score(lab):
    lab.server.respond = agent(
        lambda request: code(f"SUBMIT({'red' if request.body['top_k'] == 7 else 'no'!r})")
    )
    search = [
        "hydra/sweeper=optuna",
        "hydra/sweeper/sampler=grid",
        "hydra.sweeper.n_trials=3",
        "lm.top_k=5,7,9",
    ]
    command = [UV, "run", "--no-project", "--python", sys.executable, "--with", "hydra-optuna-sweeper"]
    command += ["python", "-m", "docvqa", "eval", "--multirun", *lab.overrides(*search)]
    done = subprocess.run(command, cwd=lab.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    [results] = lab.folder.glob("runs/.sweeps/*/optimization_results.yaml")
    found = yaml.safe_load(results.read_text())
    assert (found["best_params"], found["best_value"]) == ({"lm.top_k": 7}, 1)
    assert [lab.rows(f"run/lm.top_k={value}")[0]["score"] for value in (5, 7, 9)] == [0, 1, 0]
