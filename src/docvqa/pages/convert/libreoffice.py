"""One LibreOffice that converts files to PDF in turn, and ends with this process however that ends."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from xml.sax.saxutils import escape

from docvqa.core.errors import PageError
from docvqa.pages.convert.errors import LimitExceeded, NotConverted
from docvqa.pages.convert.fonts import link_fonts
from docvqa.util.files import write_atomic

_SECONDS = 300
_POLL_SECONDS = 0.02
_MAC = "/Applications/LibreOffice.app/Contents/MacOS/soffice"
# A document may neither run macros nor pull in what it links to, from a host or from this machine.
_SETTINGS = {
    "Common/Security/Scripting": {"MacroSecurityLevel": "3", "BlockUntrustedRefererLinks": "true"},
    "Writer/Content/Update": {"Link": "0"},
    "Calc/Content/Update": {"Link": "1"},
}
# It reads LibreOffice's process group, and then waits for its input to close, which even `kill -9` does.
_JANITOR = 'read -r group; read -r _; [ -n "$group" ] && kill -9 "-$group"; sleep 0.1; rm -rf "$1"'


def program() -> str | None:
    return shutil.which("soffice") or shutil.which("libreoffice") or shutil.which(_MAC)


class LibreOffice:
    """A running LibreOffice with a profile of its own, in which `server.bas` takes jobs."""

    def __init__(self, program: str) -> None:
        self._folder = folder = Path(tempfile.mkdtemp(prefix="docvqa-office-"))
        quiet = subprocess.DEVNULL
        self._janitor = subprocess.Popen(
            ["/bin/sh", "-c", _JANITOR, "sh", folder],
            stdin=subprocess.PIPE,
            stdout=quiet,
            stderr=quiet,
            start_new_session=True,
        )
        _write_profile(folder / "profile/user")
        link_fonts(folder)
        variables = {
            "PATH": os.environ.get("PATH", ""),
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "LANG": "C.UTF-8",
            "DOCVQA_FOLDER": folder.as_uri(),
        }
        profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
        command = [program, profile, "--headless", "--norestore", "macro:///Standard.Server.Serve"]
        self._process = subprocess.Popen(
            command, env=variables, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
        )
        assert self._janitor.stdin
        self._janitor.stdin.write(b"%d\n" % self._process.pid)
        self._janitor.stdin.flush()

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def convert(self, name: str, content: bytes, import_filter: str) -> bytes | None:
        """Returns the PDF, or None if LibreOffice ended before it took the job, as it does when idle."""
        # A header or footer may print the file's name, so it keeps its own.
        source, job, done = self._folder / "in" / name, self._folder / "job.txt", self._folder / "done.txt"
        write_atomic(source, content)
        write_atomic(job, f"{source.as_uri()}\n{import_filter} \n")
        deadline = time.monotonic() + _SECONDS
        while not done.exists():
            if not self.is_running and job.exists():
                return None
            if not self.is_running:
                self.close()
                raise NotConverted
            if time.monotonic() > deadline:
                self.close()
                raise LimitExceeded(f"converting it took over {_SECONDS} s. Split it, or save it as a PDF.")
            time.sleep(_POLL_SECONDS)
        fault = done.read_bytes().strip()
        done.unlink()
        source.unlink()
        if fault == b"tall cell":
            raise LimitExceeded("one of its cells has more than 100 lines. Split that cell.")
        if fault:
            raise NotConverted(fault)
        return _with_clear_notes((self._folder / "out.pdf").read_bytes())

    def close(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if self.is_running:
                os.killpg(self._process.pid, signal.SIGKILL)
        assert self._janitor.stdin
        self._janitor.stdin.close()
        self._janitor.wait()
        self._process.wait()


def missing(path: Path) -> PageError:
    return PageError(
        f"Cannot read {path} without LibreOffice. On Debian or Ubuntu, run `sudo apt-get install "
        "libreoffice-writer libreoffice-impress libreoffice-calc`. Or save the file as a PDF."
    )


def _with_clear_notes(pdf: bytes) -> bytes:
    """Makes each comment's icon transparent, since it would cover words. No object moves in the file."""
    return re.sub(rb"/Type ?/Annot(?=\s*/Subtype ?/Text\b)", lambda key: b"/CA 0".ljust(len(key[0])), pdf)


def _write_profile(user: Path) -> None:
    items = "".join(
        f'<item oor:path="/org.openoffice.Office.{path}"><prop oor:name="{name}"><value>{value}</value></prop></item>'  # noqa: E501
        for path, settings in _SETTINGS.items()
        for name, value in settings.items()
    )
    # Otherwise its first start would put empty Basic libraries in the place of ours.
    items += '<item oor:path="/org.openoffice.Setup/Office"><prop oor:name="ooSetupInstCompleted"><value>true</value></prop></item>'  # noqa: E501
    library = 'xmlns:library="http://openoffice.org/2000/library"'
    macro = escape(Path(__file__).with_name("server.bas").read_text(encoding="utf-8"))
    files = {
        "registrymodifications.xcu": f'<oor:items xmlns:oor="http://openoffice.org/2001/registry">{items}</oor:items>',
        "basic/script.xlc": f'<library:libraries {library}><library:library library:name="Standard"/></library:libraries>',  # noqa: E501
        "basic/Standard/script.xlb": f'<library:library {library} library:name="Standard"><library:element library:name="Server"/></library:library>',  # noqa: E501
        "basic/Standard/Server.xba": f'<script:module xmlns:script="http://openoffice.org/2000/script" script:name="Server" script:language="StarBasic">{macro}</script:module>',  # noqa: E501
    }
    for name, text in files.items():
        write_atomic(user / name, text)
