"""Crop agents and policies, against a server that judges from the pixels it is sent.

The scene is white with one small red target. The server can make the target out only if it is wholly
inside the image and at least a tenth of its width, so a wrong or wide box gives a wrong answer.
"""

import json
import math
import threading
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from docvqa.core.errors import SetupError, ToolError
from docvqa.core.geometry import Box
from docvqa.core.models import EncodedImage
from docvqa.storage import Run
from docvqa.tools.vision import to_pixels
from tests.support.lab import EYES, REASONER, RED, agent, code, submit_output
from tests.support.server import Fail, Say, in_turn

TARGET = Box(600, 480, 640, 520)
AROUND = [540, 420, 700, 580]
BESIDE = [430, 420, 610, 580]
"""Cuts the target off. Half as large again, it holds it."""
FAR = [220, 300, 600, 700]
"""Misses the target. Half as large again it holds it, but too small to make out."""


@pytest.fixture(autouse=True)
def scene(lab):
    image = Image.new("RGB", (1000, 1000), "white")
    ImageDraw.Draw(image).rectangle((600, 480, 639, 519), fill=RED)
    image.save(lab.folder / "page.png")
    lab.questions(
        {
            "id": "q",
            "question": "Which colour is the mark?",
            "answer": "red",
            "evidence": [{"page": 1, "box": list(TARGET)}],
        }
    )


def target_in(image):
    """Its box on a scale of 0 to 1000, if it is wholly inside."""
    pixels = np.asarray(image.convert("RGB")).astype(int)
    rows, columns = np.nonzero((pixels[..., 0] > 150) & (pixels[..., 1] < 110))
    if (
        not len(rows)
        or min(rows.min(), columns.min()) == 0
        or rows.max() == image.height - 1
        or columns.max() == image.width - 1
    ):
        return None
    return Box(columns.min(), rows.min(), columns.max(), rows.max()).mapped(
        Box.of(image.size), Box(0, 0, 1000, 1000)
    )


def legible(image):
    return bool((box := target_in(image)) and box.width >= 100)


def read(request):
    return "red" if request.images and legible(request.images[-1]) else "grey"


def closer(image):
    return (box := target_in(image)) and [round(float(n)) for n in box.scaled(4)]


def eyes(request):
    last = request.images[-1]
    if "Yes or No" in request.text:
        yes = 0.9 if legible(last) else 0.2
        return Say(
            "Yes" if legible(last) else "No.",
            logprobs={"Yes": math.log(yes / 2), " yes": math.log(yes / 2), "No": math.log(1 - yes)},
        )
    return str(closer(last)) if "enlarge next" in request.text else read(request)


def crop(box, image="page_0"):
    return Say("", tool_calls=[("crop", {"image": image, "box": box})])


def cropping(first, again=False, eyes=eyes):
    """Crops `first`. With `again`, it then closes in on a target that it can see but not make out."""

    def respond(request):
        if request.model == EYES:
            return eyes(request)
        if len(request.images) == 1:
            return crop(first)
        if (
            again
            and len(request.images) == 2
            and not legible(request.images[1])
            and closer(request.images[1])
        ):
            return crop(closer(request.images[1]), "crop_1")
        return f"I see it.\nFINAL ANSWER: {read(request)}"

    return respond


def events(record, kind):
    return [event for event in record.events if event.kind == kind]


def in_rounds(*sizes):
    """Eyes that answer only once a whole round is waiting, so requests made one by one would fail."""
    barriers = iter([barrier for size in sizes for barrier in [threading.Barrier(size)] * size])

    def respond(request):
        next(barriers).wait(30)
        return eyes(request)

    return respond


