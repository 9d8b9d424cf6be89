"""Rewrites an Office file so that LibreOffice shows what was saved, and not what it would work out today."""

import io
import re
import zipfile
from collections.abc import Callable

from docvqa.pages.convert.errors import LimitExceeded

_MOST_MEGABYTES = 1000
_MOMENT = rb"(?:DATE|TIME|PRINTDATE|SAVEDATE|CREATEDATE|FILENAME|AUTHOR|USERNAME)\b"
_FIELD_PART = re.compile(rb'<w:fldChar\b[^>]*?w:fldCharType="(\w+)"[^>]*?(?:/>|>.*?</w:fldChar>)|<w:instrText\b[^>]*>([^<]*)</w:instrText>', re.S)  # fmt: skip  # noqa: E501
_SIMPLE_FIELD = re.compile(
    rb'<w:fldSimple\b[^>]*w:instr="\s*' + _MOMENT + rb"[^>]*(?<!/)>(.*?)</w:fldSimple>", re.S
)
_SLIDE_DATE = re.compile(rb'<a:fld\b[^>]*type="datetime[^>]*(?<!/)>(.*?)</a:fld>', re.S)
_FORMULA = re.compile(rb"(<f\b[^>]*?(?:/>|>([^<]*)</f>))(<v>[^<]*</v>|<v ?/>)")
_VOLATILE = re.compile(rb"\b(?:TODAY|NOW|RAND|RANDBETWEEN)\(")
_TAG = re.compile(rb"<[^>]*>")
_WITH_TEXT = re.compile(r"(word/[^/]+|ppt/slides/[^/]+|xl/sharedStrings|xl/worksheets/[^/]+|content)\.xml")


def as_saved(content: bytes) -> tuple[bytes, str]:
    """Returns a zipped Office file with its dates and results fixed, and the text that it holds."""
    with zipfile.ZipFile(io.BytesIO(content)) as source, io.BytesIO() as file:
        if sum(part.file_size for part in source.infolist()) > _MOST_MEGABYTES * 1e6:
            raise LimitExceeded(
                f"it unpacks to more than {_MOST_MEGABYTES} MB. Split it, or save it as a PDF."
            )
        names = source.namelist()
        # A program that cannot calculate writes no results, or zeros, and asks for this.
        workbook = source.read("xl/workbook.xml") if "xl/workbook.xml" in names else b""
        is_uncalculated = bool(re.search(rb'fullCalcOnLoad="(1|true)"', workbook))
        rules: dict[str, Callable[[bytes], bytes]] = {
            "word/": _fixed_fields,
            "ppt/slides/": lambda xml: _SLIDE_DATE.sub(_as_run, xml),
            "xl/worksheets/": lambda xml: _FORMULA.sub(lambda found: _cell(found, is_uncalculated), xml),
        }
        texts = []
        with zipfile.ZipFile(file, "w") as target:
            for name in dict.fromkeys(names):
                data = source.read(name)
                if _WITH_TEXT.fullmatch(name):
                    data = next((rule(data) for start, rule in rules.items() if name.startswith(start)), data)
                    texts.append(_TAG.sub(b"", data).decode(errors="replace"))
                target.writestr(name, data)
        return file.getvalue(), "".join(texts)


def _fixed_fields(xml: bytes) -> bytes:
    """Leaves only the saved result of each field that tells the date, the file's name or its user."""
    open_fields: list[list[re.Match[bytes]]] = []
    dropped: list[re.Match[bytes]] = []
    for part in _FIELD_PART.finditer(xml):
        if part[1] == b"begin":
            open_fields.append([])
        if open_fields:
            open_fields[-1].append(part)
        if part[1] == b"end" and open_fields:
            field = open_fields.pop()
            has_result = any(one[1] == b"separate" for one in field)
            if has_result and re.match(_MOMENT, b"".join(one[2] or b"" for one in field).strip()):
                dropped += field
    starts = {part.start() for part in dropped}
    xml = _FIELD_PART.sub(lambda part: b"" if part.start() in starts else part[0], xml)
    return _SIMPLE_FIELD.sub(rb"\1", xml)


def _as_run(field: re.Match[bytes]) -> bytes:
    return b"<a:r>" + re.sub(rb"<a:pPr\b[^>]*/>|<a:pPr\b.*?</a:pPr>", b"", field[1], flags=re.S) + b"</a:r>"


def _cell(found: re.Match[bytes], is_uncalculated: bool) -> bytes:
    """LibreOffice works out a formula that has no result, and always one such as TODAY()."""
    formula, text, result = found.groups()
    if is_uncalculated or not _TAG.sub(b"", result):
        return formula
    return result if _VOLATILE.search(text or b"") and b't="shared"' not in formula else found[0]
