"""Runs on one's own questions that are unfinished, judged, sharded, cached or scored by one's own rule."""

import json
import re

from tests.support.lab import EYES, REASONER, code, question_of, turn_of, write_pdf

# Each question's gold, and what the model says.
ANSWERS = {"sales": ("412", "412"), "rent": ("1250", "1260"), "staff": ("7", "seven"), "year": ("2019",) * 2}
CORRECTED_PAGE = "Corrected by its owner: the deposit is 900 florins"
OWN_SCORER = '''from docvqa.scoring import Scorer


class Within(Scorer):
    """A number is right if it lies within `share` of the gold."""

    share: float = 0.05

    def score(self, answer, item):
        gold = float(item.gold.answers[0])
        return answer.isdigit() and abs(float(answer) - gold) <= self.share * gold
'''
_ONE_CALL = "solver=raw_vlm_multi_baseline"
_CACHED = ("lm.cache=true", "vlm.cache=true", "budget.looks=12", "data.ids=[sales]")
_ATTEMPTS = tuple(f"solver@solver.attempts.{name}=rvlm" for name in ("first", "second"))
RUNS = {
    "unfinished": (_ONE_CALL,),
    "own_scorer": (_ONE_CALL, "data.scorer={_target_:stored_rule.Within}"),
    "judged": (_ONE_CALL, "judge=qwen-3_5-9b-vllm-local"),
    "sharded": (_ONE_CALL,),
    "cached": ("solver=rvlm", *_CACHED),
    "ensemble": ("solver=ensemble", *_ATTEMPTS, *_CACHED),
}
TEXT = ("solver=rlm_ocr", "data=local", "data.path=folder.jsonl")


def prepare(lab):
    write_pdf(lab.folder / "report.pdf", "Sales 412, rent 1250")
    write_pdf(lab.folder / "annex.pdf", "Staff 7, year 2019")
    files = dict(zip(ANSWERS, ["report.pdf"] * 2 + ["annex.pdf"] * 2, strict=True))
    lab.questions(
        *(
            {"id": key, "question": f"What is the {key}?", "answer": gold, "document": files[key]}
            for key, (gold, _) in ANSWERS.items()
        )
    )
    (lab.folder / "stored_rule.py").write_text(OWN_SCORER)
    (lab.folder / "letters").mkdir()
    write_pdf(lab.folder / "letters/b.pdf", "The deposit is 800 florins, to be paid in March")
    write_pdf(lab.folder / "letters/c.pdf", "The lease of the warehouse ends in October")
    row = {"id": "q", "question": "What is the deposit?", "answer": "900", "document": "letters"}
    (lab.folder / "folder.jsonl").write_text(json.dumps(row) + "\n")


def overrides(lab, name):
    """They name no scorer, so each release takes its own default. Every call costs a cent."""
    roles = ("lm", "vlm", *["judge"] * (name == "judged"))
    prices = (f"{role}.{price}" for role in roles for price in ("input_price=100", "output_price=0"))
    judge = [f"judge.api_base={lab.server.url}"] * (name == "judged")
    return "data=local", "data.path=questions.jsonl", *RUNS[name], *judge, *prices, f"run_id={name}"


def key_of(request):
    return re.fullmatch(r"What is the (\w+)\?", question_of(request))[1]


def respond(request):
    if request.model == REASONER:
        if turn_of(request) < 3:
            return code(f"print(batch_look([(pages[0], 'Read line {turn_of(request)}')]))")
        return code(f"SUBMIT({ANSWERS[key_of(request)][1]!r})")
    if request.model != EYES:
        return "Yes" if '"seven"' in request.text else "No"
    return "Sales 412" if "Read line" in request.text else f"FINAL ANSWER: {ANSWERS[key_of(request)][1]}"