@pytest.mark.parametrize(
    ("convention", "shown", "numbers"),
    [
        ("xyxy_1000", (4000, 2000), [250, 100, 500, 500]),
        ("yxyx_1000", (4000, 2000), [100, 250, 500, 500]),
        ("xyxy_pixels", (1120, 560), [280, 56, 560, 280]),
        ("xyxy_1000", (4000, 2000), [500, 500, 250, 100]),
    ],
)
def test_each_familys_box_gives_the_same_pixels(lab, convention, shown, numbers):
    Image.new("RGB", (4000, 2000)).save(lab.folder / "page.png")
    limits = [f"lm.boxes={convention}", f"lm.images.max_pixels={shown[0] * shown[1]}"]
    record = lab.solve(cropping(numbers), "solver=crop_react", *limits)
    assert lab.server.requests[0].images[0].size == shown
    assert events(record, "look")[1].box == (1000, 200, 2000, 1000)


def test_padding_is_part_of_what_the_model_measures():
    shown = EncodedImage(b"", "", size=(560, 280), content_size=(500, 250))
    assert to_pixels([0, 0, 500, 1000], "xyxy_1000", shown, (1000, 500)) == (0, 0, 560, 500)


@settings(derandomize=True)
@given(
    st.lists(st.floats(), min_size=3, max_size=5), st.sampled_from(["xyxy_1000", "yxyx_1000", "xyxy_pixels"])
)
def test_any_numbers_give_a_box_inside_the_image_or_an_explanation(numbers, convention):
    try:
        box = to_pixels(numbers, convention, EncodedImage(b"", "", (300, 200), (300, 200)), (900, 600))
    except ToolError:
        return
    assert 0 <= box.x1 < box.x2 <= 900 and 0 <= box.y1 < box.y2 <= 600


def test_a_crop_of_a_crop_is_cut_from_the_original_pixels(lab):
    script = in_turn(crop([500, 400, 900, 800]), crop([100, 50, 500, 450], "crop_1"), "FINAL ANSWER: red")
    record = lab.solve(script, "solver=crop_react", "lm.images.max_pixels=40000")
    last = lab.server.requests[-1]
    assert events(record, "look")[2].box == (540, 420, 700, 580)
    assert [image.size for image in last.images] == [(200, 200), (200, 200), (160, 160)] and legible(
        last.images[2]
    )
    assert [message["role"] for message in last.messages[2:]] == ["assistant", "tool", "user"] * 2


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (Say("", tool_calls=[("crop", '{"image": ')]), "must be a JSON object"),
        (Say("", tool_calls=[("zoom", {})]), "The tools are: crop"),
        (crop([1, 2, 3]), "at least 4 items"),
        (crop([5, 5, 5, 900]), "is empty or lies outside"),
        (crop(AROUND, "photo"), "the images are page_0"),
        ("<tool_call>{broken", "neither a tool call"),
        ("", "neither a tool call"),
    ],
)
def test_a_malformed_call_is_explained_and_the_episode_goes_on(lab, reply, told):
    record = lab.solve(in_turn(reply, crop(str(AROUND)), "FINAL ANSWER: red"), "solver=crop_react")
    second = lab.server.requests[1]
    assert told in second.messages[-1]["content"]
    replayed = [call["function"]["arguments"] for call in second.messages[2].get("tool_calls", [])]
    assert all(isinstance(json.loads(arguments), dict) for arguments in replayed)
    assert (record.answer, legible(lab.server.requests[2].images[-1])) == ("red", True)


def test_ten_turns_are_enforced(lab):
    record = lab.solve(
        lambda r: "red" if r.body.get("tool_choice") == "none" else crop(AROUND), "solver=crop_react"
    )
    assert (record.status, record.answer, len(lab.server.requests)) == ("forced", "red", 11)


def test_a_call_left_in_the_text_of_the_last_reply_is_no_answer(lab):
    unparsed = '<tool_call>{"name": "crop", "arguments": {"image": "page_0"}}</tool_call>'
    record = lab.solve(in_turn(crop(AROUND), unparsed), "solver=crop_react", "solver.max_iterations=1")
    assert (record.status, record.answer) == ("failed", None)


