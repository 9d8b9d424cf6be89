"""What an episode was given of its question, and whether two episodes were given the same."""

import hashlib
import json
from dataclasses import dataclass, replace
from typing import Any

from docvqa.core.questions import Item, Sample
from docvqa.storage.format import Manifest, Outcome


def content_digest(sample: Sample) -> str:
    """As records store it. The gold is left out: a corrected one only changes the score."""
    item, document = sample.item, sample.document
    return _digest(item.text, item.category, document.digest(), document.max_pages)


def _digest(text: str, category: str | None, document: str, max_pages: int | None) -> str:
    return hashlib.sha256(json.dumps([text, category, document, max_pages]).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Content:
    """`document` is the document's digest. A record that lacks it has only `digest`, its `content`.

    That also covers the `category`, shown or not, and so cannot be compared on its own.
    """

    item: Item
    category: str | None
    max_pages: int | None
    digest: str | None = None
    document: str | None = None

    @classmethod
    def of(cls, item: Item, outcome: Outcome, manifest: Manifest) -> "Content":
        data: Any = manifest.setup.get("data") or {}
        category = manifest.first_categories.get(item.id, item.category)
        return cls(item, category, data.get("max_pages"), outcome.content, outcome.document)

    def given(self, sample: Sample) -> "Content":
        """What an episode would be given now. Raises `PageError` if the document cannot be read."""
        document = sample.document.digest()
        return replace(self, item=sample.item, digest=content_digest(sample), document=document)

    def same_as(self, other: "Content") -> bool:
        """In its text and its document's bytes. Where the bytes are not known, the document's name counts."""
        if self.digest and self.digest == other.digest:
            return True
        if self.item.text != other.item.text:
            return False
        if not (self.digest and other.digest) or self.max_pages != other.max_pages:
            return self.item.doc_id == other.item.doc_id
        if self.document and other.document:
            return self.document == other.document
        older, document = (other, self.document) if self.document else (self, other.document)
        return bool(document) and older.digest == _digest(
            older.item.text, older.category, str(document), older.max_pages
        )


def shown_differently(one: Item, other: Item, manifest: Manifest) -> list[str]:
    """Which of the things that this run's solver is given differ, the document aside."""
    data: Any = manifest.setup.get("data") or {}
    differs = {
        "text": one.text != other.text,
        "category": data.get("show_category") and one.category != other.category,
        "evidence": manifest.setup.get("diagnostic") == "oracle" and one.evidence != other.evidence,
    }
    return [name for name, changed in differs.items() if changed]
