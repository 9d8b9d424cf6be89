"""Figures for a paper. The same runs give the same bytes, and a row's flags are printed under each."""

import io
import math
import textwrap
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from docvqa.reports.cells import MARK, plain, points
from docvqa.reports.intervals import Estimate
from docvqa.reports.overwriting import check_output
from docvqa.reports.tables.labels import label_points
from docvqa.reports.tables.rows import ReportRow, by_benchmark
from docvqa.reports.tables.scores import price
from docvqa.util.files import safe_name, write_atomic

# Okabe and Ito's colours, which stay apart under colour blindness.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^vPX<>h*p"
_WIDTH = 6.5
_MOST_KS = 16
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.markersize": 5,
    "lines.linewidth": 1.3,
    "text.parse_math": False,
    "text.usetex": False,
    "svg.hashsalt": "docvqa",
    "pdf.fonttype": 42,
}
_UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


class _Series(NamedTuple):
    row: ReportRow
    score: Estimate
    style: dict[str, Any]

    @property
    def label(self) -> str:
        return textwrap.fill(plain(self.row.name), 40) + (f" {MARK}" if self.row.flags else "")

    @property
    def reach(self) -> list[list[float]] | None:
        value, low, high = self.score.value, self.score.low, self.score.high
        return None if low is None or high is None else [[100 * (value - low)], [100 * (high - value)]]


def write_plots(
    rows: Sequence[ReportRow], folder: Path, suffix: str, abstain_weight: float = 1
) -> list[Path]:
    """Writes, for each scored benchmark, the figures that its runs have the data for."""
    files = {}
    with matplotlib.rc_context(_STYLE):
        for benchmark, own in by_benchmark(rows).items():
            for kind, figure in _figures(own, abstain_weight):
                file = io.BytesIO()
                figure.savefig(
                    file, format=suffix, dpi=200, bbox_inches="tight", metadata=_UNDATED.get(suffix)
                )
                files[folder / f"{kind}-{safe_name(benchmark.replace('/', '.'))}.{suffix}"] = file.getvalue()
    runs = [run for row in rows for run in row.group.runs]
    for path in files:
        check_output(path, runs, lambda content: b"Matplotlib" in content)
    for path, content in files.items():
        write_atomic(path, content)
    return list(files)


def _figures(rows: Sequence[ReportRow], abstain_weight: float) -> Iterator[tuple[str, Figure]]:
    series = [
        _Series(row, row.group.score, {"color": colour, "marker": marker})
        for row, colour, marker in zip(rows, cycle(_COLOURS), cycle(_MARKERS), strict=False)
        if row.group.score
    ]
    if not series:
        return
    yield "scores", _scores(series)
    prices = [price(each.row.group) for each in series]
    if all(each and each.whole and each.cost for each in prices):
        yield "cost", _against(series, [each.cost for each in prices if each], "Cost per answer (USD)")
    if all(each and each.tokens for each in prices):
        yield "tokens", _against(series, [each.tokens for each in prices if each], "Tokens per answer")
    if repeated := [each for each in series if each.row.group.largest_k > 1]:
        yield "k", _by_k(repeated, abstain_weight)


def _scores(series: Sequence[_Series]) -> Figure:
    ranked = sorted(series, key=lambda each: each.score.value)
    tallest = max(each.label.count("\n") for each in series)
    figure = Figure((_WIDTH, 0.9 + len(series) * (0.3 + 0.12 * tallest)), layout="constrained")
    axes = figure.subplots()
    for y, each in enumerate(ranked):
        axes.errorbar(100 * each.score.value, y, xerr=each.reach, capsize=2.5, clip_on=False, **each.style)
        beside = axes.get_yaxis_transform()
        axes.text(1.11, y, points(each.score.value), transform=beside, ha="right", va="center")
    axes.set_yticks(range(len(ranked)), [each.label for each in ranked])
    axes.set(ylim=(-0.6, len(ranked) - 0.4), xlim=_within(axes.get_xlim()))
    axes.set(xlabel="Score (%), with its 95% interval", title=plain(series[0].row.group.benchmark))
    axes.tick_params(axis="y", length=0, pad=9)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return _footnoted(figure, series)


def _against(series: Sequence[_Series], amounts: Sequence[Any], label: str) -> Figure:
    figure = Figure((_WIDTH, 3.2 + 0.1 * min(len(series), 30)), layout="constrained")
    axes = figure.subplots()
    places = [(amount, 100 * each.score.value) for each, amount in zip(series, amounts, strict=True)]
    for each, place in zip(series, places, strict=True):
        axes.errorbar(*place, each.reach, ls="", color=each.style["color"], alpha=0.35, elinewidth=1)
        axes.plot(*place, ls="", zorder=4, clip_on=False, **each.style)
    front = zip(*pareto_front(places), strict=True)
    axes.step(*front, where="post", color="#777777", ls="--", lw=1, zorder=1)
    if max(amounts) > 10 * min(amounts):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if max(amounts) < 300 * min(amounts) else (1,)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_xlim(0, 1.1 * max(amounts))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axes.set(xlabel=label, ylabel="Score (%), with its 95% interval", ylim=_within(axes.get_ylim()))
    axes.set_title(plain(series[0].row.group.benchmark))
    axes.grid()
    axes.set_title("- - -  Pareto front", loc="right", color="#777777", fontsize=8)
    label_points(axes, places, [each.label for each in series], [each.style["color"] for each in series])
    return _footnoted(figure, series)


def pareto_front(places: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Returns the pairs of a price and a score that nothing as cheap matches, from the cheapest."""
    front: list[tuple[float, float]] = []
    for amount, score in sorted(places, key=lambda place: (place[0], -place[1])):
        if not front or score > front[-1][1]:
            front.append((amount, score))
    return front


def _by_k(series: Sequence[_Series], abstain_weight: float) -> Figure:
    figure = Figure((_WIDTH + 1, 3), layout="constrained")
    best, voted = figure.subplots(1, 2, sharey=True)
    handles = []
    for n, each in enumerate(series):
        style = {**each.style, "ms": 4, "ls": ("-", "--", ":")[n // len(_COLOURS) % 3]}
        group, most = each.row.group, each.row.group.largest_k
        ks = sorted({*range(1, most, math.ceil(most / _MOST_KS)), most})
        handles += best.plot(ks, [100 * (group.pass_at(k) or 0) for k in ks], **style)
        voted.plot(ks, [100 * (group.sc_at(k, abstain_weight) or 0) for k in ks], **style)
    for axes, title in ((best, "pass@k"), (voted, "SC@k")):
        axes.set(title=title, xlabel="Trials, k")
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
        axes.grid(axis="y")
    best.set_ylabel(f"Score (%) on {plain(series[0].row.group.benchmark)}")
    _legend(voted, handles, series)
    return _footnoted(figure, series)


def _within(limits: tuple[float, float]) -> tuple[float, float]:
    return max(0, limits[0] - 1), min(100, limits[1] + 1)


def _legend(axes: Axes, handles: Sequence[Any], series: Sequence[_Series]) -> None:
    axes.legend(handles, [each.label for each in series], loc="upper left", bbox_to_anchor=(1.02, 1))


def _footnoted(figure: Figure, series: Sequence[_Series]) -> Figure:
    flagged = [each.row for each in series if each.row.flags]
    notes = [textwrap.fill(plain(f"{MARK} {row.name}: {'; '.join(row.flags)}."), 120) for row in flagged]
    if notes:
        figure.text(0.01, -0.01, "\n".join(notes), va="top", fontsize=7, color="#555555")
    return figure
