"""One record as the page needs it: its outcome, its tree of steps, and the pages that those lie on."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import PurePath
from typing import Any

from docvqa.core.events import Look, Step
from docvqa.core.models import Role
from docvqa.core.requests import sent_images
from docvqa.core.views import Edited, Picture, View
from docvqa.reports.caveats import as_sentences, who_settles
from docvqa.reports.cells import dollars
from docvqa.reports.evidence import SOURCES, evidence_of
from docvqa.reports.misses import miss_of
from docvqa.reports.tables.rows import setting
from docvqa.reports.tables.scores import all_priced
from docvqa.reports.viewer.listing import is_session, verdict
from docvqa.reports.viewer.pictures import ShownPicture
from docvqa.reports.viewer.places import Places, Sheet, name_in_code
from docvqa.reports.viewer.steps import Steps, ends_in_last_call, looks_text, turns_text
from docvqa.reports.viewer.tree import Node, tree_of
from docvqa.storage import Result, Run
from docvqa.storage.results import Grader
from docvqa.util.strings import pluralise


class EpisodeView:
    """An episode as the page shows it. `described` refers to a picture by its place in `pictures`."""

    def __init__(self, run: Run, result: Result) -> None:
        self.result, self.record = result, run.episodes.read(result.outcome.key)
        self._run, self._manifest = run, run.manifest
        self._pictures: dict[ShownPicture, int] = {}
        self._places = Places(self.record)
        self.described = self._describe()
        self.pictures = list(self._pictures)

    @property
    def image_files(self) -> set[str]:
        edited = {shown.picture.file for shown in self.pictures if isinstance(shown.picture, Edited)}
        return edited | {preview.file for preview in self.record.previews.values()}

    @cached_property
    def sent(self) -> dict[tuple[Picture, Role], tuple[str, int]]:
        return sent_images(self.record.events)

    def _describe(self) -> dict[str, Any]:
        record, result, places = self.record, self.result, self._places
        root, outside = tree_of(record.events), self._outside_name()
        has_code = not outside and any(isinstance(event, Step) and event.code for event in record.events)
        # Under a decision, the record's own counts are partly one attempt's and partly another's.
        has_last_call = ends_in_last_call(
            record.turns, record.turn_cap, bool(record.exhausted and not root.children)
        )
        steps = Steps(places, self._place_of, self._verdict_of, result.item.text, has_code)
        tree = steps.node(root, has_last_call=has_last_call)
        if outside:
            tree |= {"name": outside, "result": record.answer, "exhausted": record.exhausted, "is_open": True}
        miss, (evidence, source) = miss_of(result, record, self._manifest), evidence_of(record)
        places.draw("gold", result.item.evidence)
        places.draw("read", record.read)
        places.draw("cited", () if source == "sheet" else evidence)
        found = places.links_to_sheets(evidence) if source == "sheet" else places.links(evidence)
        telling = [str(miss.page + 1)] if miss and miss.page is not None else []
        first = self._first_sheet([*telling, *(link["sheet"] for link in found)])
        for sheet in places.sheets:
            if sheet.index is not None and not sheet.file:
                sheet.picture = self._place_of(View(sheet.index, sheet.size), "")
        cited_elsewhere = () if record.cited else record.cited_files
        return {
            "verdict": verdict(result, self._manifest),
            "score": None if result.awaits else result.score,
            "why": miss and miss.words,
            "answer": record.answer,
            "error": None if is_session(self._manifest) else record.error,
            "notes": list(self._notes(root, tree)),
            "spent": [] if self._manifest.is_imported else list(self._spent(root, has_last_call)),
            "evidence": found + [{"name": f"{file}, page {page}"} for file, page in cited_elsewhere],
            "evidence_source": SOURCES["cited" if cited_elsewhere else source],
            "gold": places.links(result.item.evidence),
            "page_count": record.page_count,
            "sheets": [
                vars(sheet) | {"code": self._in_code(sheet, root) if has_code else None}
                for sheet in places.sheets
            ],
            "first": first and first.id,
            "spots": places.spots,
            "looks": places.counts[""],
            "pictures": [shown.described() for shown in self._pictures],
            "tree": tree,
        }

    def _outside_name(self) -> str | None:
        """Names whatever took the steps, if that was none of our solvers."""
        match setting(self._manifest.parts, "solver.command"):
            case [str(program), str(script), *_] if setting(self._manifest.parts, "solver.script_digest"):
                return f"{PurePath(script).name} (outside program)"
            case [str(program), *_]:
                return f"{PurePath(program).name} (outside program)"
        return "MCP client" if is_session(self._manifest) else None

    def _place_of(self, picture: Picture, role: Role) -> int:
        return self._pictures.setdefault(ShownPicture.of(picture, role, self._manifest), len(self._pictures))

    def _verdict_of(self, answer: str) -> str:
        """Scores an attempt's answer as if it had been the episode's, by the rule and the stored reviews."""
        outcome = self.result.outcome.model_copy(update={"status": "answered", "answer": answer})
        result = Grader(self._manifest.grading, self._run.path).result(self.result.item, outcome)
        return verdict(result, self._manifest)

    def _first_sheet(self, telling: Sequence[str | None]) -> Sheet | None:
        """The sheet to open on: that of the miss or the answer, a gold page that it saw, or its last look."""
        places = self._places
        last_look = places.spots.get(str(places.counts[""]), {}).get("sheet")
        choices = [
            *map({sheet.id: sheet for sheet in places.sheets}.get, filter(None, telling)),
            *(sheet for sheet in places.sheets if sheet.gold and (sheet.looks or sheet.read)),
            *(sheet for sheet in places.sheets if sheet.id == last_look),
            *places.sheets,
        ]
        return next((sheet for sheet in choices if sheet and sheet.file), None)

    @staticmethod
    def _in_code(sheet: Sheet, root: Node) -> str | None:
        while root.children and not root.prompt:
            root = root.children[0]
        given = root.prompt.pages if root.prompt else None
        return None if sheet.index is None else name_in_code(View(sheet.index, sheet.size), given)

    def _notes(self, root: Node, tree: dict[str, Any]) -> Iterator[str]:
        result, record, manifest = self.result, self.record, self._manifest
        if is_session(manifest) and record.error:
            yield record.error
        if manifest.is_imported:
            yield "It was imported from a file of predictions, so it has no steps."
        if not result.outcome.final and not is_session(manifest):
            yield "It was not measured, and a resume runs it again."
        if root.decision:
            yield root.decision.reason
        if right := list(_right_attempts(tree)) if verdict(result, manifest) in ("wrong", "partial") else []:
            yield f"A right answer was overruled: that of {' and '.join(right)}."
        if record.exhausted:
            who = "The attempt that stands" if root.decision and root.decision.chosen else "It"
            yield f"{who} ran out of {record.exhausted}."
        if result.answer is not None and result.answer != record.answer:
            yield f"Scored as the extractor read it: {result.answer}"
        if reviews := self._reviews():
            yield " ".join(reviews)
        if result.awaits:
            yield f"It is unjudged until {who_settles(manifest, result)}."
        if record.trouble.flags:
            yield from as_sentences(["; ".join(record.trouble.flags)])

    def _reviews(self) -> list[str]:
        result, said = self.result, []
        if result.verdict is not None:
            said.append(f"The judge {'accepted' if result.verdict else 'rejected'} it.")
        if result.label is not None:
            scoring = ", which scores it for lack of a judge" if result.by_label else ""
            said.append(f"A person labelled it {'right' if result.label else 'wrong'}{scoring}.")
        return said

    def _spent(self, root: Node, has_last_call: bool) -> Iterator[str]:
        record, total = self.record, self.record.total
        looks = [event for event in record.events if isinstance(event, Look)]
        if root.decision:
            yield pluralise(len(root.decision.attempts), "attempt")
        else:
            yield turns_text(record.turns, record.turn_cap, has_last_call)
        yield from looks_text(looks) or ["0 looks"]
        if record.looks != len(looks):
            yield f"{record.looks:,} by its budget's count"
        if total.calls:
            yield pluralise(total.tokens, "token")
        if total.cost:
            yield dollars(total.cost, all_priced(record.usage.values()))
        yield f"{record.seconds:,.1f} s"


def _right_attempts(node: dict[str, Any]) -> Iterator[str]:
    for child in node["children"]:
        yield from [child["name"]] if child.get("verdict") == "right" else _right_attempts(child)