def test_boed_repairs_a_box_that_cuts_the_target_off(lab):
    assert lab.solve(cropping(BESIDE), "solver=crop_react", "run_id=plain").answer == "grey"
    record = lab.solve(cropping(BESIDE), "solver=crop_boed")
    [search] = events(record, "refinement")
    assert record.answer == "red"
    assert (search.proposed, search.chosen) == (tuple(BESIDE), (385, 380, 655, 620))
    assert [candidate.score for candidate in search.candidates] == [1, 0, 0]
    assert [(request.body["n"], len(request.images)) for request in lab.sent_to(EYES)] == [(5, 2)] * 3


def test_boed_is_three_requests_in_one_round_and_a_tie_goes_to_the_widest(lab):
    record = lab.solve(cropping(AROUND, eyes=in_rounds(3)), "solver=crop_boed", "probe=logprob")
    [search] = events(record, "refinement")
    assert [candidate.score for candidate in search.candidates] == pytest.approx([0.9] * 3)
    assert search.chosen == (500, 380, 740, 620)
    assert [request.body["max_tokens"] for request in lab.sent_to(EYES)] == [1] * 3


def test_votes_are_separate_requests_where_the_endpoint_has_no_n(lab):
    record = lab.solve(cropping(BESIDE), "solver=crop_boed", "vlm.supports_n=false")
    assert (record.answer, len(lab.sent_to(EYES))) == ("red", 15)


def distracted(request):
    """Also says yes, now and then, to any tight crop: a greedy choice then goes for the tightest."""
    if "Yes or No" in request.text and not legible(last := request.images[-1]):
        yes = 0.4 if last.width < 350 else 0.1
        return Say("No", logprobs={"Yes": math.log(yes), "No": math.log(1 - yes)})
    return eyes(request)


def test_lookahead_solves_what_the_greedy_choice_does_not(lab):
    script = cropping(FAR, again=True, eyes=distracted)
    assert lab.solve(script, "solver=crop_boed", "probe=logprob", "run_id=greedy").answer == "grey"
    record = lab.solve(script, "solver=crop_lookahead", "probe=logprob")
    first = events(record, "refinement")[0]
    assert record.answer == "red" and first.chosen == (125, 200, 695, 800)
    assert [candidate.score for candidate in first.candidates] == pytest.approx([0.9, 0, 0])
    assert TARGET.clamped(first.candidates[0].next_box) == TARGET


def test_lookahead_is_twelve_requests_in_two_rounds(lab):
    script = cropping([370, 250, 870, 750], eyes=in_rounds(3, 9))
    record = lab.solve(script, "solver=crop_lookahead", "probe=logprob")
    assert record.status == "answered"
    assert [call.purpose for call in events(record, "call")][1:-1] == ["propose"] * 3 + ["probe"] * 9


def test_lookahead_counts_every_request_when_a_budget_ends_between_its_rounds(lab):
    together, delays = in_rounds(3), iter([0, 0.3, 0.3])

    def staggered(request):
        reply = together(request)
        time.sleep(next(delays))
        return reply

    script = cropping([370, 250, 870, 750], eyes=staggered)
    record = lab.solve(
        lambda request: "grey" if request.body.get("tool_choice") == "none" else script(request),
        "solver=crop_lookahead",
        "budget.tokens=200",
    )
    assert (record.status, record.usage["vlm"].calls, len(lab.sent_to(EYES))) == ("forced", 3, 3)


def test_mcmc_stops_at_a_sure_yes(lab):
    record = lab.solve(cropping(AROUND), "solver=crop_mcmc")
    assert (len(lab.sent_to(EYES)), events(record, "refinement")[0].chosen) == (1, tuple(AROUND))


