"""An export: the transcripts of some runs, as a dataset for fine-tuning."""

import hashlib
import json
import logging
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

from docvqa.core.errors import DocvqaError, PageError, SetupError
from docvqa.core.views import Picture
from docvqa.models.chat import Json
from docvqa.pages import PageStore
from docvqa.prompts import Prompts, PromptText
from docvqa.reports.caveats import who_settles
from docvqa.reports.overwriting import check_not_stored
from docvqa.reports.viewer.pictures import Originals, pages_config
from docvqa.solvers.history import Digest
from docvqa.storage import Record, Result, Run
from docvqa.training.export_formats import FORMATS, IMAGES, TRANSCRIPTS, Format
from docvqa.training.transcripts import Rendering, Source, Transcript, overruled, transcripts
from docvqa.util.files import make_folder, write_atomic
from docvqa.util.strings import pluralise

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExportOptions:
    format: Format = FORMATS["chat"]
    sources: Sequence[Source] = ("solver",)
    min_score: float | None = None
    max_score: float | None = None
    per_turn: bool = False
    examples: bool = True

    @property
    def by_score(self) -> bool:
        return self.min_score is not None or self.max_score is not None

    def wants(self, result: Result) -> bool:
        if not self.by_score:
            return result.answer is not None
        if result.answer is None or result.score is None or result.awaits:
            return False
        return (self.min_score or 0) <= result.score <= (1 if self.max_score is None else self.max_score)


@dataclass(frozen=True)
class Exported:
    """What an export wrote. `gaps` are sentences on episodes that may belong in it, and are missing."""

    transcripts: int
    gaps: list[str]


