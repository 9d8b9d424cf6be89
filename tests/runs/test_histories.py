"""Whatever was run, interrupted and edited before, a command is refused by name or equals a fresh run.

The model replies with a digest of its request, so any stale input shows in the answer.
"""

import copy
import hashlib
import shutil
import signal
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test
from PIL import Image

from docvqa.config.compose import compose_config
from docvqa.config.schema import Job
from docvqa.core.errors import SetupError
from docvqa.reports.tables.groups import group_runs
from docvqa.runner.evaluation import run_evaluation
from docvqa.runner.scheduler import RunHooks
from docvqa.storage import Run

SOLVER = """
from docvqa.core.messages import user
from docvqa.core.solver import Answer, Solver
from docvqa.solvers.direct import ask_once

class Mine(Solver):
    sections: dict[str, str]
    uses = property(lambda self: frozenset({"vlm"}))

    async def solve(self, episode):
        from history_helper import WORD
        parts = [episode.render(name) for name in self.sections.values()]
        asked = f"{parts} {WORD} {episode.question.text} {episode.question.category}"
        return Answer((await ask_once(episode, "vlm", user(episode.views[0], asked))).text)
"""
IDS = ["a", "b", "c"]
ONE_ID, SOME_IDS = st.sampled_from(IDS), st.sets(st.sampled_from(IDS), min_size=1)
OF_A_QUESTION = ("text", "document", "category")
OF_THE_RUN = {"prompt": "'one' was edited", "code": "history_helper.py", "order": "order of solver.sections"}


@dataclass
class Interrupting(RunHooks):
    after: int | None

    def finished(self, result):
        if self.after is not None:
            self.after -= 1
            if self.after == 0:
                signal.raise_signal(signal.SIGTERM)


