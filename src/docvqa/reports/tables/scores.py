"""The main table of a benchmark: how well each configuration does, and at what price."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from docvqa.core.models import Usage, total_of
from docvqa.reports.cells import ABSENT, Cell, Table, Value, dollars, interval, number, points, share, text
from docvqa.reports.summary import usage_by_role
from docvqa.reports.tables.groups import RunGroup
from docvqa.reports.tables.rows import ReportRow, setting
from docvqa.reports.trials import average, question_key, std_over_trials, trial_scores_of
from docvqa.scoring import metric
from docvqa.storage.trouble import Trouble

FEW_CLUSTERS = 10
_COUNTS = ("calls", "input_tokens", "output_tokens")


@dataclass(frozen=True)
class Price:
    """What one answer takes, which is an episode, or a vote if the runs stopped early.

    `whole` is whether every model had a price.
    """

    total: Usage
    tokens: float
    cost: float | None
    seconds: float
    whole: bool


def price(group: RunGroup) -> Price | None:
    if group.manifest.is_imported or not (answers := len(group.counted)):
        return None
    used = [usage for result in group.results for usage in result.outcome.usage.values()]
    total = total_of(used)
    return Price(
        total,
        tokens=total.tokens / answers,
        cost=None if total.cost is None else total.cost / answers,
        seconds=sum(result.outcome.uncached_seconds for result in group.results) / answers,
        whole=all_priced(used),
    )


def all_priced(used: Iterable[Usage]) -> bool:
    return all(usage.cost is not None for usage in used if usage.tokens)


def scores_table(rows: Sequence[ReportRow], ks: Sequence[int] = (), abstain_weight: float = 1) -> Table:
    """Tabulates each row's scores and price. Without `ks`, k is the most that all repeated rows allow."""
    groups = [row.group for row in rows]
    ks = ks or sorted(group.largest_k for group in groups if group.largest_k > 1)[:1]
    cached = any(group.cached_calls for group in groups)
    lines = [
        row.line(
            _size(row.group)
            | _headline(row.group)
            | _at_k(row.group, ks, abstain_weight)
            | _other_scores(row.group, judged=any(group.manifest.grading.judge for group in groups))
            | _trouble(row.group)
            | _price(row.group)
            | (_paid(row.group) if cached else {})
        )
        for row in rows
    ]
    # A heading that only some lines have still belongs among the scores.
    prices = ("cost", "paid") if cached else ("cost",)
    last = ("failed", "errors", "tokens", *prices, "seconds")
    order = [h for h in dict.fromkeys(h for line in lines for h in line.cells) if h not in last] + [*last]
    lines = [replace(line, cells={h: line.cells.get(h, Cell(ABSENT)) for h in order}) for line in lines]
    benchmark = groups[0].benchmark
    return Table("scores", f"Scores on {benchmark}", lines, _notes(groups, abstain_weight), benchmark)


def _size(group: RunGroup) -> dict[str, Cell]:
    trials = Counter(question_key(result.item) for result in group.results).values()
    fewest, most = min(trials, default=0), max(trials, default=0)
    source: dict[str, Value] = {
        "episodes": len(group.results),
        "runs": " ".join(str(run.path) for run in group.runs),
        "fingerprint": group.manifest.fingerprint,
        "scorer": group.manifest.grading.scorer,
        "metric": group.manifest.grading.metric,
    }
    return {
        "questions": number("questions", len(group.questions)),
        "trials": Cell(
            str(most) if fewest == most else f"{fewest}–{most}",
            {"trials": most, "fewest_trials": fewest, **source},
        ),
    }


def _trouble(group: RunGroup) -> dict[str, Cell]:
    counts = Trouble.total(result.outcome.trouble for result in group.results).model_dump()
    failed = Cell(f"{group.failed:,}", {"failed": group.failed, **counts})
    return {"failed": failed, "errors": number("errors", group.errors)}


def _headline(group: RunGroup) -> dict[str, Cell]:
    if group.score is None:
        empty = Cell("unscored" if group.results else ABSENT, {"avg@1": None, "std": None})
        return {"avg@1": empty, "95% interval": interval(None)}
    value, bounds = group.score.value, {"95% interval": interval(group.score)}
    if group.manifest.early_stop:
        key = f"SC@{group.manifest.trials}"
        return {"avg@1": Cell(ABSENT, {"avg@1": None, "std": None}), **bounds, key: share(key, value)}
    std = std_over_trials(group.scored_trials, group.headline)
    words = points(value) if std is None else f"{points(value)} ± {points(std)}"
    return {"avg@1": Cell(words, {"avg@1": value, "std": std}), **bounds}


