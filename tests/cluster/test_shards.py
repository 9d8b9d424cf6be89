"""What shards need of each other and of their file system, and what a launcher needs installed."""

import errno
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import pytest

from docvqa.core.errors import SetupError
from docvqa.runner.evaluation import run_evaluation
from docvqa.runner.scheduler import RunHooks
from docvqa.storage.locks import Shard, claim
from docvqa.util.secrets import secrets_in_urls
from tests.cluster.sweeps import one_document_each
from tests.runs.scripts import Holding, correct
from tests.support.waiting import wait_until

A_DOLLAR_A_CALL = [
    f"{role}.{price}" for role in ("lm", "vlm") for price in ("input_price=1e4", "output_price=0")
]


def test_running_shards_share_the_cost_ceiling(lab):
    one_document_each(lab, 12)
    first_calls = threading.Barrier(2)

    def respond(request):
        if len(lab.server.requests) <= 2:
            first_calls.wait(120)
        return correct(request)

    lab.server.respond = respond
    common = ["max_concurrency=1", *A_DOLLAR_A_CALL]
    jobs = [lab.job(f"shard={n}/2", "max_cost=4", *common) for n in range(2)]
    with ThreadPoolExecutor() as threads:
        running = [threads.submit(run_evaluation, job, RunHooks()) for job in jobs]
    assert [shard.result().stop.cause for shard in running] == ["cost", "cost"]
    # Both may take the last dollar at the same moment.
    assert (spent := lab.saved().spent().cost) in (4, 5)
    assert lab.run("shard=0/2", "max_cost=4", *common).stop.cause == "cost"
    assert lab.saved().spent().cost == spent
    assert lab.run("shard=0/2", "max_cost=10", *common).stop is None


def test_a_late_shard_counts_a_running_ones_spending_once(lab):
    one_document_each(lab, 4)
    holding = Holding(2)
    lab.server.respond = lambda request: (holding if "Say 2" in request.text else correct)(request)
    common = ["max_concurrency=1", "max_cost=9", *A_DOLLAR_A_CALL]
    with ThreadPoolExecutor() as threads:
        try:
            threads.submit(lab.run, "shard=0/2", *common)
            wait_until(lambda: holding.held)
            late = lab.run("shard=1/2", *common, "max_cost=2.5")
        finally:
            holding.release.set()
    assert "has cost $2.00, and about $1.00" in late.stop.message


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_refused(layers, tmp_path, number):
    if not layers.seccomp:
        pytest.skip("needs seccomp")
    import pyseccomp

    def claim_where_flock_fails():
        only_this_thread = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
        only_this_thread.add_rule(pyseccomp.ERRNO(number), "flock")
        only_this_thread.load()
        with claim(tmp_path, Shard()):
            pass

    with ThreadPoolExecutor(1) as thread, pytest.raises(SetupError, match="has no file locks"):
        thread.submit(claim_where_flock_fails).result()


@pytest.mark.parametrize(
    ("url", "found"),
    [
        ("https://0123456789@host/v1", ["0123456789"]),
        ("https://0123456789:@host/v1", ["0123456789"]),
        ("https://someone-long:word@host/v1", ["word"]),
        ("https://${oc.env:MY_TOKEN}@host/v1", []),
        ("https://example.org/@someone?to=a@b", []),
        ("ssh://git@github.com/a", []),
    ],
)
def test_a_token_may_be_a_urls_user_name(url, found):
    assert secrets_in_urls(url) == found


@pytest.mark.parametrize(("launcher", "extra"), [("slurm", "slurm"), ("ray", "ray")])
def test_a_missing_launcher_is_one_line_with_the_install_command(lab, launcher, extra):
    if find_spec("hydra_plugins"):
        # A regular package hides the namespace package that holds the installed launchers.
        (lab.folder / "hydra_plugins").mkdir()
        (lab.folder / "hydra_plugins" / "__init__.py").touch()
    done = lab.eval(f"launcher={launcher}", "trials=1,2", fresh=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and f"uv sync --extra {extra}" in line