async def export_runs(runs: Sequence[Run], folder: Path, options: ExportOptions) -> Exported:
    """Writes the runs' transcripts to a new folder.

    If there is no transcript, it raises `SetupError` and leaves `folder` as it was.
    """
    check_not_stored(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SetupError(f"{folder} is not empty. Export to a new folder.")
    make_folder(folder.parent)
    if options.format.all_or_last and any(_holds_given_replies(run, options) for run in runs):
        options = replace(options, per_turn=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".export-") as scratch:
        draft, written, gaps = Path(scratch, "draft"), 0, []
        make_folder(draft)
        for run in runs:
            try:
                written += await _add_run(run, options, draft)
            except DocvqaError as error:
                gaps.append(f"{run.path} cannot be exported. {error}")
            else:
                if options.by_score:
                    gaps += _unjudged(run)
        if not written:
            raise SetupError(
                " ".join(gaps)
                or "No answered episode with a score in that range made such calls. Widen the range, or "
                "choose other runs or other --calls."
            )
        options.format.finish(draft, options.per_turn)
        shutil.copytree(draft, folder, dirs_exist_ok=True, copy_function=shutil.move)
    return Exported(written, gaps)


def _holds_given_replies(run: Run, options: ExportOptions) -> bool:
    """Whether a transcript has replies that must not be learnt from it, such as those of worked examples."""
    # A run that cannot be read is reported when its turn comes.
    with suppress(DocvqaError):
        for result in filter(options.wants, run.results()):
            for one in transcripts(run.episodes.read(result.outcome.key), options.per_turn):
                if one.source in options.sources and one.has_given_replies(options.examples):
                    return True
    return False


def _unjudged(run: Run) -> list[str]:
    counts = Counter(who_settles(run.manifest, result) for result in run.results() if result.awaits)
    return [
        f"{run.path} has {pluralise(count, 'answer')} that cannot be chosen by score until {who}."
        for who, count in counts.items()
    ]


async def _add_run(run: Run, options: ExportOptions, draft: Path) -> int:
    """Adds a run's transcripts to the draft, whole or not at all, and returns their number."""
    with TemporaryDirectory(dir=draft.parent) as scratch:
        own = Path(scratch)
        written = await _write_run(run, options, own)
        with (own / TRANSCRIPTS).open("rb") as rows, (draft / TRANSCRIPTS).open("ab") as file:
            shutil.copyfileobj(rows, file)
        if (own / IMAGES).exists():
            shutil.copytree(own / IMAGES, draft / IMAGES, dirs_exist_ok=True, copy_function=shutil.move)
    return written


async def _write_run(run: Run, options: ExportOptions, folder: Path) -> int:
    rendering, written, left_out = _stored_rendering(run), 0, 0
    with (
        PageStore(pages_config(run.manifest), folder.parent, run.images) as store,
        (folder / TRANSCRIPTS).open("w", encoding="utf-8") as file,
    ):
        originals = Originals(run, store)
        for result in sorted(filter(options.wants, run.results()), key=lambda result: result.item.doc_id):
            record = run.episodes.read(result.outcome.key)
            sources = set(options.sources)
            if "solver" in sources and overruled(record):
                sources.remove("solver")
                left_out += 1
            for one in transcripts(record, options.per_turn or options.format.per_turn, rendering):
                if one.source in sources:
                    row = await _row(one, run, record, result, options, originals, folder)
                    file.write(json.dumps(row, ensure_ascii=False) + "\n")
                    written += 1
    if left_out:
        log.warning(
            "Left out %s of %s that another agent answered.", pluralise(left_out, "episode"), run.path
        )
    return written


async def _row(
    transcript: Transcript,
    run: Run,
    record: Record,
    result: Result,
    options: ExportOptions,
    originals: Originals,
    folder: Path,
) -> Json:
    call = transcript.call
    if not transcript.messages:
        raise SetupError(
            f"Its records do not hold the requests for --calls {transcript.source}. An earlier version "
            "stored less: repeat the run under a new run_id."
        )
    transcript = transcript if options.examples else transcript.without_examples()
    pictures = [picture for message in transcript.messages for picture in message.images]
    files: dict[Picture, str] = {}
    shares = dict(zip(pictures, call.image_shares, strict=False))
    for picture, sent in dict(zip_longest(pictures, call.images)).items():
        share = shares.get(picture, len(pictures))
        try:
            image = await originals.picture(record, result.item, picture, call.role, share)
        except PageError as error:
            raise SetupError(f"The images of {record.question_id} cannot be made. {error}") from error
        if sent not in (None, image.digest):
            raise SetupError(
                f"An image of {record.question_id} no longer comes out as it was sent. Export it where it "
                "was run, with the package versions in its manifest.json."
            )
        name = f"{hashlib.sha256(image.data).hexdigest()[:32]}.{image.mime.partition('/')[2]}"
        files[picture] = f"{IMAGES}/{name}"
        if not (folder / files[picture]).exists():
            write_atomic(folder / files[picture], image.data)
    return options.format.row(transcript, files) | {
        IMAGES: [files[picture] for picture in pictures],
        "reward": None if result.awaits else result.score,
        "run_id": run.manifest.run_id,
        "question_id": record.question_id,
        "trial": record.trial,
        "status": record.status,
        "answer": record.answer,
        "model": call.role,
        "agent": call.agent,
        "purpose": call.purpose,
        "turn": call.turn,
    }


class _ShippedTemplates(Prompts):
    """Renders our own templates where a run used the same. A template is a program, so a run's is not run."""

    def __init__(self, kept: Mapping[str, PromptText]) -> None:
        super().__init__()
        self._kept = kept

    def render(self, template: str, /, **variables: object) -> str:
        text = super().render(template, **variables)
        if template in self._kept and self._kept[template].text != self.used[template].text:
            raise SetupError(
                f"Its records do not hold their requests, which were made with another {template} template. "
                "Repeat the run under a new run_id."
            )
        return text


def _stored_rendering(run: Run) -> Rendering | None:
    """Returns a function that rebuilds a run's requests, if its history was a digest.

    A digest depends only on the events, settings and templates, all of which a run keeps.
    """
    history = run.manifest.parts["solver"].get("history") or {}
    if not Digest.model_fields.keys() <= history.keys():
        return None
    prompts = _ShippedTemplates(run.prompts())
    return partial(Digest(**{name: history[name] for name in Digest.model_fields}).messages, prompts=prompts)
