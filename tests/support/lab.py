"""Whole runs in a temporary folder, against a scripted server: in this process or as the real command."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from PIL import Image, ImageDraw
from reportlab.pdfgen.canvas import Canvas

from docvqa.config.compose import compose_config
from docvqa.config.schema import Job
from docvqa.runner.evaluation import run_evaluation
from docvqa.runner.scheduler import RunHooks
from docvqa.storage import Run
from tests.support import forked

ROOT = Path(__file__).parents[2]
DOCVQA = ("-m", "docvqa")
REASONER, EYES = "reasoner", "eyes"
RED, GREEN, BLUE, YELLOW = (220, 30, 30), (30, 180, 30), (30, 30, 220), (230, 220, 30)
COLOURS = {"red": RED, "green": GREEN, "blue": BLUE, "yellow": YELLOW, "white": (255,) * 3, "black": (0,) * 3}


def code(source):
    return f"```python\n{source}\n```"


def quadrants(size=(400, 300)):
    """Red and green above, blue and yellow below."""
    image, (w, h) = Image.new("RGB", size), (size[0] // 2, size[1] // 2)
    for (x, y), colour in zip([(0, 0), (w, 0), (0, h), (w, h)], [RED, GREEN, BLUE, YELLOW], strict=True):
        ImageDraw.Draw(image).rectangle((x, y, x + w, y + h), fill=colour)
    return image


def colour_of(image):
    """The name of the colour at the centre."""
    pixel = image.convert("RGB").getpixel((image.width // 2, image.height // 2))
    return min(COLOURS, key=lambda name: sum(abs(a - b) for a, b in zip(COLOURS[name], pixel, strict=True)))


def turn_of(request):
    """The turn that a reasoner's request asks for, or None for the last call."""
    if "the tools are closed" in request.text[-400:]:
        return None
    return int(re.findall(r"Turn (\d+) of \d+", request.text)[-1])


def question_of(request):
    return re.findall(r"^Question: (.*)$", request.text, re.M)[-1]


def last_output(request):
    return re.split(r"\n+Turn \d+ of", request.text.rpartition("Output:\n")[2])[0]


def agent(*replies, last="no answer", eyes=lambda request: colour_of(request.images[0])):
    """A `respond` whose reasoner gives one reply a turn, and whose vision model names the colour it sees.

    A reply may be a function of the request. The final one is repeated.
    """

    def respond(request):
        if request.model != REASONER:
            return eyes(request)
        turn = turn_of(request)
        reply = last if turn is None else replies[min(turn, len(replies)) - 1]
        return reply(request) if callable(reply) else reply

    return respond


def submit_output(request):
    return code(f"SUBMIT({last_output(request)!r})")