class Histories(RuleBasedStateMachine):
    """`state` has two values for each input. `given` is the state under which each question was finished."""

    def __init__(self, lab, composed, fresh, seen):
        super().__init__()
        self.lab, self.composed, self.fresh, self.seen = lab, composed, fresh, seen
        self.state, self.golds, self.given = defaultdict(bool), {}, {}
        self.chosen, self.trials = IDS, 1
        shutil.rmtree(lab.saved().path, ignore_errors=True)

    @initialize(shown=st.booleans(), stop_after=st.none() | st.integers(1, 2))
    def begin(self, shown, stop_after):
        self.shown = shown
        self.command(stop_after=stop_after)

    @rule(part=st.sampled_from(OF_A_QUESTION), key=ONE_ID)
    def edit_a_question(self, part, key):
        self.state[part, key] ^= True
        self.command()

    @rule(part=st.sampled_from(list(OF_THE_RUN)), undo=st.booleans())
    def edit_the_method(self, part, undo):
        self.state[part] ^= True
        self.command()
        self.state[part] ^= undo

    @rule(key=ONE_ID, right=st.booleans())
    def edit_a_gold_answer(self, key, right):
        self.golds[key] = self.fresh_answers()[key] if right else "other"
        self.command()

    @rule(keys=SOME_IDS, trials=st.integers(1, 2), stop_after=st.none() | st.integers(1, 2))
    def choose(self, keys, trials, stop_after):
        self.chosen, self.trials = sorted(keys), trials
        self.command(stop_after=stop_after)

    @rule(
        keys=SOME_IDS, stop_after=st.none() | st.integers(1, 2), shard=st.sampled_from([None, "0/2", "1/2"])
    )
    def redo(self, keys, stop_after, shard):
        self.command(sorted(keys.intersection(self.chosen)), stop_after, shard)

    @rule(shard=st.sampled_from([None, "0/2", "1/2"]))
    def resume(self, shard):
        self.command(shard=shard)

    def inputs(self, key):
        parts = [part for part in OF_A_QUESTION if self.shown or part != "category"]
        return {part: self.state[part, key] for part in parts} | {
            part: self.state[part] for part in OF_THE_RUN
        }

    def changed(self, key):
        return {part for part, then in self.given.get(key, {}).items() if self.inputs(key)[part] != then}

    def evaluate(self, run_id, hooks, indices=None, **keys):
        """As a new process would: it reads the files and imports the user's code afresh."""
        folder, state = self.lab.folder, self.state
        (folder / "history_helper.py").write_text(f"WORD = {state['code']}\n")
        (folder / "prompts/one.md").write_text(f"One {state['prompt']}")
        for key in IDS:
            Image.new("L", (32, 32), 200 * state["document", key]).save(folder / f"{key}.png")
        self.lab.questions(
            *(
                {
                    "id": key,
                    "question": f"{key} {state['text', key]}?",
                    "document": f"{key}.png",
                    "category": "new" if state["category", key] else None,
                    "answer": self.golds.get(key, "other"),
                }
                for key in IDS
            )
        )
        for module in ("history_solver", "history_helper"):
            sys.modules.pop(module, None)
        config = copy.deepcopy(self.composed) | {"run_id": run_id, **keys}
        config["data"] |= {"show_category": self.shown, "indices": indices}
        order = ["two", "one"] if state["order"] else ["one", "two"]
        config["solver"] = {"_target_": "history_solver.Mine", "sections": {name: name for name in order}}
        return run_evaluation(Job.of(config, {}), hooks)

    def fresh_answers(self):
        state = self.shown, frozenset(key for key, value in self.state.items() if value)
        if state not in self.fresh:
            self.fresh[state] = Run(self.evaluate(f"fresh/{len(self.fresh)}", RunHooks()).path)
        return {result.item.id: result.answer for result in self.fresh[state].results()}

    def left_alone(self):
        """The results that the command does not ask for. They stay in the run, under their old questions."""
        run = self.lab.saved()
        results = run.results() if run.exists else ()
        return [(one.item, one.answer, one.score) for one in results if one.item.id not in self.chosen]

    def command(self, redo=(), stop_after=None, shard=None):
        stale = {key: self.changed(key) - OF_THE_RUN.keys() for key in self.chosen if key not in redo}
        method = {part for key in self.given for part in self.changed(key) & OF_THE_RUN.keys()}
        options = {"redo": list(redo), "trials": self.trials, "shard": shard}
        before = self.left_alone()
        try:
            report = self.evaluate("run", Interrupting(stop_after), [*map(IDS.index, self.chosen)], **options)
        except SetupError as refusal:
            named = [OF_THE_RUN[part] for part in method]
            named += [f"The {part} of finished" for parts in stale.values() for part in parts]
            assert any(name in str(refusal) for name in named), refusal
            self.seen.update(name for name in named if name in str(refusal))
            return
        run, expected = Run(report.path), self.fresh_answers()
        finished = {outcome.question_id for outcome in run.episodes.outcomes()}
        assert self.left_alone() == before
        asked = [result for result in run.results() if result.item.id in self.chosen]
        for result in asked:
            key, answer = result.item.id, result.answer
            if shard and self.changed(key) and key in self.given and answer != expected[key]:
                # It is the other shard's, which has yet to see the edit. It must still be the old question's.
                assert result.item.text == f"{key} {self.given[key]['text']}?"
                continue
            assert (answer, result.score) == (expected[key], answer == self.golds.get(key))
            self.given[key] = self.inputs(key)
        self.given = {key: inputs for key, inputs in self.given.items() if key in finished}
        if not (shard or report.stop):
            assert (
                sum(result.outcome.trial <= self.trials for result in asked) == len(self.chosen) * self.trials
            )
        self.seen["interrupted" if report.stop else "accepted"] += 1

    def teardown(self):
        for group in group_runs([self.lab.saved(), *self.fresh.values()]) if self.lab.saved().exists else ():
            answers = {(result.item.id, result.answer) for result in group.results}
            assert len(answers) == len(dict(answers))
            self.seen["pooled"] += len(group.runs) > 1


def digest_of(request):
    return hashlib.sha256(request.text.encode() + request.images[0].tobytes()).hexdigest()[:12]


@pytest.mark.parametrize("examples", [8, pytest.param(100, marks=pytest.mark.real)])
def test_a_command_is_refused_by_name_or_equals_a_fresh_run(lab, monkeypatch, examples):
    (lab.folder / "history_solver.py").write_text(SOLVER)
    (lab.folder / "history_helper.py").touch()
    (lab.folder / "prompts").mkdir()
    (lab.folder / "prompts/two.md").write_text("Two")
    monkeypatch.syspath_prepend(lab.folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    lab.server.respond, lab.server.record = digest_of, False
    own = [f"prompt_dir={lab.folder / 'prompts'}", "report_html=false", "max_concurrency=1"]
    composed, fresh, seen = compose_config(lab.overrides(*own))[0], {}, Counter()
    run_state_machine_as_test(
        lambda: Histories(lab, composed, fresh, seen),
        settings=settings(
            max_examples=examples,
            stateful_step_count=12,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    print(dict(seen))
    assert seen["accepted"] and seen["interrupted"] and seen["pooled"] and len(seen) >= 6, seen