def test_mcmc_walks_by_the_episodes_seed_and_returns_the_best_seen(lab):
    def walks(folder):
        ending = lab.run(
            "solver=crop_mcmc",
            "trials=8",
            f"output_dir={lab.folder / folder}",
            respond=cropping([455, 420, 635, 580]),
        )
        records = [Run(ending.path).episodes.read(("q", trial)) for trial in range(1, 9)]
        return [(record.answer, events(record, "refinement")[0]) for record in records]

    first = walks("a")
    assert first == walks("b") and len({search.chosen for _, search in first}) > 2
    assert "red" in {answer for answer, _ in first}
    for answer, search in first:
        scores = [candidate.score for candidate in search.candidates]
        assert (answer, scores) in (("red", [0] * (len(scores) - 1) + [1]), ("grey", [0] * 7))


def test_a_box_in_fractions_is_the_same_crop_as_in_thousandths(lab):
    calls = crop([0.1, 0.2, 0.5, 0.6]), crop([100, 200, 500, 600])
    lab.solve(in_turn(*calls, "FINAL ANSWER: red"), "solver=crop_react")
    *_, page, fractions, thousandths = lab.server.requests[-1].images
    assert fractions.tobytes() == thousandths.tobytes() != page.tobytes()


def test_a_probe_without_a_verdict_is_not_a_no(lab):
    votes = in_turn("Yes", "I cannot tell", "", Say(None, finish_reason="length"), "**Yes**")
    muddled = cropping(
        AROUND, eyes=lambda request: votes(request) if request.images[-1].width == 128 else "Hm"
    )
    [search] = events(lab.solve(muddled, "solver=crop_boed"), "refinement")
    assert [candidate.score for candidate in search.candidates] == [None, None, 1]


@pytest.mark.parametrize(("reply", "flags"), [("Hm", ["1 check without a verdict"]), ("No", [])])
def test_a_search_in_which_no_probe_gives_a_verdict_is_flagged(lab, reply, flags):
    record = lab.solve(cropping(AROUND, eyes=lambda request: reply), "solver=crop_boed")
    assert record.trouble.flags == flags


def test_a_probe_outage_is_an_error(lab):
    script = cropping(AROUND, eyes=lambda request: Fail(503))
    assert lab.solve(script, "solver=crop_boed", "vlm.retry_seconds=0").status == "error"


def test_probes_keep_to_the_endpoint_limit_and_the_budget(lab):
    assert lab.solve(cropping(BESIDE), "solver=crop_lookahead", "vlm.max_in_flight=1").answer == "red"
    assert lab.server.peak_in_flight == 1
    record = lab.solve(cropping(BESIDE), "solver=crop_boed", "budget.looks=4", "run_id=poor")
    assert (record.looks, events(record, "refinement")[0].chosen) == (2, tuple(BESIDE))


def test_one_override_refines_the_crops_of_rvlm(lab):
    script = agent(
        code(f"print(batch_look([(pages[0].crop({BESIDE}), 'Colour?'), (pages[0], 'Colour?')]))"),
        submit_output,
        eyes=eyes,
    )
    assert lab.solve(script, "run_id=plain").answer == "['grey', 'grey']"
    record = lab.solve(script, "policy=boed")
    assert (record.answer, record.looks, len(events(record, "refinement"))) == ("['red', 'grey']", 5, 1)


@pytest.mark.parametrize(
    ("verdict", "answer"), [("VERDICT: WHOLE", "grey"), ("Verdict: **crops**", "red"), ("Hm.", "red")]
)
def test_the_arbiter_decides_between_the_agent_and_the_whole_view(lab, verdict, answer):
    def respond(request):
        if "VERDICT" in request.text:
            return verdict
        return (
            cropping(BESIDE)(request) if request.model == EYES or "tools" in request.body else read(request)
        )

    assert lab.solve(respond, "solver=fovea", "policy=boed").answer == answer
    last = lab.server.requests[-1]
    assert [legible(image) for image in last.images] == [False, True] and "I see it." in last.text
    assert len(lab.sent_to(REASONER)) == 4


def test_the_arbiter_takes_the_whole_views_answer_when_the_agent_fails(lab):
    assert (
        lab.solve(lambda r: "" if "tools" in r.body else "FINAL ANSWER: grey", "solver=fovea").answer
        == "grey"
    )


