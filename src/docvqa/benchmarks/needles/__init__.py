"""Generated dense pages whose labels are searchable text and whose answers exist only as pixels."""

import json
from dataclasses import replace
from pathlib import Path
from random import Random

from docvqa.benchmarks.base import Benchmark, Listing
from docvqa.benchmarks.filters import Name
from docvqa.benchmarks.local import Local
from docvqa.benchmarks.needles.geometry import NeedleSettings
from docvqa.benchmarks.needles.puzzles import make_puzzle
from docvqa.core.errors import SetupError
from docvqa.util.files import atomic_folder, make_folder, safe_name, short_hash, write_atomic

__all__ = ["NeedleSettings", "Needles", "write_needles"]
# Raise it whenever the same settings would give other pages or questions.
_VERSION = "v1"
_QUESTIONS = "questions.jsonl"


class Needles(Benchmark, NeedleSettings):
    name: Name = "needles"
    split: Name = "generated"
    scorer: str = "exact"

    @property
    def cache_key(self) -> Path:
        return Path(safe_name(self.name), self._set_name)

    @property
    def _set_name(self) -> str:
        settings = self.model_dump(mode="json", include=set(NeedleSettings.model_fields))
        return f"{_VERSION}-{short_hash(settings)}"

    def listing(self, cache_dir: Path) -> Listing:
        from docvqa.pages.own_cache import located

        folder = located(cache_dir.absolute() / "generated" / f"needles-{self._set_name}")
        if not folder.exists():
            try:
                with atomic_folder(folder) as partial:
                    write_needles(self, partial)
            except OSError as error:
                raise SetupError(f"Cannot write to {folder}: {error.strerror}. Check cache_dir.") from error
        samples = []
        written = Local(path=folder / _QUESTIONS, max_pages=self.max_pages).listing(cache_dir)
        for index, sample in enumerate(written.samples):
            _, layout = self.variant(index)
            tagged = sample.item.model_copy(update={"tags": {"layout": (layout,)}})
            samples.append(replace(sample, item=tagged))
        return Listing(samples, _VERSION)


def write_needles(settings: NeedleSettings, folder: Path) -> Path:
    """Writes the PDFs, and last the file of questions that `data=local` reads. Returns that file."""
    make_folder(folder)
    lines = [json.dumps(_write_one(settings, index, folder)) + "\n" for index in range(settings.count)]
    write_atomic(folder / _QUESTIONS, "".join(lines))
    return folder / _QUESTIONS


def _write_one(settings: NeedleSettings, index: int, folder: Path) -> dict[str, object]:
    from docvqa.benchmarks.needles.scenes import draw_document

    random = Random(f"{settings.seed}/{index}")
    kind, layout = settings.variant(index)
    puzzle = make_puzzle(kind, len(settings.grid(layout)) * settings.pages, random)
    document = f"{index:03}-{layout}.pdf"
    trail = draw_document(folder / document, puzzle, layout, settings, random)
    return {
        "id": f"needle-{index:03}",
        "question": puzzle.question,
        "document": document,
        "answer": puzzle.answer,
        "category": kind,
        "evidence": [{"page": step.page + 1, "box": step.box and step.box.rounded()} for step in trail],
    }
