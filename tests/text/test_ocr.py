"""What OCR adds to a text layer or puts in its place, and how it reads a scan."""

import textwrap
from random import Random

import pytest
from PIL import Image, ImageDraw
from reportlab.lib.utils import ImageReader

from docvqa.core.errors import SetupError
from docvqa.core.geometry import Box
from docvqa.text import Auto
from docvqa.text.ocr import rapidocr
from docvqa.text.ocr.inference import quiet_onnxruntime
from docvqa.text.ocr.tilt import ink_of, tilt_of
from tests.pages.samples import ink, pdf
from tests.support.lab import agent, code, submit_output
from tests.text.scans import FILES, PROSE, inside, printed, stored, words_on

TABLE = [
    "Item | 2022 | 2023",
    "Dredging | 4,100 | 5,200",
    "Pilotage | 860 | 990",
    "Mooring | 1,689 | 1,908",
    "Lighting | 66 | 99",
    "Salaries | 9,006 | 8,619",
    "Repairs | 606 | 818",
]


def prose_with(*pictures):
    """Each picture is an image with its place in points: left, bottom, width and height."""

    def page(canvas):
        for number, line in enumerate(textwrap.wrap(PROSE, 90)):
            canvas.drawString(50, 750 - 12 * number, line)
        for image, place in pictures:
            canvas.drawImage(ImageReader(image), *place)

    return page


async def test_logos_and_repeated_pictures_need_no_ocr(tmp_path, text_of):
    image, _ = printed((400, 200), {"Acme Tools": (20, 20)})
    logo, chart = (image, (50, 20, 100, 50)), (image, (50, 300, 400, 200))
    strips = [(image.crop((0, y, 400, y + 10)), (50, 290 - y, 400, 10)) for y in range(0, 200, 10)]
    pages = [[logo], [logo, chart], [logo], [logo, chart], strips]
    document = (await text_of(pdf(tmp_path / "a.pdf", *(prose_with(*page) for page in pages)))).document
    ready = [await Auto().without_ocr(document, page) is not None for page in range(len(pages))]
    assert ready == [True, False, True, True, False]


@pytest.mark.parametrize("sideways", [False, True])
@pytest.mark.parametrize("degrees", [-7, -1, 0, 0.6, 2, 4])
def test_the_tilt_of_a_table_is_found_to_a_fifth_of_a_degree(degrees, sideways):
    cells = {
        f"{row}{column}7,10{row}": (200 + 500 * column, 200 + 40 * row)
        for row in range(7)
        for column in range(3)
    }
    image = printed((1600, 700), cells)[0].rotate(
        -degrees - 90 * sideways, Image.BICUBIC, True, fillcolor="white"
    )
    assert tilt_of([ink_of(image, Box.of(image.size))], sideways) == pytest.approx(degrees, abs=0.2)


def test_a_language_that_is_not_installed_is_refused_with_the_command_that_installs_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(
        SetupError, match="apt-get install tesseract-ocr tesseract-ocr-chi-sim tesseract-ocr-rus"
    ):
        Auto(language="chi_sim+rus").check()


@pytest.mark.real
@pytest.mark.parametrize("name", ["no-unicode-map", "false-text-layer"])
async def test_a_layer_that_disagrees_with_the_page_gives_way_to_ocr(tmp_path, text_of, name):
    assert await words_on(await text_of(FILES / f"{name}.pdf", Auto())) == PROSE
    assert stored(tmp_path)["origin"] == "ocr"


@pytest.mark.real
async def test_a_scan_whose_invisible_layer_is_right_is_not_read_again(tmp_path, text_of, monkeypatch):
    lines = {line: (40, 40 + 40 * number) for number, line in enumerate(textwrap.wrap(PROSE, 70))}
    scan, boxes = printed((1200, 400), lines)

    def page(canvas):
        canvas.drawImage(ImageReader(scan), 0, 0, 600, 200)
        for (line, (x, y)), box in zip(lines.items(), boxes, strict=True):
            text = canvas.beginText(x / 2, 200 - (y + 27) / 2)
            text.setFont("Helvetica", 14)
            text.setTextRenderMode(3)
            text.setHorizScale(50 * box.width / canvas.stringWidth(line, "Helvetica", 14))
            text.textOut(line)
            canvas.drawText(text)

    monkeypatch.delattr(rapidocr, "detect")
    assert await words_on(await text_of(pdf(tmp_path / "a.pdf", page, size=(600, 200)), Auto())) == PROSE
    assert stored(tmp_path)["origin"] == "ocr"


