"""One measured run of docvqa, the floor or Inspect, each with a fresh server and an empty folder."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from bench.speed.measure import CACHE, ROOT, measure, module, serving

DOCVQA = str(Path(sys.executable).with_name("docvqa"))


def workload(name):
    if name in ("pdf", "scan"):
        from bench.speed import pdf_workloads

        (CACHE / name).mkdir(parents=True, exist_ok=True)
        paths = pdf_workloads.files()[name == "scan"]
        return pdf_workloads.write_questions(paths, CACHE / name, 80 if name == "pdf" else 16)
    if not (CACHE / name).exists():
        print(f"Writing the workload {name}, once.", file=sys.stderr)
        subprocess.run(module("bench.speed.workloads", name, CACHE / name), cwd=ROOT, check=True)
    return next((CACHE / name).rglob("*.parquet"))


def inspect_python():
    wanted, folder = Path(__file__).with_name("inspect-requirements.txt"), CACHE / "inspect"
    installed, python, uv = folder / wanted.name, folder / "bin" / "python", os.environ.get("UV", "uv")
    if not installed.exists() or installed.read_text() != wanted.read_text():
        print("Installing Inspect, once.", file=sys.stderr)
        subprocess.run(
            [uv, "venv", "-q", "--clear", "--no-project", "-p", sys.executable, folder], check=True
        )
        install = [uv, "pip", "install", "-q", "--compile-bytecode", "-p", python, "-r", wanted]
        subprocess.run(install, check=True)
        shutil.copy(wanted, installed)
    return python


@contextmanager
def scratch():
    """On the disk of the checkout, as a run's files would be: /tmp may be memory."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        yield Path(folder)


def overrides(name, url, folder):
    path = workload(name)
    return [
        *("lm.model=hosted_vllm/reasoner", f"lm.api_base={url}"),
        *("vlm.model=hosted_vllm/eyes", f"vlm.api_base={url}"),
        *(["data=local", f"data.path='{path}'"] if path.suffix == ".jsonl" else [f"data.dataset='{path}'"]),
        f"cache_dir='{folder}/cache'",
        *(f"output_dir='{folder}'", "run_id=run"),
    ]


def docvqa_in(folder, name, latency, *more, env=None):
    with serving(latency) as (url, tally):
        cost = measure([DOCVQA, "eval", *overrides(name, url, folder), *more], env)
    cost.tally = tally
    return cost


def docvqa(name, latency, *more):
    with scratch() as folder:
        cost = docvqa_in(folder, name, latency, *more)
        if json.loads((folder / "run" / "summary.json").read_text())["score"] != 1:
            sys.exit(f"docvqa did not give the scripted answers on {name}.")
    return cost


def floor(name, latency, decoder):
    with serving(latency) as (url, tally):
        cost = measure(module("bench.speed.floor", workload(name), url, decoder))
    cost.tally = tally
    return cost


def inspect(name, latency):
    with scratch() as folder, serving(latency) as (url, tally):
        # Inspect's own settings could switch on hooks that report elsewhere.
        env = {key: value for key, value in os.environ.items() if not key.startswith("INSPECT_")}
        env |= {"XDG_DATA_HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
        command = module("bench.speed.with_inspect", workload(name), url, folder, python=inspect_python())
        cost = measure(command, env)
    cost.tally = tally
    return cost