class Lab:
    """By default the questions are `questions.jsonl`, and the run is `runs/run`."""

    def __init__(self, folder, server):
        self.folder, self.server = folder, server
        self.tmp = folder / "tmp"
        self.tmp.mkdir()
        self._started = []
        quadrants().save(folder / "page.png")
        self.questions({"id": "q", "question": "Which colour is top left?", "answer": "red"})

    def questions(self, *rows):
        lines = [json.dumps({"document": "page.png", **row}) + "\n" for row in rows]
        (self.folder / "questions.jsonl").write_text("".join(lines))

    def numbered_questions(self, count):
        """`q3` asks "Say 3", and its answer is 3."""
        self.questions(*({"id": f"q{n}", "question": f"Say {n}", "answer": str(n)} for n in range(count)))

    def overrides(self, *overrides):
        """The lab's own, less those that `overrides` replace."""
        keys = {override.partition("=")[0] for override in overrides}
        own = {
            "lm.model": f"hosted_vllm/{REASONER}",
            "vlm.model": f"hosted_vllm/{EYES}",
            "lm.api_base": self.server.url,
            "vlm.api_base": self.server.url,
            "output_dir": self.folder / "runs",
            "cache_dir": self.folder / "cache",
            "run_id": "run",
        }
        if "data" not in keys:
            own |= {"data": "local", "data.path": self.folder / "questions.jsonl", "data.scorer": "exact"}
        return [*(f"{key}={value}" for key, value in own.items() if key not in keys), *overrides]

    def job(self, *overrides, config_dir=None):
        return Job.of(*compose_config(self.overrides(*overrides), config_dir))

    def run(self, *overrides, respond=None, config_dir=None):
        """In this process. Returns the `RunReport`."""
        self.server.respond = respond or self.server.respond
        return run_evaluation(self.job(*overrides, config_dir=config_dir), RunHooks())

    def solve(self, respond, *overrides, config_dir=None):
        """Runs the one question `q`, and returns its record."""
        ending = self.run(*overrides, respond=respond, config_dir=config_dir)
        return Run(ending.path).episodes.read(("q", 1))

    def start(self, *arguments, env=None, program=DOCVQA):
        """`docvqa ARGUMENTS` as a process, in the lab's folder."""
        process = subprocess.Popen(
            [sys.executable, *program, *map(str, arguments)],
            cwd=self.folder,
            env=self._environment(env),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._started.append(process)
        return process

    def _environment(self, added):
        added = {name: os.fspath(value) for name, value in (added or {}).items()}
        return {**os.environ, "TMPDIR": str(self.tmp), **added}

    def command(self, *arguments, env=None, program=DOCVQA, fresh=False):
        """Runs `docvqa ARGUMENTS` to its end. `fresh` starts a new Python even where a fork would do."""
        variables = self._environment(env)
        if not fresh and forked.can_run(program, variables):
            return forked.run(program, list(map(str, arguments)), self.folder, variables, timeout=240)
        process = self.start(*arguments, env=env, program=program)
        stdout, stderr = process.communicate(timeout=240)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def eval(self, *overrides, **options):
        return self.command("eval", *self.overrides(*overrides), **options)

    def saved(self, run_id="run"):
        return Run(self.folder / "runs" / run_id)

    def rows(self, run_id="run"):
        return [
            json.loads(line) for line in (self.saved(run_id).path / "results.jsonl").read_text().splitlines()
        ]

    def sent_to(self, model):
        return [request for request in self.server.requests if request.model == model]

    def close(self):
        for process in self._started:
            process.kill()
            process.communicate()


def react(*calls):
    """A reply in dspy's format. A call is (name, arguments)."""
    listed = json.dumps({"tool_calls": [{"name": name, "args": arguments} for name, arguments in calls]})
    return f"[[ ## next_thought ## ]]\nNext.\n\n[[ ## tool_calls ## ]]\n{listed}\n\n[[ ## completed ## ]]"


def answer_at_once(answer):
    """A `respond` for any solver."""

    def respond(request):
        if "[[ ## tool_calls ## ]]" in request.text:
            return react(("submit", {"answer": answer}))
        return code(f"SUBMIT({answer!r})") if "SUBMIT(" in request.text else f"FINAL ANSWER: {answer}"

    return respond


def write_pdf(path, *texts):
    """A page for each text, which is printed above a red square."""
    pdf = Canvas(str(path), pagesize=(300, 400), invariant=True)
    for text in texts:
        pdf.drawString(30, 360, text)
        pdf.setFillColorRGB(0.86, 0.12, 0.12)
        pdf.rect(100, 150, 100, 100, stroke=0, fill=1)
        pdf.showPage()
    pdf.save()


def caveats_of(summary):
    """All but the one that depends on whether this machine can confine code."""
    return [caveat for caveat in summary.caveats if "ran unconfined" not in caveat]


def solver_names():
    """All but those that run an outside program."""
    paths = (path for folder in ("configs", "archive") for path in (ROOT / folder / "solver").glob("*.yaml"))
    return sorted({path.stem for path in paths} - {"command", "codex", "mini_swe_agent"})
