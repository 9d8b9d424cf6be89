"""The checks that refuse to resume a run when something that decides its answers has changed."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from pydantic import BaseModel

from docvqa.core.errors import PageError, SetupError
from docvqa.core.fingerprint import changes, orders
from docvqa.core.questions import Sample
from docvqa.prompts import Prompts
from docvqa.storage import Manifest, Outcome, Run
from docvqa.storage.content import Content, shown_differently
from docvqa.util.strings import join_truncated


def check_same_setup(run: Run, now: Manifest, setup: BaseModel, prompts: Prompts) -> None:
    then = run.manifest
    changed = [] if then.fingerprint == now.fingerprint else [*changes(then.setup, setup)]
    changed += _reordered(then, now)
    changed += [f"the prompt '{name}' was edited" for name in prompts.changed_by_user(run.prompts())]
    if not changed and then.list_form not in (None, now.list_form):
        changed = [f"the scorer wanted {then.list_form} lists and now wants {now.list_form} ones"]
    if changed:
        more = f"; and {len(changed) - 4} more" if len(changed) > 4 else ""
        raise SetupError(
            f"{run.path} was started with other settings: {'; '.join(changed[:4])}{more}. "
            "Use a new run_id, or go back to what it began with: its config.yaml has the settings."
        )


def _reordered(then: Manifest, now: Manifest) -> Iterator[str]:
    earlier = orders(then.setup)
    for path, keys in orders(now.setup).items():
        if keys != (was := earlier.get(path, keys)) and sorted(keys) == sorted(was):
            yield f"the order of {path} was {', '.join(was)} and is now {', '.join(keys)}"


def edited_files(then: Manifest, now: Manifest) -> list[str]:
    if then.code is None or now.code is None:
        return []
    return sorted({file for file, _ in then.code.items() ^ now.code.items()})


def check_same_code(run: Run, now: Manifest) -> None:
    if edited := edited_files(run.manifest, now):
        raise SetupError(
            f"{run.path} was started with other code: {join_truncated(edited)} changed. Use a new run_id. "
            "If the change cannot alter an answer, add allow_code_change=true to go on."
        )


def check_same_questions(
    run: Run, samples: Sequence[Sample], mine: Collection[str], outcomes: Sequence[Outcome]
) -> None:
    """Every shard rewrites the run's questions, so each checks them all. It reads only its own documents."""
    asked: defaultdict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        if outcome.final:
            asked[outcome.question_id].append(outcome)
    changed: defaultdict[str, list[str]] = defaultdict(list)
    for sample in samples:
        if (key := sample.item.id) not in asked:
            continue
        then = run.items.get(key, sample.item)
        parts = shown_differently(then, sample.item, run.manifest)
        given = [Content.of(then, outcome, run.manifest) for outcome in asked[key]]
        if not parts and key in mine and not _same_document(given, sample):
            parts = ["document"]
        if parts:
            changed[parts[0]].append(key)
    if changed:
        causes = (
            f"The {part} of finished questions has changed: {join_truncated(ids)}."
            for part, ids in changed.items()
        )
        raise SetupError(
            f"{' '.join(causes)} Name them in redo=[...] to ask them again, or use a new run_id."
        )


def _same_document(given: Sequence[Content], sample: Sample) -> bool:
    try:
        now = given[0].given(sample)
    except PageError:
        # A document that is no longer at hand has not changed, and its finished episodes stand.
        return given[0].item.doc_id == sample.item.doc_id
    return all(now.same_as(then) for then in given)
