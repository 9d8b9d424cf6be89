"""Office files, text, markup and e-mail, converted to PDF once for each version of a file."""

import csv
import io
import logging
import textwrap
import threading
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from docvqa.core.errors import PageError
from docvqa.pages.convert import libreoffice
from docvqa.pages.convert.as_saved import as_saved
from docvqa.pages.convert.errors import LimitExceeded, NotConverted
from docvqa.pages.convert.fonts import missing_script
from docvqa.pages.convert.libreoffice import LibreOffice
from docvqa.pages.files import OFFICE_SUFFIX, is_converted, is_readable, reading, require_unchanged
from docvqa.pages.own_cache import located
from docvqa.util.files import safe_name, write_atomic

log = logging.getLogger(__name__)

_MOST_TEXT_MEGABYTES = 20
_MOST_ATTACHMENTS = 500
_OLE = b"\xd0\xcf\x11\xe0"
_WRITER_HTML = "HTML (StarWriter)"


class _Source(NamedTuple):
    """What LibreOffice is given. `text` is what it holds, as far as that is known."""

    content: bytes
    suffix: str
    import_filter: str = ""
    text: str = ""


class Converter:
    """Keeps each PDF in `cache_dir` under its file's digest, and remembers each failure while it is open."""

    def __init__(self, cache_dir: Path) -> None:
        self._folder = cache_dir / "converted" / "v2"
        self._office: LibreOffice | None = None
        self._failures: dict[str, str] = {}
        self._lock = threading.Lock()
        self._closed = False

    def close(self) -> None:
        self._closed = True
        if self._office:
            self._office.close()

    def pdf_of(self, path: Path, digest: str) -> Path | None:
        """Returns None for a file that needs no conversion, or whose content is not what its name says."""
        if not is_converted(path):
            return None
        if (pdf := located(self._folder / f"{digest}.pdf")).exists():
            return pdf
        with self._lock:
            if digest not in self._failures and not pdf.exists():
                with reading(path):
                    content = path.read_bytes()
                require_unchanged(path, digest)
                if (source := _source(path, content)) is None:
                    return None
                self._convert(path, source, pdf)
        if digest in self._failures:
            raise PageError(f"Cannot read {path}: {self._failures[digest]}")
        return pdf

    def stored(self, path: Path, digest: str, attachments: Iterable[tuple[str, bytes]]) -> list[Path]:
        """Stores those of a file's attachments that can be read, and returns their paths."""
        readable = [(Path(name.replace("\\", "/")), data) for name, data in attachments]
        readable = [(name, data) for name, data in readable if is_readable(name)]
        if len(readable) > _MOST_ATTACHMENTS:
            raise PageError(
                f"Cannot read {path}: it has over {_MOST_ATTACHMENTS} attachments. Save them apart."
            )
        paths = []
        for number, (name, data) in enumerate(readable):
            paths.append(
                located(self._folder / digest / str(number) / f"{safe_name(name.stem)}{name.suffix}")
            )
            if not paths[-1].exists():
                write_atomic(paths[-1], data)
        return paths

    def notice(self, digest: str, words: str) -> Path:
        """Makes a PDF of one page that says these words, to stand for an attachment that cannot be read."""
        from reportlab.pdfgen.canvas import Canvas

        canvas = Canvas(file := io.BytesIO(), invariant=True)
        for number, line in enumerate(textwrap.wrap(words.encode("ascii", "replace").decode(), 85)):
            canvas.drawString(50, 780 - 16 * number, line)
        canvas.save()
        write_atomic(path := located(self._folder / digest / "notice.pdf"), file.getvalue())
        return path

    def _convert(self, path: Path, source: _Source, pdf: Path) -> None:
        if not (program := libreoffice.program()):
            raise libreoffice.missing(path)
        if script := missing_script(source.text):
            raise PageError(
                f"Cannot read {path}: no font on this machine has its {script} letters. Install one, such "
                f"as Noto Sans {script} (on Debian or Ubuntu, `sudo apt-get install fonts-noto-core "
                "fonts-noto-cjk`), or put one in ~/.local/share/fonts."
            )
        try:
            made = self._run(program, path.stem + source.suffix, source)
        except LimitExceeded as error:
            self._failures[pdf.stem] = str(error)
            return
        except NotConverted as error:
            log.debug("LibreOffice, on %s: %s", path, error)
            self._failures[pdf.stem] = (
                "LibreOffice did not convert it. It may be damaged or have a password, or Writer, Impress or "
                "Calc is not installed. Save it as a PDF."
            )
            return
        write_atomic(pdf, made)
        # The folder may be older than the rule that ours are private.
        pdf.chmod(pdf.stat().st_mode & (path.stat().st_mode | 0o600))

    def _run(self, program: str, name: str, source: _Source) -> bytes:
        # The second try is for a LibreOffice that was just ending, having been idle.
        for _ in range(2):
            if not (self._closed or (self._office and self._office.is_running)):
                if self._office:
                    self._office.close()
                self._office = LibreOffice(program)
            if self._closed or not self._office:
                # Another thread may have closed the converter while LibreOffice was starting.
                self.close()
                raise PageError(f"Stopped reading {name}: the run is ending.")
            if (made := self._office.convert(name, source.content, source.import_filter)) is not None:
                return made
        raise NotConverted


