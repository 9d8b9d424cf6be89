"""Prompt templates, and which text a run is to use for each.

A run keeps the text of every template that it has used. On resume, a template that a release
reworded gives way to the kept text, while one that the user changed is refused. The two are told
apart by `checksums.json`, which lists the templates as they were released.
"""

import difflib
import hashlib
import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import CodeType

from jinja2 import BytecodeCache, FunctionLoader, StrictUndefined, TemplateError
from jinja2.bccache import Bucket
from jinja2.sandbox import SandboxedEnvironment
from pydantic import BaseModel

from docvqa.core.errors import SetupError
from docvqa.util.files import reading_text

SHIPPED = Path(__file__).parent / "templates"
CHECKSUMS = Path(__file__).parent / "checksums.json"
SUFFIX = ".md"
__all__ = ["PromptText", "Prompts"]


class PromptText(BaseModel, frozen=True):
    text: str
    released: bool


def checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def shipped_checksums() -> dict[str, str]:
    return {
        path.relative_to(SHIPPED).with_suffix("").as_posix(): checksum(path.read_text(encoding="utf-8"))
        for path in sorted(SHIPPED.rglob(f"*{SUFFIX}"))
    }


@cache
def _released() -> dict[str, str]:
    return dict(json.loads(CHECKSUMS.read_bytes()))


class _CompiledTemplates(BytecodeCache):
    """Keeps the last compiled text of each template, for all the runs of a sweep or a search."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[str, CodeType | None]] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        source_checksum, code = self._last.get(bucket.key, ("", None))
        if source_checksum == bucket.checksum:
            bucket.code = code

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._last[bucket.key] = (bucket.checksum, bucket.code)


_COMPILED = _CompiledTemplates()


class Prompts:
    """Renders templates by name. Those in `texts`, and then in `folder`, add to or replace the shipped."""

    def __init__(self, folder: Path | None = None, texts: Mapping[str, str] | None = None) -> None:
        if folder and not folder.is_dir():
            raise SetupError(f"prompt_dir: {folder} is not a folder.")
        self._folders = [folder, SHIPPED] if folder else [SHIPPED]
        self._texts = dict(texts or {})
        self.used: dict[str, PromptText] = {}
        # Sandboxed, because kept text comes from a run directory, which may be someone else's.
        self._jinja = SandboxedEnvironment(
            loader=FunctionLoader(self._source),
            bytecode_cache=_COMPILED,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )

    def render(self, template: str, /, **variables: object) -> str:
        try:
            return self._jinja.get_template(template).render(variables).strip()
        except TemplateError as error:
            raise SetupError(f"The prompt template '{template}' is faulty: {error}.") from error

    def changed_by_user(self, kept: Mapping[str, PromptText]) -> list[str]:
        return [name for name, then in kept.items() if not self._may_stand_for(then, self._find(name))]

    def adopt(self, kept: Mapping[str, PromptText]) -> None:
        """Takes over the texts that a run has kept. Call it before anything is rendered."""
        self.used.update(kept)

    @staticmethod
    def _may_stand_for(then: PromptText, now: PromptText | None) -> bool:
        if now is None:
            return then.released
        return now.text == then.text or (then.released and now.released)

    def _source(self, name: str) -> str:
        found = self.used.get(name) or self._find(name)
        if found is None:
            paths = (path.relative_to(f) for f in self._folders for path in f.rglob(f"*{SUFFIX}"))
            close = difflib.get_close_matches(
                name, [path.with_suffix("").as_posix() for path in paths], 1, 0.8
            )
            fix = f"Put {name}{SUFFIX} in a folder and name it with prompt_dir=FOLDER."
            raise SetupError(
                f"There is no prompt template '{name}'. {f'Did you mean {close[0]}?' if close else fix}"
            )
        self.used[name] = found
        return found.text

    def _find(self, name: str) -> PromptText | None:
        if name in self._texts:
            return PromptText(text=self._texts[name], released=False)
        for folder in self._folders:
            path = folder / f"{name}{SUFFIX}"
            if path.is_file():
                with reading_text(path):
                    text = path.read_text(encoding="utf-8-sig")
                return PromptText(text=text, released=_released().get(name) == checksum(text))
        return None
