"""A tool of an MCP server. Pixels reach it only through `episode.pages.encode`, as they reach a model."""

import asyncio
import base64
import json
import time
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pydantic import JsonValue, PositiveInt, PrivateAttr, computed_field

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.episode import Episode
from docvqa.core.errors import SetupError, ToolError, require_extra
from docvqa.core.events import Call
from docvqa.core.models import Choice, EncodedImage, ImageLimits, Usage
from docvqa.core.settings import Resources
from docvqa.core.solver import Feature, Use
from docvqa.core.views import Picture, source_view
from docvqa.models.s3_links import ImageLinks
from docvqa.tools.base import Tool
from docvqa.tools.mcp.arguments import Arguments
from docvqa.tools.mcp.results import Returned, read_result
from docvqa.tools.mcp.server import McpServer
from docvqa.util.strings import join_truncated

if TYPE_CHECKING:
    from docvqa.tools.mcp.connection import McpConnection

_MAX_ERROR_CHARS = 2000
_RETURNS = (
    "It costs one look, and returns a dict: `result`; `images`, any that the tool drew; `sizes`, the width "
    "and height at which it got each image, which its pixel coordinates refer to; and at times a `note`."
)


@dataclass(frozen=True)
class _Remote:
    connection: "McpConnection"
    links: ImageLinks
    description: str
    arguments: Arguments


class McpTool(Tool, McpServer):
    """One tool of an MCP server.

    The model neither sees nor sets `fixed_arguments`. `description` replaces the server's own.
    """

    operational = frozenset({*McpServer.model_fields, "send_images_as"})

    remote_tool_name: str
    description: str | None = None
    image_arguments: tuple[str, ...] = ("image",)
    fixed_arguments: dict[str, JsonValue] = {}
    send_images_as: Literal["base64", "data_uri", "link"] = "base64"
    # Servers made with the SDK refuse a request of more than 4 MiB.
    images: ImageLimits = ImageLimits(min_side=1, max_aspect=65_000, max_request_bytes=4_000_000)
    max_result_chars: PositiveInt = 200_000

    _remote: _Remote | None = PrivateAttr(None)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def docstring(self) -> str | None:
        """What the server says of the tool, so that a run notices when that changes."""
        if (remote := self._remote) is None:
            return None
        return f"{remote.description} {json.dumps(remote.arguments.schema('image'))}"

    @property
    def _open(self) -> _Remote:
        if self._remote is None:
            raise SetupError(
                f"The tool {self.remote_tool_name} needs its MCP server, which only a run connects to."
            )
        return self._remote

    async def describe(self, name: str, episode: Episode, uses: frozenset[Use]) -> str:
        remote = self._open
        if Feature.TOOL_CALLS in uses:
            return f"{remote.description}\n{_RETURNS}"
        image = "a PIL image" if {Feature.SANDBOX, Feature.CROPS} <= uses else "a page's index, from 0"
        lines = [f"`{name}{self._signature()}`: {remote.description}", *remote.arguments.explained(image)]
        return "\n".join([*lines, _RETURNS])

    async def parameters(self, episode: Episode) -> dict[str, Any]:
        return self._open.arguments.schema("name" if episode.named_pictures else "index")

    def _signature(self) -> str:
        return self._open.arguments.signature

    async def call(self, episode: Episode, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        plain, given = self._open.arguments.bind(episode, args, kwargs)
        pictures = [p for value in given.values() for p in (value if isinstance(value, list) else [value])]
        episode.ledger.check_looks(1)
        limits = self.images if self.send_images_as == "link" else self.images.for_each_of(len(pictures))
        sent = await gather_or_cancel(episode.pages.encode(picture, limits) for picture in pictures)
        episode.ledger.for_tool().take_looks(1)
        spelt = iter(await gather_or_cancel(map(self._spelt, sent)))
        images = {
            name: [next(spelt) for _ in value] if isinstance(value, list) else next(spelt)
            for name, value in given.items()
        }

        start = time.monotonic()
        name, purpose = self.remote_tool_name, f"mcp:{self.remote_tool_name}"
        result = await self._open.connection.call(name, {**plain, **images, **self.fixed_arguments})
        seconds, ending = round(time.monotonic() - start, 3), "error" if result.is_error else "stop"
        episode.record(
            Call(role="vlm", purpose=purpose, usage=Usage(), seconds=seconds, finish_reason=ending)
        )
        returned = await asyncio.to_thread(read_result, result, name, self.max_result_chars)
        query = json.dumps(plain, ensure_ascii=False)
        for picture in pictures:
            episode.record_look(picture, "vlm", purpose, query, Choice(returned.text))
        if result.is_error:
            raise ToolError(returned.text[:_MAX_ERROR_CHARS] or "The tool failed, and gave no reason.")
        return await _for_model(episode, returned, list(zip(pictures, sent, strict=True)))

    async def _spelt(self, image: EncodedImage) -> str:
        if self.send_images_as == "link":
            return (await self._open.links.linked(image)).link
        prefix = f"data:{image.mime};base64," if self.send_images_as == "data_uri" else ""
        return prefix + base64.b64encode(image.data).decode()

    async def open_resources(self, resources: Resources) -> None:
        """Connects to the server and reads the tool's schema. Tools with one server share a connection."""
        require_extra(f"The tool {self.remote_tool_name}", "mcp", "mcp")
        from docvqa.tools.mcp.connection import McpConnection

        links = await resources.shared(ImageLinks, lambda: aclosing(ImageLinks()))
        if self.send_images_as == "link":
            links.prepare("send_images_as=link")
        server = self.model_dump_json(include=set(McpServer.model_fields))
        connection = await resources.shared(server, lambda: aclosing(McpConnection(self)))
        offered = await connection.tools()
        name = self.remote_tool_name
        if name not in offered:
            names = join_truncated(offered, 50)
            raise SetupError(f"{self.label} has no tool {name!r}. Set remote_tool_name to one of: {names}.")
        arguments = Arguments(offered[name].input_schema, self.image_arguments, tuple(self.fixed_arguments))
        arguments.check(name)
        description = self.description or offered[name].description or ""
        self._remote = _Remote(connection, links, description.strip(), arguments)
        resources.callback(setattr, self, "_remote", None)


async def _for_model(
    episode: Episode, returned: Returned, sent: Sequence[tuple[Picture, EncodedImage]]
) -> dict[str, Any]:
    """Builds the dict that the model gets. `result` comes last, since a long output is clipped."""
    notes = [_scaling(picture, image) for picture, image in sent if image.content_size != picture.size]
    notes += dict.fromkeys(returned.notes)
    # An image of the size that was sent, such as a mask or a depth map, shows the same part of the page.
    origins = {image.size: source_view(picture) for picture, image in sent} if len(sent) == 1 else {}
    return {
        **({"note": " ".join(notes)} if notes else {}),
        "sizes": [list(image.size) for _, image in sent],
        "images": await gather_or_cancel(episode.pages.keep(i, origins.get(i.size)) for i in returned.images),
        "result": returned.value,
    }


def _scaling(picture: Picture, image: EncodedImage) -> str:
    (width, height), (sent_width, sent_height) = picture.size, image.content_size
    return (
        f"The {width}x{height} image was sent at {sent_width}x{sent_height}: "
        f"multiply the tool's pixel coordinates by {width / sent_width:.5g}."
    )
