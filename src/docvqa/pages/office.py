"""Word, PowerPoint and Excel files, converted to PDF once by LibreOffice."""

import os
import shutil
import signal
import subprocess
import threading
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from docvqa.core.documents import Snapshot
from docvqa.core.errors import PageError
from docvqa.pages.files import OFFICE_SUFFIX, reading, require_unchanged
from docvqa.pages.own_cache import located
from docvqa.util.files import write_atomic

_AT_ONCE = 20
_SECONDS = 300
_MAC = "/Applications/LibreOffice.app/Contents/MacOS/soffice"
# A document may neither run macros nor pull in what it links to, from a host or from this machine.
_SETTINGS = {
    "Common/Security/Scripting": {"DisableMacrosExecution": "true", "BlockUntrustedRefererLinks": "true"},
    "Writer/Content/Update": {"Link": "0"},
    "Calc/Content/Update": {"Link": "1"},
}
_one_at_a_time = threading.Lock()


def as_pdfs(snapshot: Snapshot, cache_dir: Path) -> dict[Path, Path]:
    """Returns the PDF of each of the snapshot's Office files. It is kept under the digest of the file."""
    pdfs = {
        path: located(cache_dir / "converted" / f"{digest[:32]}.pdf")
        for path, digest in zip(snapshot.paths, snapshot.digests, strict=True)
        if OFFICE_SUFFIX.fullmatch(path.suffix) and _is_office(path)
    }
    if not all(pdf.exists() for pdf in pdfs.values()):
        with _one_at_a_time:
            missing = [(path, pdf) for path, pdf in pdfs.items() if not pdf.exists()]
            for start in range(0, len(missing), _AT_ONCE):
                _convert(missing[start : start + _AT_ONCE])
    return pdfs


def _is_office(path: Path) -> bool:
    """Checks the content, since LibreOffice would take a damaged file for text and make pages of it."""
    with reading(path), path.open("rb") as file:
        return file.read(4) == b"\xd0\xcf\x11\xe0" or zipfile.is_zipfile(file)


def _convert(jobs: Sequence[tuple[Path, Path]]) -> None:
    if not (program := shutil.which("soffice") or shutil.which("libreoffice") or shutil.which(_MAC)):
        raise PageError(
            f"Cannot read {jobs[0][0]} without LibreOffice. On Debian or Ubuntu, run `sudo apt-get install "
            "libreoffice-writer libreoffice-impress libreoffice-calc`. Or save the file as a PDF."
        )
    with TemporaryDirectory(prefix="docvqa-office-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        write_atomic(folder / "profile/user/registrymodifications.xcu", _profile())
        # A header or footer may print the file's name, so each keeps its own.
        copies = [folder / str(n) / path.name for n, (path, _) in enumerate(jobs)]
        for (path, pdf), copy in zip(jobs, copies, strict=True):
            with reading(path):
                write_atomic(copy, path.read_bytes())
            require_unchanged(path, pdf.stem)
        command = [program, f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless"]
        waiting = list(zip(jobs, copies, strict=True))
        while waiting:
            # A PDF is named after its file, so `a.docx` and `a.xlsx` need separate passes.
            batch = {copy.stem.casefold(): (job, copy) for job, copy in reversed(waiting)}.values()
            waiting = [one for one in waiting if one not in batch]
            files = [str(copy) for _, copy in batch]
            _run([*command, "--convert-to", "pdf", "--outdir", str(folder / "out"), *files], folder)
            for (path, pdf), copy in batch:
                if not (made := folder / "out" / f"{copy.stem}.pdf").exists():
                    raise PageError(
                        f"Cannot read {path}: LibreOffice did not convert it. It may be damaged or have a "
                        "password, or Writer, Impress or Calc is not installed. Save it as a PDF."
                    )
                write_atomic(pdf, made.read_bytes())
                # The folder may be older than the rule that ours are private.
                pdf.chmod(pdf.stat().st_mode & (path.stat().st_mode | 0o600))
                made.unlink()


def _run(command: Sequence[str], home: Path) -> None:
    variables = {
        "PATH": os.environ.get("PATH", ""),
        "HOME": str(home),
        "TMPDIR": str(home),
        "LANG": "C.UTF-8",
    }
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=variables, stdout=quiet, stderr=quiet, process_group=0) as process:
        try:
            process.wait(_SECONDS)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _profile() -> str:
    items = "".join(
        f'<item oor:path="/org.openoffice.Office.{path}"><prop oor:name="{name}"><value>{value}</value></prop></item>'  # noqa: E501
        for path, settings in _SETTINGS.items()
        for name, value in settings.items()
    )
    return f'<oor:items xmlns:oor="http://openoffice.org/2001/registry">{items}</oor:items>'
