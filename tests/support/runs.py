"""Run directories written from plain data, with no model, through the classes that real runs use."""

from datetime import UTC, datetime

from docvqa.core.events import Look
from docvqa.core.fingerprint import fingerprint
from docvqa.core.geometry import Box
from docvqa.core.models import Usage
from docvqa.core.questions import Gold, Grading, Item
from docvqa.core.views import View
from docvqa.storage import Manifest, Record, Run

WHEN = datetime(2026, 1, 1, tzinfo=UTC)
PAGE_SIZE = (4000, 3000)
ERROR = {"status": "error", "error": "The endpoint is down."}
FAILED = {"status": "failed", "error": "The context overflowed."}
USAGE = {"lm": Usage(calls=2, input_tokens=900, output_tokens=100, cost=0.01)}


def item(id, gold="yes", **fields):
    """On a document of its own, unless `doc_id` is given. `gold=None` leaves it unscored."""
    own = {"doc_id": f"doc-{id}", "text": f"Question {id}?"}
    return Item(id=id, gold=Gold(answers=(gold,)) if isinstance(gold, str) else gold, **own | fields)


def look(box=None, page=0, page_size=PAGE_SIZE, **fields):
    """At a box in page pixels, or at the whole page."""
    view = View(page, page_size).crop(Box(*box)) if box else View(page, page_size)
    own = {"purpose": "look", "role": "vlm", "picture": view}
    return Look(page=page, box=view.box, **own | fields)


def record(question_id, trial, episode):
    """`episode` is an answer, or a dict of `Record` fields, such as ERROR."""
    fields = {"answer": episode} if isinstance(episode, str) else episode
    looks = sum(isinstance(event, Look) for event in fields.get("events", ()))
    own = {"status": "answered", "turns": 2, "looks": looks, "page_count": 1, "usage": USAGE, "seconds": 3.0}
    return Record(question_id=question_id, trial=trial, **{"started": WHEN} | own | fields)


def write_run(path, episodes, items=(), **manifest):
    """`episodes` maps a question's id to its trials, each as for `record`, or None for one not yet run.

    A question that is not among `items` has the gold answer "yes". `manifest` replaces `Manifest` fields;
    the setup follows the labels and the fingerprint follows the setup, unless they are given.
    """
    known = {key: item(key) for key in episodes} | {each.id: each for each in items}
    labels = manifest.pop("labels", {"solver": "rvlm"})
    setup = manifest.pop("setup", {"diagnostic": "none"} | {key: {"name": v} for key, v in labels.items()})
    own = {
        "run_id": path.name,
        "created": WHEN,
        "fingerprint": fingerprint(setup),
        "benchmark": "local",
        "split": "val",
        "grading": Grading(scorer="exact"),
        "trials": max(map(len, episodes.values()), default=1),
        "wanted": tuple(known),
        "split_ids": tuple(known),
    }
    run = Run(path)
    run.episodes.path.mkdir(parents=True)
    lines = "".join(each.model_dump_json() + "\n" for each in known.values())
    (path / "questions.jsonl").write_text(lines, encoding="utf-8")
    described = Manifest(labels=labels, setup=setup, **own | manifest)
    (path / "manifest.json").write_text(described.model_dump_json(), encoding="utf-8")
    for question_id, trials in episodes.items():
        for trial, episode in enumerate(trials, 1):
            if episode is not None:
                text = record(question_id, trial, episode).as_json()
                run.episodes.file((question_id, trial)).write_text(text, encoding="utf-8")
    return run
