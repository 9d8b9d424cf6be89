"""What a reader must know before quoting a score. Summaries, tables, plots and the viewer all print it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from docvqa.prompts.tuned import question_digest, tuned_on
from docvqa.reports.cells import points
from docvqa.reports.standing import RunResults, Standing, is_measured, not_run
from docvqa.reports.trials import question_key
from docvqa.scoring import metric
from docvqa.storage import Manifest, Outcome, Result
from docvqa.storage.stored_scores import StoredScorer
from docvqa.storage.trouble import Trouble
from docvqa.util.strings import join_truncated, pluralise


def unfinished(read: RunResults) -> list[str]:
    """Says what the runs have not measured, and how far that can move their score."""
    results = [result for _, own in read for result in own]
    scored = {question_key(result.item) for result in results if result.score is not None}
    flags = []
    if errors := sum(not result.outcome.final for result in results):
        flags.append(pluralise(errors, "error") + (", counted as 0" if scored else ""))
    if pending := len(list(not_run(read))):
        flags.append(f"partial, {len(results):,} of {pluralise(len(results) + pending, 'episode')} run")
    if scored and (pending or not all(map(is_measured, results))):
        headline = metric(read[0][0].manifest.grading.metric)
        if (standing := Standing.of(read)).unsettled:
            flags.append(
                "its final score will be from {} to {}".format(*map(points, standing.reach(headline)))
            )
    if unscored := {question_key(result.item) for result in results} - scored:
        flags.append(
            f"{pluralise(len(unscored), 'question')} unscored" if scored else "unscored, no gold answers"
        )
    return flags


def trouble_in(outcomes: Sequence[Outcome]) -> list[str]:
    """Says what went wrong inside the episodes."""
    flags = Trouble.total(outcome.trouble for outcome in outcomes).flags
    if failed := sum(outcome.status == "failed" for outcome in outcomes):
        flags.insert(0, f"{pluralise(failed, 'episode')} failed with no answer")
    return flags


def caveats_of(read: RunResults) -> list[str]:
    """Says what else weakens the score of one run, or of several that are pooled."""
    flags = trouble_in([result.outcome for _, results in read for result in results])
    unjudged = Counter(who_settles(run.manifest, r) for run, results in read for r in results if r.awaits)
    flags += [f"{pluralise(count, 'answer')} unjudged, until {who}" for who, count in unjudged.items()]
    if labelled := sum(result.by_label for _, results in read for result in results):
        flags.append(f"{pluralise(labelled, 'answer')} scored by people's labels, for lack of a judge")
    if edited := sorted({file for run, _ in read for file in run.manifest.edited_code}):
        flags.append(f"its code was edited in mid-run: {join_truncated(edited)}")
    if tuned := _tuned_on(read):
        flags.append(f"its prompts were tuned on {tuned:,} of the questions that it is scored on")
    if _mixes_pdf_renderings(read):
        flags.append("it mixes PDF episodes that different versions of docvqa drew")
    if _lacks_votes(read):
        flags.append("its votes ignore its scorer's own rule, until `docvqa score RUN` runs that scorer")
    return [*flags, *_of_oracle(read), *_of_sandbox(read), *_of_questions(read)]


def as_sentences(flags: Iterable[str]) -> list[str]:
    return [f"{flag[0].upper()}{flag[1:]}." for flag in flags]


def _of_questions(read: RunResults) -> Iterator[str]:
    manifests = [run.manifest for run, _ in read]
    if redone := {key for manifest in manifests for redo in manifest.redone for key in redo.question_ids}:
        yield f"{pluralise(len(redone), 'question')} redone"
    if manifests[0].early_stop:
        yield f"stopped early, so its score is SC@{manifests[0].trials}"
    splits = [set(manifest.split_ids) for manifest in manifests if manifest.split_texts]
    if any(split.isdisjoint(splits[0]) for split in splits):
        yield "it pools question files that have no id in common"


def _lacks_votes(read: RunResults) -> bool:
    """Whether several trials vote, and a run holds only the scores that a scorer of the user's own gave."""
    results = [result for _, own in read for result in own]
    has_trials = len({result.item.id for result in results}) < len(results)
    return has_trials and any(
        isinstance(result.rule, StoredScorer) and not result.rule.knows_vote(result.answer, result.item)
        for result in results
        if result.answer is not None and not result.awaits
    )


def _of_oracle(read: RunResults) -> Iterator[str]:
    if left_out := {key for run, _ in read for key in run.manifest.without_evidence}:
        yield f"the oracle left out {pluralise(len(left_out), 'question')} with no gold evidence"
    oracles = (results for run, results in read if run.manifest.setup.get("diagnostic") == "oracle")
    if whole := {result.item.id for results in oracles for result in results if not result.item.evidence}:
        yield f"it includes {pluralise(len(whole), 'question')} for which the oracle had no evidence to give"


def _of_sandbox(read: RunResults) -> Iterator[str]:
    sandboxes = [one.sandbox for run, _ in read for one in run.manifest.environments if one.sandbox]
    has_gold = any(result.item.gold for _, results in read for result in results)
    risks = {
        "landlock": "read the gold answers" if has_gold else "read the user's files",
        "seccomp": "reached the network",
    }
    if ran := [risk for layer, risk in risks.items() if not all(one.get(layer) for one in sandboxes)]:
        yield f"the model's code ran unconfined, and could have {' or '.join(ran)}"


def who_settles(manifest: Manifest, result: Result) -> str:
    """A clause on what will give an unjudged answer its score."""
    if lacks_judge(manifest, result):
        return "`docvqa score RUN judge=NAME` gives a verdict"
    if result.awaits in ("judge", "extractor"):
        return f"a resume asks the {result.awaits} again"
    return "`docvqa score RUN` runs its scorer"


def lacks_judge(manifest: Manifest, result: Result) -> bool:
    """Whether only a judge can rule on the answer, and the run has none."""
    return result.awaits == "judge" and manifest.grading.judge is None


def _tuned_on(read: RunResults) -> int:
    seen: set[str] = set()
    for run, results in read:
        if digests := {one for kept in run.prompts().values() for one in tuned_on(kept.text)}:
            seen |= digests & {question_digest(result.item) for result in results if result.score is not None}
    return len(seen)


def _mixes_pdf_renderings(read: RunResults) -> bool:
    """Only a record names the document's files, so one is read for each rendering of each document."""
    samples = {
        (result.outcome.pdf_rendering, result.item.doc_id): (run, result.outcome.key)
        for run, results in read
        for result in results
        if result.outcome.looks and result.outcome.final
    }
    if len({version for version, _ in samples}) < 2:
        return False
    versions: set[int] = set()
    for (version, _), (run, key) in samples.items():
        if version not in versions and any(f.lower().endswith(".pdf") for f in run.episodes.read(key).files):
            versions.add(version)
    return len(versions) > 1
