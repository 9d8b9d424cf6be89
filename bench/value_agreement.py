"""Measures how often `value` and ANLS agree with people's labels on FinanceBench's numeric questions.

Run `python bench/value_agreement.py FOLDER` on the `results` folder of FinanceBench's repository.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from docvqa.answers.values import values_in
from docvqa.core.questions import Gold, Item
from docvqa.scoring import scorer


def last_value(answer: str) -> str:
    """Stands in for a short answer, since the systems were asked for none and wrote paragraphs."""
    values = [one.written for one in values_in(answer) if one.key and any(map(str.isdigit, one.written))]
    return values[-1].rstrip(".,") if values else answer


def main(folder: Path) -> None:
    lines = [line for path in sorted(folder.glob("*.jsonl")) for line in path.read_text("utf-8").splitlines()]
    rows = [row for row in map(json.loads, lines) if isinstance(row["gold_answer"], int | float)]
    print(len(rows), "answers:", dict(Counter(row["label"] for row in rows)))
    for form, shorten in (("whole answer", str), ("last value", last_value)):
        for name in ("value", "anls"):
            counts: Counter[tuple[bool, bool]] = Counter()
            for row in rows:
                gold = Gold(answers=(str(row["gold_answer"]),))
                item = Item(id=row["financebench_id"], doc_id="", text=row["question"], gold=gold)
                passes = scorer(name).score(shorten(str(row["model_answer"])), item) > 0
                counts[passes, row["label"] == "Correct Answer"] += 1
            agreement = (counts[True, True] + counts[False, False]) / len(rows)
            print(
                f"{form}, {name}: {agreement:.1%} agree, {counts[True, False]} false passes, "
                f"{counts[False, True]} false failures"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
