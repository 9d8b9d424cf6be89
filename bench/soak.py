"""A run under faults must end as a calm one does: `python -m bench.soak`. Linux only.

The seed fixes which calls fail and which workers are killed. Where a host's kill lands depends on timing.
"""

import argparse
import json
import os
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

from tests.runs.scripts import number_of
from tests.support.lab import REASONER, Lab, code, colour_of, turn_of
from tests.support.server import Drop, Fail, Raw, Say, ScriptedServer
from tests.support.waiting import alive, descendants

FAULTS = [Fail(429, headers={"Retry-After": "1"}), Fail(500), Fail(503), Drop(), Drop(midway=True), Raw()]
BLOCKED, EMPTY = Say(None, finish_reason="content_filter"), Say("")
# As a sensible reasoner would, it looks again if it was told nothing.
LOOK = """import os
x, y = {n} % 2 * 200, {n} // 2 % 2 * 150
seen = ""
while not seen or "blocked" in seen:
    seen = batch_look(pages[0].crop((x, y, x + 200, y + 150)), f"Look {n} {{os.getpid()}}")"""


class Weather:
    """The server's script. Each look names its worker, which is how a killed worker's episode is known."""

    def __init__(self, seed, fault_rate=0.0, kill_rate=0.0):
        self.seed, self.fault_rate, self.kill_rate = seed, fault_rate, kill_rate
        self.host = None
        self.calls, self.faults, self.blocked, self.empty = Counter(), 0, 0, 0
        self.killed, self.finished, self.asked_again, self.processes = set(), set(), set(), set()
        self._lock = threading.Lock()

    def __call__(self, request):
        reasoning = request.model == REASONER
        number, worker = (number_of(request), 0) if reasoning else map(int, request.text.split()[-2:])
        with self._lock:
            self.calls[number] += 1
            self.asked_again |= {number} & self.finished
            random = Random(f"{self.seed}/{number}/{self.calls[number]}")
            if random.random() < self.fault_rate:
                self.faults += 1
                return random.choice(FAULTS)
            # A blocked step ends its episode as an error, so those are rarer.
            if random.random() < self.fault_rate / (10 if reasoning else 2):
                self.blocked += 1
                return BLOCKED
            if not reasoning and random.random() < self.fault_rate / 2:
                self.empty += 1
                return EMPTY
        if reasoning:
            steps = {1: LOOK.format(n=number), 2: f"SUBMIT(f'{number} {{seen}}')"}
            return code(steps.get(turn_of(request), "SUBMIT('lost')"))
        if random.random() < self.kill_rate and worker in [one.pid for one in self.note_processes()]:
            with suppress(ProcessLookupError):
                os.kill(worker, signal.SIGKILL)
                self.killed.add(number)
        return colour_of(request.images[0])

    def note_processes(self):
        found = descendants(self.host.pid)
        with self._lock:
            self.processes |= found
        return found


def sit(lab, weather, run_id, deadline, kill_at=None, number=signal.SIGKILL):
    """One invocation, sent the signal once `kill_at` episodes are saved. Returns its exit status."""
    run = lab.saved(run_id)
    weather.finished = {int(o.question_id[1:]) for o in run.episodes.outcomes() if o.final}
    lab.server.respond = weather
    host = weather.host = lab.start("eval", *lab.overrides(f"run_id={run_id}"))
    threading.Thread(target=host.stderr.read, daemon=True).start()
    while host.poll() is None:
        if time.monotonic() > deadline:
            raise TimeoutError("The soak ran past --seconds.")
        weather.note_processes()
        if kill_at and len(list(run.episodes.path.glob("*.json"))) >= kill_at:
            host.send_signal(number)
            kill_at = None
        time.sleep(0.2)
    return host.returncode


def soak(lab, episodes, host_kills, seed, seconds):
    """Returns figures, and the problems found: each of those must be 0."""
    lab.numbered_questions(episodes)
    start = time.monotonic()
    calm, storm = Weather(seed), Weather(seed, fault_rate=0.1, kill_rate=0.03)
    endings = [sit(lab, calm, "calm", start + seconds)]
    calm_seconds = time.monotonic() - start
    hang_up, *points = [episodes * (n + 1) // (host_kills + 3) for n in range(host_kills + 1)]
    hung_up = sit(lab, storm, "storm", start + seconds, hang_up, signal.SIGHUP)
    kills = [sit(lab, storm, "storm", start + seconds, point) for point in points]
    # Each resume asks the episodes again whose step was blocked.
    resumes = (sit(lab, storm, "storm", start + seconds) for _ in range(6))
    endings.append(next((status for status in resumes if status != 1), 1))
    storm_seconds = time.monotonic() - start - calm_seconds

    patience = time.monotonic() + 10
    while alive(calm.processes | storm.processes) and time.monotonic() < patience:
        time.sleep(0.1)
    expected, got = (
        {int(o.question_id[1:]): o.answer for o in lab.saved(name).episodes.outcomes() if o.final}
        for name in ("calm", "storm")
    )
    colours = ["red", "green", "blue", "yellow"]
    differing = {number for number in got if got[number] != expected.get(number)}
    figures = {
        "final_episodes": len(got),
        "calls": storm.calls.total(),
        "failed_calls": storm.faults,
        "blocked_replies": storm.blocked,
        "empty_replies": storm.empty,
        "workers_killed": len(storm.killed),
        "hosts_killed": kills.count(-signal.SIGKILL),
        "answers_changed": len(differing),
        "calm_seconds": round(calm_seconds, 1),
        "storm_seconds": round(storm_seconds, 1),
    }
    problems = {
        "bad_exits": sum(status != 0 for status in endings),
        "unclean_hang_ups": int(hung_up != 130),
        "kills_missed": host_kills - figures["hosts_killed"],
        "wrong_when_calm": sum(expected.get(n) != f"{n} {colours[n % 4]}" for n in range(episodes)),
        "not_final": episodes - len(got),
        "asked_again": len(storm.asked_again),
        "changed_without_a_kill": len(differing - storm.killed),
        "processes_left": len(alive(calm.processes | storm.processes)),
        "files_left": len([*lab.tmp.iterdir(), *lab.folder.rglob("*.partial")]),
    }
    return figures, problems


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"episodes": 1000, "host-kills": 5, "seed": 0, "seconds": 1200}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    with tempfile.TemporaryDirectory() as folder, ScriptedServer(record=False) as server:
        lab = Lab(Path(folder), server)
        try:
            figures, problems = soak(lab, **vars(parser.parse_args()))
        finally:
            lab.close()
    print(json.dumps({"figures": figures, "problems": problems}, indent=2))
    sys.exit(any(problems.values()))


if __name__ == "__main__":
    main()
