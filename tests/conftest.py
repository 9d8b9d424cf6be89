import gc
import os
import signal
import sys

import pytest

from docvqa.sandbox import SandboxConfig
from docvqa.sandbox.launcher import ForkServerProcess
from docvqa.util.secrets import is_secret_name
from tests.support.composing import compose_quickly
from tests.support.forked import first_environment
from tests.support.lab import Lab
from tests.support.server import ScriptedServer
from tests.support.warm import end_all, keep_warm

# A developer's own keys and endpoints must never reach a test, and no SDK may go looking for others.
for name in list(os.environ):
    if (
        is_secret_name(name)
        or name.endswith(("_API_BASE", "_BASE_URL"))
        or name.startswith(("OTEL_", "LANGFUSE_"))
    ):
        del os.environ[name]
os.environ.update(AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true", HF_HUB_DISABLE_TELEMETRY="1")
# So that the tests also pass where code cannot be confined. Those of confinement name what they need.
os.environ["DOCVQA_SANDBOX_ISOLATION"] = "auto"
# A background job ignores Ctrl-C, and nohup a hang-up. The commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
# uv installs no bytecode, so without writing it every process would compile its imports again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# Its idle threads spin in every process that imports numpy.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
first_environment()
# The collector would otherwise search all imported modules and collected tests again and again.
gc.set_threshold(20_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def shortcuts(request):
    """Tests share helper processes and composed configs. One that counts processes must find none."""
    with pytest.MonkeyPatch.context() as patch:
        compose_quickly(patch)
        if request.node.get_closest_marker("own_processes"):
            end_all()
        else:
            keep_warm(patch)
        yield patch


@pytest.fixture
def lab(tmp_path):
    with ScriptedServer() as server:
        made = Lab(tmp_path, server)
        yield made
        made.close()


@pytest.fixture(scope="session")
def layers():
    """The confinement that this machine offers."""
    server = ForkServerProcess(SandboxConfig(isolation="auto"))
    server.close()
    return server.layers


@pytest.fixture
def confined(layers):
    if not (layers.landlock and layers.seccomp):
        pytest.skip("this machine lacks Landlock or seccomp")
