"""The answers of a run with `data.each_file`: a row for each file, and a column for each question."""

from collections import defaultdict
from collections.abc import Sequence

from docvqa.reports.cells import Line, Table, text
from docvqa.reports.submission import predictions_of, vote
from docvqa.storage import Manifest, Result, Run
from docvqa.storage.directory import scorer_of


def asks_each_file(manifest: Manifest) -> bool:
    return bool(manifest.parts.get("data", {}).get("each_file"))


def answers_table(run: Run, results: Sequence[Result]) -> Table:
    """Tabulates each file's voted answers. A cell is empty if no trial answered, and its line says why."""
    winners = vote(predictions_of(results), scorer_of(run))
    problems = {result.item.id: result.outcome.error for result in results}
    cells: defaultdict[str, dict[str, str | None]] = defaultdict(dict)
    flags: defaultdict[str, list[str]] = defaultdict(list)
    for item in map(run.items.__getitem__, run.manifest.wanted):
        own = item.id.removesuffix(f"@{item.doc_id}")
        heading = item.text if own.startswith("q-") or own in ("file", "flags") else own
        cells[item.doc_id][heading] = winners[item.id].answer if item.id in winners else None
        if item.id not in winners:
            flags[item.doc_id].append(f"no answer to {heading}: {problems.get(item.id) or 'not run yet'}")
    lines = [
        Line({"file": text("file", file)} | {key: text(key, one) for key, one in row.items()}, flags[file])
        for file, row in cells.items()
    ]
    return Table("answers", f"Answers of {run.manifest.run_id}", lines)
