"""The rows of a report. Each is a group of runs, named by how its configuration differs from the others.

The names of the configs chosen come first. Where one name covers different settings, those follow.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from docvqa.core.fingerprint import fingerprint, orders
from docvqa.reports.cells import Cell, Line, text
from docvqa.reports.tables.groups import RunGroup, group_runs
from docvqa.storage import Run
from docvqa.util.strings import pluralise

RowName = dict[str, str]

_FIRST = ("solver", "lm", "vlm")
_IGNORED_LABELS = ("data", "experiment", "protocol", "judge", "extractor")
# These follow the benchmark, so they tell rows apart only within one.
_OF_THE_BENCHMARK = ("data", "answer_rules", "scorer", "metric", "judge", "extractor", "judge_sees_page")
_TYPE = "_type_"


@dataclass(frozen=True)
class ReportRow:
    group: RunGroup
    parts: RowName
    labels: RowName
    flags: tuple[str, ...]

    display_name: str | None = None

    @property
    def own_name(self) -> str:
        return written(self.parts)

    @property
    def name(self) -> str:
        return self.display_name or self.own_name

    def line(self, cells: dict[str, Cell]) -> Line:
        return Line({"configuration": text("configuration", self.name), **cells}, self.flags)


def rows_of(runs: Iterable[Run]) -> list[ReportRow]:
    groups = group_runs(runs)
    asked: defaultdict[str, set[object]] = defaultdict(set)
    for group in groups:
        asked[group.benchmark].update(group.questions)
    # Most rows have the same questions, so each is set against one row of each version.
    versions = {_version(group): group for group in groups}.values()
    rows = []
    for group, parts, labels in zip(groups, names_of(groups), labels_of(groups), strict=True):
        own, all_asked = len(group.questions), len(asked[group.benchmark])
        fewer = [f"covers {own:,} of the {all_asked:,} questions here"] if own < all_asked else []
        unlike = _unlike(group, [other for other in versions if other.benchmark == group.benchmark])
        alike = (other for other in groups if other.manifest.fingerprint == group.manifest.fingerprint)
        shared = ["shares cached replies with another row"] * any(map(group.shares_replies_with, alike))
        rows.append(ReportRow(group, parts, labels, (*group.flags, *fewer, *unlike, *shared)))
    return rows


def _version(group: RunGroup) -> object:
    experiment = group.experiment
    asked = ((key, one.item.text, one.item.doc_id, one.documents) for key, one in experiment.asked.items())
    return group.benchmark, *asked, *((key, item.text, item.gold) for key, item in experiment.wanted.items())


def _unlike(group: RunGroup, others: Sequence[RunGroup]) -> Iterator[str]:
    ours = group.experiment
    clashing = {key for other in others if other is not group for key in group.clashes(other)}
    if clashes := clashing.intersection(ours.asked):
        yield f"another row has another text or document for {pluralise(len(clashes), 'id')}"
    if disputed := {key for other in others for key in ours.keys_that_differ(other.experiment, "gold")}:
        yield f"another row has other gold answers for {pluralise(len(disputed), 'question')}"


def by_benchmark(rows: Sequence[ReportRow]) -> dict[str, list[ReportRow]]:
    groups: defaultdict[str, list[ReportRow]] = defaultdict(list)
    for row in rows:
        groups[row.group.benchmark].append(row)
    return dict(groups)


def settings(group: RunGroup) -> dict[str, Any]:
    manifest = group.manifest
    grading = manifest.grading.model_dump(exclude={"submission", "extras", "official_scorer", "judge_prompt"})
    setup = {key: value for key, value in manifest.parts.items() if key != _TYPE}
    return setup | grading | {"early_stop": manifest.stopping}


def setting(values: Any, key: str) -> Any:
    for step in key.split("."):
        values = values.get(step) if isinstance(values, dict) else None
    return values


def shown(value: Any) -> str:
    if isinstance(value, dict):
        return str(value.get("model") or value.get(_TYPE) or fingerprint(value)[:6])
    text = value if isinstance(value, str) else "none" if value is None else json.dumps(value)
    return text if len(text) <= 60 else f"{text[:50]}…{fingerprint(value)[:6]}"


def written(name: Mapping[str, str]) -> str:
    return " ".join(value if key == "solver" else f"{key}={value}" for key, value in name.items())


def _roles(groups: Sequence[RunGroup]) -> list[str]:
    named = {key for group in groups for key in group.manifest.parts.keys() - group.manifest.setup}
    return ["lm", "vlm", *sorted(named)]


def labels_of(groups: Sequence[RunGroup]) -> list[RowName]:
    """Without the parts that a solver does not use. A model's config is no name once its model changes."""
    labels = [
        {
            key: label
            for key, label in group.manifest.labels.items()
            if key not in _IGNORED_LABELS and group.manifest.setup.get(key, True) is not None
        }
        for group in groups
    ]
    for role in _roles(groups):
        models = [setting(group.manifest.parts, f"{role}.model") for group in groups]
        pairs = {(own.get(role), model) for own, model in zip(labels, models, strict=True)}
        uses = Counter(label for label, _ in pairs)
        for own, model in zip(labels, models, strict=True):
            if model and (role not in own or uses[own[role]] > 1):
                own[role] = model
    return labels


