"""The user's own questions, from a file or given singly. An id depends on its question alone."""

import logging
import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from string import ascii_uppercase
from typing import Annotated

from docvqa.benchmarks.base import Benchmark, Listing
from docvqa.benchmarks.collection import written_folders
from docvqa.benchmarks.filters import Name, required
from docvqa.benchmarks.json_rows import Problem, RawRow
from docvqa.benchmarks.many_files import FileStarts, for_each_file
from docvqa.benchmarks.userfiles import read_records
from docvqa.benchmarks.userfiles.csv import QUESTIONS, Header
from docvqa.benchmarks.userfiles.fields import is_blank
from docvqa.benchmarks.userfiles.schema import LocalQuestion, check
from docvqa.core.errors import SetupError
from docvqa.core.questions import Gold, Item, Sample
from docvqa.core.settings import Added
from docvqa.scoring.choice import read_choice, with_options
from docvqa.util.files import safe_name, short_hash

log = logging.getLogger(__name__)

_MOST_PROBLEMS = 100


class Local(Benchmark):
    operational = Benchmark.operational | {"path", "root", "sheet", "office", "subfolders", "text_files"}

    name: Name = "local"
    split: Name = "all"
    scorer: str = "value"
    path: Annotated[Path, required("name your file of questions, as in data.path=questions.jsonl")]
    root: Path | None = None
    sheet: Name | None = None
    each_file: Added[bool] = False
    office: bool = True
    subfolders: bool = True
    text_files: bool = True

    @property
    def cache_key(self) -> Path:
        source = self.root or self.path
        place = short_hash(str(source.expanduser().resolve()))
        return Path(safe_name(self.name), safe_name(f"{source.stem}-{place}"))

    @property
    def gold_files(self) -> list[Path]:
        return [*super().gold_files, self.path]

    def listing(self, cache_dir: Path) -> Listing:
        from docvqa.pages import FileDocument
        from docvqa.pages.folders import is_glob, on_disk

        path = on_disk(self.path.expanduser().absolute())
        root = on_disk(self.root.expanduser().absolute()) if self.root else path.parent
        folder = str(on_disk(self.collection.expanduser().absolute())) if self.collection else None
        entries = _entries(path, self.sheet, folder)
        gold = [on_disk(file.expanduser().absolute()) for file in self.gold_files]
        without = (*gold, *written_folders(cache_dir, self._output_dir, self.name))

        @cache
        def document(names: tuple[str, ...]) -> FileDocument:
            paths = [root / name for name in names]
            return FileDocument(
                _doc_id(names), paths, self.max_pages, self.office, without, self.subfolders, self.text_files
            )

        def finish(chosen: list[Sample]) -> list[Sample]:
            named = (on_disk(file) for entry in entries for file in document(entry.document).paths)
            if not any(os.path.lexists(file) or is_glob(file) for file in named):
                raise SetupError(
                    f"None of the documents in {path} exists, such as {root / entries[0].document[0]}. "
                    f"Their paths are relative to {root if self.root else 'the folder of that file'}."
                )
            return chosen

        rows = list(zip(entries, _ids(entries), strict=True))
        if self.each_file:
            rows = for_each_file(rows, document, root)
        starts = FileStarts(cache_dir)
        samples = [
            Sample(_item(entry, key, partial(starts.of, document(entry.document))), document(entry.document))
            for entry, key in rows
        ]
        if self.scorer == "anls" and any(sample.item.options for sample in samples):
            log.warning("anls gives credit to a wrong option that looks alike. data.scorer=value does not.")
        return Listing(samples, finish=finish)


def _entries(path: Path, sheet: str | None, collection: str | None) -> list[LocalQuestion]:
    """Reads the questions. With a `collection`, one need not name its document."""

    def completed(row: RawRow | Problem) -> RawRow | Problem:
        if collection and isinstance(row, RawRow) and is_blank(row.fields.get("document")):
            return row._replace(fields=row.fields | {"document": collection})
        return row

    header = Header(lambda names: "question" in names, "the column `question`") if collection else QUESTIONS
    entries, problems = None, list[Problem]()
    # Not `except`: its traceback would keep the memory that the message needs.
    with suppress(MemoryError):
        entries, problems = check(map(completed, read_records(path, sheet, header)), _MOST_PROBLEMS)
    if entries is None:
        raise SetupError(f"{path} does not fit in memory. Split it, or save it as JSON Lines.")
    if problems:
        raise SetupError(_report(path, problems))
    if not entries:
        raise SetupError(f"{path} holds no questions.")
    return entries


def _report(path: Path, problems: list[Problem]) -> str:
    lines = [f"  {place}: {cause}" for place, cause in problems[:_MOST_PROBLEMS]]
    if len(problems) > _MOST_PROBLEMS:
        return "\n".join([f"{path} has over {_MOST_PROBLEMS} problems. The first are:", *lines])
    return "\n".join([f"{path} has {len(problems)} problem{'s' * (len(problems) > 1)}:", *lines])


def _doc_id(names: tuple[str, ...]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]}+{short_hash(names)}"


def _ids(entries: list[LocalQuestion]) -> list[str]:
    seen: Counter[str] = Counter()
    ids = []
    for entry in entries:
        name = entry.id or f"q-{short_hash([entry.document, entry.question, entry.options])}"
        seen[name] += 1
        ids.append(name if entry.id or seen[name] == 1 else f"{name}-{seen[name]}")
    return ids


def _answers(entry: LocalQuestion) -> tuple[str, ...]:
    """Lists the gold answers. A right option counts by its letter, and by its text if that is unambiguous."""
    if not entry.options:
        return entry.answer
    texts = [entry.options[ascii_uppercase.index(letter)] for letter in entry.answer]
    clear = [text for text in texts if read_choice(text, entry.options) in entry.answer]
    return tuple(dict.fromkeys([*entry.answer, *clear]))


def _item(entry: LocalQuestion, question_id: str, first_page: Callable[[str | None], int]) -> Item:
    return Item(
        id=question_id,
        doc_id=_doc_id(entry.document),
        text=with_options(entry.question, entry.options),
        category=entry.category,
        options=entry.options,
        gold=Gold(answers=_answers(entry)) if entry.answer else None,
        evidence=tuple(place.evidence(first_page(place.file)) for place in entry.evidence),
        columns=entry.columns,
    )


class OneQuestion(Benchmark):
    operational = Benchmark.operational | {"files"}

    name: Name = "ask"
    split: Name = "all"
    # There is no gold, so the scorer only groups votes.
    scorer: str = "value"
    answer_rules: str | None = "rules/short"
    question: str
    files: tuple[Path, ...]

    def listing(self, cache_dir: Path) -> Listing:
        from docvqa.pages import FileDocument
        from docvqa.pages.folders import is_glob, on_disk

        files = [on_disk(path.expanduser().absolute()) for path in self.files]
        if not files or not self.question.strip():
            raise SetupError("Give a document and a question, in that order.")
        for path in files:
            if not path.exists() and not is_glob(path):
                raise SetupError(
                    f"There is no file {path}. Give the document first, then the question in quotes."
                )
        doc_id = f"{files[0].name}-{short_hash([str(path) for path in files])}"
        item = Item(id="question", doc_id=doc_id, text=self.question.strip())
        document = FileDocument(
            doc_id, files, self.max_pages, without=written_folders(cache_dir, self._output_dir)
        )
        return Listing([Sample(item, document)])
