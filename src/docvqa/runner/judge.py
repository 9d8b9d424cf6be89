"""Asking the extractor and the judge about the results that await them.

An answer travels as quoted data, and only a strict reply counts. One that they could not be asked about
stays unjudged until the run is resumed.
"""

import json
import logging
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.documents import Document
from docvqa.core.episode import Templates
from docvqa.core.errors import ContextOverflow, EndpointDown, EpisodeError
from docvqa.core.fingerprint import describe, fingerprint
from docvqa.core.messages import ChatMessage
from docvqa.core.models import Choice, EncodedImage, Model, Options, Request
from docvqa.core.questions import JUDGE_PROMPT, Gold, Grading, Item, Reviewer
from docvqa.models import ModelConfig
from docvqa.pages import PageStore
from docvqa.prompts import Prompts
from docvqa.storage import Outcome, Result
from docvqa.storage.results import Review, ReviewerRole, Reviews
from docvqa.storage.writer import RunWriter
from docvqa.util.strings import pluralise, well_formed

log = logging.getLogger(__name__)

_AT_ONCE = 16
_EXTRACTOR_PROMPT = "review/extract"
_LONGEST_ANSWER = 8000
_GREEDY = Options(temperature=0, thinking=False)
_VERDICT = re.compile(r"\W*(yes|no)\W*", re.I)
# A yes or no that stands as a word of its own, unlike that of "no difference", and words that take one back.
_LATER_VERDICT = re.compile(r"\b(yes|no)\b(?![ -]\w)", re.I)
_STANCE = re.compile(r"^\W*(declined|answered)\W*$", re.I | re.M)
_SECOND_THOUGHT = re.compile(r"(^|[.!?])\W{0,8}(wait|actually|correction|on second thought)\b", re.I | re.M)


@dataclass
class JudgeRunner:
    """Asks a run's judge and extractor, and stores what they say."""

    writer: RunWriter
    models: Mapping[ReviewerRole, Model]
    prompts: Prompts
    pages: PageStore
    document_of: Callable[[Result], Document]
    redact: Callable[[str], str]

    def __post_init__(self) -> None:
        self.run = self.writer.run

    async def review(self, question_ids: Collection[str]) -> None:
        """Raises a `SetupError`, such as `CostLimitReached`, after keeping the verdicts given so far."""
        for role, reviews in self.run.grader().reviews.items():
            waiting = {
                (result.item.id, result.answer): result
                for result in self.run.results()
                if result.awaits == role and result.item.id in question_ids
            }
            if not waiting or role not in self.models:
                continue
            log.info("Asking the %s about %s.", role, pluralise(len(waiting), "answer"))
            try:
                await self._ask_all(role, reviews, list(waiting.values()))
            except EndpointDown as error:
                log.warning("The %s is down, so some answers stay unjudged: %s", role, error)

    async def grade(self, item: Item, outcome: Outcome) -> Result:
        """One episode's result, once every reviewer has been asked. A reviewer's failure is raised."""
        grader = self.run.grader()
        while role := (result := grader.result(item, outcome)).awaits:
            if role == "scorer" or role not in self.models:
                raise EpisodeError("only a judge can rule on a miss of this gold answer. Add judge=NAME.")
            grader.reviews[role].put(item, await self._ask(role, result))
        return result

    async def _ask_all(self, role: ReviewerRole, reviews: Reviews, results: list[Result]) -> None:
        queue = iter(results)

        async def work() -> None:
            for result in queue:
                try:
                    reviews.put(result.item, await self._ask(role, result))
                except EndpointDown:
                    raise
                except (EpisodeError, ContextOverflow) as error:
                    log.warning("%s stays unjudged: %s", result.item.id, error)

        await gather_or_cancel(work() for _ in range(_AT_ONCE))

    async def _ask(self, role: ReviewerRole, result: Result) -> Review:
        model, item, answer = self.models[role], result.item, result.answer or ""
        verdict: bool | str | None
        if role == "judge":
            template, images = self.run.manifest.grading.judge_prompt, await self._images(result)
            reply = await model.complete(judge_request(item, answer, images, self.prompts, template))
            verdict = read_verdict(reply.first)
        else:
            reply = await model.complete(extractor_request(item, answer, self.prompts))
            verdict = read_extraction(reply.first)
        reviewer: Reviewer = getattr(self.run.manifest.grading, role)
        self.writer.note_served(reviewer.id, reply.model)
        said = well_formed(self.redact(reply.first.text))
        if verdict is None:
            raise EpisodeError(f"the {role} gave no usable reply: {said[:200]!r}")
        verdict = verdict if isinstance(verdict, bool) else said.strip()
        stance = _STANCE.search(said) if role == "judge" else None
        declined = stance[1].lower() == "declined" if stance else None
        return Review(
            question_id=item.id,
            answer=answer,
            reply=said,
            verdict=verdict,
            declined=declined,
            usage=reply.usage,
        )

    async def _images(self, result: Result) -> list[EncodedImage]:
        if not self.run.manifest.grading.judge_sees_page:
            return []
        document = await self.pages.open(self.document_of(result))
        return [await document.encode(document.views[0], self.models["judge"].images)]


