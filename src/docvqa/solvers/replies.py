"""Reading a model's reply: its code, or its answer."""

import ast
import json
import math
import re
import textwrap
import warnings
from decimal import Decimal
from itertools import pairwise, takewhile
from typing import Any, NamedTuple

from docvqa.answers.forms import any_form, found_forms
from docvqa.core.errors import SolverFailure
from docvqa.core.models import Choice
from docvqa.core.questions import AnswerRules

_OPENING = re.compile(r"(?<!`)(`{3,})(?:[ \t]*+([\w+-]*)[ \t]*\r?\n|(python)[ \t]+(?!block\b))", re.I)
_PYTHON = re.compile(any_form("fence"))
_MARKER = re.compile(any_form("marker"))
_FENCED = re.compile(r"```(?:[a-z]*\r?\n)?([^`]*)```")
_LEAD_IN = re.compile(r"\b(?:is|are|was|were):?[\s*]*+$")
_FULL_STOP = re.compile(r"(?:\.(?!\S)|。)[ \t\r]*+\n?")
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)])\s")


class CodeBlock(NamedTuple):
    """The code in a reply. `reply` ends with it, since what follows is mostly an output that was made up."""

    code: str
    reply: str
    closed: bool


def first_code_block(text: str) -> CodeBlock | None:
    blocks = filter(None, [_first_call(text), _first_fence(text)])
    return min(blocks, key=lambda block: len(block.reply), default=None)


def _first_call(text: str) -> CodeBlock | None:
    for call, argument in found_forms("call", text):
        if _does_something(code := textwrap.dedent(argument).strip()):
            return CodeBlock(code, text[: call.end()].strip(), closed=True)
    return None


def _first_fence(text: str) -> CodeBlock | None:
    position = 0
    while opening := _OPENING.search(text, position):
        fence, language = opening[1], (opening[2] or opening[3] or "").lower()
        closing = re.compile(rf"^[ \t]*{fence}+|(?<!`){fence}+(?=[ \t]*\r?$)", re.M).search(
            text, opening.end()
        )
        code = textwrap.dedent(text[opening.end() : closing.start() if closing else None]).strip()
        if code and (_PYTHON.fullmatch(language) or (not language and _does_something(code))):
            reply = text[: closing.end()] if closing else f"{text.rstrip()}\n{fence}"
            return CodeBlock(code, reply.strip(), closed=closing is not None)
        if not closing:
            break
        position = closing.end()
    return None


def _does_something(code: str) -> bool:
    """Tells code from quoted text, where no language is named."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return any(isinstance(node, ast.Call | ast.Assign) for node in ast.walk(tree))


def has_answer(text: str) -> bool:
    return bool(_answer_in(text))


def _answer_in(text: str) -> str:
    text = _unfenced(text)
    if _MARKER.search(text):
        answer = _in_sentence(_without_remark(_MARKER.split(text)[-1]))
        answer = answer or _without_remark(_MARKER.split(_unwrapped(text))[-1])
    else:
        wrapped = found_forms("wrapper", text)
        answer = _unfenced(wrapped[-1][1]) if wrapped else text
    is_bold = answer.endswith("**") and answer.count("**") == 1 + answer.startswith("**")
    return answer.strip("*").strip() if is_bold else answer


def _in_sentence(text: str) -> str:
    """Returns what the one wrapper holds, in a sentence such as "The total is <answer>42</answer>"."""
    match found_forms("wrapper", text):
        case [(wrapper, content)] if _LEAD_IN.search(text, 0, wrapper.start()):
            return content.strip()
    return ""


def _unwrapped(text: str) -> str:
    """Replaces each wrapper by what it holds, so that a unit or a second value beside it stays."""
    parts, position = [], 0
    for wrapper, content in found_forms("wrapper", text):
        if wrapper.start() >= position:
            inner = found_forms("wrapper", content)
            parts += [text[position : wrapper.start()], (inner[-1][1] if inner else content).strip()]
            stop = _FULL_STOP.match(text, wrapper.end())
            parts.append("\n" if stop else "")
            position = (stop or wrapper).end()
    return "".join([*parts, text[position:]])


def _without_remark(rest: str) -> str:
    """Returns the answer after a marker: a fence, the paragraph below, or its line and what continues it."""
    if fenced := _FENCED.match(rest.strip()):
        return fenced[1].strip()
    lines = list(takewhile(str.strip, rest.strip().splitlines()))
    if rest.partition("\n")[0].strip():
        lines[1:] = [line for _, line in takewhile(lambda pair: _continues(*pair), pairwise(lines))]
    return "\n".join(lines).strip()


def _continues(line: str, following: str) -> bool:
    is_open = line.rstrip().endswith(tuple(",;:([{")) or following.lstrip().startswith(tuple(")]}"))
    return is_open or bool(_LIST_ITEM.match(line) and _LIST_ITEM.match(following))


def _unfenced(text: str) -> str:
    fenced = _FENCED.fullmatch(text.strip())
    return (fenced[1] if fenced else text).strip()


def bare_answer(choice: Choice) -> str:
    """Returns what follows the last marker, such as `FINAL ANSWER:`, else the last wrapper, else all."""
    if choice.cut_off:
        raise SolverFailure("The reply was cut off at the length limit before it gave an answer.")
    if not (answer := _answer_in(choice.text)):
        raise SolverFailure("The reply gave no answer.")
    return answer


def answer_text(value: Any, rules: AnswerRules) -> str:
    """Writes a submitted Python value as the benchmark wants it."""
    written = _written(value)
    # One repr of the whole: a repr at each level would double the backslashes of the level below.
    return repr(written) if isinstance(written, list) and rules.lists == "literal" else _joined(written)


def _written(value: Any) -> str | list[Any]:
    match value:
        case bool():
            return "Yes" if value else "No"
        case float():
            # Fifteen digits are all that a float is sure of: 0.1 + 0.2 is 0.3.
            return format(Decimal(f"{value + 0.0:.15g}"), "f")
        case dict() | [dict(), *_]:
            return json.dumps(_for_json(value), ensure_ascii=False, default=str)
        case list() | tuple():
            return [_written(item) for item in value]
    return str(value).strip()


def _for_json(value: Any) -> Any:
    match value:
        case float():
            return float(f"{value:.15g}") if math.isfinite(value) else None
        case dict():
            return {_joined(_written(key)): _for_json(item) for key, item in value.items()}
        case list() | tuple():
            return [_for_json(item) for item in value]
    return value


def _joined(written: str | list[Any]) -> str:
    return written if isinstance(written, str) else ", ".join(map(_joined, written))
