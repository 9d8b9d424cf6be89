import hashlib
import json
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from docvqa.core.geometry import Box

FILES = Path(__file__).parent / "files"
PROSE = (
    "The harbour authority reviewed the dredging budget in March and approved a total of 48,250 euros for "
    "the northern basin. Work begins when the winter storms have passed, and the contractor must report "
    "progress every second week. The pilot boats will use the southern quay until the channel is open again. "
    "Any complaint about noise goes to the duty officer, who keeps a written record and answers within five "
    "working days of receiving it."
)
"""What most of `FILES` say."""


def printed(size, lines, height=28):
    """`lines` maps each text to its top left corner. Returns the image and the box of each."""
    image, font = Image.new("RGB", size, "white"), ImageFont.load_default(height)
    draw = ImageDraw.Draw(image)
    for text, corner in lines.items():
        draw.text(corner, text, "black", font)
    return image, [Box(*draw.textbbox(corner, text, font)) for text, corner in lines.items()]


def inside(inner, outer, slack=3):
    grown = Box.around(outer.centre, outer.width + 2 * slack, outer.height + 2 * slack)
    return inner.clamped(grown) == inner


async def words_on(text, page=0):
    return " ".join((await text.page_texts())[page].split())


def text_folder(folder, path, engine="ocr"):
    """Where the manual says that a file's text is, in the cache under `folder`."""
    return folder / "cache/text-v2" / engine / hashlib.sha256(path.read_bytes()).hexdigest()[:32]


def stored(folder, page=0):
    """What the cache says of a page of the one document under `folder`."""
    (path,) = folder.glob(f"cache/text-v2/ocr*/*/page_{page}.json")
    return json.loads(path.read_text())
