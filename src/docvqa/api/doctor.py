"""Trying each part that a config relies on, for real and briefly, before hours are spent on a run."""

import re
import shutil
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from PIL import Image, ImageDraw, ImageFont

from docvqa.config.schema import RunConfig
from docvqa.core.errors import ContextOverflow, DocvqaError, EndpointDown, RequestRejected, SetupError
from docvqa.core.messages import ChatMessage
from docvqa.core.models import (
    RETRIEVER,
    Choice,
    EncodedImage,
    Model,
    Options,
    Request,
    Role,
    ToolSchema,
    config_key,
)
from docvqa.core.settings import Resources
from docvqa.core.solver import Feature, roles_in
from docvqa.models import ModelConfig, ModelPool
from docvqa.models.providers import PROVIDERS, Provider
from docvqa.models.truncation import ADVICE, PromptCut, too_few_for
from docvqa.pages import FileDocument, encode_image
from docvqa.retrieval import Served
from docvqa.runner.runtime import open_pages, resources_for
from docvqa.sandbox import ProcessSandbox
from docvqa.text import TextLayer

_SECONDS = 120
_GB = 10**9
_LONG_PROMPT_WORDS = 40_000
_TOOL = ToolSchema(
    "note", "Notes a number.", {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
)


@dataclass(frozen=True)
class Finding:
    """The detail of a warning or a failure says how to mend it."""

    part: str
    status: Literal["ok", "warn", "fail"]
    detail: str


class _Warning(DocvqaError):
    """A run would work, but the user should know."""


@dataclass
class Doctor:
    config: RunConfig
    report: Callable[[Finding], None]

    async def examine(self) -> None:
        config = self.config
        async with ModelPool() as pool, resources_for(config, pool) as resources:
            # A retriever that was named is tried even if this solver has no use for it.
            named = {RETRIEVER: config.retriever} if isinstance(config.retriever, Served) else {}
            for role, model in [*(config.used_models | named).items(), *config.reviewers.items()]:
                replicas = model.api_base if isinstance(model.api_base, tuple) else [model.api_base]
                for number, address in enumerate(replicas, start=1):
                    hasty = {"api_base": address, "retry_seconds": 0, "timeout": _SECONDS}
                    label = f"{role} replica {number}" if len(replicas) > 1 else role
                    await self._model(pool, role, model.model_copy(update=hasty), label)
            await self._check("tools", _tools(config, resources))
            if Feature.SANDBOX in config.uses:
                await self._check("sandbox", _sandbox(config, resources))
            if Feature.TEXT in config.uses:
                await self._check("ocr", _ocr(config, resources))
        for name, folder in {"output_dir": config.output_dir, "cache_dir": config.cache_dir}.items():
            await self._check(name, _room(name, folder))

    async def _check(self, part: str, trial: Awaitable[str]) -> bool:
        try:
            self.report(Finding(part, "ok", await trial))
        except _Warning as warning:
            self.report(Finding(part, "warn", str(warning)))
        except DocvqaError as error:
            # A model's errors start with its role, which the finding already names.
            detail = re.sub(r"^[\w.]+ \((\S+)\)", r"\1", str(error))
            self.report(Finding(part, "fail", detail))
            return False
        return True

    async def _model(self, pool: ModelPool, role: Role, settings: ModelConfig, label: str) -> None:
        if isinstance(settings, Served):
            await self._check(label, _retrieves(pool, settings))
            return
        if not await self._check(label, _answers(pool, role, settings)):
            return
        model, uses = pool.connect(settings, config_key(role)), self.config.uses
        judge_sees = role == "judge" and self.config.data.judge_sees_page
        if role in roles_in(uses, "vision") + roles_in(uses, "display") or judge_sees:
            await self._check(f"{label} vision", _reads(model, role))
        if role in roles_in(uses, "tool_calls"):
            await self._check(f"{label} tool calls", _calls_tools(model))
        if role in roles_in(uses, "logprobs"):
            await self._check(f"{label} log-probabilities", _gives_logprobs(model))
        if PROVIDERS.get(settings.provider, Provider()).dialect == "plain" and not settings.input_price:
            await self._check(f"{label} context", _context(model))


async def _tools(config: RunConfig, resources: Resources) -> str:
    await resources.open(config.acting_solver)
    if config.used_retriever:
        await resources.open(config.used_retriever)
    return "all that the solver has are ready"


async def _sandbox(config: RunConfig, resources: Resources) -> str:
    sandbox = await resources.enter_async_context(ProcessSandbox(config.sandbox))
    async with sandbox.repl({}, {}, None) as repl:
        cell = await repl.run("print(6 * 7)", 1000)
    if cell.output.strip() != "42":
        raise SetupError(f"A test cell gave {cell.output!r}. Check the limits under sandbox.*.")
    layers = {
        "landlock": "files (needs Linux 5.13+ with Landlock)",
        "seccomp": "the network (install libseccomp)",
    }
    if exposed := [what for layer, what in layers.items() if not sandbox.in_force.get(layer)]:
        accepted = f"sandbox.isolation={config.sandbox.isolation}"
        raise _Warning(f"With {accepted}, model code can reach {' and '.join(exposed)}.")
    return "Landlock and seccomp are in force"


async def _ocr(config: RunConfig, resources: Resources) -> str:
    config.ocr.check()
    await resources.open(config.ocr)
    if isinstance(engine := config.ocr, TextLayer):
        raise _Warning("Only a PDF's own text is read, so scans and images have none. ocr=auto reads them.")
    with tempfile.TemporaryDirectory() as folder:
        _printed("Invoice total 4826", (900, 300)).save(page := Path(folder, "page.png"))
        text = await engine.read(await open_pages(config, resources).open(FileDocument("test", [page])), 0)
    if "4826" not in text.markdown:
        raise SetupError(f"It read a test page as {text.markdown[:80]!r}. Try another engine with ocr=NAME.")
    return "read a test page"


def _printed(text: str, size: tuple[int, int]) -> Image.Image:
    image = Image.new("RGB", size, "white")
    centre = size[0] / 2, size[1] / 2
    ImageDraw.Draw(image).text(centre, text, "black", ImageFont.load_default(64), anchor="mm")
    return image


async def _say(
    model: Model, *parts: str | EncodedImage, options: Options = Options(thinking=False)
) -> Choice:
    return (await model.complete(Request([ChatMessage("user", parts)], options))).first


async def _answers(pool: ModelPool, role: Role, settings: ModelConfig) -> str:
    model = pool.connect(settings, config_key(role))
    try:
        await _say(model, "Reply with the word OK.")
    except EndpointDown as error:
        fix = f" Try again later, or set {config_key(role)}.api_base to another server."
        raise SetupError(f"{error}{'' if 'api_base' in str(error) else fix}") from error
    return f"{settings.model} answers"


async def _retrieves(pool: ModelPool, retriever: Served) -> str:
    return await retriever.examine(pool.connect(retriever, RETRIEVER).complete)


async def _reads(model: Model, role: str) -> str:
    number, fix = "4526", f"Choose a model that takes images as {role}."
    image = encode_image(_printed(number, (448, 224)), model.images)
    try:
        # Asked an open question, a small model may describe the image and never come to the number.
        choice = await _say(model, image, "Which number is printed here? Reply with its digits only.")
    except RequestRejected as error:
        raise SetupError(f"{error} {fix} With vLLM, check --limit-mm-per-prompt.") from error
    if number not in choice.text.replace(",", ""):
        raise SetupError(f"It was shown {number} and said {choice.text[:80]!r}. {fix}")
    return "read a generated image"


async def _calls_tools(model: Model) -> str:
    fix = "Start vLLM with --enable-auto-tool-choice and the model's --tool-call-parser, or use solver=rvlm."
    try:
        choice = await _say(model, "Call the tool `note` with the number 7.", options=Options(tools=[_TOOL]))
    except RequestRejected as error:
        raise SetupError(f"{error} {fix}") from error
    if not choice.tool_calls:
        raise SetupError(f"Asked to call a tool, it wrote {choice.text[:80]!r}. {fix}")
    return "called a tool"


async def _gives_logprobs(model: Model) -> str:
    options = Options(logprobs=True, max_tokens=1, thinking=False)
    try:
        choice = await _say(model, "Is snow white? Reply Yes or No.", options=options)
    except RequestRejected as error:
        raise SetupError(f"{error} Use probe=votes.") from error
    if not choice.first_token_logprobs:
        raise SetupError("The endpoint returned none. Use probe=votes.")
    return "returned for the first token"


async def _context(model: Model) -> str:
    """The size that a server states may be the model's and not its own, so a long prompt is sent."""
    words = f"a prompt of {_LONG_PROMPT_WORDS:,} words"
    request = Request(
        [ChatMessage("user", ("word " * _LONG_PROMPT_WORDS,))], Options(max_tokens=1, thinking=False)
    )
    try:
        tokens = (await model.complete(request)).usage.input_tokens
    except PromptCut as cut:
        tokens = cut.tokens
    except ContextOverflow as error:
        return f"refuses {words} openly: {str(error).partition('): ')[2]}"
    except (EndpointDown, RequestRejected) as error:
        raise _Warning(f"Its size is not known, since {words} failed. {error}") from error
    if too_few_for(request.messages, tokens):
        raise _Warning(f"The server silently kept only {tokens:,} tokens of {words}. {ADVICE}")
    if tokens < _LONG_PROMPT_WORDS / 2:
        raise _Warning(f"The server counted {tokens} tokens in {words}, so a cut prompt would go unnoticed.")
    return f"reads all of {words}"


async def _room(setting: str, folder: Path) -> str:
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise SetupError(f"Cannot write in {existing}: {error.strerror}. Set {setting}=FOLDER.") from error
    free = shutil.disk_usage(existing).free / _GB
    if free < 10:
        problem = SetupError if free < 0.5 else _Warning
        raise problem(f"Only {free:.1f} GB is free in {existing}. Free some, or set {setting}=FOLDER.")
    return f"{free:.0f} GB free"