@pytest.mark.real
async def test_a_long_footer_does_not_hide_the_scan_above_it(tmp_path, text_of):
    page = await words_on(await text_of(FILES / "scan-with-long-footer.pdf", Auto()))
    assert page.startswith(f"{PROSE} Downloaded from") and page.count("Downloaded") == 1
    assert stored(tmp_path)["origin"] == "layer+ocr"


@pytest.mark.real
async def test_a_picture_in_a_page_of_prose_is_read(tmp_path, text_of):
    chart, (box,) = printed((600, 300), {"Tonnage 7,315": (60, 100)})
    text = await text_of(pdf(tmp_path / "a.pdf", prose_with((chart, (100, 350, 300, 150)))), Auto())
    assert await words_on(text) == f"{PROSE} Tonnage 7,315"
    [hit] = await text.search("tonnage", 5)
    assert (
        inside(box.mapped(Box(0, 0, 600, 300), Box(200, 600, 800, 900)), hit.box)
        and hit.box.area < 3 * box.area
    )


@pytest.mark.real
@pytest.mark.parametrize("name", ["upside-down", "sideways", "tilted"])
async def test_a_table_is_read_in_the_direction_and_at_the_tilt_of_its_page(text_of, name):
    path = FILES / f"table-{name}.png"
    text = await text_of(path, Auto())
    assert [row for row in (await text.page_texts())[0].splitlines() if row] == TABLE
    boxes = [hit.box for hit in await text.search(" ".join(TABLE), 10)]
    around = (
        min(box.x1 for box in boxes),
        min(box.y1 for box in boxes),
        max(box.x2 for box in boxes),
        max(box.y2 for box in boxes),
    )
    assert around == pytest.approx(ink(Image.open(path)), abs=25)


@pytest.mark.real
async def test_lines_in_an_unknown_script_are_marked_with_one_warning(text_of, caplog):
    text = await text_of(FILES / "scan-russian.png", Auto())
    assert await words_on(text) == "[unreadable] [unreadable] [unreadable]"
    assert await text.search("250", 5) == []
    [warning] = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert "Doc 1, page 1" in warning and "ocr.language" in warning


@pytest.mark.real
async def test_a_line_in_another_script_among_many_gives_no_warning(tmp_path, text_of, caplog):
    marks = Image.open(FILES / "scan-russian.png")
    width = 300
    page = prose_with((marks, (100, 300, width, width * marks.height / marks.width)))

    def longer(canvas):
        page(canvas)
        for number in range(12):
            canvas.drawString(50, 200 - 14 * number, f"Berth {number} is open to all vessels.")

    assert "[unreadable]" in await words_on(await text_of(pdf(tmp_path / "a.pdf", longer), Auto()))
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.fixture
def detected(monkeypatch):
    """The pixels that the detector is shown, call by call."""
    sizes, detect = [], rapidocr.detect

    def counting(runtime, image, scale, **options):
        sizes.append(image.width * image.height * scale**2)
        return detect(runtime, image, scale, **options)

    monkeypatch.setattr(rapidocr, "detect", counting)
    return sizes


@pytest.mark.real
async def test_small_print_in_a_photograph_is_read_without_searching_all_of_it(tmp_path, text_of, detected):
    photograph = Image.frombytes("RGB", (10, 9), Random(0).randbytes(270)).resize((1000, 900), 3)
    ImageDraw.Draw(photograph).text((420, 410), "Quay 7,315 tonnes", "white", font_size=16)
    text = await text_of(pdf(tmp_path / "a.pdf", prose_with((photograph, (50, 100, 500, 450)))), Auto())
    assert "Quay 7,315 tonnes" in await words_on(text)
    assert sum(detected) < 0.6 * photograph.width * photograph.height


