"""One complete submission from runs and files, or a refusal that lists what is missing."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path

from docvqa.benchmarks.submissions import Prediction
from docvqa.core.errors import SetupError
from docvqa.core.questions import Grading, Item
from docvqa.reports.independence import cached_uses, share_replies
from docvqa.reports.overwriting import check_output
from docvqa.reports.submission import (
    check_same_ids,
    fullest_item,
    is_submission,
    listed,
    predictions_of,
    read_predictions,
    vote,
    write_submission,
)
from docvqa.scoring import scorer
from docvqa.storage import Result, Run
from docvqa.storage.directory import scorer_of
from docvqa.storage.find import find_runs
from docvqa.util.strings import join_truncated

DEFAULT_BENCHMARK = "docvqa-2026"


@dataclass(frozen=True)
class SubmitOptions:
    """`fill` is the answer for questions without a vote. None refuses them."""

    sources: Sequence[str]
    benchmark: str | None = None
    fill: str | None = None
    abstain_weight: float = 1


@dataclass(frozen=True)
class Submitted:
    """`votes` counts the questions by how many votes each had."""

    rows: int
    votes: Counter[int]
    filled: list[str]


def vote_and_write(options: SubmitOptions, output: Path) -> Submitted:
    paths = [Path(source) for source in options.sources if Path(source).is_file()]
    others = [source for source in options.sources if not Path(source).is_file()]
    runs = find_runs(others) if others else []
    _check_distinct(paths, runs, output)
    grading = _grading(runs, options.benchmark)
    if grading.submission is None:
        raise SetupError(
            "This benchmark has no submission format. Its answers are in each run's results.jsonl."
        )

    check_output(output, runs, partial(is_submission, format_name=grading.submission))

    files = {path: read_predictions(path, grading.submission) for path in paths}
    if options.fill is None:
        check_same_ids(files)
    results = {run.path: run.results() for run in runs}
    _check_independent(results)
    predictions = [prediction for own in results.values() for prediction in predictions_of(own)]
    predictions += [prediction for cast in files.values() for prediction in cast]
    by_id: defaultdict[str, list[Prediction]] = defaultdict(list)
    for prediction in predictions:
        by_id[prediction.item.id].append(prediction)
    wanted = runs[0].manifest.split_ids if runs else sorted(by_id)
    if strangers := sorted(by_id.keys() - set(wanted)):
        raise SetupError(
            f"{listed(strangers)} are not in the split of {runs[0].path}. Leave out their source."
        )
    if not wanted:
        raise SetupError("There are no answers in these files.")

    graded_so = [run for run in runs if run.manifest.grading.scorer == grading.scorer]
    rule = scorer_of(*graded_so) if runs else scorer(grading.scorer)
    winners = vote(predictions, rule, options.abstain_weight)
    gaps = [question_id for question_id in wanted if question_id not in winners]
    if gaps and options.fill is None:
        raise SetupError(
            f"There is no answer for {listed(gaps)}. Run them, or add --fill ANSWER, such as --fill Unknown."
        )
    known = {key: item for run in runs for key, item in run.items.items()}
    for key in gaps:
        item = known.get(key) or (
            fullest_item(by_id[key]) if by_id[key] else Item(id=key, doc_id="", text="")
        )
        winners[key] = Prediction(item, options.fill or "", options.fill or "")
    write_submission(output, grading.submission, [winners[key] for key in wanted])
    votes = Counter(sum(bool(prediction.answer) for prediction in by_id[key]) for key in wanted)
    return Submitted(len(wanted), votes, gaps)


def _check_distinct(paths: Sequence[Path], runs: Sequence[Run], output: Path) -> None:
    given = Counter(path.resolve() for path in paths)
    given.update((run.path / "submission.json").resolve() for run in runs)
    if twice := [str(path) for path, times in given.items() if times > 1]:
        raise SetupError(f"These would vote twice: {join_truncated(twice)}. Give each run or file once.")
    if output.resolve() in {path.resolve() for path in paths}:
        raise SetupError(f"{output} is one of the inputs. Write the submission to another file.")


def _check_independent(results: Mapping[Path, Sequence[Result]]) -> None:
    uses = {path: cached_uses(own) for path, own in results.items()}
    for first, second in combinations(uses, 2):
        if share_replies(uses[first], uses[second]):
            raise SetupError(
                f"{first} and {second} share cached replies, so their votes are not independent. "
                "Give one of them, and raise its trials for more votes."
            )


def _grading(runs: Sequence[Run], benchmark: str | None) -> Grading:
    splits = {(run.manifest.benchmark, run.manifest.split) for run in runs}
    if len(splits) > 1:
        raise SetupError(
            f"The runs are of different data: {join_truncated(sorted(map('/'.join, splits)))}. Give one."
        )
    if runs and benchmark not in (None, runs[0].manifest.benchmark):
        raise SetupError(f"{runs[0].path} is a run of {runs[0].manifest.benchmark}. Leave out --benchmark.")
    if runs:
        return min((run.manifest.grading for run in runs), key=lambda grading: grading.scorer)
    from docvqa.config.compose import compose_config
    from docvqa.config.instantiate import build

    composed, _ = compose_config([f"data={benchmark or DEFAULT_BENCHMARK}"])
    grading: Grading = build(composed["data"], "data").grading
    return grading
