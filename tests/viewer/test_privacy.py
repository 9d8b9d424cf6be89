"""Who may read the viewer, and what a run's images may bring along."""

import base64
import io
import re

import aiohttp
import pytest
from PIL import ExifTags, Image, PngImagePlugin
from typer.testing import CliRunner

from docvqa.cli.main import application
from docvqa.core.errors import SetupError
from docvqa.reports.viewer.report import write_report
from docvqa.reports.viewer.server import serving
from docvqa.storage.format import Preview
from tests.support.lab import agent, code, colour_of, quadrants, submit_output
from tests.support.runs import write_run
from tests.viewer.samples import write_sample
from tests.viewer.test_server import fetched

PLACE = b"Secret Cove"


async def test_nothing_is_served_without_the_token(tmp_path):
    run = write_sample(tmp_path / "run")
    async with serving(run) as address, serving(run) as another, aiohttp.ClientSession() as session:
        root, _, query = address.partition("?")
        for path in ("", "run", "reasons", "images/page.png", "episodes/colour/1"):
            assert (await session.get(f"{root}{path}?{query}")).status == 200
            for wrong in ("", "token=", "token=é", query[:-1], another.partition("?")[2]):
                refused = await session.get(f"{root}{path}?{wrong}")
                assert refused.status == 403 and "with its token" in await refused.text()


def photo(suffix, **options):
    """With a position wherever the format can hold one, and after its end."""
    exif, notes, file = Image.Exif(), PngImagePlugin.PngInfo(), io.BytesIO()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = PLACE.decode()
    notes.add_text("Location", PLACE.decode())
    image = Image.merge("RGB", [Image.effect_noise((400, 300), 60), *quadrants().split()[1:]])
    image.save(
        file,
        suffix.replace("jpg", "jpeg"),
        exif=exif.tobytes(),
        xmp=PLACE,
        comment=PLACE,
        pnginfo=notes,
        **options,
    )
    assert file.getvalue().count(PLACE) >= 2
    return file.getvalue() + PLACE


def with_preview(path, name):
    run = write_run(
        path, {"q": [{"answer": "yes", "previews": {0: Preview(file=name, page_size=(400, 300))}}]}
    )
    run.images.mkdir()
    return run


def embedded(run, target, megabytes=50):
    write_report(run, target, megabytes)
    return [
        base64.b64decode(data) for data in re.findall(r'data-name="images/[^"]*">([^<]*)', target.read_text())
    ]


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("jpg", {"quality": 100}),
        ("jpg", {"progressive": True, "restart_marker_rows": 1}),
        ("png", {}),
        ("webp", {}),
    ],
)
def test_a_stored_photo_is_shown_as_pixels_only(tmp_path, suffix, options):
    run, original = with_preview(tmp_path / "run", f"page.{suffix}"), photo(suffix, **options)
    (run.images / f"page.{suffix}").write_bytes(original)
    [whole] = embedded(run, tmp_path / "report.html")
    tight = ((tmp_path / "report.html").stat().st_size - len(whole)) / 1e6
    [shrunk] = embedded(run, tmp_path / "small.html", tight)
    [(_, served)] = fetched(run, f"images/page.{suffix}")
    assert served == whole and len(shrunk) < len(whole) and PLACE not in whole + shrunk
    shown, taken = Image.open(io.BytesIO(whole)), Image.open(io.BytesIO(original))
    assert not shown.getexif() and shown.size == taken.size
    assert suffix == "webp" or shown.tobytes() == taken.tobytes()


@pytest.mark.parametrize(("suffix", "sent_as"), [("jpg", "jpeg"), ("png", "png")])
def test_an_exported_photo_is_pixels_only(lab, suffix, sent_as):
    (lab.folder / f"photo.{suffix}").write_bytes(photo(suffix))
    lab.questions({"id": "q", "question": "Where?", "answer": "red", "document": f"photo.{suffix}"})
    lab.run("solver=raw_vlm_multi_baseline", f"vlm.images.format={sent_as}", respond=lambda request: "red")
    CliRunner().invoke(application(), ["export", str(lab.saved().path), "-o", str(lab.folder / "out")])
    [image] = (lab.folder / "out" / "images").iterdir()
    assert PLACE not in image.read_bytes() and not Image.open(image).getexif()


@pytest.mark.parametrize("link", ["images", "images/page.png"])
def test_a_link_in_a_run_brings_none_of_our_images(tmp_path, link):
    (tmp_path / "images").mkdir()
    quadrants().save(tmp_path / "images" / "page.png")
    run = with_preview(tmp_path / "run", "page.png")
    if link == "images":
        run.images.rmdir()
    (run.path / link).symlink_to(tmp_path / link)
    assert embedded(run, tmp_path / "report.html") == []
    assert fetched(run, "images/page.png")[0][0] == 404


def test_an_edited_image_is_never_read_through_a_link(lab):
    cell = "from PIL import Image\nprint(batch_look([Image.new('RGB', (64, 64), 'blue')], 'Colour?'))"
    lab.run(respond=agent(code(cell), submit_output))
    [edited] = [path for path in lab.saved().images.glob("*.png") if colour_of(Image.open(path)) == "blue"]
    assert fetched(lab.saved(), "episodes/q/1/pictures/0")[0][0] == 200
    edited.symlink_to(edited.rename(lab.folder / "ours.png"))
    assert fetched(lab.saved(), "episodes/q/1/pictures/0")[0][0] == 409
    command = ["export", str(lab.saved().path), "--calls", "vision", "-o", str(lab.folder / "out")]
    error = CliRunner().invoke(application(), command).exception
    assert isinstance(error, SetupError) and "does not hold the image" in str(error)