@pytest.mark.real
@pytest.mark.parametrize(("width", "share"), [(1000, 0.67), (2448, 1)])
async def test_a_scan_is_searched_at_no_more_than_its_own_resolution(
    tmp_path, text_of, detected, width, share
):
    scan, _ = printed((1224, 1584), {"Harbour dues": (10, 10), "Tonnage 7,315": (1010, 1540)})
    scan = ImageReader(scan.resize((width, width * 1584 // 1224)))
    text = await text_of(
        pdf(tmp_path / "a.pdf", lambda canvas: canvas.drawImage(scan, 0, 0, 612, 792)), Auto()
    )
    assert await words_on(text) == "Harbour dues Tonnage 7,315"
    assert sum(detected) == pytest.approx(share * 1224 * 1584, rel=0.03)


@pytest.mark.real
def test_a_run_reads_russian_once_the_language_is_set(lab):
    lab.questions(
        {"id": "q", "question": "Сколько?", "answer": "48250", "document": str(FILES / "scan-russian.png")}
    )
    cell = code("print(search('бюджет')[0]['text'])")
    record = lab.solve(agent(cell, submit_output), "solver=rlm_ocr", "ocr.language=rus")
    assert record.answer.splitlines() == [
        "Управление порта утвердило бюджет дноуглубления",
        "Общая сумма составила 48 250 евро",
        "Работы начнутся после зимних штормов",
    ]
    with pytest.raises(SetupError, match=r"with klingon \(installed: .*rus"):
        Auto(language="rus+klingon").check()


@pytest.mark.real
@pytest.mark.parametrize(
    ("language", "words"), [("kor", "항구는 정오에 문을 닫습니다"), ("tha", "ท่าเรือปิดเวลาเที่ยง")]
)
async def test_korean_and_thai_words_are_as_written(text_of, language, words):
    assert await words_on(await text_of(FILES / f"scan-{language}.png", Auto(language=language))) == words


@pytest.mark.real
@pytest.mark.parametrize("runtime", ["openvino", "onnxruntime"])
def test_each_runtime_reads_a_scan_and_imports_no_telemetry(lab, runtime):
    printed((600, 200), {"Harbour dues 4100": (40, 60)})[0].save(lab.folder / "page.png")
    done = lab.command("ocr", *lab.overrides(f"ocr.runtime={runtime}"), env={"PYTHONPROFILEIMPORTTIME": "1"})
    [page] = lab.folder.glob("cache/**/page_0.md")
    assert page.read_text().strip() == "Harbour dues 4100"
    assert f" {runtime}\n" in done.stderr and "openvino_telemetry." not in done.stderr


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize("offered", [[], ["CUDAExecutionProvider"]], ids=["onnxruntime", "onnxruntime-gpu"])
def test_cuda_is_refused_where_it_would_fall_back_on_the_cpu(monkeypatch, offered):
    monkeypatch.setattr(
        quiet_onnxruntime(), "get_available_providers", lambda: [*offered, "CPUExecutionProvider"]
    )
    with pytest.raises(SetupError, match="needs a GPU and onnxruntime-gpu"):
        Auto(runtime="cuda").check()


AT_ONCE = """
import sys, threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from PIL import Image
from docvqa.text.ocr import rapidocr

sys.setswitchinterval(1e-6)
together, engine = threading.Barrier(2), rapidocr._engine

@contextmanager
def in_step(runtime):
    with engine(runtime) as own:
        together.wait()
        yield own

rapidocr._engine, image = in_step, Image.effect_noise((64, 64), 90).convert("RGB")
with ThreadPoolExecutor(2) as pool:
    print(len(list(pool.map(lambda _: rapidocr.detect("openvino", image, 1), range(2)))))
"""


@pytest.mark.real
@pytest.mark.parametrize("attempt", range(4))
def test_two_threads_can_begin_to_read_at_once(lab, attempt):
    """It is a race, which unprepared engines lose most times by hanging."""
    assert lab.command(program=("-c", AT_ONCE)).stdout == "2\n"
