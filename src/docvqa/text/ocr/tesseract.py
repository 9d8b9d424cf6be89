"""Tesseract as the reader of lines, for the scripts that RapidOCR's bundled model lacks."""

import io
import os
import shutil
import subprocess
from collections.abc import Sequence

from PIL import Image

from docvqa.core.errors import SetupError

_SECONDS = 300


def check(language: str) -> None:
    wanted = language.split("+")
    installed = _run("--list-langs").splitlines()[1:] if shutil.which("tesseract") else []
    if missing := [name for name in wanted if name not in installed]:
        packs = " ".join(f"tesseract-ocr-{name.lower().replace('_', '-')}" for name in missing)
        raise SetupError(
            f"ocr.language={language} needs Tesseract with {' and '.join(missing)} "
            f"(installed: {', '.join(installed) or 'none'}). A language is named by Tesseract's code, "
            f"such as rus or ara. On Debian or Ubuntu, run `sudo apt-get install tesseract-ocr {packs}`."
        )


def recognise(language: str, strips: Sequence[Image.Image]) -> list[tuple[float, str]]:
    """Reads upright lines in one process, and gives each one's confidence, from 0 to 1, and its text."""
    tiff = io.BytesIO()
    strips[0].save(tiff, "TIFF", save_all=True, append_images=strips[1:])
    table = _run(
        "stdin", "stdout", "-l", language, "--psm", "7", "-c", "tessedit_create_tsv=1", data=tiff.getvalue()
    )
    lines: list[list[tuple[float, str]]] = [[] for _ in strips]
    for row in table.split("\n")[1:-1]:
        _, page, *_, confidence, word = row.split("\t")
        if word.strip():
            lines[int(page) - 1].append((float(confidence) / 100, word.strip()))
    return [
        (sum(score for score, _ in words) / max(1, len(words)), " ".join(word for _, word in words))
        for words in lines
    ]


def _run(*arguments: str, data: bytes = b"") -> str:
    # On lines this small, its threads only get in one another's way.
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    ended = subprocess.run(
        ["tesseract", *arguments], input=data, capture_output=True, env=environment, timeout=_SECONDS
    )
    if ended.returncode:
        raise RuntimeError(f"Tesseract failed: {ended.stderr.decode(errors='replace').strip()[-300:]}")
    return ended.stdout.decode(errors="replace")
