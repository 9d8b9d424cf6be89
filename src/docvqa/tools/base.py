"""One definition of a tool, shown to a model as a REPL function or as a JSON schema.

A tool's name is its key in the solver's config, and its arguments are those of its `run` method.
"""

import inspect
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, get_type_hints

from pydantic import (
    BaseModel,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    computed_field,
    create_model,
)

from docvqa.core.episode import Episode
from docvqa.core.errors import ToolError
from docvqa.core.settings import Settings
from docvqa.core.solver import Use
from docvqa.core.views import Picture


def _picture(value: object, info: ValidationInfo) -> Picture:
    named: Mapping[str, Picture] = info.context or {}
    if isinstance(value, Picture):
        return value
    if isinstance(value, str) and value in named:
        return named[value]
    if named:
        raise ValueError(f"there is no image {value!r}; the images are {', '.join(named)}")
    raise ValueError(f"expected a PIL image, not {type(value).__name__}")


ImageArgument = Annotated[
    Picture,
    PlainValidator(_picture),
    WithJsonSchema({"type": "string", "description": "The name of an image that you were shown."}),
]
"""A PIL image to code in the REPL, an image's name in a native tool call, and a picture to the tool."""


class _Described(Settings):
    """A part that is described to the model, by the prompt `template` or else by the class's docstring."""

    template: ClassVar[str | None] = None

    @property
    def uses(self) -> frozenset[Use]:
        return frozenset()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def docstring(self) -> str | None:
        """The class's docstring, as a field, so that a run notices when the text changes."""
        return None if self.template else inspect.cleandoc(type(self).__doc__ or "")

    async def describe(self, name: str, episode: Episode, uses: frozenset[Use]) -> str:
        if self.template:
            return episode.render(
                self.template, name=name, tool=self, uses=uses, files=episode.text.file_count
            )
        return f"`{name}{self._signature()}`: {self.docstring}"

    async def introduction(self, name: str, episode: Episode) -> str:
        """Returns what this part adds to the first message, before the question."""
        return ""

    def _signature(self) -> str:
        return ""


class Variable(_Described):
    """A value that is in the REPL from the start."""

    @abstractmethod
    async def value(self, episode: Episode) -> Any: ...

    async def for_repl(self, episode: Episode) -> Any:
        """Returns the value, or a `Deferred` if the first turn should not wait for it."""
        return await self.value(episode)


class Tool(_Described):
    """A function that a model may call, and that runs on the host.

    Subclasses define `async def run(self, episode, <typed arguments>)`.

    It returns plain values and pictures, and raises `ToolError` to tell the model of a mistake.
    """

    if TYPE_CHECKING:

        async def run(self, episode: Episode, *args: Any, **kwargs: Any) -> Any: ...

    async def parameters(self, episode: Episode) -> dict[str, Any]:
        """Returns the arguments as a JSON schema."""
        return _arguments(type(self)).model_json_schema()

    async def call(self, episode: Episode, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        try:
            given = _run_signature(type(self)).bind(*args, **kwargs).arguments
            checked = _arguments(type(self)).model_validate(given, context=episode.named_pictures)
        except TypeError as error:
            raise ToolError(f"{error}. The arguments are {self._signature()}.") from error
        except ValidationError as error:
            raise ToolError(_explain(error)) from error
        return await self.run(episode.for_tool(), **dict(checked))

    def _signature(self) -> str:
        parameters = _run_signature(type(self)).parameters.values()
        return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


@cache
def _run_signature(tool: type[Tool]) -> inspect.Signature:
    _self, _episode, *parameters = inspect.signature(tool.run).parameters.values()
    return inspect.Signature(parameters)


@cache
def _arguments(tool: type[Tool]) -> type[BaseModel]:
    hints = get_type_hints(tool.run, include_extras=True)
    fields: dict[str, Any] = {
        name: (hints.get(name, Any), ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in _run_signature(tool).parameters.items()
    }
    return create_model("Arguments", **fields)


def _explain(error: ValidationError) -> str:
    problems = [
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}"
        for problem in error.errors()[:3]
    ]
    return f"Bad argument {'; '.join(problems)}."
