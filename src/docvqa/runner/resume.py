"""Starting or resuming a run, and listing the episodes that it lacks. A refusal changes no file."""

import logging
import re
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from docvqa.config.schema import Job
from docvqa.core.errors import PageError, SetupError
from docvqa.core.questions import Item, Sample
from docvqa.prompts import Prompts
from docvqa.runner.changes import as_asked_now, check_unchanged
from docvqa.storage import Manifest, Outcome, Run, upgrade
from docvqa.storage.directory import MANIFEST
from docvqa.storage.experiment import Experiment
from docvqa.storage.find import runs_under
from docvqa.storage.format import EpisodeKey, Redo
from docvqa.storage.locks import Shard, running_shards, shared_files_lock
from docvqa.storage.writer import RunWriter
from docvqa.util.groups import group_by
from docvqa.util.strings import join_truncated, pluralise

log = logging.getLogger(__name__)

_LEFT_BY_A_START = re.compile(r"\..*|locks|run(\.shard-\d+-of-\d+)?\.log")


def check_place(run: Run, run_id: str) -> None:
    """Refuses a folder that holds anything but a run, whose files a run would overwrite."""
    if is_ours(run.path):
        return
    # A sweep that is narrowed to one value would otherwise ask its questions again, as a new run.
    if not run.exists and (jobs := runs_under(run.path)):
        inner = f"{run_id}/{jobs[0].path.relative_to(run.path)}"
        raise SetupError(
            f"{run.path} holds the runs of a sweep. Repeat the whole sweep, use a new run_id, "
            f"""or resume one of them by its own, such as 'run_id="{inner}"'."""
        )
    raise SetupError(f"{run.path} exists and is not a run. Choose another run_id or output_dir.")


def is_ours(folder: Path) -> bool:
    """Whether the folder is a run, what was left by one that never began, or empty."""
    if not folder.is_dir():
        return not folder.exists()
    run = Run(folder)
    if run.exists:
        return (folder / "locks").is_dir() or b'"fingerprint"' in (folder / MANIFEST).read_bytes()
    others = [path for path in folder.iterdir() if not _LEFT_BY_A_START.fullmatch(path.name)]
    return not others or ((folder / "locks" / "shared.lock").exists() and not runs_under(folder))


def start(
    writer: RunWriter, job: Job, manifest: Manifest, samples: Sequence[Sample], prompts: Prompts
) -> None:
    """Starts or resumes the run. `samples` are all the questions wanted, of every shard."""
    run, config = writer.run, job.config
    if unknown := sorted(set(config.redo) - set(manifest.wanted)):
        raise SetupError(
            f"redo names questions that are not among those asked for: {join_truncated(unknown)}."
        )
    mine = {sample.item.id for sample in shard_samples(samples, config.shard)}
    redo = mine.intersection(config.redo)
    outcomes = run.episodes.outcomes()
    if outcomes and not run.exists:
        raise SetupError(f"{run.path} has episodes but no manifest.json. Restore it, or use a new run_id.")
    items = {sample.item.id: sample.item for sample in samples}

    def check(run: Run, finished: Sequence[Outcome]) -> tuple[Experiment, Experiment]:
        then = Experiment.of_run(run, finished)
        edited = dict.fromkeys(prompts.changed_by_user(run.prompts()), "another text")
        asked = as_asked_now(samples, mine, then)
        now = replace(
            Experiment.of_manifest(manifest, edited), settings=config.setup, asked=asked, wanted=items
        )
        check_unchanged(run, then, now, config.allow_code_change)
        return then, now

    if begun := _any_final(outcomes):
        finished = [one for one in outcomes if one.final and one.question_id not in config.redo]
        check(run, finished)

    with shared_files_lock(run.path):
        alone = len(running_shards(run.path)) <= 1
        earlier = Run(run.path)
        salts = dict(earlier.manifest.cache_salts) if earlier.exists else {}
        # With no result yet there is nothing to mix up, so a mistyped model name can simply be corrected.
        # Another shard may have finished an episode since the look above.
        settled = begun or not alone or _any_final(run.episodes.outcomes())
        if earlier.exists and settled:
            then, now = check(earlier, ())
            prompts.adopt(earlier.prompts())
            _note_new_gold(then.keys_that_differ(now, "gold", "no_gold"))
            # Until its own shard sets a question's records aside, they belong to the question as it was.
            theirs = {key: earlier.items[key] for key in set(config.redo) - mine if key in earlier.items}
            items = earlier.items | items | theirs
            manifest = _continued(earlier, manifest, items, outcomes, then.keys_that_differ(now, "code"))
        else:
            writer.forget_prompts()
        if not earlier.exists:
            # The folder may have been made for it beforehand, and others need not be able to read that.
            with suppress(PermissionError):
                run.path.chmod(0o700)
        salts |= dict.fromkeys(redo, secrets.token_hex(8))
        manifest = manifest.model_copy(update={"cache_salts": salts})
        again = [outcome for outcome in outcomes if outcome.question_id in redo]
        # First, so that a crash cannot leave an old answer under a new question.
        writer.set_aside(outcome.key for outcome in again)
        writer.describe(_with_redo(manifest, again), items, job.composed)
        if alone:
            writer.remove_partial_files()


