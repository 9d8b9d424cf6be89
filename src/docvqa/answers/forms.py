r"""The forms in which models write an answer, a choice or code. Another form is another row of `FORMS`.

A pattern ignores case, and must take linear time on any text. By kind, it matches:

- `marker`: what stands before the answer.
- `wrapper`: what encloses the answer, with the answer as its last group.
- `choice`: what stands before the chosen option, once markup is gone and brackets and colons are ASCII.
- `fence`: the language of a block of Python.
- `call`: a tool call written as text, with its one argument as the last group.
"""

import json
import re
from collections.abc import Callable
from typing import Literal, NamedTuple

Kind = Literal["marker", "wrapper", "choice", "fence", "call"]


class Form(NamedTuple):
    """One way to write an answer. `example` gives 42, B or `f()`, and `decode` makes text of the group."""

    kind: Kind
    example: str
    pattern: str
    decode: Callable[[str], str] = str


def _between(opening: str, closing: str) -> str:
    return rf"{opening}((?:(?!{opening}|{closing})[\s\S])*+){closing}"


def _from_latex(text: str) -> str:
    text = re.sub(r"\\(?:text[a-z]*|math[a-z]+)\{([^{}]*)\}|\{(,)\}|\\([%$&#_])", r"\1\2\3", text)
    return " ".join(re.sub(r"\\[,;: ]|~", " ", text.replace("\\!", "")).split())


def _from_json(text: str) -> str:
    try:
        return str(json.loads(text, strict=False))
    except ValueError:
        return ""


_BRACED = r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}"
_BOXED = rf"(?P<math>(?:\${{1,2}}|\\[(\[])\s*+)?\\boxed{_BRACED}(?(math)\s*+(?:\${{1,2}}|\\[)\]]))"
_PARAMETER = _between(r"<parameter[= ][^<>]*+>", "</parameter>")
_XML_CALL = rf"<(?:function|invoke)[= ][^<>]*+>\s*+{_PARAMETER}\s*+</(?:function|invoke)>(?:\s*+</\w+>)?"
_KEYED_CALL = rf"<tool_call>[^<]*+<arg_key>\w+</arg_key>\s*+{_between('<arg_value>', '</arg_value>')}"
_JSON_ARGUMENT = r'"arguments": ?\{\s*+"\w+": ?("(?:[^"\\]|\\.)*+")\s*+\}'

FORMS = (
    Form("marker", "**Final answer:** 42", r"FINAL ANSWER(?:\*\*)?[:：](?:\*\*(?=\s))?"),
    Form("marker", "最终答案：42", r"最终答案(?:\*\*)?[:：](?:\*\*)?"),
    Form("wrapper", r"It is $\boxed{\text{42}}$.", _BOXED, _from_latex),
    Form("wrapper", "<answer>42</answer>", _between("<answer>", "</answer>")),
    Form("wrapper", "<|begin_of_box|>42<|end_of_box|>", _between(r"<\|begin_of_box\|>", r"<\|end_of_box\|>")),
    Form("choice", "The answer must be B", r"\banswer(?: (?:is|would be|should be|must be)\b| ?[:=])"),
    Form("choice", "My choice is B", r"\b(?:correct|best|right|my|final) (?:option|choice)(?: is\b| ?:)"),
    Form("choice", "I'd go with B", r"\bI(?: would| will|'d|'ll)? (?:choose|pick|select|go with)\b"),
    Form("choice", "<answer>B", r"<answer>|<\|begin_of_box\|>"),
    Form("choice", '{"answer": "B", "not": "A"}', r"""["'](?:final_)?(?:answer|choice)["'] ?:"""),
    Form("choice", "答案：Ｂ", r"答案[是为:]"),
    Form("choice", "故选B。", r"(?<!不)(?:故|所以|因此|应该?)选择?"),
    Form("fence", "```py\nf()\n```", r"python3?|py|ipython|repl"),
    Form("fence", "```tool_code\nf()\n```", r"tool_code"),
    Form("call", "<function=run><parameter=code>f()</parameter></function>", _XML_CALL),
    Form(
        "call",
        "<tool_call>run<arg_key>code</arg_key><arg_value>f()</arg_value></tool_call>",
        rf"{_KEYED_CALL}\s*+</tool_call>",
    ),
    Form(
        "call",
        '<tool_call>{"name": "run", "arguments": {"code": "f()"}}</tool_call>',
        rf'<tool_call>\s*+\{{\s*+"name": ?"[^"]*+",\s*+{_JSON_ARGUMENT}\s*+\}}\s*+</tool_call>',
        _from_json,
    ),
)


def any_form(kind: Kind) -> str:
    """Returns one pattern for all forms of a kind that has no group."""
    return "(?i:" + "|".join(form.pattern for form in FORMS if form.kind == kind) + ")"


def found_forms(kind: Kind, text: str) -> list[tuple[re.Match[str], str]]:
    """Returns each match of a kind's forms with its decoded group, in the order in which they start."""
    forms = (form for form in FORMS if form.kind == kind)
    found = [
        (m, form.decode(m.groups()[-1])) for form in forms for m in re.finditer(form.pattern, text, re.I)
    ]
    return sorted(found, key=lambda pair: pair[0].start())
