"""An MCP tool's arguments as the model has them: without the fixed ones, and with images as images."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from docvqa.core.episode import Episode
from docvqa.core.errors import SetupError, ToolError
from docvqa.core.views import Picture
from docvqa.tools.look import page_at
from docvqa.util.strings import join_truncated

MAX_IMAGES = 32
MAX_PLAIN_BYTES = 100_000
_IMAGE_SCHEMAS = {
    "name": {"type": "string", "description": "The name of an image that you were shown."},
    "index": {"type": "integer", "description": "The index of a page, from 0."},
    "image": {"type": "image"},
}


@dataclass(frozen=True)
class Arguments:
    """A tool's arguments, from the server's JSON schema `remote`. The server checks types and ranges."""

    remote: Mapping[str, Any]
    images: Sequence[str]
    fixed: Sequence[str]

    def check(self, tool: str) -> None:
        known = self.remote.get("properties", {})
        for setting, names in (("image_arguments", self.images), ("fixed_arguments", self.fixed)):
            if unknown := [name for name in names if name not in known]:
                raise SetupError(
                    f"The tool {tool} has no argument {unknown[0]!r}. "
                    f"Its {setting} may name: {join_truncated(known, 50) or 'nothing'}."
                )

    @property
    def _free(self) -> dict[str, dict[str, Any]]:
        """The schemas of the arguments that the model sets, the required first. One may be a bare `true`."""
        properties = self.remote.get("properties", {})
        names = sorted(properties, key=lambda name: name not in self._required)
        return {
            n: properties[n] if isinstance(properties[n], dict) else {} for n in names if n not in self.fixed
        }

    @property
    def _required(self) -> list[str]:
        return [name for name in self.remote.get("required", ()) if name not in self.fixed]

    @property
    def signature(self) -> str:
        written = [n if n in self._required else f"{n}={s.get('default')!r}" for n, s in self._free.items()]
        return f"({', '.join(written)})"

    def schema(self, image: Literal["name", "index", "image"]) -> dict[str, Any]:
        one = _IMAGE_SCHEMAS[image]
        properties = self._free
        for name in properties.keys() & self.images:
            properties[name] = {"type": "array", "items": one} if self._takes_a_list(name) else one
        return {**self.remote, "properties": properties, "required": self._required}

    def explained(self, image: str) -> list[str]:
        lines = []
        for name, schema in self._free.items():
            if name in self.images:
                lines.append(f"`{name}`: {'a list, each ' if self._takes_a_list(name) else ''}{image}.")
            else:
                told = {key: value for key, value in schema.items() if key not in ("title", "default")}
                lines.append(f"`{name}`: {json.dumps(told, ensure_ascii=False)}")
        if definitions := self.remote.get("$defs"):
            lines.append(f"$defs: {json.dumps(definitions, ensure_ascii=False)}")
        return lines

    def _takes_a_list(self, name: str) -> bool:
        schema = self._free[name]
        return any("array" in option.get("type", "") for option in (schema, *schema.get("anyOf", ())))

    def bind(
        self, episode: Episode, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Picture | list[Picture]]]:
        """Checks a call's arguments, and returns the plain ones and the images."""
        given = self._named(args, kwargs)
        plain = {name: value for name, value in given.items() if name not in self.images}
        try:
            size = len(json.dumps(plain, allow_nan=False, ensure_ascii=False).encode())
        except (TypeError, ValueError):
            but = f" except {', '.join(self.images)}" if self.images else ""
            raise ToolError(f"All arguments{but} must be text, finite numbers, lists or dicts.") from None
        if size > MAX_PLAIN_BYTES:
            raise ToolError(f"The arguments take {size} bytes, and the limit is {MAX_PLAIN_BYTES}.")
        return plain, {n: self._pictures(episode, n, v) for n, v in given.items() if n in self.images}

    def _named(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        free = self._free
        given = dict(zip(free, args, strict=False))
        problems = ["Too many arguments"] if len(args) > len(free) else []
        problems += [f"There is no argument {name!r}" for name in kwargs if name not in free]
        problems += [f"{name} is given twice" for name in kwargs if name in given]
        # The signature shows None for an optional argument without a default, so None means left out.
        given = {
            name: value
            for name, value in (given | dict(kwargs)).items()
            if value is not None or name in self._required or free.get(name, {}).get("default") is not None
        }
        problems += [f"{name} is missing" for name in self._required if name not in given]
        if problems:
            raise ToolError(f"{problems[0]}. The arguments are {self.signature}.")
        return given

    def _pictures(self, episode: Episode, name: str, value: Any) -> Picture | list[Picture]:
        if not self._takes_a_list(name):
            return _picture(episode, name, value)
        values = value if isinstance(value, list | tuple) else [value]
        if len(values) > MAX_IMAGES:
            raise ToolError(f"{name} takes at most {MAX_IMAGES} images.")
        return [_picture(episode, name, one) for one in values]


def _picture(episode: Episode, name: str, value: object) -> Picture:
    named = episode.named_pictures
    if isinstance(value, Picture):
        return value
    if named:
        if isinstance(value, str) and value in named:
            return named[value]
        raise ToolError(
            f"{name}: there is no image {str(value)[:80]!r}. The images are {join_truncated(named, 50)}."
        )
    if isinstance(value, int):
        return page_at(episode, value)
    raise ToolError(f"{name}: expected a PIL image or a page's index, not {type(value).__name__}.")
