"""The shortcut that the other tests take to a config gives what Hydra gives."""

import pytest

from docvqa.config.compose import compose_config


@pytest.mark.parametrize(
    "overrides",
    [
        ["solver=crop_react", "policy=boed", "trials=3", "lm.temperature=0.5", "budget.looks=null"],
        ["solver=rvlm_recursive", "judge=custom-openai", "++lm.extra_body.top_k=2", "report_html=false"],
    ],
)
def test_a_remembered_config_is_the_one_that_hydra_composes(lab, shortcuts, overrides):
    compose_config(lab.overrides(*overrides, "max_concurrency=1"))
    remembered = compose_config(lab.overrides(*overrides))
    shortcuts.undo()
    assert remembered == compose_config(lab.overrides(*overrides))
