"""One record as the page needs it, and its pictures made again by the code that made them for the model."""

import asyncio
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from docvqa.core.documents import page_in_file
from docvqa.core.errors import PageError
from docvqa.core.events import Call, Event, Look, Observation, Prompt, Purpose, Step
from docvqa.core.messages import Message
from docvqa.core.models import EncodedImage, ImageLimits, Role
from docvqa.core.requests import sent_images
from docvqa.core.settings import Settings
from docvqa.core.views import Edited, Picture
from docvqa.pages import FileDocument, PagesConfig, PageStore
from docvqa.pages.encoding import blackened
from docvqa.reports.caveats import who_settles
from docvqa.reports.evidence import evidence_of
from docvqa.reports.misses import miss_of
from docvqa.reports.viewer.images import is_stored
from docvqa.reports.viewer.listing import verdict
from docvqa.storage import Manifest, Record, Result, Run
from docvqa.storage.upgrade import document_digest

_AS_RECORDED = {
    "trial",
    "answer",
    "error",
    "cited",
    "read",
    "turns",
    "turn_cap",
    "looks",
    "page_count",
    "seconds",
}
SettingsT = TypeVar("SettingsT", bound=Settings)


@dataclass(frozen=True)
class ShownPicture:
    """A picture, and the role of the model that got it."""

    picture: Picture
    role: Role
    black: bool

    def described(self) -> dict[str, Any]:
        picture = self.picture
        if isinstance(picture, Edited):
            return {"size": picture.size, "black": self.black, "file": picture.file, "pages": picture.pages}
        place = {"page": picture.page, "box": picture.box, "frame": picture.frame}
        return {"size": picture.size, "black": self.black, **place}


class EpisodeView:
    """An episode as the page shows it. Its events refer to a picture by its place in `pictures`."""

    def __init__(self, manifest: Manifest, result: Result, record: Record) -> None:
        self.manifest, self.result, self.record = manifest, result, record
        self._crops_are_black = manifest.setup.get("diagnostic") == "crop_black"
        self._speakers = {
            e.agent: e.role for e in record.events if isinstance(e, Call) and e.purpose == Purpose.STEP
        }
        self._places: dict[ShownPicture, int] = {}
        self._events = [self._event(event) for event in record.events]
        self.pictures = list(self._places)

    @property
    def image_files(self) -> set[str]:
        edited = {shown.picture.file for shown in self.pictures if isinstance(shown.picture, Edited)}
        return edited | {preview.file for preview in self.record.previews.values()}

    @cached_property
    def sent(self) -> dict[tuple[Picture, Role], tuple[str, int]]:
        return sent_images(self.record.events)

    def described(self) -> dict[str, Any]:
        record, total = self.record, self.record.total
        miss, (evidence, source) = miss_of(self.result, record, self.manifest), evidence_of(record)
        in_files = {page: page_in_file(record.sources, page) for page in record.previews}
        return {name: getattr(record, name) for name in sorted(_AS_RECORDED)} | {
            "verdict": verdict(self.result),
            "score": None if self.result.awaits else self.result.score,
            "why": miss.words if miss else None,
            "why_page": miss.page if miss else None,
            "evidence": evidence,
            "evidence_source": source,
            "in_files": in_files,
            "last_call": bool(record.turn_cap and (record.exhausted or record.turns > record.turn_cap)),
            "notes": self._notes(),
            "tokens": total.tokens,
            "cost": total.cost,
            "previews": record.previews,
            "pictures": [shown.described() for shown in self.pictures],
            "events": self._events,
        }

    def _notes(self) -> list[str]:
        result, notes = self.result, []
        if self.record.exhausted:
            notes.append(f"It ran out of {self.record.exhausted}.")
        if result.answer is not None and result.answer != self.record.answer:
            notes.append(f"Scored as the extractor read it: {result.answer}")
        if result.verdict is not None:
            notes.append(f"The judge {'accepted' if result.verdict else 'rejected'} it.")
        if result.awaits:
            notes.append(f"It is unjudged until {who_settles(self.manifest, result)}.")
        return notes

    def _event(self, event: Event) -> dict[str, Any]:
        fields = dict(vars(event))
        if isinstance(event, Prompt | Observation):
            role = self._speakers.get(event.agent, "lm")
            fields["messages"] = [self._message(message, role) for message in event.messages]
        elif isinstance(event, Step):
            fields["calls"] = fields.pop("message").tool_calls
        elif isinstance(event, Look):
            fields["picture"] = self._place(event.picture, event.role)
        elif isinstance(event, Call):
            fields["tokens"] = fields.pop("usage").tokens
            del fields["request"], fields["tools"], fields["reply"], fields["images"]
        return fields

    def _message(self, message: Message, role: Role) -> dict[str, Any]:
        parts = [part if isinstance(part, str) else self._place(part, role) for part in message.parts]
        return {"role": message.role, "parts": parts, "calls": message.tool_calls}

    def as_shown(self, picture: Picture, role: Role) -> ShownPicture:
        black = self._crops_are_black and (isinstance(picture, Edited) or not picture.is_whole_page)
        return ShownPicture(picture, role, black)

    def _place(self, picture: Picture, role: Role) -> int:
        return self._places.setdefault(self.as_shown(picture, role), len(self._places))


def pages_config(manifest: Manifest) -> PagesConfig:
    return _settings(PagesConfig, _at(manifest, "pages"))


class Originals:
    """Makes an episode's pictures again from the original documents."""

    def __init__(self, run: Run, store: PageStore) -> None:
        self._run, self._manifest, self._store = run, run.manifest, store

    async def document(self, episode: EpisodeView) -> FileDocument:
        """Returns an episode's document. Raises `PageError` if its files are gone or have changed."""
        item, record = episode.result.item, episode.record
        paths = [Path(file) for file in record.files]
        if not paths or not all(path.is_file() for path in paths):
            raise PageError("The document is not on this machine.")
        then = document_digest(record, item, self._manifest)
        document = FileDocument(item.doc_id, paths, self._manifest.max_pages)
        now = await asyncio.to_thread(document.snapshot)
        # Pages that were copied out of a table are identified by their digests alone.
        if then in (now.digest, replace(now, salt=()).digest):
            return document
        raise PageError("The document has changed since.")

    async def picture(self, episode: EpisodeView, shown: ShownPicture, among: int = 1) -> EncodedImage:
        """Encodes a picture as it was sent, in a request of `among` images that share a limit on bytes."""
        if isinstance(shown.picture, Edited) and not is_stored(self._run, shown.picture.file):
            raise PageError(f"The run does not hold the image {shown.picture.file!r}.")
        limits = _settings(ImageLimits, _at(self._manifest, shown.role, "images")).for_each_of(among)
        pages = await self._store.open(await self.document(episode))
        image = await pages.encode(shown.picture, limits)
        return await asyncio.to_thread(blackened, image) if shown.black else image


def _at(manifest: Manifest, *keys: str) -> Any:
    node: Any = manifest.parts
    for key in keys:
        node = node.get(key) if isinstance(node, dict) else None
    return node


def _settings(kind: type[SettingsT], stored: dict[str, Any] | None) -> SettingsT:
    """Builds settings from a manifest, without those that say how many threads or how much memory to use."""
    names = kind.model_fields.keys() - kind.operational
    return kind(**{name: value for name, value in (stored or {}).items() if name in names})
