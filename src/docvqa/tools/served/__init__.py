"""The navigator's tools as an MCP client gets them.

Pages count from 1, boxes are fractions of their page, and a long reply comes in parts.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from docvqa.core.episode import Episode
from docvqa.core.errors import ToolError
from docvqa.core.geometry import Box
from docvqa.core.messages import ChatMessage, Message, ToolCall
from docvqa.core.models import ToolSchema
from docvqa.core.solver import Use
from docvqa.tools.base import Tool
from docvqa.tools.navigation import Files, Grep, PageSearch
from docvqa.tools.served.pages import ListOutline, PageTables, PageText, Shown, ViewPage
from docvqa.util.strings import well_formed

TOOLS: Mapping[str, Tool] = {
    "outline": ListOutline(),
    "files": Files(),
    "search": PageSearch(),
    "grep": Grep(),
    "page_text": PageText(),
    "table": PageTables(),
    "view_page": ViewPage(),
}
USES = frozenset[Use]().union(*(tool.uses for tool in TOOLS.values()))
MOST_CHARACTERS = 8000
_NO_HITS = "No page has these words. Try those that the page would print, with any abbreviation spelt out."
_OFFSET = {"type": "integer", "minimum": 0, "description": "Where to go on, as a reply that was cut says."}


@dataclass(frozen=True)
class ToolReply:
    text: str
    shown: Shown | None = None
    failed: bool = False

    def message(self, call: ToolCall) -> Message:
        return ChatMessage("tool", (self.text,), tool_call_id=call.id)


def render(episode: Episode, template: str) -> str:
    several_files = episode.text.file_count > 1
    return episode.render(template, page_count=len(episode.views), several_files=several_files)


async def schemas(episode: Episode) -> tuple[ToolSchema, ...]:
    listed = []
    for name, tool in TOOLS.items():
        parameters = await _parameters(episode, tool)
        if "file_page" in parameters["properties"] and episode.text.file_count == 1:
            del parameters["properties"]["file"], parameters["properties"]["file_page"]
            parameters["required"] = ["page"]
        listed.append(ToolSchema(name, render(episode, f"mcp/{name}"), parameters))
    return tuple(listed)


async def _parameters(episode: Episode, tool: Tool) -> dict[str, Any]:
    parameters = await tool.parameters(episode)
    if not isinstance(tool, ViewPage):
        parameters["properties"]["offset"] = _OFFSET
    return parameters


async def _known(episode: Episode, name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Takes `file` and `files` for each other, and refuses any other argument that the tool lacks."""
    own = (await _parameters(episode, TOOLS[name]))["properties"]
    known = dict(arguments)
    for given, meant in (("file", "files"), ("files", "file")):
        if given in known and meant in own and meant not in known:
            known[meant] = known.pop(given)
    if unknown := [argument for argument in known if argument not in own]:
        raise ToolError(f"{name} has no argument {unknown[0]!r}. Its arguments are: {', '.join(own)}.")
    return known


async def answer_call(episode: Episode, call: ToolCall) -> ToolReply:
    """Runs a tool. The caller's own mistake is a reply that has `failed`."""
    arguments = call.parsed_arguments() or {}
    offset = arguments.pop("offset", None) or 0
    try:
        if call.name not in TOOLS:
            raise ToolError(f"There is no tool {call.name!r}. The tools are: {', '.join(TOOLS)}.")
        result = await TOOLS[call.name].call(episode, (), await _known(episode, call.name, arguments))
        if isinstance(result, Shown):
            return ToolReply(_json(_for_client(episode, result.place)), result)
        text = _part(result if isinstance(result, str) else _listed(episode, result), offset)
    except ToolError as error:
        return ToolReply(well_formed(str(error))[:MOST_CHARACTERS], failed=True)
    if call.name == "search" and not result:
        text += f"\n[{_NO_HITS}]"
    if unread := episode.text.unread:
        text += f"\n[Pages that cannot be read, and are left out: {len(unread)}, from page {unread[0] + 1}.]"
    return ToolReply(well_formed(text))


def _listed(episode: Episode, found: list[dict[str, Any]]) -> str:
    """Writes a JSON list with an item on each line, so that it can be cut between two."""
    return "[" + ",\n".join(_json(_for_client(episode, item)) for item in found) + "]"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _for_client(episode: Episode, item: Mapping[str, Any]) -> dict[str, Any]:
    changed = {name: item[name] + 1 for name in ("page", "first_page") if name in item}
    if item.get("box"):
        changed["box"] = _fractions(episode, item["page"], item["box"])
    if also := item.get("also"):
        changed["also"] = also | {"box": _fractions(episode, item["page"], also["box"])}
    return {**item, **changed}


def _fractions(episode: Episode, page: int, box: Sequence[float]) -> list[float]:
    return [round(side, 3) for side in Box(*box).mapped(Box.of(episode.views[page].size), Box(0, 0, 1, 1))]


def _part(text: str, offset: object) -> str:
    if not isinstance(offset, int) or not 0 <= offset <= len(text):
        raise ToolError(f"The offset must be a whole number from 0 to {len(text)}.")
    end = offset + MOST_CHARACTERS
    if end >= len(text):
        return text[offset:]
    end = text.rfind("\n", offset + MOST_CHARACTERS // 2, end) + 1 or end
    rest = f"{len(text) - end:,} more characters. For the next part, repeat the call with offset={end}."
    return f"{text[offset:end]}\n[{rest}]"
