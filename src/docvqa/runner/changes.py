"""Refuses to resume a run when something that decides its answers has changed, and says what."""

from collections.abc import Collection, Sequence

from docvqa.core.errors import PageError, SetupError
from docvqa.core.questions import Sample
from docvqa.storage import Run
from docvqa.storage.experiment import TO_RESUME, AskedQuestion, Experiment, Mismatch
from docvqa.util.groups import group_by
from docvqa.util.strings import join_truncated

_MOST_SETTINGS = 4


def as_asked_now(
    samples: Sequence[Sample], mine: Collection[str], then: Experiment
) -> dict[str, AskedQuestion]:
    """The questions that the run has asked, as they would be asked now.

    Every shard rewrites the run's questions, so each checks them all. It reads only its own documents.
    """
    asked = {}
    # The questions on a collection share one document.
    known: dict[int, str] = {}
    for sample in samples:
        if not (earlier := then.asked.get(sample.item.id)):
            continue
        try:
            if sample.item.id in mine and id(sample.document) not in known:
                known[id(sample.document)] = sample.document.snapshot().digest
            digests = (known[id(sample.document)],) if sample.item.id in mine else earlier.documents[:1]
        except PageError:
            # A document that is no longer at hand has not changed, and its finished episodes stand.
            digests = ()
        asked[sample.item.id] = AskedQuestion(sample.item, digests, earlier.max_pages)
    return asked


def check_unchanged(run: Run, then: Experiment, now: Experiment, allow_code_change: bool) -> None:
    mismatches = list(then.mismatches(now, TO_RESUME))
    if changed := [in_words(one) for one in mismatches if one.kind != "code" and not one.part]:
        more = f"; and {len(changed) - _MOST_SETTINGS} more" if changed[_MOST_SETTINGS:] else ""
        raise SetupError(
            f"{run.path} was started with other settings: {'; '.join(changed[:_MOST_SETTINGS])}{more}. "
            "Use a new run_id, or go back to what it began with: its config.yaml has the settings."
        )
    if not allow_code_change and (edited := [one.key for one in mismatches if one.kind == "code"]):
        raise SetupError(
            f"{run.path} was started with other code: {join_truncated(edited)} changed. Use a new run_id. "
            "If the change cannot alter an answer, add allow_code_change=true to go on."
        )
    by_part = group_by(mismatches, lambda one: one.part)
    if ids := {part: [one.key for one in group] for part, group in by_part.items() if part}:
        causes = (
            f"The {part} of finished questions has changed: {join_truncated(ids[part])}." for part in ids
        )
        raise SetupError(
            f"{' '.join(causes)} Name them in redo=[...] to ask them again, or use a new run_id."
        )


def in_words(mismatch: Mismatch) -> str:
    if mismatch.kind == "prompt" or not mismatch.values:
        return f"the {mismatch.kind} '{mismatch.key}' was edited"
    return "{} was {} and is now {}".format(mismatch.key, *mismatch.values)
