"""The fonts that a conversion may use: the machine's, the user's own, and those that we ship."""

import os
import shutil
import subprocess
import unicodedata
from pathlib import Path

from docvqa.util.files import make_folder, write_atomic

_SHIPPED = Path(__file__).with_name("shipped_fonts")
# LibreOffice prefers a font of coloured emoji, and before 7.5 leaves them out of a PDF.
_WITHOUT_COLOUR = """<fontconfig><selectfont><rejectfont><pattern>
<patelt name="color"><bool>true</bool></patelt>
</pattern></rejectfont></selectfont></fontconfig>"""
# One or two letters are a bullet or a symbol. With more, a word is lost.
_LEAST_LOST_LETTERS = 3


def link_fonts(home: Path) -> None:
    """Makes them all visible to a program whose home folder is `home`."""
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    make_folder(home / ".fonts")
    for number, folder in enumerate([_SHIPPED, Path.home() / ".fonts", data / "fonts"]):
        (home / ".fonts" / str(number)).symlink_to(folder.absolute())
    write_atomic(home / ".config/fontconfig/fonts.conf", _WITHOUT_COLOUR)


def missing_script(text: str) -> str | None:
    """Names a script in the text for which no font has letters, such as Devanagari."""
    letters = sorted(letter for letter in set(text) if letter.isalpha() and ord(letter) > 0x52F)
    if len(letters) < _LEAST_LOST_LETTERS or not shutil.which("fc-list"):
        return None
    listed = subprocess.run(["fc-list", "--format", "%{charset} "], capture_output=True, text=True).stdout
    spans = [[int(end, 16) for end in span.split("-")] for span in set(listed.split())]
    lost = [letter for letter in letters if not any(span[0] <= ord(letter) <= span[-1] for span in spans)]
    if len(lost) < _LEAST_LOST_LETTERS:
        return None
    return unicodedata.name(lost[len(lost) // 2], "unknown").split()[0].title().replace("Cjk", "CJK")
