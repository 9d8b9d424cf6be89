"""Helper processes that outlive a test, since starting them is most of what a small run costs.

They are the real fork servers and PDF workers. The tests of their own starting and ending do not use these.
"""

import atexit
from collections import defaultdict

from docvqa.pages.pdf.pool import PdfPool
from docvqa.sandbox.launcher import Launcher

_start, _close, _open_pool, _close_pool = Launcher.start, Launcher.close, PdfPool.__init__, PdfPool.close
_servers, _workers = defaultdict(list), []


def _take_server(launcher):
    if not (idle := _servers[launcher._config.model_dump_json()]):
        return _start(launcher)
    launcher._server = idle.pop()
    launcher._layers = launcher._server.layers
    return launcher._layers


def _keep_server(launcher):
    if launcher._server and launcher._server.alive:
        _servers[launcher._config.model_dump_json()].append(launcher._server)
        launcher._server = None
    _close(launcher)


def _take_workers(pool, size, *limits):
    _open_pool(pool, size, *limits)
    pool._idle, _workers[:size] = _workers[:size], []


def _keep_workers(pool):
    with pool._lock:
        _workers.extend(pool._idle)
        pool._idle.clear()
    _close_pool(pool)


def keep_warm(monkeypatch):
    monkeypatch.setattr(Launcher, "start", _take_server)
    monkeypatch.setattr(Launcher, "close", _keep_server)
    monkeypatch.setattr(PdfPool, "__init__", _take_workers)
    monkeypatch.setattr(PdfPool, "close", _keep_workers)


@atexit.register
def end_all():
    for idle in (*_servers.values(), _workers):
        while idle:
            idle.pop().close()
