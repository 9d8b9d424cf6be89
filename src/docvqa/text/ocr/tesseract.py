"""Tesseract as the reader of lines, for the scripts that RapidOCR's bundled model lacks."""

import io
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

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
    # Its table of words makes a word of each Korean or Thai character. Only its text has the true spaces.
    with TemporaryDirectory(prefix="docvqa-ocr-") as folder:
        settings = "tessedit_create_tsv=1", "tessedit_create_txt=1", "preserve_interword_spaces=1"
        options = [part for setting in settings for part in ("-c", setting)]
        _run("stdin", f"{folder}/lines", "-l", language, "--psm", "7", *options, data=tiff.getvalue())
        table, text = (Path(folder, f"lines.{kind}").read_text("utf-8") for kind in ("tsv", "txt"))
    scores: list[list[float]] = [[] for _ in strips]
    for row in table.split("\n")[1:-1]:
        _, page, *_, confidence, word = row.split("\t")
        if word.strip():
            scores[int(page) - 1].append(float(confidence) / 100)
    lines = text.split("\f")[: len(strips)]
    return [(fmean(own or [0]), " ".join(line.split())) for own, line in zip(scores, lines, strict=True)]


def _run(*arguments: str, data: bytes = b"") -> str:
    # On lines this small, its threads only get in one another's way.
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    ended = subprocess.run(
        ["tesseract", *arguments], input=data, capture_output=True, env=environment, timeout=_SECONDS
    )
    if ended.returncode:
        raise RuntimeError(f"Tesseract failed: {ended.stderr.decode(errors='replace').strip()[-300:]}")
    return ended.stdout.decode(errors="replace")
