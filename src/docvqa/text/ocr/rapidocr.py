"""Finding and reading lines with the models that RapidOCR's wheel carries, and with its decoders."""

import ctypes
import math
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import numpy as np
from PIL import Image
from rapidocr.ch_ppocr_det.utils import DBPostProcess
from rapidocr.ch_ppocr_rec.utils import CTCLabelDecode

from docvqa.core.errors import SetupError
from docvqa.text.engines import OcrRuntime
from docvqa.text.ocr.inference import load_network
from docvqa.text.ocr.tiles import STRIDE, Point

_LINE_HEIGHT = 48
_LEAST_WIDTH = 64
_M_MMAP_THRESHOLD = -3


class _Engine:
    def __init__(self, runtime: OcrRuntime) -> None:
        # glibc would keep the large buffers that each thread frees, which come to hundreds of megabytes.
        if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
            libc.mallopt(_M_MMAP_THRESHOLD, 4_000_000)
        self.detector = load_network(runtime, _model("PP-OCRv6_det_small.onnx"), few_shapes=False)
        self.recogniser = load_network(runtime, _model("PP-OCRv6_rec_small.onnx"), few_shapes=True)
        self.detector.run(np.zeros((1, 3, STRIDE, STRIDE), np.float32))
        self.recogniser.run(np.zeros((1, 3, _LINE_HEIGHT, _LEAST_WIDTH), np.float32))
        # RapidOCR's own settings.
        self.boxes = DBPostProcess(thresh=0.3, box_thresh=0.5, unclip_ratio=1.6, use_dilation=True)
        self.traces = DBPostProcess(thresh=0.1, box_thresh=0, unclip_ratio=1.6, use_dilation=True)
        self.traces.min_size = 1
        self.text = CTCLabelDecode(character=self.recogniser.characters.splitlines())


_idle: defaultdict[OcrRuntime, list[_Engine]] = defaultdict(list)
# OpenVINO deadlocks if two threads make a process's first inference at once, so a new engine makes one alone.
_starting = threading.Lock()


def detect(runtime: OcrRuntime, image: Image.Image, scale: float, faint: bool = False) -> list[list[Point]]:
    """Finds the corners of each line in an image, which it sees at `scale` times its size.

    With `faint`, it finds whatever faintly resembles a line.
    """
    size = (math.ceil(scale * image.width), math.ceil(scale * image.height))
    pixels = _tensor(image.resize(size))
    padding = [(0, -side % STRIDE * (axis > 1)) for axis, side in enumerate(pixels.shape)]
    pixels = np.pad(pixels, padding, mode="edge")
    with _engine(runtime) as engine:
        corners, _ = (engine.traces if faint else engine.boxes)(engine.detector.run(pixels), pixels.shape[2:])
    # A corner is the number of a pixel, whose middle is what it stands for.
    return list(((corners + 0.5) / scale - 0.5).tolist())


def recognise(runtime: OcrRuntime, strips: Sequence[Image.Image]) -> list[tuple[float, str]]:
    """Reads upright lines, and gives each one's confidence, from 0 to 1, and its text."""
    readings = []
    with _engine(runtime) as engine:
        for strip in strips:
            width = math.ceil(_LINE_HEIGHT * strip.width / strip.height)
            pixels = _tensor(strip.resize((width, _LINE_HEIGHT), Image.Resampling.BILINEAR))
            padded = np.pad(pixels, [(0, 0), (0, 0), (0, 0), (0, _usual_width(width) - width)])
            [(text, score)], _ = engine.text(engine.recogniser.run(padded))
            readings.append((float(score), text.strip()))
    return readings


def _usual_width(width: int) -> int:
    """Rounds a width to one of a few, since compiling for a new one takes as long as reading a line."""
    step = max(32, 2 ** (width.bit_length() - 4))
    return max(_LEAST_WIDTH, math.ceil(width / step) * step)


def _tensor(image: Image.Image) -> Any:
    """Converts pixels to the models' input, which has blue first and runs from -1 to 1."""
    planes = np.ascontiguousarray(np.asarray(image).transpose(2, 0, 1)[None, ::-1]).astype(np.float32)
    planes *= 1 / 127.5
    planes -= 1
    return planes


@contextmanager
def _engine(runtime: OcrRuntime) -> Iterator[_Engine]:
    """Lends an engine that no other thread is using. One on each core beats one on all cores."""
    try:
        engine = _idle[runtime].pop()
    except IndexError:
        with _starting:
            engine = _Engine(runtime)
    try:
        yield engine
    finally:
        _idle[runtime].append(engine)


def _model(name: str) -> str:
    path = files("rapidocr") / "models" / name
    if not path.is_file():
        raise SetupError(f"RapidOCR's model {path} is missing. Run `uv sync --reinstall-package rapidocr`.")
    return str(path)
