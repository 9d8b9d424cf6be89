"""The real command, stopped from outside or sharing its run."""

import os
import resource
import signal
import subprocess
import sys

import pytest

from tests.runs.scripts import Holding, asked, contents, correct, number_of
from tests.support.lab import agent, code
from tests.support.server import Fail
from tests.support.waiting import alive, descendants, wait_until

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and prlimit")


def held_after_two(lab, *overrides):
    lab.numbered_questions(5)
    holding = lab.server.respond = Holding(2)
    process = lab.start("eval", *lab.overrides("max_concurrency=1", *overrides))
    wait_until(lambda: holding.held)
    return process, holding


@linux
def test_a_second_process_is_refused_and_kill_9_loses_nothing(lab):
    process, holding = held_after_two(lab)
    second = lab.eval()
    assert second.returncode == 2 and "in use by another process" in second.stderr
    children = descendants(process.pid)
    process.kill()
    wait_until(lambda: not alive(children) and not any(lab.tmp.iterdir()))
    holding.release.set()
    assert children and asked(lab) == [0, 1, 2]
    for expected in ([2, 3, 4], []):
        assert lab.run().summary.score == 1 and asked(lab) == expected


@pytest.mark.parametrize(
    ("number", "sweep", "run_id"),
    [
        (signal.SIGTERM, (), "run"),
        (signal.SIGHUP, (), "run"),
        (signal.SIGINT, ("trials=1,2", "--multirun"), "run/trials=1"),
    ],
)
def test_a_signal_ends_a_run_or_a_whole_sweep_with_a_summary(lab, number, sweep, run_id):
    process, holding = held_after_two(lab, *sweep)
    process.send_signal(number)
    stdout, stderr = process.communicate(timeout=60)
    holding.release.set()
    assert process.returncode == 130 and "Traceback" not in stderr
    assert "3 episodes left. To resume: docvqa eval " in stdout
    assert asked(lab) == [0, 1, 2] and len(lab.rows(run_id)) == 2


@linux
@pytest.mark.real
def test_a_closed_terminal_stops_the_run_and_what_was_paid_is_recorded(lab):
    lab.numbered_questions(2)
    holding = Holding(0)
    lab.server.respond = agent(code("print(1)"), holding)
    ours, theirs = os.openpty()
    in_terminal = "import os; os.login_tty(0); from docvqa.cli.main import main; main()"
    command = [sys.executable, "-c", in_terminal, "eval", *lab.overrides()]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, cwd=lab.folder) as process:
        os.close(theirs)
        wait_until(lambda: len(holding.held) == 2)
        os.close(ours)
        assert process.wait(60) == 130
    holding.release.set()
    assert lab.saved().spent().calls == 2


@linux
@pytest.mark.real
def test_under_nohup_a_hang_up_is_ignored(lab):
    earlier = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        process, holding = held_after_two(lab)
    finally:
        signal.signal(signal.SIGHUP, earlier)
    process.send_signal(signal.SIGHUP)
    holding.release.set()
    assert process.wait(60) == 0 and len(lab.rows()) == 5


@linux
def test_a_full_disk_is_a_clear_stop(lab):
    process, holding = held_after_two(lab)
    before = contents(lab.saved().episodes.path)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (200, 200))
    holding.release.set()
    _, stderr = process.communicate(timeout=60)
    assert process.returncode == 2 and "Free some space" in stderr and "Traceback" not in stderr
    assert contents(lab.saved().episodes.path) == before and asked(lab) == [0, 1, 2]
    assert lab.run().summary.score == 1 and asked(lab) == [2, 3, 4]


def test_shards_share_a_run(lab):
    for n in range(4):
        (lab.folder / f"{n}.png").write_bytes((lab.folder / "page.png").read_bytes())
    lab.questions(
        *({"id": n, "question": f"Say {n}", "answer": str(n), "document": f"{n}.png"} for n in range(4))
    )
    holding = lab.server.respond = Holding(0)
    shards = [lab.start("eval", *lab.overrides(f"shard={n}/2")) for n in range(2)]
    wait_until(lambda: len(holding.held) == 4)
    holding.release.set()
    assert [shard.wait(60) for shard in shards] == [0, 0]
    assert asked(lab) == [0, 1, 2, 3] and [row["score"] for row in lab.rows()] == [1] * 4


def test_one_jobs_failure_spares_the_rest_of_a_sweep(lab):
    lab.numbered_questions(1)
    lab.server.respond = lambda r: Fail(404, "no such model") if r.model == "bad" else correct(r)
    done = lab.eval("lm.model=hosted_vllm/bad,hosted_vllm/reasoner", "--multirun")
    bad, good = sorted(lab.saved().path.iterdir())
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "no such model" in (bad / "run.log").read_text()
    assert "no such model" not in (good / "run.log").read_text()
    assert lab.rows(f"run/{good.name}")[0]["score"] == 1
    assert [number_of(request) for request in lab.server.requests] == [0, 0]