def with_reviewers(grading: Grading, models: Mapping[ReviewerRole, ModelConfig], prompts: Prompts) -> Grading:
    """A reviewer's id covers its model and its prompt, so the verdicts of two never mix."""
    reviewers: dict[str, Reviewer] = {}
    for role, model in models.items():
        template = grading.judge_prompt if role == "judge" else _EXTRACTOR_PROMPT
        prompt = prompts.render(template, with_image=grading.judge_sees_page)
        reviewers[role] = Reviewer(model=model.model, id=f"{role}-{fingerprint([describe(model), prompt])}")
    return grading.model_copy(update=reviewers)


def _quoted(**fields: object) -> str:
    # Escaping `<` keeps an answer from spelling a chat template's special tokens.
    return json.dumps(fields, ensure_ascii=False, indent=1).replace("<", "\\u003c")


def _clipped(answer: str) -> str:
    half = _LONGEST_ANSWER // 2
    return answer if len(answer) <= _LONGEST_ANSWER else f"{answer[:half]} ... {answer[-half:]}"


def judge_request(
    item: Item, answer: str, images: Sequence[EncodedImage], prompts: Templates, template: str = JUDGE_PROMPT
) -> Request:
    gold = item.gold or Gold(answers=())
    typed = {"format": gold.format} if gold.format and template != JUDGE_PROMPT else {}
    case = _quoted(question=item.text, right_answers=gold.answers, **typed, candidate=_clipped(answer))
    instructions = prompts.render(template, with_image=bool(images))
    return Request([ChatMessage("system", (instructions,)), ChatMessage("user", (*images, case))], _GREEDY)


def read_verdict(choice: Choice) -> bool | None:
    """None unless the first line is the one word, and the rest of the reply does not go back on it."""
    first, _, rest = choice.text.strip().partition("\n")
    found = _VERDICT.fullmatch(first)
    if choice.cut_off or not found or _SECOND_THOUGHT.search(rest):
        return None
    verdicts = {word.lower() for word in (found[1], *_LATER_VERDICT.findall(rest))}
    return verdicts == {"yes"} if len(verdicts) == 1 else None


def extractor_request(item: Item, answer: str, prompts: Templates) -> Request:
    """The gold is not shown."""
    case = _quoted(question=item.text, reply=_clipped(answer))
    instructions = prompts.render(_EXTRACTOR_PROMPT)
    return Request([ChatMessage("system", (instructions,)), ChatMessage("user", (case,))], _GREEDY)


def read_extraction(choice: Choice) -> str | None:
    return None if choice.cut_off else choice.text.strip() or None
