"""Templates that hold tuned text. A closing comment lists the questions that it was tuned on.

The list is in the template itself, so it follows a file that is copied or edited, and every run keeps it.
"""

import re
import textwrap
from collections.abc import Iterable

from docvqa.core.questions import Item
from docvqa.util.files import short_hash

_OPENING = "{#- Tuned on the questions with these digests. Keep them, so that reports can warn of a reuse:"
_LIST = re.compile(re.escape(_OPENING) + r"([0-9a-f\s]*)#\}")


def question_digest(item: Item) -> str:
    return short_hash([item.id, item.text])


def tuned_template(text: str, digests: Iterable[str]) -> str:
    """Makes a template that renders as `text`, whatever Jinja syntax that holds."""
    escaped = re.sub(r"\{(?=[{%#])", '{{ "{" }}', text)
    return f"{escaped}\n{_OPENING}\n{textwrap.fill(' '.join(sorted(set(digests))), 110)}\n#}}\n"


def tuned_on(template: str) -> set[str]:
    return {digest for listed in _LIST.findall(template) for digest in listed.split()}
