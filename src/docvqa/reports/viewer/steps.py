"""The tree of an episode as the page draws it. Looks are numbered in the order in which they are shown."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from docvqa.core.events import Call, Event, Look, Observation, Prompt, Purpose, Read, Refinement, Step
from docvqa.core.geometry import Box
from docvqa.core.messages import Message
from docvqa.core.models import Role
from docvqa.core.views import Edited, Picture, View, source_view
from docvqa.reports.misses import FAULTS
from docvqa.reports.viewer.places import Places, name_in_code
from docvqa.reports.viewer.tree import Node
from docvqa.util.strings import pluralise

Json = dict[str, Any]


@dataclass(frozen=True)
class _Scope:
    """What the events of one node share: the model that takes its steps, and its names for pages."""

    speaker: Role
    in_code: Callable[[Picture], str | None]


@dataclass
class Steps:
    """Describes nodes, and adds to `places` whatever they looked at or read.

    `place_of` numbers a picture, `verdict_of` scores an answer to the `question`, and `has_code` is whether
    the solver's code knows pages by their indexes.
    """

    places: Places
    place_of: Callable[[Picture, Role], int]
    verdict_of: Callable[[str], str]
    question: str
    has_code: bool

    def node(self, node: Node, is_delegated: bool = False, has_last_call: bool | None = None) -> Json:
        """`is_delegated` is whether it works for a task, whose answer no scorer knows."""
        is_delegated = is_delegated or node.is_delegated
        given = node.prompt.pages if node.prompt else None
        # Older records do not say which pages a task was given.
        is_named = self.has_code and not (is_delegated and given is None)
        speakers = (e.role for e in node.entries if isinstance(e, Call) and e.purpose == Purpose.STEP)
        scope = _Scope(next(speakers, "lm"), lambda one: name_in_code(one, given) if is_named else None)
        steps = [entry for entry in node.entries if isinstance(entry, Step)]
        cap = node.prompt.turn_cap if node.prompt else None
        if has_last_call is None:
            has_last_call = ends_in_last_call(len(steps), cap, bool(node.exhausted))
        last_call = steps[-1].turn if steps and has_last_call else None
        return self._ending(node, is_delegated, steps) | {
            "kind": "node",
            "name": node.name,
            "is_open": node.is_delegated,
            "given": [
                " is ".join(filter(None, [f"pages[{index}]" * is_named, self.places.picture_name(picture)]))
                for index, picture in enumerate(given or ())
            ],
            "spent": [*([turns_text(len(steps), cap, has_last_call)] if steps else []), *self._seen(node)],
            "turns": [
                self._turn(turn, turn == last_call, entries, scope, is_delegated)
                for turn, entries in node.turns.items()
            ],
            "children": [self.node(child, is_delegated) for child in node.children],
            "decision": node.decision and {"reason": node.decision.reason, "chosen": node.decision.chosen},
        }

    def _ending(self, node: Node, is_delegated: bool, steps: Sequence[Step]) -> Json:
        attempt, finish = node.attempt, node.finish
        task = finish.task if finish and (node.is_delegated or finish.task != self.question) else None
        ending: Json = {"task": task, "exhausted": node.exhausted}
        if attempt is None:
            return ending | {
                "result": finish.result if finish else steps[-1].raw if steps and node.name else None
            }
        verdict = None if is_delegated or attempt.answer is None else self.verdict_of(attempt.answer)
        return ending | {
            "result": attempt.answer,
            "problem": attempt.problem,
            "verdict": verdict,
            "shown_as": attempt.shown_as,
            "is_attempt": True,
        }

    def _seen(self, node: Node) -> list[str]:
        events = list(node.events())
        looks = [event for event in events if isinstance(event, Look)]
        pages = [e.page for e in events if isinstance(e, Look | Read) and e.page is not None]
        pages += [page for look in looks for page in look.sheet_pages]
        return [*looks_text(looks), *([self.places.name(*pages)] if pages else [])]

    def _turn(
        self,
        turn: int,
        is_last_call: bool,
        entries: Sequence[Event | Node],
        scope: _Scope,
        is_delegated: bool,
    ) -> Json:
        calls = [entry for entry in entries if isinstance(entry, Call)]
        tokens = sum(call.usage.tokens for call in calls)
        return {
            "title": "Last call" if is_last_call else f"Turn {turn}" if turn else "Search" if calls else None,
            "spent": [pluralise(len(calls), "call"), pluralise(tokens, "token")] if calls else [],
            "entries": [
                self.node(entry, is_delegated) if isinstance(entry, Node) else self._event(entry, scope)
                for entry in entries
                if not isinstance(entry, Call)
            ],
        }

    def _event(self, event: Event, scope: _Scope) -> Json:
        if isinstance(event, Look):
            return self._look(event, scope)
        if isinstance(event, Read):
            return self._read(event, scope)
        if isinstance(event, Refinement):
            return self._refinement(event)
        fields = dict(vars(event))
        if isinstance(event, Prompt | Observation):
            fields["messages"] = [self._message(message, scope.speaker) for message in event.messages]
            fields.pop("pages", None)
        elif isinstance(event, Step):
            fields["calls"] = fields.pop("message").tool_calls
        return fields

    def _message(self, message: Message, role: Role) -> Json:
        parts = [part if isinstance(part, str) else self.place_of(part, role) for part in message.parts]
        return {"role": message.role, "parts": parts, "calls": message.tool_calls}

    def _look(self, look: Look, scope: _Scope) -> Json:
        picture, places = look.picture, self.places
        if look.page is not None and look.box and math.isfinite(sum(look.box)):
            view = source_view(picture)
            sheet, box = places.page(look.page, view.page_size if view else picture.size), look.box
            region = [f"{_extent(box.width, box.height)} at {round(box.x1)}, {round(box.y1)}"]
            region += ["edited"] * isinstance(picture, Edited)
        else:
            sheet = (
                places.image(picture)
                if isinstance(picture, Edited)
                else places.page(picture.page, picture.page_size)
            )
            box, region = Box.of(sheet.size), []
        if (sent := look.sent or picture.size) != (round(box.width), round(box.height)):
            region.append(f"sent as {_extent(*sent)}" if look.sent else f"made {_extent(*sent)}")
        spot = places.spot("p" if look.is_crop_search else "", sheet, box)
        if not look.is_crop_search:
            sheet.looks.append({"number": spot, "box": box})
        return {
            "kind": "probe" if look.is_crop_search else "look",
            "spot": spot,
            "picture": self.place_of(picture, look.role),
            "purpose": None if look.purpose == Purpose.LOOK else look.purpose,
            "where": _with_code(sheet.name, scope.in_code(picture)),
            "region": region,
            "fault": look.fault and f"Nothing came of this look: {FAULTS[look.fault]}.",
            "query": look.query,
            "reasoning": look.reasoning,
            "reply": look.reply,
        }

    def _read(self, read: Read, scope: _Scope) -> Json:
        sheet = self.places.page(read.page, read.page_size)
        return {
            "kind": "read",
            "spot": self.places.spot("t", sheet, read.box),
            "is_table": read.is_table,
            "where": _with_code(sheet.name, scope.in_code(View(read.page, read.page_size).crop(read.box))),
            "text": read.text,
        }

    def _refinement(self, search: Refinement) -> Json:
        rows = []
        for candidate in search.candidates:
            page, box, score = candidate.page, candidate.box, candidate.score
            if sheet := self.places.known_page(page):
                sheet.candidates.append({"box": box, "score": score})
            parts = (("chosen", search.chosen), ("proposed", search.proposed))
            rows.append(
                {
                    "spot": sheet and self.places.spot("c", sheet, box),
                    "where": [
                        self.places.name(page) if page != search.page else None,
                        _extent(box.width, box.height),
                    ],
                    "box": box,
                    "size": sheet and sheet.size,
                    "score": score,
                    "part": next((part for part, its in parts if (page, box) == (search.page, its)), None),
                }
            )
        rows.sort(key=lambda row: row["part"] != "chosen")
        return {"kind": "refinement", "policy": search.policy, "candidates": rows}


def ends_in_last_call(turns: int, cap: int | None, is_exhausted: bool) -> bool:
    return bool(cap and (is_exhausted or turns > cap))


def turns_text(turns: int, cap: int | None, has_last_call: bool) -> str:
    if not cap:
        return pluralise(turns, "turn")
    return f"{turns - has_last_call} of {cap} turns" + (" and a last call" if has_last_call else "")


def looks_text(looks: Sequence[Look]) -> list[str]:
    probes = sum(look.is_crop_search for look in looks)
    return [
        pluralise(count, noun) for count, noun in ((len(looks) - probes, "look"), (probes, "probe")) if count
    ]


def _with_code(name: str, in_code: str | None) -> str:
    return f"{name} ({in_code})" if in_code else name


def _extent(width: float, height: float) -> str:
    return f"{round(width)} × {round(height)}"
