import ast

import pytest

from docvqa.tools.boxes import boxes_in
from docvqa.tools.disagreements import disagreements
from tests.support.lab import REASONER, agent, code, last_output


def disputes(reading, text):
    return list(disagreements({"vlm": reading}, text, "What is it?"))


def test_a_lost_sign_is_a_disagreement():
    assert disputes("5.2", "Change | -5.2") == ["vlm read '5.2' where the text has '-5.2'"]


@pytest.mark.parametrize(
    ("reading", "text"),
    [
        ("-5.2", "5.2"),
        ("5.2%", "−5.2%"),
        ("$2,615", "Loss | $ (2,615)"),
        ("$5 million", "-$5 million"),
        ("5", ".5"),
        ("7", "007"),
        ("4 March 2021", "2021-03-03"),
        ("K48", "K47"),
    ],
)
def test_another_value_is_a_disagreement(reading, text):
    assert disputes(reading, text)


@pytest.mark.parametrize(
    ("reading", "text"),
    [
        ("-2615", "Loss | $ (2,615)"),
        ("It is 1250.", "Total 1.250,00 €"),
        ("1250", "Total 1 250"),
        ("5.20", "5.2"),
        ("$1.2 billion", "1,200 million"),
        ("March 3rd, 2021", "Signed 2021-03-03."),
        ("2020", "2019-2020"),
        ("990", "860 990"),
    ],
)
def test_another_spelling_is_no_disagreement(reading, text):
    assert disputes(reading, text) == []


def located(lab, replies):
    """What `locate` prints for each reply of the vision model, on a page of 400 by 300 pixels."""
    cells = [
        code(f"print([tuple(one['box']) for one in locate(pages[0], '{n}')])") for n in range(len(replies))
    ]
    said = iter(replies)
    respond = agent(*cells, code("SUBMIT('x')"), eyes=lambda request: next(said))
    lab.solve(respond, "solver=navigator", "ocr=text-layer", "vlm.boxes=xyxy_1000")
    return [last_output(request) for request in lab.sent_to(REASONER)[1:]]


def test_locate_reads_the_forms_in_which_models_write_a_box(lab):
    replies = [
        "[0.28, 0.5, 0.52, 0.7]",
        "<|box_start|>(280,500),(520,700)<|box_end|>",
        '{"xmin": 280, "ymin": 500, "xmax": 520, "ymax": 700}',
        '[{"label": "it", "y": 0.5, "x": 0.28, "width": 0.24, "height": 0.2}]',
        "<box>280 500 520 700</box>",
        "280, 500, 520, 700",
    ]
    found = [ast.literal_eval(output) for output in located(lab, replies)]
    assert found == [[pytest.approx((112, 150, 208, 210), abs=1)]] * len(replies)


def test_locate_tells_nothing_there_from_a_reply_that_it_cannot_read(lab):
    outputs = located(lab, ["None", "There is no Figure 5.", "Near the top.", "", "[2000, 2000, 3000, 3000]"])
    assert outputs[:2] == ["[]", "[]"]
    assert ["gave no box" in output for output in outputs[2:]] == [True] * 3 and "Near the top" in outputs[2]


def test_named_corners_mean_the_same_in_every_convention():
    assert boxes_in("x1=1, y1=2, x2=3, y2=4", "yxyx_1000") == [[2, 1, 4, 3]]
    assert boxes_in("x1=1, y1=2, x2=3, y2=4", "xyxy_pixels") == [[1, 2, 3, 4]]
