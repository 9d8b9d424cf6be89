"""What `docvqa view` serves, over HTTP on loopback."""

import asyncio
import io

import aiohttp
import pytest
from PIL import Image
from yarl import URL

from docvqa.core.errors import SetupError
from docvqa.reports.viewer.server import serving
from tests.support.datasets import write_docvqa2026
from tests.support.lab import EYES, agent, code, quadrants, submit_output, write_pdf
from tests.viewer.samples import write_sample

CROPPING = agent(
    code("c = pages[0].crop((30, 40, 350, 280))\nprint(batch_look([c, c.rotate(90), pages[0]], 'Colour?'))"),
    submit_output,
)


def fetched(run, *paths, headers=None):
    """The status and body of each."""

    async def fetch():
        async with serving(run) as address, aiohttp.ClientSession(headers=headers) as session:
            responses = [
                await session.get(URL(address.replace("?", f"{path}?"), encoded=True)) for path in paths
            ]
            return [(response.status, await response.read()) for response in responses]

    return asyncio.run(fetch())


def use_image(lab):
    return ["vlm.images.max_side=128"]


def use_pdf(lab):
    write_pdf(lab.folder / "doc.pdf", "one", "two")
    lab.questions({"id": "q", "question": "Colour?", "answer": "red", "document": "doc.pdf"})
    return ["data.max_pages=1", "pages.pdf_look_megapixels=0.5"]


def use_table(lab):
    document = {"doc_id": "d", "category": "maps", "pages": [quadrants()], "questions": [("q", "?", "red")]}
    return ["data=docvqa-2026", f"data.dataset={write_docvqa2026(lab.folder / 'set', [document])}"]


def use_black(lab):
    return ["diagnostic=crop_black"]


@pytest.mark.parametrize("prepare", [use_image, use_pdf, use_table, use_black])
def test_crops_are_the_pixels_that_the_model_got(lab, prepare):
    def content(image):
        return image.size, image.convert("RGB").tobytes()

    lab.run(*prepare(lab), respond=CROPPING)
    replies = fetched(lab.saved(), *(f"episodes/q/1/pictures/{n}" for n in range(3)))
    assert [status for status, _ in replies] == [200] * 3
    served = [content(Image.open(io.BytesIO(body))) for _, body in replies]
    assert sorted(served) == sorted(content(request.images[0]) for request in lab.sent_to(EYES))


def test_a_changed_or_missing_document_is_not_passed_off_as_the_original(lab):
    lab.run(respond=CROPPING)
    paths = "episodes/q/1", "episodes/q/1/pictures/0"
    assert b'"exact":true' in fetched(lab.saved(), *paths)[0][1]
    quadrants().rotate(180).save(lab.folder / "page.png")
    (_, episode), (status, _) = fetched(lab.saved(), *paths)
    assert b"has changed" in episode and b'"exact"' not in episode and status == 409
    (lab.folder / "page.png").unlink()
    assert b"not on this machine" in fetched(lab.saved(), *paths)[0][1]


def test_of_a_collection_only_the_file_that_was_looked_at_matters(lab):
    (folder := lab.folder / "files").mkdir()
    write_pdf(folder / "a.pdf", "one", "two")
    write_pdf(folder / "b.pdf", "three", "four")
    lab.questions({"id": "q", "question": "Colour?", "answer": "red", "document": "files"})
    lab.run(
        respond=agent(code("print(batch_look(pages[3].crop((0, 0, 300, 400)), 'Colour?'))"), submit_output)
    )
    (folder / "a.pdf").unlink()
    (_, episode), (_, picture) = fetched(lab.saved(), *(paths := ("episodes/q/1", "episodes/q/1/pictures/0")))
    assert b'"exact":true' in episode
    assert Image.open(io.BytesIO(picture)).tobytes() == lab.sent_to(EYES)[0].images[0].tobytes()
    write_pdf(folder / "b.pdf", "three", "five")
    (_, episode), (status, _) = fetched(lab.saved(), *paths)
    assert b"has changed" in episode and status == 409


@pytest.mark.parametrize(
    ("host", "status"), [("localhost:9", 200), ("site.invalid", 403), ("127.0.0.1.site.invalid:80", 403)]
)
def test_only_loopback_names_are_answered(tmp_path, host, status):
    assert fetched(write_sample(tmp_path / "run"), "run", headers={"Host": host})[0][0] == status


def test_an_address_is_never_a_path(tmp_path):
    run = write_sample(tmp_path / "run")
    quadrants().save(run.path / "private.png")
    paths = [
        "images/..%2Fprivate.png",
        "images/../private.png",
        "manifest.json",
        "episodes/..%2Fepisodes%2Fcolour/1",
        "episodes/colour/9",
        "episodes/colour/1/pictures/99",
    ]
    assert [status for status, _ in fetched(run, "images/page.png", *paths)] == [200] + [404] * len(paths)


async def test_a_port_in_use_is_explained(tmp_path):
    run = write_sample(tmp_path / "run")
    async with serving(run) as address:
        with pytest.raises(SetupError, match="Leave out --port"):
            async with serving(run, URL(address).port):
                pass
