"""Tables as files. Names, questions and answers stay text in every format."""

import csv
import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from docvqa.reports.cells import Table, Value, plain

_MARKUP = re.compile(r"[\\`*_\[\]<>|&$~#]|:(?=//)|(?<=www)\.")
_SIGN = re.compile(r"(?:^|(?<= to ))-(?=\d+\.\d(?: to |$))")
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
# These start as a formula does, but hold no operator and no bracket: dashes, or an amount and its unit.
_HARMLESS = re.compile(
    r"\s*(-+|[+-] ?[$€£¥₹]?\.?\d[\d.,]*([eE][+-]?\d+)?(\s\d[\d.,]*)*\s?[%$€£¥₹]?( [^\W\d]+)*)\s*"
)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
_OTHER_SEPARATORS = re.compile(r"[;\t\r]")
_PREAMBLE = r"% Needs \usepackage{booktabs,graphicx}"
_OPENINGS = re.compile(
    "|".join(
        [
            r"### .*\n\n(\|.*\|\n\| :-- \||Nothing was missed)",
            re.escape(_PREAMBLE),
            r'\ufeff?"?table"?,"?benchmark\b',
            r'\{\n  "tables": \[\n    \{\n      "name"',
        ]
    )
)
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After the end of a line, LaTeX would take a bracket or a star for an argument.
    | {character: f"{{{character}}}" for character in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "≥": r"$\geq$",
        "†": r"\dag{}",
        "–": "--",
        "…": r"\dots{}",
        "\ufffd": "?",
    }
)


def markdown(tables: Sequence[Table]) -> str:
    return "\n\n".join(block for table in tables for block in _markdown(table)) + "\n"


def _markdown(table: Table) -> list[str]:
    def escaped(words: str) -> str:
        return _MARKUP.sub(r"\\\g<0>", plain(words))

    head, body = list(map(escaped, table.headings)), table.grid(escaped, "**{}**")
    rule = [":--" if table.is_prose(heading) else "--:" for heading in table.headings]
    grid = ["\n".join(f"| {' | '.join(line)} |" for line in (head, rule, *body))] if body else []
    return [f"### {escaped(table.caption or table.title)}", *grid, *map(escaped, table.footnotes())]


def latex(tables: Sequence[Table]) -> str:
    return "\n".join([_PREAMBLE, *(_latex(t) for t in tables if t.lines)])


def _latex(table: Table) -> str:
    def escaped(words: str) -> str:
        return re.sub("-(?=-)", "-\0", plain(words)).translate(_LATEX).replace("\0", "{}")

    grid = [list(map(escaped, table.headings)), *table.grid(escaped, r"{{\boldmath\textbf{{{}}}}}")]
    # A number's sign is a minus, and not a hyphen.
    head, *body = (" & ".join(_SIGN.sub("$-$", cell) for cell in line) + r" \\" for line in grid)
    columns = "".join("l" if table.is_prose(heading) else "r" for heading in table.headings)
    caption = escaped(table.caption or " ".join([f"{table.title}.", *table.footnotes()]))
    lines = [r"\begin{table}", r"\centering\small", rf"\caption{{{caption}}}"]
    if table.label:
        lines.append(rf"\label{{{table.label}}}")
    lines.append(r"\smallskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%")
    lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
    lines.append(r"\end{tabular}}")
    # A caption of the user's replaces our notes, but never the flags of a row.
    if table.caption and (flags := replace(table, notes=()).footnotes()):
        lines.append(rf"\par\smallskip\footnotesize {escaped(' '.join(flags))}")
    if table.caption:
        lines += [f"% {escaped(note)}" for note in table.notes]
    return "\n".join([*lines, r"\end{table}", ""])


def as_csv(tables: Sequence[Table]) -> str:
    """Formats the tables as one rectangle, whose first columns say which table a line is from."""
    records = [{"table": t.name, "benchmark": t.benchmark} | record for t in tables for record in t.records()]
    return rows_as_csv(records)


def rows_as_csv(records: Sequence[Mapping[str, Value]]) -> str:
    """Formats records as CSV. Each value is as it was given, except that a formula stays text."""
    keys = sorted(dict.fromkeys(key for record in records for key in record), key=lambda key: key == "flags")
    file = io.StringIO()
    lines: list[Sequence[Value]] = [keys, *([record.get(key) for key in keys] for record in records)]
    for line in lines:
        # A spreadsheet may split on these too, and so start a formula in the middle of a bare value.
        splits = any(_OTHER_SEPARATORS.search(str(value)) for value in line)
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL if splits else csv.QUOTE_MINIMAL)
        writer.writerow(map(_inert, line))
    content = file.getvalue()
    # Without a byte order mark, Excel reads the file in the machine's legacy encoding.
    return content if content.isascii() else f"\ufeff{content}"


def _inert(value: Value) -> Value:
    """Puts an apostrophe before text that a spreadsheet would otherwise compute."""
    if not isinstance(value, str):
        return value
    value = _CONTROL.sub("\ufffd", value)
    return f"'{value}" if _FORMULA.match(value) and not _HARMLESS.fullmatch(value) else value


def holds_tables(content: bytes) -> bool:
    """Whether a file begins as one of these formats does."""
    return bool(_OPENINGS.match(content.decode(errors="replace")))


def as_json(tables: Sequence[Table]) -> str:
    described = [
        {"name": t.name, "title": t.title, "benchmark": t.benchmark, "rows": t.records(), "notes": t.notes}
        for t in tables
    ]
    return json.dumps({"tables": described}, indent=2) + "\n"


FORMATS: dict[str, Callable[[Sequence[Table]], str]] = {
    "markdown": markdown,
    "latex": latex,
    "csv": as_csv,
    "json": as_json,
}
