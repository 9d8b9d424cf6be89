"""A method as a plain script, which knows nothing of docvqa: it shows a model the first three pages.

docvqa eval solver=command 'solver.command=[python,examples/own_program/first_pages.py]' data=NAME
"""

import base64
import io
import os
from itertools import islice
from pathlib import Path

import pypdfium2
from openai import OpenAI


def pages():
    """Yields each page as an image file."""
    for path in sorted(filter(Path.is_file, Path("document").rglob("*"))):
        if path.suffix.lower() != ".pdf":
            yield path.read_bytes()
            continue
        for page in pypdfium2.PdfDocument(path):
            file = io.BytesIO()
            page.render(scale=2).to_pil().save(file, "PNG")
            yield file.getvalue()


content = [
    {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{base64.b64encode(page).decode()}"}}
    for page in islice(pages(), 3)
]
content.append({"type": "text", "text": os.environ["DOCVQA_QUESTION"]})
# The client finds its address and key in the environment.
reply = OpenAI().chat.completions.create(model="vlm", messages=[{"role": "user", "content": content}])
Path("answer.txt").write_text(reply.choices[0].message.content)