def _any_final(outcomes: Sequence[Outcome]) -> bool:
    return any(outcome.final for outcome in outcomes)


def _note_new_gold(changed: set[str]) -> None:
    if changed:
        log.warning(
            "Scoring %s by a changed gold answer: %s.",
            pluralise(len(changed), "question"),
            join_truncated(sorted(changed)),
        )


def _continued(
    earlier: Run, now: Manifest, items: Mapping[str, Item], kept: Sequence[Outcome], edited: set[str]
) -> Manifest:
    """The request's manifest, with the history of the run that it goes on from."""
    then = earlier.manifest
    without_evidence = {*now.without_evidence, *set(then.without_evidence).difference(now.wanted)}
    finished = {outcome.question_id for outcome in kept if outcome.final} & items.keys()
    carried = {
        "wanted": _all_wanted(then, now, finished, without_evidence),
        "without_evidence": tuple(sorted(without_evidence)),
        "trials": max(then.trials, now.trials),
        "grading": now.grading.model_copy(update={"official_scorer": then.grading.official_scorer}),
        "served": then.served,
        "shards": tuple(sorted({*then.shards, *now.shards})),
        "created": then.created,
        "environments": (*then.environments, *(e for e in now.environments if e not in then.environments)),
        "redone": then.redone,
        "edited_code": tuple(sorted({*then.edited_code, *edited})),
    }
    return now.model_copy(update=carried | upgrade.carried(then, earlier.items, kept))


def _all_wanted(then: Manifest, now: Manifest, finished: set[str], left_out: set[str]) -> tuple[str, ...]:
    """Asking for fewer questions does not shrink a run. It loses only those that left the data unanswered."""
    wanted = {*now.wanted, *finished, *set(then.wanted).intersection(now.split_ids)} - left_out
    if wanted == set(now.wanted):
        return now.wanted
    return tuple(
        key for key in dict.fromkeys([*now.split_ids, *then.wanted, *sorted(wanted)]) if key in wanted
    )


def _with_redo(manifest: Manifest, again: Sequence[Outcome]) -> Manifest:
    ids = sorted({outcome.question_id for outcome in again if outcome.final})
    if not ids:
        return manifest
    redo = Redo(when=datetime.now(UTC), question_ids=tuple(ids))
    return manifest.model_copy(update={"redone": (*manifest.redone, redo)})


class EpisodeSpec(NamedTuple):
    sample: Sample
    trial: int

    @property
    def key(self) -> EpisodeKey:
        return self.sample.item.id, self.trial


def _by_document(samples: Sequence[Sample]) -> list[list[Sample]]:
    return list(group_by(samples, lambda sample: sample.document.id).values())


def shard_samples(samples: Sequence[Sample], shard: Shard) -> list[Sample]:
    """The questions of one shard: whole documents, dealt out so that the shards are about equal."""
    shards: list[list[Sample]] = [[] for _ in range(shard.total)]
    for group in sorted(_by_document(samples), key=len, reverse=True):
        min(shards, key=len).extend(group)
    return shards[shard.number]


def pending(
    samples: Sequence[Sample],
    trials: int,
    outcomes: Mapping[EpisodeKey, Outcome],
    set_aside: Sequence[Outcome],
) -> list[EpisodeSpec]:
    """A document's episodes stay together, and long documents go first so that none holds up the end.

    Those tried most often go last, or a few that always fail could stop each resume before the rest begin.
    """
    missing = [
        [
            EpisodeSpec(sample, trial)
            for sample in group
            for trial in range(1, trials + 1)
            if not ((done := outcomes.get((sample.item.id, trial))) and done.final)
        ]
        for group in _by_document(samples)
    ]
    longest_first = sorted(filter(None, missing), key=lambda group: -_weight(group[0].sample))
    tries = Counter([*outcomes, *(outcome.key for outcome in set_aside)])
    return sorted((spec for group in longest_first for spec in group), key=lambda s: tries[s.key])


def _weight(sample: Sample) -> float:
    try:
        return sample.document.weight()
    except PageError:
        return 0
