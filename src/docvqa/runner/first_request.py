"""The first request of an episode that is real up to there. No model is called, and no OCR is run."""

from dataclasses import dataclass, replace

from docvqa.config.schema import RuntimeConfig
from docvqa.core.errors import EpisodeError
from docvqa.core.models import BoxConvention, ImageLimits, Reply, Request, Role
from docvqa.core.questions import Sample
from docvqa.prompts import Prompts
from docvqa.retrieval import Bm25, Served
from docvqa.runner.episode import EpisodeRunner
from docvqa.runner.runtime import Runtime
from docvqa.text import TextLayer


@dataclass(frozen=True)
class FirstRequest:
    question_id: str
    role: Role
    request: Request


@dataclass(frozen=True)
class _CapturingModel:
    role: Role
    images: ImageLimits
    boxes: BoxConvention
    requests: list[tuple[Role, Request]]
    priced: bool = True

    async def complete(self, request: Request) -> Reply:
        self.requests.append((self.role, request))
        raise EpisodeError("No model is called here.")


async def first_request(config: RuntimeConfig, sample: Sample, prompts: Prompts) -> FirstRequest:
    """Raises `EpisodeError` if the episode ends without one.

    Its text is only what a PDF itself holds, and BM25 stands in for a retriever's model.
    """
    sent: list[tuple[Role, Request]] = []
    models = {role: _CapturingModel(role, m.images, m.boxes, sent) for role, m in config.used_models.items()}
    retriever = Bm25() if isinstance(config.retriever, Served) else config.retriever
    async with Runtime(
        config.model_copy(update={"ocr": TextLayer(), "retriever": retriever}), models=models
    ) as runtime:
        runner = EpisodeRunner(replace(runtime.services, prompts=prompts), sample, trial=1)
        await runner.run()
    if not sent:
        raise EpisodeError(str(runner.problem or "the solver answers without asking a model."))
    return FirstRequest(sample.item.id, *sent[0])