def warmer(request):
    """Surer the larger the target looks."""
    if "Yes or No" not in request.text:
        return read(request)
    box = target_in(request.images[-1])
    yes = min(0.95, 0.1 + box.width / 130) if box else 0.05
    return Say("", logprobs={"Yes": math.log(yes), "No": math.log(1 - yes)})


def test_zoom_search_descends_to_the_target_four_probes_a_round(lab):
    record = lab.solve(warmer, "solver=zoom_search", "probe=logprob")
    [search] = events(record, "refinement")
    assert (record.answer, len(search.candidates), len(lab.server.requests)) == ("red", 8, 9)
    assert search.chosen.width == 360 and TARGET.clamped(search.chosen) == TARGET


@pytest.mark.parametrize(("limit", "probes"), [("solver.context.max_probes=14", 12), ("budget.looks=8", 4)])
def test_zoom_search_keeps_to_its_budget(lab, limit, probes):
    record = lab.solve(lambda request: "No", "solver=zoom_search", limit)
    assert (record.status, len(lab.server.requests)) == ("answered", probes + 1)


def test_zoom_search_is_forced_to_answer_when_its_probes_use_up_the_tokens(lab):
    record = lab.solve(lambda request: "No", "solver=zoom_search", "budget.tokens=200")
    assert (record.status, record.exhausted, record.answer, record.looks) == ("forced", "tokens", "No", 5)


def is_black(image):
    return image.convert("L").getextrema()[1] == 0


EDITS = f"""
from PIL import ImageDraw, ImageOps
crop = pages[0].crop({AROUND})
drawn = crop.copy(); ImageDraw.Draw(drawn).line((0, 0, 9, 9))
pasted = Image.new("RGB", (300, 300), "white"); pasted.paste(crop)
images = [pages[0], crop, crop.resize((320, 320)), drawn, pasted, ImageOps.mirror(crop), pages[0].rotate(90),
          Image.fromarray(np.array(pages[0])[420:580, 540:700])]
print("brightest", np.array(pages[0]).max())
"""


@pytest.mark.parametrize(
    ("overrides", "script"),
    [
        (["solver=crop_react"], cropping(AROUND)),
        (["solver=crop_boed"], cropping(AROUND, eyes=lambda request: "Yes")),
        (["solver=crop_lookahead"], cropping(AROUND, eyes=lambda request: "Yes [200, 200, 800, 800]")),
        (["solver=zoom_search", "solver.context.max_probes=8"], lambda request: "No"),
        (["solver=rvlm"], agent(code(EDITS + "batch_look(images, 'x')"), code("SUBMIT(1)"), eyes=read)),
        (["solver=direct_vlm"], agent(code(EDITS + "for i in images: display(i)"), code("SUBMIT(1)"))),
    ],
)
def test_under_crop_black_only_the_whole_page_arrives_and_sizes_are_unchanged(lab, overrides, script):
    def images(*more):
        lab.server.requests.clear()
        assert lab.solve(script, *overrides, *more).status == "answered"
        return [image for request in lab.server.requests for image in request.images]

    real, black = images("run_id=real"), images("diagnostic=crop_black")
    assert sorted(image.size for image in black) == sorted(image.size for image in real)
    assert not any(map(is_black, real)) and any(map(is_black, black))
    intact = [image for image in black if not is_black(image)]
    assert intact and all(
        image.size == (1000, 1000) and round(target_in(image).x1) in (599, 600) for image in intact
    )
    assert not any("brightest 255" in request.text for request in lab.server.requests)


@pytest.mark.parametrize(("solver", "model"), [("rvlm_full", REASONER), ("zoom_search", EYES)])
def test_text_only_gives_the_question_alone(lab, solver, model):
    lab.solve(read, f"solver={solver}", "diagnostic=text_only")
    [request] = lab.server.requests
    assert (request.model, request.images, "tools" in request.body) == (model, [], False)


