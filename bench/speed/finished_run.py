"""Fills a begun run with copies of a real record: `python -m bench.speed.finished_run RUN OVERRIDES...`."""

import json
import sys
from pathlib import Path

from docvqa.config.compose import compose_config
from docvqa.config.schema import Job
from docvqa.storage import Run


def fill(run, config):
    record = json.loads(next(run.episodes.path.glob("*.json")).read_bytes())
    for number, sample in enumerate(config.data.load(config.cache_dir).samples):
        record |= {"question_id": sample.item.id, "document": sample.document.snapshot().digest}
        for trial in range(1, config.trials + 1):
            # Half are right, and each wrong answer is another, which is the most work for a scorer.
            answer = sample.item.gold.answers[0] if trial % 2 else f"about {number}.{trial} tonnes"
            record |= {"trial": trial, "answer": answer}
            run.episodes.file((sample.item.id, trial)).write_text(json.dumps(record))


if __name__ == "__main__":
    fill(Run(Path(sys.argv[1])), Job.of(*compose_config(sys.argv[2:])).config)
