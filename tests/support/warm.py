"""Helper processes that outlive a test, since starting them is most of what a small run costs.

They are the real fork servers and PDF workers. A test marked `own_processes` does not use these.
"""

import atexit
import os
from collections import defaultdict

from docvqa.pages.pdf.pool import PdfPool
from docvqa.sandbox import launcher
from docvqa.sandbox.launcher import ForkServerProcess

_start_worker, _close_pool = PdfPool.start_worker, PdfPool.close
_servers, _workers = defaultdict(list), []


class KeptServer(ForkServerProcess):
    """A fork server that a fork of its owner can use too."""

    def __init__(self, config):
        self.owner = os.getpid()
        super().__init__(config)

    @property
    def alive(self):
        # Only its parent can ask whether a process has ended.
        return self.owner != os.getpid() or super().alive


class LentServer:
    """An idle fork server of that config, or else a new one. Closing gives it back."""

    def __init__(self, config):
        self.idle = _servers[config.model_dump_json()]
        self.server = self.idle.pop() if self.idle else KeptServer(config)
        self.lent = True

    def __getattr__(self, name):
        return getattr(self.server, name)

    def close(self):
        if self.lent and self.server.alive:
            self.idle.append(self.server)
        elif self.lent:
            self.server.close()
        self.lent = False


def _lend_worker(pool):
    return _workers.pop() if _workers else _start_worker(pool)


def _keep_workers(pool):
    _workers.extend(pool.take_idle_workers())
    _close_pool(pool)


def keep_warm(monkeypatch):
    monkeypatch.setattr(launcher, "ForkServerProcess", LentServer)
    monkeypatch.setattr(PdfPool, "start_worker", _lend_worker)
    monkeypatch.setattr(PdfPool, "close", _keep_workers)


@atexit.register
def end_all():
    while _workers:
        _workers.pop().close()
    for idle in _servers.values():
        while idle:
            if (server := idle.pop()).owner == os.getpid():
                server.close()
