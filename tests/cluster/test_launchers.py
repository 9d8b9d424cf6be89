"""Sweeps through the real launchers: submitit's local executor, and Ray on loopback."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.cluster.sweeps import (
    KEY,
    files_with,
    holder_of,
    one_document_each,
    right_but_for_two,
    shards,
    totals,
)
from tests.runs.scripts import Holding, asked, correct
from tests.support.server import Fail
from tests.support.waiting import started_by, wait_until

pytestmark = [pytest.mark.real, pytest.mark.skipif(sys.platform != "linux", reason="finds jobs in /proc")]

LAUNCHERS = {
    "processes": ["launcher=processes"],
    "ray": ["launcher=ray", "+hydra.launcher.ray.init.num_cpus=2"],
}


@pytest.fixture
def env(lab):
    """Keeps Ray on loopback, whatever the code under test does. Its sockets need a short path."""
    home = lab.folder / "home"
    home.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as short:
        yield {
            "HOME": str(home),
            "RAY_ADDRESS": "",
            "RAY_TMPDIR": short,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }


def held(lab, env, launcher, *overrides):
    """Two shards of two questions: each has finished one, and waits for the other."""
    one_document_each(lab, 4)
    holding = lab.server.respond = Holding(2)
    overrides = [*LAUNCHERS[launcher], shards(2), "max_concurrency=1", *overrides]
    sweep = lab.start("eval", *lab.overrides(*overrides), env=env)
    wait_until(lambda: len(holding.held) == 2 or sweep.poll() is not None)
    assert sweep.poll() is None, sweep.communicate()
    job = holder_of(lab.saved().path / "locks" / "shard-0-of-2.lock", sweep)
    assert asked(lab) == [0, 1, 2, 3]
    return sweep, job, holding, overrides


@pytest.mark.parametrize(("launcher", "total"), [("processes", 4), ("ray", 2)])
def test_shards_give_an_unsharded_runs_totals_and_write_no_key(lab, env, launcher, total):
    one_document_each(lab, 6)
    lab.run("run_id=whole", respond=right_but_for_two)
    lab.server.requests.clear()
    (lab.folder / "mine" / "solver").mkdir(parents=True)
    (lab.folder / "mine" / "solver" / "mine.yaml").write_text("defaults: [rvlm, _self_]\n")
    (lab.folder / ".env").write_text(f"DOTENV_KEY={KEY}-dotenv\n")
    overrides = lab.overrides(
        *LAUNCHERS[launcher],
        shards(total),
        "solver=mine",
        "output_dir=relative",
        "data.path=questions.jsonl",
        f"lm.api_key={KEY}",
        "vlm.api_key=${oc.env:DOTENV_KEY}${oc.env:SHELL_KEY}",
    )
    overrides.remove("run_id=run")
    env["SHELL_KEY"] = f"{KEY}-shell"
    done = lab.command("eval", "--config-dir", "mine", "--multirun", *overrides, env=env)
    assert done.returncode == 0, done.stderr
    assert {request.headers["authorization"] for request in lab.server.requests} == {f"Bearer {KEY}"}
    assert asked(lab) == list(range(6))
    (path,) = (lab.folder / "relative").glob("[!.]*")
    assert totals(lab.saved(path)) == totals(lab.saved("whole")) and lab.saved(path).results()[2].score == 0
    assert len(list(path.glob("run.shard-*.log"))) == total
    assert files_with(KEY, lab.folder, Path(env["RAY_TMPDIR"])) == [] and KEY not in done.stdout + done.stderr
    assert [path.name for path in Path(env["HOME"]).rglob("*ray*")] == ["ray_bootstrap_config.yaml"]


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_one_jobs_failure_spares_the_others(lab, env, launcher):
    lab.numbered_questions(1)
    lab.server.respond = lambda r: Fail(404, f"no such model {KEY}") if r.model == "bad" else correct(r)
    models = "lm.model=hosted_vllm/bad,hosted_vllm/reasoner"
    done = lab.eval(*LAUNCHERS[launcher], models, f"lm.api_key={KEY}", env=env)
    assert done.returncode == 2 and "no such model" in done.stderr and "Traceback" not in done.stderr
    bad, good = sorted(lab.saved().path.iterdir())
    assert "no such model" in (bad / "run.log").read_text()
    assert lab.rows(f"run/{good.name}")[0]["score"] == 1
    assert files_with(KEY, lab.folder, Path(env["RAY_TMPDIR"])) == []


@pytest.mark.parametrize(
    ("launcher", "number", "status"),
    [("processes", signal.SIGTERM, 130), ("processes", signal.SIGKILL, 1), ("ray", signal.SIGTERM, 130)],
)
def test_the_same_command_runs_a_stopped_or_lost_shard_again(lab, env, launcher, number, status):
    sweep, job, holding, overrides = held(lab, env, launcher)
    job.send_signal(number)
    if number == signal.SIGTERM:
        wait_until(
            lambda: "Interrupted by SIGTERM" in (lab.saved().path / "run.shard-0-of-2.log").read_text()
        )
    holding.release.set()
    _, stderr = sweep.communicate(timeout=120)
    assert sweep.returncode == status and "Traceback" not in stderr, stderr
    assert ("To resume" if status == 130 else "A job was lost") in stderr
    assert [result.item.id for result in lab.saved().results()] == ["0", "1", "3"]
    again = lab.eval(*overrides, env=env)
    assert again.returncode == 0, again.stderr
    assert asked(lab) == [2] and [row["score"] for row in lab.rows()] == [1] * 4


@pytest.mark.parametrize(("launcher", "number"), [("processes", signal.SIGUSR2), ("ray", signal.SIGKILL)])
def test_a_launcher_starts_a_preempted_job_again(lab, env, launcher, number):
    sweep, job, holding, _ = held(lab, env, launcher)
    job.send_signal(number)
    wait_until(lambda: len(holding.held) == 3 or sweep.poll() is not None)
    holding.release.set()
    _, stderr = sweep.communicate(timeout=120)
    assert sweep.returncode == 0, stderr
    assert asked(lab) == [2] and [row["score"] for row in lab.rows()] == [1] * 4
    stopped_cleanly = "Interrupted" in (lab.saved().path / "run.shard-0-of-2.log").read_text()
    assert stopped_cleanly == (number != signal.SIGKILL)


def test_a_job_that_gets_sigterm_and_then_the_warning_is_requeued(lab, env):
    sweep, job, holding, _ = held(lab, env, "processes")
    job.send_signal(signal.SIGTERM)
    wait_until(lambda: "Interrupted by SIGTERM" in (lab.saved().path / "run.shard-0-of-2.log").read_text())
    job.send_signal(signal.SIGUSR2)
    wait_until(lambda: len(holding.held) == 3 or sweep.poll() is not None)
    holding.release.set()
    _, stderr = sweep.communicate(timeout=120)
    assert sweep.returncode == 0, stderr
    assert asked(lab) == [2] and [row["score"] for row in lab.rows()] == [1] * 4


def test_the_part_of_ray_that_would_probe_the_cloud_gets_a_home_that_stops_it(lab, env):
    sweep, _, holding, _ = held(lab, env, "ray")
    (prober,) = started_by(sweep.pid, "dashboard.py")
    home = Path(prober.environ()["HOME"])
    holding.release.set()
    sweep.communicate(timeout=120)
    assert home.is_relative_to(lab.folder / "runs") and (home / "ray_bootstrap_config.yaml").is_file()


def test_a_running_ray_cluster_gets_the_commands_folder_and_keys(lab, env):
    lab.numbered_questions(1)
    lab.server.respond = correct
    head = subprocess.Popen(
        [sys.executable, str(Path(__file__).with_name("ray_head.py"))],
        cwd=env["HOME"],
        env={**os.environ, **env},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        address = head.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        paths = ["output_dir=runs", "data.path=questions.jsonl"]
        done = lab.eval("launcher=ray", *paths, f"lm.api_key={KEY}", env={**env, "RAY_ADDRESS": address})
    finally:
        head.communicate(timeout=60)
    assert done.returncode == 0, done.stderr
    assert lab.server.requests[0].headers["authorization"] == f"Bearer {KEY}" and lab.rows()[0]["score"] == 1
    assert files_with(KEY, lab.folder, Path(env["RAY_TMPDIR"])) == []
    assert not (Path(env["HOME"]) / "runs").exists()


def test_the_slurm_config_makes_a_job_array_without_keys(lab):
    """A stand-in `sbatch` keeps the script and refuses it."""
    (lab.folder / "bin").mkdir()
    for name in ("sbatch", "srun"):
        (lab.folder / "bin" / name).write_text(
            '#!/bin/sh\ncp "$1" script.sh\necho "no partition" >&2\nexit 1\n'
        )
        (lab.folder / "bin" / name).chmod(0o755)
    overrides = ["launcher=slurm", shards(4), "hydra.launcher.partition=cpu", f"lm.api_key={KEY}"]
    done = lab.eval(*overrides, env={"PATH": f"{lab.folder / 'bin'}:{os.environ['PATH']}"})
    assert done.returncode == 1 and "no partition" in done.stderr and "Traceback" not in done.stderr
    script = (lab.folder / "script.sh").read_text()
    assert all(line in script for line in ("--array=0-3", "--partition=cpu", "--signal=USR2@120"))
    assert list(lab.folder.rglob("*.pkl")) and files_with(KEY, lab.folder) == []
