import os

import pytest

from docvqa.text import Auto
from docvqa.util import machine

V2, V1 = "0::/jobs/own", "4:memory:/docker/own\n1:cpu,cpuacct:/docker/own"


@pytest.mark.parametrize(
    ("groups", "files", "cores", "workers"),
    [
        (V2, {"cpu.max": "max 100000", "memory.max": "max"}, 64, 16),
        (V2, {"jobs/cpu.max": "250000 100000", "jobs/own/cpu.max": "max 100000"}, 3, 4),
        (V2, {"jobs/own/memory.max": "2147483648"}, 64, 2),
        (V1, {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1, 2),
        (V1, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64, 16),
        (V1, {"memory/memory.limit_in_bytes": "800000000"}, 64, 1),
    ],
)
def test_workers_follow_a_containers_limits(tmp_path, monkeypatch, groups, files, cores, workers):
    for name, content in {"own": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr(os, "sysconf", lambda name: 2**20)
    assert (machine.core_count(), Auto().pages_at_once) == (cores, workers)
