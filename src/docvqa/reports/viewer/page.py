"""The page's shell. Its policy runs only its own script, and lets it load nothing from another host."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Iterable
from html import escape
from importlib.resources import files

_START = '<!doctype html><html lang="en" data-stamp='
_INDENTS_AND_COMMENTS = re.compile(r"^ *(?://.*\n|/\*(?s:.*?)\*/\n|\n)?", re.M)
_STYLES = ("base", "overview", "stage", "episode", "sweep")
_SCRIPTS = (
    *("dom", "source", "pictures", "code"),
    *("sheet", "loupe", "stage", "steps", "outcome", "episode"),
    *("scopes", "list", "tables", "overview", "sweep", "keys", "app"),
)


def page(blobs: Iterable[str] = (), *, served: bool = False, stamp: str = "") -> str:
    style = _joined(_STYLES, "css")
    script = '"use strict";\n' + _joined(_SCRIPTS, "js")
    policy = [
        "default-src 'none'",
        f"script-src {_hash(script)}",
        f"style-src {_hash(style)}",
        *(["img-src 'self' data:", "connect-src 'self'"] if served else ["img-src data:"]),
        "base-uri 'none'",
        "form-action 'none'",
        "require-trusted-types-for 'script'",
    ]
    return "\n".join(
        [
            opening(stamp),
            f'<meta http-equiv="Content-Security-Policy" content="{"; ".join(policy)}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            '<title>docvqa</title><link rel="icon" href="data:,">',
            f"<style>{style}</style>",
            "<body><noscript>This report needs JavaScript.</noscript>",
            *blobs,
            f"<script>{script}</script>\n",
        ]
    )


def opening(stamp: str) -> str:
    """The first line, by which a report can be known without reading it all."""
    return f'{_START}"{stamp}"><meta charset="utf-8">'


def is_report(content: bytes) -> bool:
    return content.startswith(_START.encode())


def blob(name: str, data: bytes, mime: str = "application/zlib") -> str:
    """Wraps data in an element of the page. It is in base64, so nothing in a run can close the element."""
    return f'<script type="{mime}" data-name="{escape(name)}">{b64encode(data).decode()}</script>'


def _joined(names: Iterable[str], suffix: str) -> str:
    folder = files("docvqa.reports.viewer") / "static"
    text = "\n".join((folder / f"{name}.{suffix}").read_text(encoding="utf-8") for name in names)
    # They would take a fifth of the smallest report. No string in these files spans two lines.
    return _INDENTS_AND_COMMENTS.sub("", text)


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