def mail_attachments(path: Path) -> list[tuple[str, bytes]]:
    if path.suffix.lower() != ".eml":
        return []
    from docvqa.pages.convert.markup import read_mail

    with reading(path):
        return read_mail(path.read_bytes())[1]


def _source(path: Path, content: bytes) -> _Source | None:
    """Goes by an Office file's content, since LibreOffice would make pages of text from a damaged one."""
    if not content:
        raise PageError(f"Cannot read {path}: the file is empty. Save it again, or remove it.")
    try:
        if OFFICE_SUFFIX.fullmatch(path.suffix) and zipfile.is_zipfile(io.BytesIO(content)):
            fixed, text = as_saved(content)
            return _Source(fixed, path.suffix, text=text)
        if content.startswith((_OLE, b"{\\rtf")):
            return _Source(content, path.suffix)
        if content.startswith(b"%PDF-"):
            return None
        return _text_source(path.suffix.lower(), content)
    except UnicodeDecodeError as error:
        raise PageError(
            f"Cannot read {path}: it is not {error.encoding.upper()} text. Save it as UTF-8."
        ) from None
    except LimitExceeded as error:
        raise PageError(f"Cannot read {path}: {error}") from None
    except (zipfile.BadZipFile, zlib.error, csv.Error, LookupError, RuntimeError) as error:
        raise PageError(f"Cannot read {path}, which may be damaged: {error}.") from None


def _text_source(suffix: str, content: bytes) -> _Source | None:
    from docvqa.pages.convert import markup

    is_office = bool(OFFICE_SUFFIX.fullmatch(suffix))
    start = content[:2000].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    # Many systems export HTML or tab-separated text under the name of an Office file.
    is_html = suffix in (".html", ".htm") or (is_office and start.startswith(b"<") and b"<?xml" not in start)
    is_tabbed = suffix == ".xls" and b"\t" in start.partition(b"\n")[0] and b"\0" not in start
    if is_office and not (is_html or is_tabbed):
        return None
    if suffix != ".eml" and len(content) > _MOST_TEXT_MEGABYTES * 1e6:
        raise LimitExceeded(f"it is larger than the limit of {_MOST_TEXT_MEGABYTES} MB for text. Split it.")
    if is_html and suffix.startswith(".xls"):
        text = markup.html_text(content)
        return _Source(markup.harmless(text), ".html", "calc_HTML_WebQuery", text)
    if is_html or suffix == ".eml":
        text = markup.html_text(content) if is_html else markup.read_mail(content)[0]
        return _Source(markup.harmless(text), ".html", _WRITER_HTML, text)
    text = markup.printable(content.decode("utf-8-sig"))
    if suffix in (".md", ".markdown"):
        return _Source(markup.harmless(markup.from_markdown(text)), ".html", _WRITER_HTML, text)
    if suffix == ".txt":
        return _Source("\n".join(text.splitlines()).encode(), ".txt", "Text (encoded)", text)
    return _Source(markup.workbook_of(text), ".xlsx", text=text)
