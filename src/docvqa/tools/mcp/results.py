"""What an MCP tool returned, as bounded plain values and pixels. All of it blocks."""

import base64
import io
import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from PIL import Image

from docvqa.core.errors import RequestRejected
from docvqa.util.secrets import without_signatures

if TYPE_CHECKING:
    from mcp.types import CallToolResult

MAX_IMAGES = 32
MAX_PIXELS = 100_000_000
_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF")


@dataclass
class Returned:
    """A tool's result. `text` is `value` as it is recorded, and `notes` tell the model what was left out."""

    value: Any = None
    text: str = ""
    images: list[Image.Image] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_result(result: "CallToolResult", tool: str, max_chars: int) -> Returned:
    returned = Returned()
    texts: list[str] = []
    encoded: list[str] = []
    for block in result.content:
        part = block.resource if block.type == "resource" else block
        if (text := getattr(part, "text", None)) is not None:
            texts.append(text)
        elif block.type != "resource_link" and (getattr(part, "mime_type", "") or "").startswith("image/"):
            encoded.append(getattr(part, "data", None) or getattr(part, "blob", ""))
        else:
            returned.notes.append(f"Content of the kind {block.type} was left out.")

    value = result.structured_content
    if value is None or (result.is_error and texts):
        value = "\n".join(texts)
    elif isinstance(value, dict) and list(value) == ["result"]:
        # The SDK's wrapping of a value that is not an object.
        value = value["result"]
    text = without_signatures(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    returned.text = text[:max_chars]
    returned.value = returned.text if isinstance(value, str) or len(text) > max_chars else json.loads(text)
    if len(text) > max_chars:
        returned.notes.append(f"The result is text, clipped to {max_chars} of {len(text)} characters.")

    returned.images = _decoded(encoded[:MAX_IMAGES], tool)
    if len(returned.images) < len(encoded):
        returned.notes.append(f"Only {len(returned.images)} of {len(encoded)} returned images fit.")
    return returned


def _decoded(encoded: list[str], tool: str) -> list[Image.Image]:
    images: list[Image.Image] = []
    pixels = 0
    for data in encoded:
        try:
            image = Image.open(io.BytesIO(base64.b64decode(data)), formats=_FORMATS)
            pixels += image.width * image.height
            if pixels > MAX_PIXELS:
                break
            image.load()
        except Image.DecompressionBombError:
            break
        except (OSError, ValueError, SyntaxError) as error:
            formats = ", ".join(_FORMATS)
            raise RequestRejected(
                f"The tool {tool} returned an unreadable image ({formats} work)."
            ) from error
        images.append(image)
    return images