def _at_k(group: RunGroup, ks: Sequence[int], abstain_weight: float) -> dict[str, Cell]:
    if group.manifest.early_stop:
        return {}
    values = {f"pass@{k}": group.pass_at(k) for k in ks}
    values |= {f"SC@{k}": group.sc_at(k, abstain_weight) for k in ks}
    return {key: share(key, value) for key, value in values.items()}


def _other_scores(group: RunGroup, judged: bool) -> dict[str, Cell]:
    if not group.scored_trials:
        return {}
    cells = {
        name: share(name, average(group.scored_trials, metric(name)))
        for name in group.manifest.grading.extras
    }
    if judged:
        by_rule = trial_scores_of(replace(result, score=result.rule_score) for result in group.counted)
        cells["rule only"] = share("rule_score", average(by_rule, group.headline))
    return cells


def _price(group: RunGroup) -> dict[str, Cell]:
    if (each := price(group)) is None:
        return {}
    tokens = {"total_input_tokens": each.total.input_tokens, "total_output_tokens": each.total.output_tokens}
    costs = {"cost": each.cost, "total_cost": each.total.cost, "all_priced": each.whole}
    return {
        "tokens": Cell(f"{each.tokens:,.0f}", {"tokens": each.tokens, **tokens}),
        "cost": Cell(dollars(each.cost, each.whole), costs),
        "seconds": number("seconds", each.seconds, ",.1f"),
    }


def _paid(group: RunGroup) -> dict[str, Cell]:
    if (each := price(group)) is None or each.cost is None:
        return {}
    total = sum(result.outcome.paid.cost or 0 for result in group.results)
    paid = total / len(group.counted)
    return {"paid": Cell(dollars(paid, each.whole), {"paid": paid, "total_paid": total})}


def usage_table(rows: Sequence[ReportRow]) -> Table:
    lines = []
    for row in rows:
        by_role = usage_by_role(row.group.results)
        for role, used in by_role.items():
            each = {name: getattr(used, name) / len(row.group.counted) for name in _COUNTS}
            cost = None if used.cost is None else used.cost / len(row.group.counted)
            cells = {
                "role": text("role", role),
                "model": text("model", setting(row.group.manifest.parts, f"{role}.model")),
            }
            cells |= {name.replace("_", " "): number(name, value, ",.1f") for name, value in each.items()}
            cells["cost"] = Cell(dollars(cost), {"cost": cost})
            lines.append(row.line(cells))
    benchmark = rows[0].group.benchmark
    return Table("usage", f"Usage by model on {benchmark}", lines, ["Per answer."], benchmark)


def _notes(groups: Sequence[RunGroup], abstain_weight: float) -> list[str]:
    stopped = any(group.manifest.early_stop for group in groups)
    unit = "episode, or per vote if stopped early" if stopped else "episode"
    notes = [
        "Scores are percentages, ± is the standard deviation over trials, and intervals are clustered by "
        f"document. Tokens, cost and seconds are per {unit}."
    ]
    if any(group.cached_calls for group in groups):
        notes.append("They count a cached reply as if it had been asked for again, and 'paid' does not.")
    if metrics := sorted({group.manifest.grading.metric for group in groups} - {"mean"}):
        notes.append(f"The metric is {', '.join(metrics)}.")
    if len({group.questions for group in groups}) > 1:
        notes.append("The rows cover different questions, so their scores are not comparable as they stand.")
    fewest = min((group.score.clusters for group in groups if group.score), default=FEW_CLUSTERS)
    if fewest == 1:
        notes.append("Questions on a single document give no interval.")
    elif fewest < FEW_CLUSTERS:
        notes.append(f"An interval from only {fewest} documents is rough.")
    if judges := sorted({judge.model for group in groups if (judge := group.manifest.grading.judge)}):
        notes.append(f"Judged by {', '.join(judges)}; 'rule only' is the score without the judge.")
    if abstain_weight != 1:
        exception = ", or 1 if stopped early" if stopped else ""
        notes.append(f"An abstention's vote weighs {abstain_weight:g}{exception}.")
    return notes