@pytest.mark.parametrize(
    ("solver", "model"), [("rvlm", EYES), ("crop_boed", REASONER), ("direct_vlm", REASONER)]
)
def test_no_tool_gives_one_whole_view_to_the_model_that_sees(lab, solver, model):
    lab.solve(read, f"solver={solver}", "diagnostic=no_tool")
    [request] = lab.server.requests
    assert (request.model, [image.size for image in request.images]) == (model, [(1000, 1000)])


def test_the_oracle_hands_over_the_evidence(lab):
    assert (
        lab.solve(read, "solver=raw_vlm_multi_baseline", "diagnostic=oracle", "run_id=direct").answer == "red"
    )
    record = lab.solve(agent(code("SUBMIT(batch_look(pages[0], 'Colour?'))"), eyes=read), "diagnostic=oracle")
    assert (record.answer, events(record, "look")[0].box) == ("red", (596, 476, 644, 524))


@pytest.mark.parametrize("place", [{"page": 2}, {"page": 1, "box": [2000, 2000, 2100, 2100]}])
def test_the_oracle_never_gives_the_whole_document_for_evidence_outside_it(lab, place):
    lab.questions({"id": "q", "question": "Which colour is the mark?", "answer": "red", "evidence": [place]})
    record = lab.solve(read, "solver=raw_vlm_multi_baseline", "diagnostic=oracle")
    assert record.status == "error" and "lies outside" in record.error and not lab.server.requests


def test_under_the_oracle_search_hits_lie_in_the_evidence(lab):
    find = """
hit = search(question)[0]
print(len(pages), hit["page"], hit["text"] in question, hit["box"][2] < pages[0].width < 400)"""
    lab.run(
        "data=needles",
        "data.count=1",
        "data.page_size=[1200,900]",
        "data.pages=3",
        "solver=rvlm_ocr_ablation",
        "diagnostic=oracle",
        respond=agent(code(find), submit_output),
    )
    assert lab.rows()[0]["answer"] == "1 0 True True"


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        (["solver=rlm_ocr", "diagnostic=crop_black"], "makes none"),
        (["solver=react_baseline", "diagnostic=crop_black"], "makes none"),
        (["solver=rlm_ocr", "diagnostic=no_tool"], "no model that sees"),
        (["solver=raw_vlm_multi_baseline", "diagnostic=no_tool"], "has none"),
        (["solver=rvlm_nocrop_ablation", "policy=boed"], "makes none"),
        (["solver=direct_vlm", "policy=boed"], "makes none"),
        (["solver=crop_boed", "probe=logprob", "vlm.supports_logprobs=false"], "use probe=votes"),
        (["diagnostic=oracle"], "data.evidence_file"),
    ],
)
def test_a_combination_that_means_nothing_is_refused_with_the_reason(lab, overrides, reason):
    lab.numbered_questions(1)
    with pytest.raises(SetupError, match=reason):
        lab.run(*overrides)


def test_the_diagnostics_experiment_sweeps_the_four_settings(lab):
    lab.server.respond = lambda request: (
        cropping(AROUND)(request) if "tools" in request.body else read(request)
    )
    done = lab.eval("experiment=diagnostics", "solver=crop_react")
    assert done.returncode == 0, done.stderr
    scores = {
        name: lab.rows(f"run/diagnostic={name}")[0]["score"]
        for name in ("text_only", "no_tool", "none", "crop_black")
    }
    assert scores == {"text_only": 0, "no_tool": 0, "none": 1, "crop_black": 0}


def test_an_oracle_run_does_not_resume_with_other_evidence(lab):
    oracle = ["solver=raw_vlm_multi_baseline", "diagnostic=oracle"]
    lab.run(*oracle, respond=read)
    (lab.folder / "more.jsonl").write_text('{"id": "q", "evidence": [{"page": 1, "box": [0, 0, 50, 50]}]}')
    with pytest.raises(SetupError, match="evidence of finished questions has changed: q"):
        lab.run(*oracle, f"data.evidence_file={lab.folder}/more.jsonl")
