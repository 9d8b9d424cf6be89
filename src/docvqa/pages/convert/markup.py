"""Turns HTML, Markdown, CSV and e-mail into files for LibreOffice that link to nothing and run nothing."""

import base64
import csv
import email.policy
import html
import io
import re
from collections.abc import Iterator
from email.message import EmailMessage
from mimetypes import guess_extension

import nh3
from markdown_it import MarkdownIt

from docvqa.pages.convert.errors import LimitExceeded

_CHARSET = re.compile(rb"""<meta[^>]+charset=["']?([\w-]+)""", re.I)
_PICTURE = re.compile(r"data:image/(png|jpeg|gif);base64,[\w+/=\s]*")
# A terminal's colour codes, and control characters other than tabs and breaks.
_UNPRINTED = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\0-\x08\x0e-\x1f]")
_HEADERS = ("From", "To", "Cc", "Date", "Subject")
# openpyxl would cut a longer value without a word.
_LONGEST_CELL = 32_767


def printable(text: str) -> str:
    return _UNPRINTED.sub("", text)


def html_text(content: bytes) -> str:
    declared = _CHARSET.search(content, 0, 4096)
    return content.decode(declared[1].decode() if declared else "utf-8").removeprefix("\ufeff")


def harmless(markup: str) -> bytes:
    """Keeps a page's text, tables, links and embedded pictures, and nothing that could be fetched or run."""

    def attribute(tag: str, name: str, value: str) -> str | None:
        return None if name == "src" and not _PICTURE.fullmatch(value) else value

    body = nh3.clean(
        printable(markup),
        clean_content_tags={"script", "style", "title", "template"},
        attribute_filter=attribute,
        url_schemes={"data", "http", "https", "mailto"},
        set_tag_attribute_values={"table": {"border": "1", "cellspacing": "0", "cellpadding": "4"}},
    )
    return f'<!DOCTYPE html><html><head><meta charset="utf-8"></head><body>{body}</body></html>'.encode()


def from_markdown(text: str) -> str:
    return str(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))


def workbook_of(text: str) -> bytes:
    """Puts delimited text into a sheet with each value as written, so 007 stays and no formula runs."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    # Excel takes such a first line as an instruction.
    text = re.sub(r"\Asep=.\r?\n", "", text)
    top = text.splitlines()[:20]
    # A title may stand above the header, so the mark that splits the most rows alike is the delimiter.
    widths = {mark: [len(row) for row in csv.reader(top, delimiter=mark) if row[1:]] for mark in "\t;,|"}
    delimiter = max(widths, key=lambda mark: max(map(widths[mark].count, widths[mark]), default=0))
    book = Workbook()
    sheet = book.worksheets[0]
    for row, values in enumerate(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter), 1):
        for column, value in enumerate(values, 1):
            if len(value) > _LONGEST_CELL:
                raise LimitExceeded(
                    f"a value in row {row} has over {_LONGEST_CELL:,} characters. Split it or end its quote."
                )
            if value:
                sheet.cell(row, column, ILLEGAL_CHARACTERS_RE.sub("", value.expandtabs(1))).data_type = "s"
    book.save(file := io.BytesIO())
    return file.getvalue()


def read_mail(content: bytes) -> tuple[str, list[tuple[str, bytes]]]:
    """Returns a message as HTML, under its headers, and the names and contents of its attachments."""
    message = email.message_from_bytes(content, policy=email.policy.default)
    body = message.get_body(("html", "plain"))
    text = str(body.get_content()) if body else ""
    if not (body and body.get_content_subtype() == "html"):
        text = "<p>" + html.escape(text).replace("\n", "<br>") + "</p>"
    attachments = []
    for part in _other_parts(message, body):
        is_message = part.get_content_maintype() == "message"
        data = part.get_content().as_bytes() if is_message else part.get_payload(decode=True)
        data = data if isinstance(data, bytes) else b""
        reference = "cid:" + str(part["Content-ID"]).strip("<>")
        if reference in text:
            text = text.replace(
                reference, f"data:{part.get_content_type()};base64,{base64.b64encode(data).decode()}"
            )
        else:
            suffix = ".eml" if is_message else guess_extension(part.get_content_type()) or ""
            attachments.append((part.get_filename() or f"attachment{suffix}", data))
    lines = {name: str(message[name]) for name in _HEADERS if message[name]}
    if attachments:
        lines["Attached"] = ", ".join(name for name, _ in attachments)
    head = "".join(f"<b>{name}:</b> {html.escape(value)}<br>" for name, value in lines.items())
    return f"<p>{head}</p><hr>{text}", attachments


def _other_parts(part: EmailMessage, body: object) -> Iterator[EmailMessage]:
    """Yields all but the body and its versions in other formats."""
    if part.get_content_maintype() == "multipart":
        for inner in part.iter_parts():
            is_version = (
                part.get_content_subtype() == "alternative" and inner.get_content_maintype() == "text"
            )
            if isinstance(inner, EmailMessage) and not is_version:
                yield from _other_parts(inner, body)
    elif part is not body:
        yield part