def names_of(groups: Sequence[RunGroup]) -> list[RowName]:
    """No two of one benchmark are alike. One method has one name on every benchmark."""
    ours = [group for group in groups if not group.manifest.is_imported]
    by_settings = dict(zip(ours, _names_by_settings(ours), strict=True))
    names = [by_settings.get(group, {"solver": group.manifest.labels.get("solver", "")}) for group in groups]
    taken = Counter((group.benchmark, written(name)) for group, name in zip(groups, names, strict=True))
    for group, name in zip(groups, names, strict=True):
        if not name or taken[group.benchmark, written(name)] > 1:
            name["run"] = str(group.runs[0].path)
    return names


def _names_by_settings(groups: Sequence[RunGroup]) -> list[RowName]:
    labels, values = labels_of(groups), [settings(group) for group in groups]
    keys = dict.fromkeys([*_FIRST, *sorted({key for own in labels for key in own})])
    telling = [key for key in keys if key == "solver" or _label_differs(key, labels, values)]
    names = [{key: own[key] for key in telling if key in own} for own in labels]
    optional = (*_roles(groups), "ocr")
    for section in dict.fromkeys(key for own in values for key in own):
        peers: defaultdict[object, list[int]] = defaultdict(list)
        for n, group in enumerate(groups):
            if not (section in optional and values[n].get(section) is None):
                peers[_peer_key(section, group, labels[n])].append(n)
        for peer_group in peers.values():
            for key in _differing([values[n].get(section) for n in peer_group], section):
                for n in peer_group:
                    value = setting(values[n], key)
                    if key not in ("diagnostic", "early_stop") or value not in (None, "none"):
                        names[n][key if key not in names[n] else f"{key}.type"] = shown(value)
    _add_prompts(groups, names)
    _add_code_and_order(groups, names)
    return names


def _label_differs(key: str, labels: Sequence[RowName], values: Sequence[dict[str, Any]]) -> bool:
    using = (own for own, value in zip(labels, values, strict=True) if value.get(key, True) is not None)
    return len({own.get(key) for own in using}) > 1


def _peer_key(section: str, group: RunGroup, labels: RowName) -> object:
    """Groups with the same key would be taken to agree on this section, unless their names say otherwise."""
    if section in _OF_THE_BENCHMARK:
        return group.benchmark
    if section != "solver":
        return labels.get(section)
    setup = group.manifest.parts
    nested = sorted(pair for pair in labels.items() if pair[0] not in setup)
    replaced = setup.get("diagnostic") in ("text_only", "no_tool") and setup["diagnostic"]
    return labels.get(section), tuple(nested), replaced


def _differing(values: Sequence[Any], path: str) -> Iterator[str]:
    if all(value == values[0] for value in values):
        return
    alike = all(isinstance(value, dict) and value.get(_TYPE) == values[0].get(_TYPE) for value in values)
    if not alike or path in ("judge", "extractor"):
        yield path
        return
    for key in dict.fromkeys(key for value in values for key in value):
        yield from _differing([value.get(key) for value in values], f"{path}.{key}")


def _add_code_and_order(groups: Sequence[RunGroup], names: Sequence[RowName]) -> None:
    alike: defaultdict[str, list[int]] = defaultdict(list)
    for n, group in enumerate(groups):
        alike[group.manifest.fingerprint].append(n)
    facts: dict[str, list[Any]] = {
        "code": [group.experiment.code for group in groups],
        "order": [orders(group.manifest.setup) for group in groups],
    }
    for peers in alike.values():
        for key, values in facts.items():
            if any(values[n] != values[peers[0]] for n in peers):
                for n in peers:
                    names[n][key] = fingerprint(values[n])[:6]


def _add_prompts(groups: Sequence[RunGroup], names: Sequence[RowName]) -> None:
    texts: defaultdict[str, set[str]] = defaultdict(set)
    for group in groups:
        for template, wording in group.experiment.prompts.items():
            texts[template].add(wording)
    varied = [
        {key: kept for key, kept in group.experiment.prompts.items() if len(texts[key]) > 1}
        for group in groups
    ]
    folders = [
        _prompt_folder(group.runs[0]) if own else "" for group, own in zip(groups, varied, strict=True)
    ]
    for name, own, folder in zip(names, varied, folders, strict=True):
        # A folder whose files were edited between two runs names two variants.
        peers = (other for other, its in zip(varied, folders, strict=True) if its == folder)
        edited = any(other.get(key, text) != text for other in peers for key, text in own.items())
        if own:
            name["prompts"] = f"{folder}-{fingerprint(dict(own))[:6]}" if edited else folder


def _prompt_folder(run: Run) -> str:
    """The last name of its `prompt_dir` that tells anything."""
    folder = run.config().get("prompt_dir")
    if not folder:
        return "default"
    *_, parent, last = "", "", *PurePath(str(folder)).parts
    return parent if last == "prompts" and parent.strip("/.") else last or "."
