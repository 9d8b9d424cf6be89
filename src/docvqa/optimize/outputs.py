"""What a search ends with: a `prompt_dir`, a diff, and a comparison on the held-out documents."""

import difflib
import shutil
from dataclasses import dataclass
from pathlib import Path

from docvqa.optimize.candidates import Candidate, Candidates
from docvqa.optimize.folder import SearchStopped
from docvqa.optimize.plan import ORIGINAL
from docvqa.prompts import SUFFIX
from docvqa.reports.cells import Table, points
from docvqa.reports.formats import FORMATS
from docvqa.reports.intervals import Difference
from docvqa.reports.tables.comparison import compare_runs
from docvqa.reports.tables.groups import RunGroup
from docvqa.storage import Run
from docvqa.util.files import atomic_folder, make_folder, write_atomic
from docvqa.util.strings import pluralise


@dataclass(frozen=True)
class Tuned:
    """The tuned prompts and their comparison, in whose `tables` A is the tuned and B the original."""

    prompt_dir: Path
    diff: str
    tables: list[Table]
    verdict: str


async def conclude(candidates: Candidates, best: Candidate) -> Tuned:
    """Writes the best prompts, and compares them with the original on the held-out documents."""
    folder, name = candidates.folder, f"tuned-{candidates.name(best)}"
    prompt_dir = folder.path / name / "prompts"
    _write_prompts(prompt_dir, candidates, best)
    diff = "".join(_diff(key, candidates.sections[key].text, text) for key, text in best.items())
    write_atomic(folder.path / name / "prompts.diff", diff)

    folder.hooks.say(f"Comparing {prompt_dir} with the original on the held-out documents.")
    runs = []
    for run_name, settings in ((name, {"prompt_dir": prompt_dir}), (ORIGINAL, {})):
        place, samples = f"{run_name}/held_out", folder.plan.held_out
        report = await folder.evaluate(place, samples, None, **settings)
        if report.unfinished:
            report = await folder.evaluate(place, samples, None, **settings)
        runs.append(Run(report.path))
    tuned, original = map(RunGroup.of, runs)
    comparison = folder.path / name / "comparison.md"
    if unsettled := tuned.standing.unsettled | original.standing.unsettled:
        comparison.unlink(missing_ok=True)
        errors = (
            result.outcome.error for result in (*tuned.results, *original.results) if not result.outcome.final
        )
        cause = next(filter(None, errors), "The judge gave no verdict.")
        raise SearchStopped(
            f"There is no verdict yet, since {len(unsettled)} of the {len(folder.plan.held_out)} held-out "
            f"questions could not be scored: {cause}"
        )
    verdict = _verdict(tuned.standing.minus(original.standing, tuned.headline))
    tables = compare_runs(runs[:1], runs[1:]).tables
    text = f"A is the tuned prompts and B the original. {verdict}\n\n{FORMATS['markdown'](tables)}"
    write_atomic(comparison, text)
    return Tuned(prompt_dir, diff, tables, verdict)


def _write_prompts(prompt_dir: Path, candidates: Candidates, best: Candidate) -> None:
    """Writes the tuned templates beside copies of the user's own, since a run takes one folder.

    A folder that exists is left as it is.
    """
    own = candidates.folder.plan.job.config.prompt_dir
    # Listed first, since the new folder may be inside that one.
    files = {path.relative_to(own): path for path in own.rglob(f"*{SUFFIX}") if path.is_file()} if own else {}
    with atomic_folder(prompt_dir) as new:
        for place, path in files.items():
            make_folder((new / place).parent)
            shutil.copyfile(path, new / place)
        for name, template in candidates.templates(best).items():
            write_atomic(new / f"{name}{SUFFIX}", template)


def _diff(name: str, before: str, after: str) -> str:
    old, new = (f"{text}\n".splitlines(keepends=True) for text in (before, after))
    return "".join(difflib.unified_diff(old, new, f"original/{name}", f"tuned/{name}"))


def _verdict(gap: Difference) -> str:
    where = f"On {pluralise(gap.questions, 'held-out question')} from {pluralise(gap.clusters, 'document')}"
    change = f"{points(abs(gap.value))} points {'lower' if gap.value < 0 else 'higher'}"
    said = f"{where}, the tuned prompts score {change if gap.value else 'the same'}"
    if gap.low is not None and gap.high is not None:
        said += f" (95% interval of the gain: {points(gap.low)} to {points(gap.high)})"
    if not gap.clear:
        return f"{said}. That is within noise: these data do not show that tuning helped."
    return (
        f"{said}. {'That is more than noise.' if gap.value > 0 else 'They are worse, so keep the original.'}"
    )
