"""Gives a hit among a table's rows the caption and the column names without which they mean little."""

from collections.abc import Sequence
from dataclasses import replace

from docvqa.core.documents import Hit, Table
from docvqa.pages.tables.text import row_text


def with_table(hit: Hit, tables: Sequence[Table]) -> Hit:
    """Sets the `columns` and the `caption` of a hit, where its text lacks them."""
    lines = set(map(_plain, hit.text.split("\n")))
    # Two tables of a page may have the same row.
    for table in sorted(tables, key=lambda table: -table.box.clamped(hit.box).area):
        if any(_plain(row_text(row)) in lines for row in (*table.rows, table.columns)):
            text = _plain(hit.text)
            is_named = not any(table.columns) or _plain(row_text(table.columns)) in text
            is_captioned = not table.caption or table.caption in text
            return replace(
                hit,
                columns=() if is_named else table.columns,
                caption=None if is_captioned else table.caption,
            )
    return hit


def with_header(hit: Hit, tables: Sequence[Table]) -> Hit:
    """Does the same, but puts the column names before the text."""
    hit = with_table(hit, tables)
    return replace(hit, text=f"{row_text(hit.columns)}\n{hit.text}", columns=()) if hit.columns else hit


def _plain(text: str) -> str:
    return " ".join(text.split())
